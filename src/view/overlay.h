/* This file lays monitor logs over a trace by wall clock, and matches their GPUs to the trace's. */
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

/* The indexed samples of one GPU, or of the host. */
struct logged_track {
    const struct track *track;
    int64_t origin;
    struct curve curves[LOGGED_METRIC_COUNT];
    struct peaks peaks[LOGGED_METRIC_COUNT];
    const struct series *disk_used;
    const char *model; /* the GPU's name in the log; or NULL */
    bool has_counter;  /* of energy */
};

struct log {
    uint64_t fingerprint; /* equal for copies */
    const char *name;
    struct slice folder;
    struct profile profile;
    struct logged_track *tracks;
};

/* Whether its energy comes from means over the last second. `model` may be NULL. */
bool has_averaged_power(const struct logged_track *gpu, const char *model);

/* Builds `tracks` from the log's profile. Fails if the log has no wall-clock times. */
gtl_error *log_prepare(struct log *log);

/* These are all the logs of a run. They are read once, and shared by its traces. */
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

/* Fails if `gpu`, a track of `log`, is idle during solid work of the trace's `device`. */
gtl_error *check_log_shows_work(const struct log *log, const struct logged_track *gpu,
                                const struct profile *trace, uint32_t device);

struct overlay {
    /*
     * By device of the trace: its logged GPU, or NULL if it has no work or no match. An extra last
     * entry serves a trace without GPU work, and holds the only GPU of its log or job.
     */
    const struct logged_track **gpus;
    const struct logged_track *host; /* or NULL */
    const struct logs *logs;         /* where the tracks come from; NULL if from the trace itself */
    /* Only in an export, by process: what that extra entry was in the process's source. */
    const struct logged_track **of_process;
};

/*
 * Matches a recording's samples where they fit, and then monitor logs. If a monitor log is
 * ambiguous or does not fit, this fails, but `overlay` keeps the recording's matches. `folder` is
 * the trace's folder.
 */
gtl_error *match_logs(const struct logs *logs, const struct profile *trace, struct slice folder,
                      struct arena *arena, struct overlay *overlay);

/*
 * An exported trace includes the logs of its sources, and records the GPU matches in the UUIDs. A
 * logged GPU's UUID gets a unique prefix, and a traced GPU's UUID refers to that of its match.
 */
void add_logged_uuid(struct text *uuid, const char *log_name, const struct profile *log,
                     uint32_t device);
/* Adds nothing unless a log was laid over the device, which may be the extra entry of `gpus`. */
void add_overlaid_uuid(struct text *uuid, const struct overlay *overlay, uint32_t device);
/* Whether a track comes from a log rather than a profiler. This also works in an exported trace. */
bool track_is_logged(const struct profile *profile, const struct track *track);
/* Overlays the logs that an exported trace includes. `overlay` is unchanged if none matches. */
gtl_error *match_own_logs(const struct profile *export, struct arena *arena,
                          struct overlay *overlay);
