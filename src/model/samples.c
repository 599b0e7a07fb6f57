#include "model/samples.h"

#include "base/sort.h"

static bool unpack(struct series *series)
{
    size_t count = series->thousandths.count;
    if (!vec_reserve(&series->reals, count + 1))
        return false;
    for (size_t row = 0; row < count; row++)
        series->reals.items[row] = stored_value(series, row);
    series->reals.count = count;
    vec_free(&series->thousandths);
    return true;
}

bool series_store(struct series *series, size_t row, double value)
{
    if (isnan(value))
        return true;
    if (!series->reals.capacity) {
        int32_t packed = fabs(value) < 2e6 ? (int32_t)(value * 1000 + (value < 0 ? -0.5 : 0.5)) : 0;
        if (packed / 1000.0 == value) {
            while (series->thousandths.count < row)
                if (!vec_push(&series->thousandths, NO_THOUSANDTHS))
                    return false;
            return series->thousandths.count > row || vec_push(&series->thousandths, packed);
        }
        if (!unpack(series))
            return false;
    }
    while (series->reals.count < row)
        if (!vec_push(&series->reals, NAN))
            return false;
    return series->reals.count > row || vec_push(&series->reals, value);
}

struct series *track_series(struct track *track, string_id metric, double scale)
{
    for (size_t i = 0; i < track->series.count; i++)
        if (track->series.items[i].metric == metric)
            return &track->series.items[i];
    return vec_push(&track->series, (struct series){.metric = metric, .scale = scale})
               ? vec_last(&track->series)
               : NULL;
}

const struct series *find_series(const struct track *track, const struct pool *strings,
                                 const char *metric)
{
    string_id id = pool_find(strings, slice_of(metric));
    for (size_t i = 0; id && i < track->series.count; i++)
        if (track->series.items[i].metric == id)
            return &track->series.items[i];
    return NULL;
}

bool track_copy_row(struct track *track, const struct track *from, size_t row)
{
    for (size_t i = 0; i < from->series.count; i++) {
        const struct series *series = &from->series.items[i];
        if ((i == track->series.count && !track_series(track, series->metric, series->scale)) ||
            !series_store(&track->series.items[i], track->rows, stored_value(series, row)))
            return false;
    }
    track->rows++;
    return !from->times.count || vec_push(&track->times, from->times.items[row]);
}

static bool row_before(const void *a, const void *b, const void *context)
{
    const int64_t *times = context;
    return times[*(const uint32_t *)a] < times[*(const uint32_t *)b];
}

static gtl_error *sort_rows(struct track *track)
{
    VEC(uint32_t) order = {0};
    struct track sorted = {track->device, .period = track->period,
                           .is_unbroken = track->is_unbroken, .is_closed = track->is_closed};
    CHECK_ALLOC(vec_reserve(&order, track->rows));
    for (; order.count < track->rows; order.count++)
        order.items[order.count] = (uint32_t)order.count;
    bool is_done = sort_vec(&order, row_before, track->times.items);
    for (size_t i = 0; is_done && i < order.count; i++)
        is_done = track_copy_row(&sorted, track, order.items[i]);
    vec_free(&order);
    track_free(track);
    *track = sorted;
    CHECK_ALLOC(is_done);
    return NULL;
}

/* Finds the nonzero interval at `position` in sorted order. Radix selection needs no copy. */
static int64_t nth_step(const struct track *track, size_t position, uint64_t all_bits)
{
    enum { BITS = 11 };
    const int64_t *times = track->times.items;
    uint64_t found = 0;
    for (int shift = (63 - __builtin_clzll(all_bits)) / BITS * BITS; shift >= 0; shift -= BITS) {
        uint32_t counts[1 << BITS] = {0};
        for (size_t row = 1; row < track->rows; row++) {
            uint64_t step = (uint64_t)(times[row] - times[row - 1]);
            counts[step >> shift & ((1 << BITS) - 1)] += step && step >> shift >> BITS == found;
        }
        size_t digit = 0;
        for (; position >= counts[digit]; digit++)
            position -= counts[digit];
        found = found << BITS | digit;
    }
    return (int64_t)found;
}

gtl_error *track_finish(struct track *track)
{
    size_t steps = 0;
    uint64_t all_bits = 0;
    for (size_t row = 1; row < track->times.count; row++) {
        int64_t step = track->times.items[row] - track->times.items[row - 1];
        if (step < 0) {
            TRY(sort_rows(track));
            return track_finish(track);
        }
        steps += step > 0;
        all_bits |= (uint64_t)step;
    }
    if (steps) {
        int64_t lower = nth_step(track, (steps - 1) / 2, all_bits);
        int64_t median =
            steps % 2 ? lower : lower + (nth_step(track, steps / 2, all_bits) - lower) / 2;
        track->period = max_i64(track->period, median);
    }
    return NULL;
}

void track_free(struct track *track)
{
    for (size_t i = 0; i < track->series.count; i++) {
        vec_free(&track->series.items[i].thousandths);
        vec_free(&track->series.items[i].reals);
    }
    vec_free(&track->series);
    vec_free(&track->times);
}
