/* From CUPTI's records to ours. */
#pragma once

#include "record/gpu/libraries.h"
#include "record/stream.h"

#ifdef HAVE_CUPTI

#define REMEMBERED_THREADS 256

struct gpu_writer {
    const struct nvidia *nvidia;
    struct folder folder;
    int64_t clock_offset; /* from CUPTI's clock to ours */
    int64_t own_thread;   /* whose calls are not the program's */
    int device_count;
    struct device_record devices[MOST_RECORDED_GPUS];
    uint64_t used_devices; /* a bit for each */
    uint64_t posted_devices;
    uint32_t named_threads[REMEMBERED_THREADS];
    struct stream stream;
};

void write_activity(struct gpu_writer *writer, const CUpti_Activity *activity);
/* Tells the header and the sampler of the devices that have newly run work. */
void post_used_devices(struct gpu_writer *writer);

/* Calls that only read or set the caller's own state. Frameworks make several for each launch. */
struct quiet_call {
    CUpti_ActivityKind kind;
    CUpti_CallbackId id;
};

extern const struct quiet_call quiet_calls[];
extern const size_t quiet_call_count;

#endif
