/* What the GPUs and the host used during ranges, from the logs that are laid over the trace. */
#pragma once

#include "query/analysis.h"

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

void set_usage_folds(struct usage *shape);

/* Gives one for each group, in the view's arena; or NULL if no log covers the profile. */
gtl_error *measure_usage(struct view *view, const struct member *members, size_t count,
                         size_t group_count, struct usage **usages);

/* energy_j, power_mean_w, util_mean_pct */
void add_energy_columns(gtl_query *query);
/* `usage` may be NULL. Returns whether any of its values is approximate, or UNKNOWN without any. */
int64_t add_energy_cells(gtl_table *table, const struct usage *usage);
/* The other means and peaks. */
void add_usage_columns(gtl_query *query);
void add_usage_cells(gtl_table *table, const struct usage *usage);
