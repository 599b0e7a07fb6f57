/*
 * This folder holds the calculations that several commands share, such as busy time, idle gaps,
 * steps and the work of ranges. A measure reads a view and returns plain data. It knows no options,
 * tallies or tables, and the costly ones are kept with the view (see view_measure).
 *
 * This file measures how long GPUs were busy, and with which class of work.
 */
#pragma once

#include "base/intervals.h"
#include "view/view.h"

struct device_time {
    int64_t ops; /* how many are selected; if none, the other members mean nothing */
    int64_t rank;
    uint32_t process; /* of the first */

    int64_t first; /* the window: from the first selected operation to the last */
    int64_t last;
    struct coverage selected;
    struct coverage any; /* all work within the window, selected or not */
    struct coverage of_class[CLASS_COUNT];
    struct coverage compute_or_comm;
};

/* Gives one entry for each of the profile's devices. The view owns them. */
gtl_error *measure_devices(struct view *view, const struct device_time **times);

static inline int64_t idle_time(const struct device_time *time)
{
    return time->last - time->first - time->any.total;
}

static inline int64_t overlap_time(const struct device_time *time)
{
    return time->of_class[CLASS_COMPUTE].total + time->of_class[CLASS_COMM].total -
           time->compute_or_comm.total;
}

/*
 * This divides up a window of time, so the members add up to its length. Time in which classes of
 * work overlap counts for the one that is listed first.
 */
struct gpu_time {
    int64_t compute;
    int64_t comm;
    int64_t copy;
    int64_t other; /* only work that is not selected ran, or work of another process */
    int64_t idle;
};

static inline int64_t busy_part(struct gpu_time time)
{
    return time.compute + time.comm + time.copy;
}

/* One process's work on one GPU. */
struct process_gpu {
    int64_t process;
    uint32_t device;
    int64_t first;
    int64_t last;
    interval_union up_to_class[CLASS_COUNT]; /* of that class and the classes before it */
};

typedef VEC(interval_union) device_unions;

struct gpu_use {
    VEC(struct process_gpu) process_gpus; /* by process */
    device_unions of_device;              /* all work */
    struct pool keys;
};

/*
 * Indexes the operations that have `mark`, so that any window of time can be divided up quickly.
 * `host_of` maps each process to the process that its work counts for (see struct steps).
 */
gtl_error *find_gpu_use(struct view *view, enum op_mark mark, const uint32_t *host_of,
                        const struct gpu_use **use);
struct gpu_time gpu_time_between(const struct gpu_use *use, const struct process_gpu *process_gpu,
                                 int64_t start, int64_t end);
/* The mean over the process's GPUs. False if it has none. */
bool process_gpu_time(const struct gpu_use *use, uint32_t process, int64_t start, int64_t end,
                      struct gpu_time *time);

/* How long `op` overlapped compute on its GPU, whether or not that compute is selected. */
gtl_error *compute_beside(struct view *view, const struct gpu_op *op, int64_t *time);
