/* This file averages sampled GPU metrics, such as SM activity, over the time of some GPU work. */
#pragma once

#include "view/view.h"

/* The metrics that a query shows, by our names for them. */
struct metrics {
    const char **names;
    size_t count;
};

/*
 * This many cells accumulate a row's means, and may be part of a tally's row. Each metric has two,
 * its integral and the time that samples covered. The last cell counts the inexact windows.
 */
static inline size_t metric_cells(const struct metrics *metrics)
{
    return 2 * metrics->count + 1;
}

static inline size_t inexact_cell(const struct metrics *metrics)
{
    return 2 * metrics->count;
}

/* Whether a metric's name is the one that the user asked for, who may leave out the unit. */
bool is_metric(const char *name, const char *wanted);

struct sampled_device {
    int64_t *starts; /* of its operations; both arrays are sorted */
    int64_t *ends;
    size_t op_count;
    struct curve curves[]; /* by metric; empty where the device lacks it */
};

struct sampler {
    const struct metrics *metrics;
    struct sampled_device **devices; /* NULL for those without any of the metrics */
    bool has_samples;
};

/* The sampler's arrays live in the view's arena. */
gtl_error *open_sampler(struct view *view, const struct metrics *metrics, struct sampler *sampler);
/* Adds a window of a device to `cells`. `own_ops` of the operations in it belong to the row. */
void sample_window(const struct sampler *sampler, uint32_t device, int64_t start, int64_t end,
                   int64_t own_ops, int64_t *cells);
/* Adds a counter that a profiler measured for a kernel. It is weighted by launches, not by time. */
void add_kernel_metric(const struct profile *profile, const struct metrics *metrics,
                       const struct kernel_metric *metric, int64_t *cells);
