/*
 * This folder defines the command `efficiency`. efficiency.c groups the calls that measure/costs
 * has counted, totals.c sums them up and lists the GPUs' peaks, and screen.c prints the text.
 */
#pragma once

#include "commands/commands.h"
#include "measure/costs/mfu.h"

enum { GROUPS, TOTALS, WINDOWS, PEAKS }; /* tallies */

/* A count that may pass 2^63 when it is added up. It then still gives a rate. */
struct amount {
    int64_t exact;
    int64_t real; /* the bits of a double */
    int64_t time; /* of the calls that have this count */
};

/* The sums of some calls. They are the cells of a tally's row after its keys. */
struct sums {
    int64_t time, count, counted_time;
    struct amount flops, bytes;
    /* The next four are of the calls that have a floor. The first three are the bits of doubles. */
    int64_t floor, compute_floor, memory_floor, floored_time;
    int64_t is_upper_bound;
};

#define AMOUNT_FOLDS                               \
    {                                              \
        FOLD_SUM_OF_KNOWN, FOLD_REAL_SUM, FOLD_SUM \
    }
#define SUMS_FOLDS                                                                              \
    {                                                                                           \
        FOLD_SUM, FOLD_SUM, FOLD_SUM, AMOUNT_FOLDS, AMOUNT_FOLDS, FOLD_REAL_SUM, FOLD_REAL_SUM, \
            FOLD_REAL_SUM, FOLD_SUM_OF_KNOWN, FOLD_MAX                                          \
    }

/* UNKNOWN if no call has the count, or if the sum is too large. */
int64_t exact_amount(struct amount amount);
/* The rate per nanosecond, divided by `unit`. */
double amount_rate(struct amount amount, double unit);
/* The sum of the floors; NaN if no call has one. */
double floor_of(const struct sums *sums);

/* These declare, fill and finish the tables `totals` and `peaks`. */
void prepare_totals(gtl_query *query);
gtl_error *add_to_totals(struct tally *tallies, const struct sums *sums, bool is_matrix);
gtl_error *reduce_totals(struct view *view, const struct costs *costs,
                         const struct peak_rates *given, struct tally *tallies);
gtl_error *finish_totals(gtl_query *query, const struct query_results *results);

void render_efficiency(const struct page *page, const struct printout *printout);
