/* A sampled metric as a function of time, with prefix sums. */
#pragma once

#include "model/profile.h"

/* The integral of a metric over some time, and how much of that time had a value. */
struct integral {
    double sum; /* in the metric's unit times nanoseconds */
    int64_t covered;
};

/* A zeroed curve has no values. */
struct curve {
    const struct track *track;
    const struct series *series;
    struct integral *before; /* by row: from the first row to that one */
};

/* `series` may be NULL. */
gtl_error *curve_init(struct curve *curve, const struct track *track, const struct series *series,
                      struct arena *arena);
/* Over [start, end), in logarithmic time. */
struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end);

/* Whether a window is shorter than a sample, or only partly sampled. */
static inline bool is_poorly_sampled(const struct curve *curve, struct integral integral,
                                     int64_t length)
{
    return curve->series && integral.covered < max_i64(length, curve->track->period);
}
