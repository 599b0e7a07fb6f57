/* Energy, power and utilisation over ranges, from the logs that are laid over the trace. */
#pragma once

#include "analysis/analysis.h"

/* A range that counts for a group. */
struct member {
    uint32_t range;
    uint32_t group;
};

/* It may be part of a tally's row. */
struct energy {
    int64_t power_sum, power_time, util_sum, util_time, inexact;
};

#define ENERGY_FOLDS                                               \
    {                                                              \
        FOLD_REAL_SUM, FOLD_SUM, FOLD_REAL_SUM, FOLD_SUM, FOLD_SUM \
    }

/* Gives one for each group, in the view's arena; or NULL if no log covers the profile. */
gtl_error *measure_energy(struct view *view, const struct member *members, size_t count,
                          size_t group_count, struct energy **energies);

/* energy_j, power_mean_w, util_mean_pct */
void add_energy_columns(gtl_query *query);
/* `energy` may be NULL. Returns whether the values are approximate, or UNKNOWN without any. */
int64_t add_energy_cells(gtl_table *table, const struct energy *energy);
