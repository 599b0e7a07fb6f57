/* Laying monitor logs over a trace by wall clock: which logged GPU is which of the trace's. */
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
void logs_free(struct logs *logs);

struct overlay {
    /*
     * For each device on which the trace has work, its logged GPU or NULL. One more entry is for a
     * trace without GPU work, which takes the only GPU that its log or its job has.
     */
    const struct logged_track **gpus;
    const struct logged_track *host; /* or NULL */
    const struct logs *logs;         /* that these are from; NULL if from the trace itself */
};

/*
 * A recording's samples give what they can. A monitor's log fails rather than guess, and leaves the
 * overlay with what those gave. `folder` is the trace's.
 */
gtl_error *match_logs(const struct logs *logs, const struct profile *trace, struct slice folder,
                      struct arena *arena, struct overlay *overlay);

/*
 * An export holds the logs of its sources, and keeps which GPU is which in front of their UUIDs: a
 * logged GPU has a mark that is its alone, and those of the traces refer to that.
 */
void add_logged_uuid(struct text *uuid, const char *log_name, const struct profile *log,
                     uint32_t device);
/* Adds nothing unless a log was laid over the device. */
void add_overlaid_uuid(struct text *uuid, const struct overlay *overlay, uint32_t device);
/* Whether it is from a log, also in an export, and not from a profiler. */
bool track_is_logged(const struct profile *profile, const struct track *track);
/* Lays an export's own logs over it. The overlay stays as it is if none belongs to its traces. */
gtl_error *match_own_logs(const struct profile *export, struct arena *arena,
                          struct overlay *overlay);
