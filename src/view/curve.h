/* This file integrates sampled metrics, and finds their peaks, over any window of time. */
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
    struct integral *before; /* prefix sums: the integral from the first row to each row */
};

/* `series` may be NULL. */
gtl_error *curve_init(struct curve *curve, const struct track *track, const struct series *series,
                      struct arena *arena);

/* The time [start, end), with the number of a track's rows that come before each bound. */
struct track_window {
    int64_t start;
    int64_t end;
    size_t rows_before_start;
    size_t rows_before_end;
};

struct track_window find_window(const struct track *track, int64_t start, int64_t end);
struct integral curve_over(const struct curve *curve, const struct track_window *window);
struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end);

/* The first row whose values hold in the window, which may have been sampled before it. */
static inline size_t first_row_in(const struct track *track, const struct track_window *window)
{
    size_t row = window->rows_before_start;
    return row - (row && track->times.items[row - 1] + track_hold(track, row - 1) > window->start);
}

/* An index of a series' largest values. A zeroed one has no values. */
struct peaks {
    const struct series *series;
    int sign; /* 1, or -1 to find the smallest values, negated */
    struct range_max blocks;
};

gtl_error *peaks_init(struct peaks *peaks, const struct series *series, size_t rows, int sign,
                      struct arena *arena);
/* The largest value that holds in the window, in thousandths; UNKNOWN if there is none. */
int64_t peak_over(const struct peaks *peaks, const struct track *track,
                  const struct track_window *window);

/* Whether a window is shorter than a sample, or only partly sampled. */
static inline bool is_poorly_sampled(const struct curve *curve, struct integral integral,
                                     const struct track_window *window)
{
    return curve->series &&
           integral.covered <
               max_i64(window->end - window->start,
                       period_at(curve->track, max_size(window->rows_before_end, 1) - 1));
}

/* Whether a window is shorter than the sample that it starts in, as when the sampler slows down. */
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

/* Gives the power whose integral is the GPU's energy (see energy.c). It may allocate in `arena`. */
gtl_error *find_power(const struct track *track, const struct pool *strings, struct arena *arena,
                      struct power *power);
/* The total rise of the energy counter, in joules. NaN with fewer than two readings. */
double counted_energy(const struct track *track, const struct pool *strings);
