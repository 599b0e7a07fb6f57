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

/* What is known of one series so far. */
struct sums {
    struct slices slices;
    double sum;
    double min;
    double max;
    int64_t samples;
    int64_t covered;
};

enum { CHUNK_ROWS = 128 };

/* Rows that are added to all series of a track before the next ones are. */
struct chunk {
    size_t first;
    size_t count;
    int64_t length; /* of all */
    double end;     /* of the last, from the part's start */
    double lengths[CHUNK_ROWS];
};

static void add_rows(const struct track_part *part, const struct series *series,
                     const struct chunk *chunk, struct sums *sums)
{
    struct slices *slices = &sums->slices;
    for (size_t row = chunk->first; row < chunk->first + chunk->count; row++) {
        double value = series_value(series, row);
        if (isnan(value))
            continue;
        struct held held = held_at(part, row);
        sums->samples++;
        sums->sum += value * (double)held.length;
        sums->covered += held.length;
        sums->min = value < sums->min ? value : sums->min;
        sums->max = value > sums->max ? value : sums->max;
        double end = (double)(held.start - part->from + held.length);
        if (end <= end_of_slice(slices)) {
            slices->sums[slices->current] += value * (double)held.length;
            slices->weights[slices->current] += (double)held.length;
        } else {
            add_to_slices(slices, (double)(held.start - part->from), end, value);
        }
    }
}

/* The fast path of add_rows, for a full chunk of packed values within one slice. False if not. */
static bool add_packed_rows(const struct series *series, const struct chunk *chunk,
                            struct sums *sums)
{
    enum { LANES = 8 }; /* sums that do not wait for each other */
    struct slices *slices = &sums->slices;
    if (chunk->count < CHUNK_ROWS || chunk->first + CHUNK_ROWS > series->thousandths.count ||
        chunk->end > end_of_slice(slices) || series->scale <= 0)
        return false;
    const int32_t *values = series->thousandths.items + chunk->first;
    int32_t lowest = INT32_MAX;
    int32_t highest = INT32_MIN;
    for (size_t i = 0; i < CHUNK_ROWS; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
    }
    if (lowest == NO_THOUSANDTHS)
        return false;
    double lanes[LANES] = {0};
    for (size_t i = 0; i < CHUNK_ROWS; i += LANES)
        for (size_t k = 0; k < LANES; k++)
            lanes[k] += values[i + k] * chunk->lengths[i + k];
    double sum = 0;
    for (size_t k = 0; k < LANES; k++)
        sum += lanes[k];
    sum = sum / 1000 * series->scale;
    sums->samples += CHUNK_ROWS;
    sums->sum += sum;
    sums->covered += chunk->length;
    sums->min = fmin(sums->min, lowest / 1000.0 * series->scale);
    sums->max = fmax(sums->max, highest / 1000.0 * series->scale);
    slices->sums[slices->current] += sum;
    slices->weights[slices->current] += (double)chunk->length;
    return true;
}

static void fill_chunk(const struct track_part *part, size_t first, struct chunk *chunk)
{
    const struct track *track = part->track;
    size_t count = min_size(CHUNK_ROWS, part->end - first);
    /* Away from the part's ends, and without pauses, a row holds until the next. */
    bool is_plain = part->is_timed && !track->has_pauses && first > part->first &&
                    first + count + 1 < part->end;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t length = is_plain
                             ? track->times.items[first + i + 1] - track->times.items[first + i]
                             : held_at(part, first + i).length;
        chunk->lengths[i] = (double)length;
        total += length;
    }
    struct held last = held_at(part, first + count - 1);
    chunk->first = first;
    chunk->count = count;
    chunk->length = total;
    chunk->end = (double)(last.start - part->from + last.length);
}

static void finish_reading(const struct track_part *part, const struct sums *sums,
                           struct reading *reading)
{
    const struct slices *slices = &sums->slices;
    reading->samples = sums->samples;
    reading->min = sums->min;
    reading->max = sums->max;
    reading->mean =
        sums->covered ? fmin(fmax(sums->sum / (double)sums->covered, sums->min), sums->max) : NAN;
    reading->integral = part->is_timed ? sums->sum / 1e9 : NAN;
    for (size_t i = 0; i < slices->count; i++) {
        double mean = slices->sums[i] / slices->weights[i];
        double level = sums->max > sums->min ? 7 * (mean - sums->min) / (sums->max - sums->min) : 0;
        reading->trend[i] =
            (char)(slices->weights[i] > 0 ? '0' + lround(fmin(fmax(level, 0), 7)) : ' ');
    }
}

/* Fills a reading for each of `count` series. The part has rows. */
static gtl_error *sum_up(const struct track_part *part, const struct series *series, size_t count,
                         struct reading *readings)
{
    VEC(struct sums) sums = {0};
    CHECK_ALLOC(vec_reserve(&sums, count));
    struct slices slices = {.count = min_size(TREND_LENGTH, part->end - part->first)};
    slices.length = (double)(part->to - part->from) / (double)slices.count;
    for (size_t i = 0; i < count; i++)
        sums.items[i] = (struct sums){slices, .min = INFINITY, .max = -INFINITY};
    int64_t duration = 0;
    struct chunk chunk;
    for (size_t row = part->first; row < part->end; row += CHUNK_ROWS) {
        fill_chunk(part, row, &chunk);
        duration += chunk.length;
        for (size_t i = 0; i < count; i++)
            if (!add_packed_rows(&series[i], &chunk, &sums.items[i]))
                add_rows(part, &series[i], &chunk, &sums.items[i]);
    }
    for (size_t i = 0; i < count; i++) {
        readings[i] = (struct reading){part->track->device, series[i].metric,
                                       .rows = (int64_t)(part->end - part->first),
                                       .duration = part->is_timed ? duration : UNKNOWN};
        finish_reading(part, &sums.items[i], &readings[i]);
    }
    vec_free(&sums);
    return NULL;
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
        if (!view_allows_device(view, track->device) || part.first >= part.end)
            continue;
        /* A track without series still has rows to report, in a reading without a metric. */
        size_t series = max_size(track->series.count, 1);
        TRY(sum_up(&part, track->series.count ? track->series.items : &(struct series){.metric = 0},
                   series, next));
        next += series;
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
            error = sum_up(&part, power.watts, 1, &reading);
    }
    arena_free(&arena);
    *joules = !track->period        ? counted_energy(track, strings)
              : isnan(reading.mean) ? NAN
                                    : reading.integral;
    /* The last digits of a counter's differences are rounding noise. */
    *joules = round(*joules * 1e6) / 1e6;
    return error;
}
