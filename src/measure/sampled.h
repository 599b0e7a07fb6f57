/* Time-weighted means of sampled metrics over GPU work, as columns that any analysis can add. */
#pragma once

#include "query/analysis.h"
#include "view/curve.h"

#define MOST_METRICS 24

#define METRIC_OPTION                                                                          \
    {                                                                                          \
        "metric", "LIST", "also the mean of these sampled metrics, as in sm_issue,tensor,dram" \
    }

/* Those of one query: SM activity, then what --metric adds. */
struct metrics {
    const char *names[MOST_METRICS];
    size_t count;
    size_t tally; /* of the metrics that the inputs have */
};

/* Adds the columns to the query's first table, and a tally. */
gtl_error *prepare_metrics(gtl_query *query, struct metrics *metrics);
/* The same for a listing whose state starts with its metrics; it also arranges the check below. */
gtl_error *prepare_metrics_of_listing(gtl_query *query);
/* Fails if a metric that was asked for is in no input. */
gtl_error *check_metrics(const gtl_query *query, const struct metrics *metrics,
                         const struct query_results *results);

/* The sums behind one row's means are so many cells, which may be part of a tally's row. */
static inline size_t metric_cells(const struct metrics *metrics)
{
    return 2 * metrics->count + 1;
}

void shape_add_metrics(struct tally_shape *shape, const struct metrics *metrics);
/* `cells` may be NULL, for no samples. `is_approximate` is for other sampled cells, or UNKNOWN. */
void add_metric_cells(gtl_table *table, const struct metrics *metrics, const int64_t *cells,
                      int64_t is_approximate);

struct sampled_device {
    struct curve curves[MOST_METRICS]; /* without samples where the device lacks the metric */
    int64_t *starts;                   /* of its operations, each array in order */
    int64_t *ends;
    size_t op_count;
};

struct sampler {
    const struct metrics *metrics;
    struct sampled_device **devices; /* NULL for those without any of the metrics */
    bool has_samples;
};

/* In the view's arena. */
gtl_error *open_sampler(struct view *view, const struct metrics *metrics, struct sampler *sampler);
/* Records which metrics the profile has, for check_metrics. */
gtl_error *tally_metrics(const struct view *view, const struct metrics *metrics,
                         struct tally *tallies);

/* Adds to `cells` a window of a device in which `own_ops` operations are the row's own. */
void sample_window(const struct sampler *sampler, uint32_t device, int64_t start, int64_t end,
                   int64_t own_ops, int64_t *cells);
/* Adds a metric that a profiler measured for a kernel. It is weighted by launches, not by time. */
void add_kernel_metric(const struct profile *profile, const struct metrics *metrics,
                       const struct kernel_metric *metric, int64_t *cells);
