/* What the GPUs and the host used during ranges, from the logs that are laid over the trace. */
#pragma once

#include "view/view.h"

/* A range that counts for a group. */
struct member {
    uint32_t range;
    uint32_t group;
};

/* It may be part of a tally's row. */
struct usage {
    struct metric_usage {
        int64_t sum, time, peak;
    } of[LOGGED_METRIC_COUNT];
    int64_t disk_change, inexact;
};

/* Gives one for each group, in the view's arena; or NULL if no log covers the profile. */
gtl_error *measure_usage(struct view *view, const struct member *members, size_t count,
                         size_t group_count, struct usage **usages);
