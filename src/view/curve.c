#include "view/curve.h"

#include "base/sort.h"

/* Integrates from the first row to `time`. `row` is the last row that is not after `time`. */
static struct integral integral_to(const struct curve *curve, size_t row, int64_t time)
{
    double value = series_value(curve->series, row);
    int64_t held = min_i64(time - curve->track->times.items[row], track_hold(curve->track, row));
    return isnan(value) ? curve->before[row]
                        : (struct integral){curve->before[row].sum + value * (double)held,
                                            curve->before[row].covered + held};
}

gtl_error *curve_init(struct curve *curve, const struct track *track, const struct series *series,
                      struct arena *arena)
{
    if (!series || !track->times.count)
        return NULL;
    *curve = (struct curve){track, series, arena_array(arena, struct integral, track->rows)};
    CHECK_ALLOC(curve->before);
    for (size_t row = 1; row < track->rows; row++)
        curve->before[row] = integral_to(curve, row - 1, track->times.items[row]);
    return NULL;
}

struct track_window find_window(const struct track *track, int64_t start, int64_t end)
{
    const int64_t *times = track->times.items;
    return (struct track_window){start, end,
                                 count_below(times, sizeof *times, track->times.count, start),
                                 count_below(times, sizeof *times, track->times.count, end)};
}

static struct integral integral_until(const struct curve *curve, size_t earlier_rows, int64_t time)
{
    return curve->series && earlier_rows ? integral_to(curve, earlier_rows - 1, time)
                                         : (struct integral){0, 0};
}

struct integral curve_over(const struct curve *curve, const struct track_window *window)
{
    struct integral from = integral_until(curve, window->rows_before_start, window->start);
    struct integral to = integral_until(curve, window->rows_before_end, window->end);
    int64_t covered = to.covered - from.covered;
    /* A window within one row is computed directly: subtracting two large sums loses precision. */
    if (covered && window->rows_before_start == window->rows_before_end)
        return (struct integral){
            series_value(curve->series, window->rows_before_end - 1) * (double)covered, covered};
    return (struct integral){to.sum - from.sum, covered};
}

struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end)
{
    if (!curve->series)
        return (struct integral){0, 0};
    struct track_window window = find_window(curve->track, start, end);
    return curve_over(curve, &window);
}

#define PEAK_BLOCK 32 /* rows */

static int64_t scan_for_peak(const struct peaks *peaks, size_t first, size_t end)
{
    double peak = -INFINITY;
    for (size_t row = first; row < end; row++) {
        double value = peaks->sign * series_value(peaks->series, row);
        peak = value > peak ? value : peak;
    }
    return fabs(peak) < 9e15 ? llround(1000 * peak) : UNKNOWN;
}

gtl_error *peaks_init(struct peaks *peaks, const struct series *series, size_t rows, int sign,
                      struct arena *arena)
{
    if (!series)
        return NULL;
    *peaks = (struct peaks){.series = series, .sign = sign};
    int64_t *of_block = range_max_init(&peaks->blocks, arena, rows / PEAK_BLOCK);
    CHECK_ALLOC(of_block);
    for (size_t i = 0; i < rows / PEAK_BLOCK; i++)
        of_block[i] = scan_for_peak(peaks, i * PEAK_BLOCK, (i + 1) * PEAK_BLOCK);
    range_max_build(&peaks->blocks);
    return NULL;
}

int64_t peak_over(const struct peaks *peaks, const struct track *track,
                  const struct track_window *window)
{
    if (!peaks->series)
        return UNKNOWN;
    size_t first = first_row_in(track, window);
    size_t end = window->rows_before_end;
    size_t first_block = (first + PEAK_BLOCK - 1) / PEAK_BLOCK;
    size_t end_block = end / PEAK_BLOCK;
    if (first_block >= end_block)
        return scan_for_peak(peaks, first, end);
    return max_i64(range_max_of(&peaks->blocks, first_block, end_block),
                   max_i64(scan_for_peak(peaks, first, first_block * PEAK_BLOCK),
                           scan_for_peak(peaks, end_block * PEAK_BLOCK, end)));
}
