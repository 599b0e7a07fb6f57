#include "measure/readings.h"

/* The part of a track that the window selects. Without times, a row is one unit long. */
struct track_part {
    const struct track *track;
    bool is_timed;
    size_t first;
    size_t end;
    int64_t from;
    int64_t to;
};

static struct track_part part_of(const struct view *view, const struct track *track)
{
    if (!track->period)
        return (struct track_part){track, false, 0, track->rows, 0, (int64_t)track->rows};
    struct track_part part = {track, true, .from = max_i64(view->from, track->times.items[0]),
                              .to = min_i64(view->to, track_end(track))};
    if (part.from >= part.to)
        return part;
    struct track_window window = find_window(track, part.from, part.to);
    part.first = first_row_in(track, &window);
    part.end = window.rows_before_end + (track->is_closed && part.to == track_end(track));
    return part;
}

struct held {
    int64_t start;
    int64_t length;
};

static ALWAYS_INLINE struct held held_at(const struct track_part *part, size_t row)
{
    if (!part->is_timed)
        return (struct held){(int64_t)row, 1};
    int64_t time = part->track->times.items[row];
    int64_t start = max_i64(time, part->from);
    return (struct held){start, min_i64(time + track_hold(part->track, row), part->to) - start};
}

struct slices {
    size_t count;
    size_t current;
    double length;
    double sums[TREND_LENGTH];
    double weights[TREND_LENGTH];
};

static double end_of_slice(const struct slices *slices)
{
    return slices->current + 1 == slices->count ? INFINITY
                                                : (double)(slices->current + 1) * slices->length;
}

static void add_to_slices(struct slices *slices, double start, double end, double value)
{
    for (;; slices->current++) {
        double until = fmin(end, end_of_slice(slices));
        if (until > start) {
            slices->sums[slices->current] += value * (until - start);
            slices->weights[slices->current] += until - start;
            start = until;
        }
        if (until == end)
            return;
    }
}

static void sum_up(const struct track_part *part, const struct series *series,
                   struct reading *reading)
{
    struct slices slices = {.count = min_size(TREND_LENGTH, part->end - part->first)};
    slices.length = (double)(part->to - part->from) / (double)slices.count;
    double slice_end = end_of_slice(&slices);
    double sum = 0;
    double min = INFINITY;
    double max = -INFINITY;
    int64_t samples = 0;
    int64_t covered = 0;
    int64_t duration = 0;
    for (size_t row = part->first; row < part->end; row++) {
        double value = series_value(series, row);
        struct held held = held_at(part, row);
        duration += held.length;
        if (isnan(value))
            continue;
        samples++;
        sum += value * (double)held.length;
        covered += held.length;
        min = value < min ? value : min;
        max = value > max ? value : max;
        double end = (double)(held.start - part->from + held.length);
        if (end <= slice_end) {
            slices.sums[slices.current] += value * (double)held.length;
            slices.weights[slices.current] += (double)held.length;
        } else {
            add_to_slices(&slices, (double)(held.start - part->from), end, value);
            slice_end = end_of_slice(&slices);
        }
    }
    reading->samples = samples;
    reading->min = min;
    reading->max = max;
    reading->duration = part->is_timed ? duration : UNKNOWN;
    reading->mean = covered ? fmin(fmax(sum / (double)covered, reading->min), reading->max) : NAN;
    reading->integral = part->is_timed ? sum / 1e9 : NAN;
    for (size_t i = 0; i < slices.count; i++) {
        double level = reading->max > reading->min
                           ? 7 * (slices.sums[i] / slices.weights[i] - reading->min) /
                                 (reading->max - reading->min)
                           : 0;
        reading->trend[i] =
            (char)(slices.weights[i] > 0 ? '0' + lround(fmin(fmax(level, 0), 7)) : ' ');
    }
}

gtl_error *take_readings(struct view *view, struct reading **readings, size_t *count)
{
    const struct profile *profile = view->profile;
    size_t most = profile->metric_summaries.count;
    for (size_t i = 0; i < profile->tracks.count; i++)
        most += profile->tracks.items[i].series.count + 1;
    struct reading *next = *readings = arena_array(&view->arena, struct reading, most);
    CHECK_ALLOC(next);
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        struct track_part part = part_of(view, track);
        /* A track without series still has rows to report, in a reading without a metric. */
        for (size_t i = 0; view_allows_device(view, track->device) && part.first < part.end &&
                           i < max_size(track->series.count, 1);
             i++, next++) {
            const struct series *series =
                track->series.count ? &track->series.items[i] : &(struct series){.metric = 0};
            *next = (struct reading){track->device, series->metric,
                                     .rows = (int64_t)(part.end - part.first)};
            sum_up(&part, series, next);
        }
    }
    for (const struct metric_summary *summary = profile->metric_summaries.items;
         summary < profile->metric_summaries.items + profile->metric_summaries.count; summary++)
        if (view_allows_device(view, summary->device))
            *next++ = (struct reading){summary->device,
                                       summary->metric,
                                       summary,
                                       summary->count,
                                       summary->count,
                                       UNKNOWN,
                                       summary->mean * summary->scale,
                                       summary->min * summary->scale,
                                       summary->max * summary->scale,
                                       NAN,
                                       ""};
    *count = (size_t)(next - *readings);
    return NULL;
}

gtl_error *measure_energy(struct view *view, const struct track *track, double *joules)
{
    struct arena arena = {0};
    struct power power;
    struct reading reading = {.mean = NAN};
    const struct pool *strings = &view->profile->strings;
    gtl_error *error = find_power(track, strings, &arena, &power);
    if (!error && power.watts) {
        struct track_part part = part_of(view, power.track);
        if (part.first < part.end)
            sum_up(&part, power.watts, &reading);
    }
    arena_free(&arena);
    *joules = !track->period        ? counted_energy(track, strings)
              : isnan(reading.mean) ? NAN
                                    : reading.integral;
    /* The last digits of a counter's differences are rounding noise. */
    *joules = round(*joules * 1e6) / 1e6;
    return error;
}
