#include "model/samples.h"

#include "base/system.h"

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

/* False if it stored nothing, as some value is missing or too large. */
static bool append_run(struct series *series, struct thousandths run)
{
    int32_t *next = series->thousandths.items + series->thousandths.count;
    int64_t all = 0;
    for (size_t i = 0; i < run.count; i++) {
        all |= run.first[i * run.stride];
        next[i] = (int32_t)run.first[i * run.stride];
    }
    series->thousandths.count += all >> 31 ? 0 : run.count;
    return !(all >> 31);
}

bool series_store_run(struct series *series, size_t row, struct thousandths run,
                      size_t expected_rows, size_t *missing)
{
    *missing = 0;
    if (!series->reals.capacity && series->thousandths.count == row) {
        if (row + run.count > series->thousandths.capacity &&
            !vec_reserve(&series->thousandths, max_size(expected_rows, row + run.count) - row))
            return false;
        if (append_run(series, run))
            return true;
    }
    for (size_t i = 0; i < run.count; i++) {
        int64_t value = run.first[i * run.stride];
        int64_t whole = value / 1000;
        *missing += value == UNKNOWN;
        /* A large counter must be rounded only once, as it is when its digits are parsed. */
        if (value != UNKNOWN && !series_append(series, row + i, value) &&
            !series_store(series, row + i,
                          value == whole * 1000 ? (double)whole : (double)value / 1000))
            return false;
    }
    return true;
}

bool series_replace(struct series *series, size_t row, double value)
{
    if (!series->reals.capacity && isnan(value))
        series->thousandths.items[row] = NO_THOUSANDTHS;
    else if (series->reals.capacity || unpack(series))
        series->reals.items[row] = value;
    else
        return false;
    return true;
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

/* Adds row `row` of `from` to `track`. */
static bool track_copy_row(struct track *track, const struct track *from, size_t row)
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

/* Gives `to` every `step`th item of `from`, starting with item `first`. */
#define TAKE_EVERY(to, from, first, step)                               \
    do {                                                                \
        size_t taken = ((from)->count + (step)-1 - (first)) / (step);   \
        if (!vec_reserve(to, taken))                                    \
            return false;                                               \
        for (size_t item = 0; item < taken; item++)                     \
            (to)->items[item] = (from)->items[(first) + item * (step)]; \
        (to)->count = taken;                                            \
    } while (0)

static bool deal_series(struct series *from, struct track *tracks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct series *series = track_series(&tracks[i], from->metric, from->scale);
        if (!series)
            return false;
        TAKE_EVERY(&series->thousandths, &from->thousandths, i, count);
        TAKE_EVERY(&series->reals, &from->reals, i, count);
    }
    vec_free(&from->thousandths);
    vec_free(&from->reals);
    return true;
}

bool deal_rows(struct track *from, struct track *tracks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        TAKE_EVERY(&tracks[i].times, &from->times, i, count);
        tracks[i].rows = (from->rows + count - 1 - i) / count;
    }
    vec_free(&from->times);
    for (size_t i = 0; i < from->series.count; i++)
        if (!deal_series(&from->series.items[i], tracks, count))
            return false;
    return true;
}

static bool row_before(const void *a, const void *b, const void *context)
{
    const int64_t *times = context;
    return times[*(const uint32_t *)a] < times[*(const uint32_t *)b];
}

static void free_rows(struct track *track)
{
    for (size_t i = 0; i < track->series.count; i++) {
        vec_free(&track->series.items[i].thousandths);
        vec_free(&track->series.items[i].reals);
    }
    vec_free(&track->series);
    vec_free(&track->times);
}

static gtl_error *sort_rows(struct track *track)
{
    VEC(uint32_t) order = {0};
    struct track sorted = {0};
    CHECK_ALLOC(vec_reserve(&order, track->rows));
    for (; order.count < track->rows; order.count++)
        order.items[order.count] = (uint32_t)order.count;
    bool is_done = sort_vec(&order, row_before, track->times.items);
    for (size_t i = 0; is_done && i < order.count; i++)
        is_done = track_copy_row(&sorted, track, order.items[i]);
    vec_free(&order);
    free_rows(track);
    track->times = sorted.times;
    track->series = sorted.series;
    CHECK_ALLOC(is_done);
    return NULL;
}

/*
 * Finds the nonzero interval at `position` in sorted order. Radix selection needs no copy, and
 * looks only at the `varied` bits, in which the intervals differ. They all have the `common` ones.
 */
static int64_t nth_step(const struct track *track, size_t position, uint64_t common,
                        uint64_t varied)
{
    enum { BITS = 11, MASK = (1 << BITS) - 1 };
    const int64_t *times = track->times.items;
    uint64_t found = common;
    while (varied) {
        int shift = (int)max_i64(64 - __builtin_clzll(varied) - BITS, 0);
        uint32_t counts[1 << BITS] = {0};
        for (size_t row = 1; row < track->rows; row++) {
            uint64_t step = (uint64_t)(times[row] - times[row - 1]);
            counts[step >> shift & MASK] += step && !((step ^ found) >> shift >> BITS);
        }
        uint64_t digit = 0;
        for (; position >= counts[digit]; digit++)
            position -= counts[digit];
        found = (found & ~((uint64_t)MASK << shift)) | digit << shift;
        varied &= ((uint64_t)1 << shift) - 1;
    }
    return (int64_t)found;
}

static int64_t step_after(const struct track *track, size_t row)
{
    return track->times.items[row + 1] - track->times.items[row];
}

static bool is_near(int64_t step, int64_t period)
{
    return step >= period - period / 4 && step - period / 4 <= period;
}

/*
 * A few intervals in a row that agree set a new period. An uneven sampler, or one that catches up
 * after a stall, has some by chance, so it takes more unless they are far above the median or last.
 * It also takes more if they are minutes long: a few single polls would stand for hours.
 */
static gtl_error *find_period_changes(struct track *track)
{
    enum { FEWEST_STEPS = 3 };
    int64_t current = track->period;
    size_t settled = 0; /* the rows before this one keep their period */
    for (size_t first = 0, end; first + 1 < track->rows; first = end) {
        int64_t step = step_after(track, first);
        for (end = first + 1; end + 1 < track->rows && is_near(step_after(track, end), step);)
            end++;
        int64_t steps = (int64_t)(end - first);
        int64_t period = (track->times.items[end] - track->times.items[first]) / steps;
        period = is_near(period, track->period) ? track->period : period;
        bool may_be_single_polls = period > LONGEST_BRIEF_PERIOD && is_pause(period, track->period);
        bool is_clear =
            period == track->period ||
            (!may_be_single_polls && (period / 4 > track->period || end + 1 == track->rows));
        if (!period || steps < (is_clear ? FEWEST_STEPS : STEADY_STEPS))
            continue;
        /* The uneven intervals with which a slower logger began belong to it too. */
        while (first > settled && step_after(track, first - 1) / 2 > current &&
               step_after(track, first - 1) / 2 <= period)
            first--;
        settled = end;
        if (is_near(period, current))
            continue;
        CHECK_ALLOC(
            vec_push(&track->period_changes, (struct period_change){(int64_t)first, period}));
        current = period;
    }
    return NULL;
}

/* The median of a few intervals, which is mostly that of all. 0 for a short track. */
static int64_t guess_period(const struct track *track)
{
    int64_t steps[63];
    if (track->times.count < 64 * COUNT_OF(steps))
        return 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int64_t step = step_after(track, i * (track->times.count / 64) + i);
        size_t at = i;
        for (; at && steps[at - 1] > step; at--)
            steps[at] = steps[at - 1];
        steps[at] = step;
    }
    return steps[COUNT_OF(steps) / 2];
}

/* Of the intervals that are not 0. The rows are in order, and there are `steps` of those. */
static int64_t median_step(const struct track *track, size_t steps)
{
    uint64_t in_any = 0;
    uint64_t in_all = UINT64_MAX;
    for (size_t row = 0; row + 1 < track->times.count; row++) {
        uint64_t step = (uint64_t)step_after(track, row);
        in_any |= step;
        in_all &= step ? step : UINT64_MAX;
    }
    int64_t lower = nth_step(track, (steps - 1) / 2, in_all, in_any ^ in_all);
    int64_t upper = steps % 2 ? lower : nth_step(track, steps / 2, in_all, in_any ^ in_all);
    return lower + (upper - lower) / 2;
}

gtl_error *track_finish(struct track *track)
{
    int64_t guess = guess_period(track);
    size_t steps = 0;
    size_t reaching = 0; /* these two count the intervals from the guess up, and those above it */
    size_t above = 0;
    int64_t longest = 0;
    for (size_t row = 0; row + 1 < track->times.count; row++) {
        int64_t step = step_after(track, row);
        if (step < 0) {
            TRY(sort_rows(track));
            return track_finish(track);
        }
        steps += step > 0;
        reaching += step >= guess;
        above += step > guess;
        longest = max_i64(longest, step);
    }
    if (!steps)
        return NULL;
    /* A profiler samples at one period. Recordings and exported logs come with theirs stated. */
    bool may_change_period = track->is_monitored || track->period;
    bool is_median = guess > 0 && 2 * reaching > steps && 2 * above < steps;
    track->period = max_i64(track->period, is_median ? guess : median_step(track, steps));
    if (may_change_period)
        TRY(find_period_changes(track));
    track->has_pauses = is_pause(longest, track->period);
    for (size_t i = 0; i < track->period_changes.count; i++)
        track->has_pauses |= is_pause(longest, track->period_changes.items[i].period);
    return NULL;
}

void track_free(struct track *track)
{
    free_rows(track);
    vec_free(&track->period_changes);
    vec_free(&track->clock_steps);
}
