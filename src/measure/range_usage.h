/* This file measures the power, utilisation and memory during ranges, from the overlaid logs. */
#pragma once

#include "view/view.h"

/* A range that counts for a group. */
struct member {
    uint32_t range;
    uint32_t group;
};

/* All members are int64_t, so that this fits in a tally's row. `sum` holds a real's bits. */
struct usage {
    struct metric_usage {
        int64_t sum, time, peak;
    } of[LOGGED_METRIC_COUNT];
    int64_t disk_change, inexact;
};

/* Gives a usage for each group, in the view's arena; or NULL if no log covers the profile. */
gtl_error *measure_usage(struct view *view, const struct member *members, size_t count,
                         size_t group_count, struct usage **usages);
