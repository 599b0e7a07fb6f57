/* This file finds the gaps in which a whole GPU is idle, and their causes. */
#pragma once

#include "measure/busy.h"
#include "view/thread_timeline.h"

enum idle_cause {
    CAUSE_HOST,    /* the next operation had not been launched yet */
    CAUSE_LATENCY, /* it had been launched, but had not started yet */
    CAUSE_SYNC,    /* the host was, or had just been, waiting for the GPU */
    CAUSE_UNKNOWN, /* the next operation's launch is missing, or the file is at fault */
};

const char *cause_name(enum idle_cause cause);

struct gap {
    int64_t start;
    int64_t end;
    uint32_t next_op;
    uint32_t thread;  /* the thread that launched `next_op`; `forward` if that is unknown */
    uint32_t forward; /* the forward thread of its process, or NO_INDEX */
    enum idle_cause cause;
};

/*
 * Gives a flag for each process: whether so much of its work is lost that its GPUs only seem idle.
 * The view owns them. Needs PART_LAUNCHES.
 */
gtl_error *find_lossy_processes(struct view *view, const bool **is_lossy);

/* Lists the gaps in the windows of `times`, by end, in the view's arena. Needs PART_LAUNCHES. */
gtl_error *list_gaps(struct view *view, const struct device_time *times, struct gap **gaps,
                     size_t *count);
/* Likewise, and with their causes. */
gtl_error *find_idle_gaps(struct view *view, const struct device_time *times, struct gap **gaps,
                          size_t *count);

/* These are common names for the ranges in which a thread waits for its next batch. */
#define DATA_LOADING_NAMES                                                                   \
    "*dataload*|*data_load*|*data load*|*data-load*|load_data*|load data*|load_batch*|load " \
    "batch*|* load_batch*|next_batch|get_batch"
#define DATA_LOADING_FILTER                                                                   \
    ((struct timeline_filter){ROLE_BIT(ROLE_USER_RANGE) | ROLE_BIT(ROLE_OPERATOR), OUTERMOST, \
                              .only = DATA_LOADING_NAMES})

/* The time in those ranges; none if they hold most launches. `lane_of` is as in that filter. */
gtl_error *find_data_loading(struct view *view, const uint32_t *lane_of, struct timeline *loading);
