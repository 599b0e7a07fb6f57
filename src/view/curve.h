/* A sampled metric as a function of time, with prefix sums. */
#pragma once

#include "base/range_max.h"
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

/* [start, end), with how many of a track's rows come before each. */
struct track_window {
    int64_t start;
    int64_t end;
    size_t rows_before_start;
    size_t rows_before_end;
};

/* In logarithmic time. */
struct track_window find_window(const struct track *track, int64_t start, int64_t end);
struct integral curve_over(const struct curve *curve, const struct track_window *window);
struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end);

/* The first row whose values hold in the window, which may have been sampled before it. */
static inline size_t first_row_in(const struct track *track, const struct track_window *window)
{
    size_t row = window->rows_before_start;
    return row - (row && track->times.items[row - 1] + track_hold(track, row - 1) > window->start);
}

/* The largest values of a series, in thousandths. A zeroed one has none. */
struct peaks {
    const struct series *series;
    int sign; /* by which the values are multiplied */
    struct range_max blocks;
};

gtl_error *peaks_init(struct peaks *peaks, const struct series *series, size_t rows, int sign,
                      struct arena *arena);
/* Of the rows that hold in the window; UNKNOWN without any. */
int64_t peak_over(const struct peaks *peaks, const struct track *track,
                  const struct track_window *window);

/* Whether a window is shorter than a sample, or only partly sampled. */
static inline bool is_poorly_sampled(const struct curve *curve, struct integral integral,
                                     int64_t length)
{
    return curve->series && integral.covered < max_i64(length, curve->track->period);
}

/* Whether it is shorter than the sample that it starts in, where the sampler had slowed down. */
static inline bool is_within_slow_sample(const struct track *track,
                                         const struct track_window *window)
{
    return track->is_unbroken && window->rows_before_start &&
           window->end - window->start < track_hold(track, window->rows_before_start - 1);
}

struct power {
    const struct track *track;  /* tells how long each row holds */
    const struct series *watts; /* NULL if the track has neither power nor a counter */
};

/* What has to be calculated is put in `arena`. */
gtl_error *find_power(const struct track *track, const struct pool *strings, struct arena *arena,
                      struct power *power);
/* In joules, for a track without times: all that its counter rose. NaN without two readings. */
double counted_energy(const struct track *track, const struct pool *strings);
