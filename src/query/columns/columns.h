/*
 * This folder holds groups of columns, and their options, that several commands share. The figures
 * themselves come from src/measure. For each group, one function adds the columns as a query is
 * prepared, and another adds a row's cells in the same order.
 */
#pragma once

#include "measure/range_usage.h"
#include "measure/sampled.h"
#include "measure/steps.h"
#include "query/analysis.h"

/* Statistics of durations: count, total, percent, mean, median, min, max and stddev. */

/* The sums of summary rows, from files without a timeline. It is part of a tally's row. */
struct summary_stats {
    int64_t rows, untimed_rows, count, time, min, max;
    int64_t median, stddev; /* the bits of doubles; they are valid only for a single row */
};

#define SUMMARY_STATS_FOLDS                                                                      \
    {                                                                                            \
        FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_MIN, FOLD_MAX, FOLD_REAL_SUM, FOLD_REAL_SUM \
    }

void summary_stats_add(struct summary_stats *summary, const struct summary_row *row);
void add_statistics_columns(gtl_table *table);
/* The distribution must be settled. `summary` may be NULL. `total` need not be their sum. */
void add_statistics(gtl_table *table, const struct distribution *distribution,
                    const struct summary_stats *summary, int64_t total, int64_t grand_total);

/* Means of sampled GPU metrics: SM activity, those that --metric adds, and "approximate". */

#define METRIC_OPTION \
    LIST_OPTION("metric", "also the mean of these sampled metrics, as in sm_issue,tensor,dram")

/*
 * Reads --metric, and adds its columns to the first table and a tally for tally_metric_names. An
 * aggregate's first tally also gets the metrics' cells at the end of its rows.
 */
gtl_error *prepare_metrics(gtl_query *query, struct metrics *metrics);
/* NaN if no sample covers the cells, or they are NULL. */
double metric_mean(const int64_t *cells, size_t metric);
/* UNKNOWN if no metric has a mean. */
int64_t metrics_are_approximate(const struct metrics *metrics, const int64_t *cells);
/* `cells` is NULL without samples. `is_approximate` is for the row's other columns, or UNKNOWN. */
void add_metric_cells(gtl_table *table, const struct metrics *metrics, const int64_t *cells,
                      int64_t is_approximate);
/* Gives the metrics of GPU operations, from samples and from the counters of kernels. */
struct op_meter {
    struct view *view;
    struct sampler sampler;
    int64_t *cells; /* the result of measure_op */
    /* Launches may share one list of counters, so each list is added up only once. */
    int64_t **of_list;      /* by the list's first metric; filled as they are met */
    string_id *plain_names; /* by a counter's own name */
};

/* The meter's arrays live in the view's arena. */
gtl_error *open_op_meter(struct view *view, const struct metrics *metrics, struct op_meter *meter);
/* Adds one operation to the cells of a row. */
gtl_error *add_op_metrics(struct op_meter *meter, size_t op, int64_t *cells);
/* Sets `meter->cells` to those of one operation alone. */
gtl_error *measure_op(struct op_meter *meter, size_t op);

static inline bool meter_has_values(const struct op_meter *meter)
{
    return meter->sampler.has_samples || meter->of_list;
}

/* Records which metrics a profile has, so that check_metrics can refuse one that no input has. */
gtl_error *tally_metric_names(const struct view *view, struct tally *names);
gtl_error *check_metrics(const gtl_query *query, const struct metrics *metrics,
                         const struct query_results *results, const struct tally *names);

/* Resource usage of ranges, from monitor logs or a recording's samples. `usage` may be NULL. */

void set_usage_folds(struct usage *shape);
/* Adds energy_j, power_mean_w and util_mean_pct. */
void add_energy_columns(gtl_query *query);
/* Returns whether any value is approximate, or UNKNOWN if there are no values. */
int64_t add_energy_cells(gtl_table *table, const struct usage *usage);
/* Adds the means and peaks of all other logged metrics. */
void add_usage_columns(gtl_query *query);
void add_usage_cells(gtl_table *table, const struct usage *usage);

/* The option that names a program's steps. */

#define PER_OPTION \
    TEXT_OPTION("per", "RANGE", "the ranges that are your steps (default: found from the input)")

/* The tally collects the range names that check_per_option suggests if --per matches none. */
struct tally_shape step_names_shape(void);
gtl_error *tally_step_names(const struct view *view, const struct steps *steps, const char *pattern,
                            struct tally *names);
gtl_error *check_per_option(const char *pattern, const struct query_results *results,
                            const struct tally *names);
