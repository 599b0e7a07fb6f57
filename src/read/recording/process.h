/* This is the state that process.c, ranges.c and gpu_work.c share while they read one file. */
#pragma once

#include "base/intmap.h"
#include "read/recording/walk.h"

struct recorded_name {
    string_id text; /* 0 while the slot is unknown */
    uint32_t domain;
};

struct recorded_stream {
    struct recorded_name *names;
    uint32_t next_sequence;
    uint32_t thread;
    int64_t time;
    uint64_t first_start;
    VEC(uint32_t) started; /* the ranges from `first_start` on; NO_INDEX for those left out */
    size_t trusted_from;   /* earlier ranges may have ended in a chunk that is lost */
};

struct process_file {
    struct profile *profile;
    const struct file_header *header;
    unsigned parts;
    uint32_t process;
    int64_t correlation_base; /* ids start anew after an exec */
    int64_t last_event;
    bool has_untimed_work;
    struct arena arena;
    struct intmap stream_of_number;
    VEC(struct recorded_stream) streams;

    size_t first_range;
    VEC(struct range_origin {
        uint32_t stream;
        uint32_t below; /* the range under this one on its stack */
    })
    origins;
    struct intmap stack_tops; /* by thread and domain */
    struct intmap domains;    /* from a number to its name */
    VEC(struct distant_end {
        struct end_record record;
        uint32_t thread;
    })
    distant_ends;

    size_t first_op;
    VEC(struct device_record) devices;
    VEC(string_id) device_names;
};

static inline void see_event(struct process_file *file, int64_t start, int64_t end)
{
    file->profile->first_event = min_i64(file->profile->first_event, start);
    file->last_event = max_i64(file->last_event, end);
}

/* Returns NULL for a slot without a name. One out of range also marks the chunk as damaged. */
static inline const struct recorded_name *name_in_slot(const struct recorded_stream *stream,
                                                       struct chunk *chunk, uint32_t slot)
{
    chunk->is_damaged = slot >= NAME_SLOTS;
    return chunk->is_damaged || !stream->names[slot].text ? NULL : &stream->names[slot];
}

gtl_error *take_range_word(struct process_file *file, struct recorded_stream *stream,
                           struct chunk *chunk, const struct word *word);
gtl_error *finish_ranges(struct process_file *file, bool is_whole);

gtl_error *take_gpu_record(struct process_file *file, struct recorded_stream *stream,
                           struct chunk *chunk, struct word *word);
/* Replaces the process's own device numbers in its operations with the profile's devices. */
gtl_error *finish_gpu_ops(struct process_file *file);
