#include "model/curve.h"

#include "base/sort.h"

/* From the first row to `time`, given the last row that is not later. */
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
    NEED(curve->before);
    for (size_t row = 1; row < track->rows; row++)
        curve->before[row] = integral_to(curve, row - 1, track->times.items[row]);
    return NULL;
}

static struct integral integral_until(const struct curve *curve, int64_t time)
{
    size_t earlier = curve->series ? count_below(curve->track->times.items, sizeof(int64_t),
                                                 curve->track->rows, time)
                                   : 0;
    return earlier ? integral_to(curve, earlier - 1, time) : (struct integral){0, 0};
}

struct integral curve_integral(const struct curve *curve, int64_t start, int64_t end)
{
    struct integral from = integral_until(curve, start);
    struct integral to = integral_until(curve, end);
    return (struct integral){to.sum - from.sum, to.covered - from.covered};
}
