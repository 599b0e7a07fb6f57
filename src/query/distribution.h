/* Durations as value-count pairs: small enough to send, and exact enough for a median. */
#pragma once

#include "base/table.h"
#include "model/summaries.h"

struct value_count {
    int64_t value;
    int64_t count;
};

/* In a large distribution, values below this are counted in place instead of being sorted. */
#define COUNTED_VALUES 32768

/* A zeroed distribution is empty. */
struct distribution {
    VEC(int64_t) loose;   /* added, but not yet in `pairs` */
    VEC(uint32_t) counts; /* the same, by value; empty, or COUNTED_VALUES long */
    VEC(struct value_count) pairs;
    size_t settled; /* so many pairs at the front are sorted and distinct */
};

/* These return false when out of memory. Values are not negative. */
static inline bool distribution_add(struct distribution *distribution, int64_t value)
{
    if ((uint64_t)value < distribution->counts.count)
        return ++distribution->counts.items[value];
    return vec_push(&distribution->loose, value) &&
           (distribution->loose.count < COUNTED_VALUES / 2 ||
            vec_extend_to(&distribution->counts, COUNTED_VALUES));
}

bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count);
/* Leaves everything in `pairs`, sorted and distinct. */
bool distribution_settle(struct distribution *distribution);
void distribution_free(struct distribution *distribution);

/* count, total_ns, percent, mean_ns, median_ns, min_ns, max_ns, stddev_ns */
void add_statistics_columns(gtl_table *table);
/* Durations that files give only as totals. It is part of a tally's row. */
struct summary_stats {
    int64_t totals, untimed_totals, count, time, min, max;
    int64_t median, stddev; /* the bits of doubles; they hold only for a single total */
};

#define SUMMARY_STATS_FOLDS                                                                      \
    {                                                                                            \
        FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_MIN, FOLD_MAX, FOLD_REAL_SUM, FOLD_REAL_SUM \
    }

void summary_stats_add(struct summary_stats *summary, const struct summary_row *total);

/* Of a settled distribution and of `stated`, which may be NULL. `total` need not be their sum. */
void add_statistics(gtl_table *table, const struct distribution *distribution,
                    const struct summary_stats *summary, int64_t total, int64_t grand_total);
