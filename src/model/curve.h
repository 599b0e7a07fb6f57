/*
 * A sampled metric as a function of time. A sample holds until the next; the last, and one before a
 * gap of over ten median periods, holds for one median period.
 */
#pragma once

#include "base/text.h"
#include "model/profile.h"

/* The integral of a metric over some time, and how much of that time had a value. */
struct integral {
    double sum; /* in the metric's unit times nanoseconds */
    int64_t covered;
};

struct curve {
    const struct sample *samples;
    size_t count;
    int64_t period;          /* the median; 0 with fewer than two times */
    struct integral *before; /* by sample: from the first sample to that one */
};

gtl_error *curve_init(struct curve *curve, const struct series *series, struct arena *arena);
/* Over [start, end), in logarithmic time. */
struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end);

/*
 * Adds our name for a metric, which a capture or a user may spell in several ways: "SM Active",
 * "SMs Active [Throughput %]" and "sm" all give sm_active_pct.
 */
void add_metric_name(struct text *name, struct slice spelling);
