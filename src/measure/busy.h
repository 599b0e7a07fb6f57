/* How a process's GPUs spent any stretch of time, in logarithmic time. */
#pragma once

#include "view/view.h"

/* Compute takes the time where classes overlap, then communication, so the three add up to busy. */
struct gpu_time {
    int64_t compute;
    int64_t comm;
    int64_t copy;
    int64_t idle; /* no work of any process ran, selected or not */
};

/* An interval in which some work runs without a break. */
struct busy_interval {
    int64_t start;
    int64_t end;
    int64_t earlier; /* the length of those before it */
};

typedef VEC(struct busy_interval) busy_intervals;

/* One process on one device. */
struct process_gpu {
    int64_t process;
    uint32_t device;
    int64_t first;
    int64_t last;
    busy_intervals up_to_class[CLASS_COUNT];
};

struct gpu_use {
    VEC(struct process_gpu) process_gpus; /* by process */
    VEC(busy_intervals) of_device;
    struct pool keys;
};

/*
 * Of the operations that have `mark`. `host_of` gives, by process, the one that its work counts
 * for. The caller frees the result in any case.
 */
gtl_error *find_gpu_use(const struct view *view, enum op_mark mark, const uint32_t *host_of,
                        struct gpu_use *use);
void gpu_use_free(struct gpu_use *use);

struct gpu_time gpu_time_between(const struct gpu_use *use, const struct process_gpu *process_gpu,
                                 int64_t start, int64_t end);
/* The mean over the process's GPUs. False if it has none. */
bool process_gpu_time(const struct gpu_use *use, uint32_t process, int64_t start, int64_t end,
                      struct gpu_time *time);

static inline int64_t busy_part(struct gpu_time time)
{
    return time.compute + time.comm + time.copy;
}
