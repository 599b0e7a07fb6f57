/* This module turns CUPTI's records into ours, and writes them. */
#pragma once

#include "record/gpu/timebase.h"
#include "record/stream.h"

#ifdef HAVE_CUPTI

#define REMEMBERED_THREADS 256

struct gpu_writer {
    const struct nvidia *nvidia;
    struct folder folder;
    struct timebase timebase;
    int64_t own_thread; /* the worker's id; its calls are not the program's */
    int device_count;
    bool has_all_devices;
    bool expects_calls; /* one has arrived, or their whole kinds have been enabled since */
    struct device_record devices[MOST_RECORDED_GPUS];
    uint64_t used_devices; /* a bit for each */
    uint64_t posted_devices;
    uint32_t named_threads[REMEMBERED_THREADS];
    struct stream stream;
};

/* Writes the records in one of CUPTI's buffers. Returns how many were lost, at the least. */
size_t write_buffer(struct gpu_writer *writer, uint8_t *buffer, size_t used);
/* Tells the header and the sampler of the devices that have newly run work. */
void post_used_devices(struct gpu_writer *writer);

#endif
