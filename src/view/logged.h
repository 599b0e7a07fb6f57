/* The tracks of a log, made ready to be asked about any stretch of time. */
#pragma once

#include "view/curve.h"

enum logged_metric {
    LOGGED_POWER,
    LOGGED_UTIL,
    LOGGED_MEMORY_USED,
    LOGGED_TEMPERATURE,
    LOGGED_SM_CLOCK,
    LOGGED_SM_ACTIVE,
    LOGGED_CPU,
    LOGGED_RSS,
    LOGGED_USS,
    LOGGED_SYSTEM_CPU,
    LOGGED_AVAILABLE, /* its peak is its lowest value, negated */
    LOGGED_METRIC_COUNT
};

/* A GPU, or the host. */
struct logged_track {
    const struct track *track;
    int64_t origin;
    struct curve curves[LOGGED_METRIC_COUNT];
    struct peaks peaks[LOGGED_METRIC_COUNT];
    const struct series *disk_used;
};

struct log {
    const char *name;
    struct slice folder;
    struct profile profile;
    struct logged_track *tracks;
};

/* Makes a log that has been read ready for use. Fails if it has no wall-clock times. */
gtl_error *log_prepare(struct log *log);
