/* Laying monitor logs over a trace by wall clock: which logged GPU is which of the trace's. */
#pragma once

#include "model/curve.h"

/* One GPU of a log, with what ranges are given from it. */
struct logged_gpu {
    struct curve power;
    struct curve util;
    int64_t origin;
};

struct log {
    const char *name;
    struct slice folder;
    struct profile profile;
    struct logged_gpu *gpus; /* by track */
};

/* All of a run's. They are read once, and shared by its traces. */
struct logs {
    VEC(struct log) list;
    /* From --log-device. */
    VEC(struct device_pair {
        int64_t in_trace;
        int64_t in_log;
    })
    pairs;
};

/* Takes "0=3,1=4". */
gtl_error *logs_add_pairs(struct logs *logs, const char *pairs);
/* Makes a log that has been read ready for use. Fails if it has no wall-clock times. */
gtl_error *log_prepare(struct log *log);
void logs_free(struct logs *logs);

/*
 * Gives, in `arena`, the logged GPU for each device on which the trace has work, and NULL for the
 * others. A trace without GPU work takes a log's only GPU, as one more entry. Fails rather than
 * guess. `folder` is the trace's.
 */
gtl_error *match_logs(const struct logs *logs, const struct profile *trace, struct slice folder,
                      struct arena *arena, const struct logged_gpu ***of_device);
