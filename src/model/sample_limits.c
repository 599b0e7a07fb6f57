/* This file leaves out readings that no GPU can have had, and mends energy counters. */
#include "base/pattern.h"
#include "model/sample_checks.h"

#define MOST_WATTS 5000
/* An H100 reads a quarter over its power limit for moments. */
#define MOST_OVER_POWER_LIMIT 2

struct bounds {
    double low;
    double high;
};

/* The first that matches counts. Profilers' shares overshoot a little, and fans may pass 100%. */
static const struct {
    const char *metrics;
    struct bounds bounds;
} known_bounds[] = {
    {METRIC_UTIL "|" METRIC_MEMORY_UTIL, {0, 100}},
    {"*_active_pct|sm_occupancy_pct", {0, 110}},
    {METRIC_FAN, {0, 200}},
    {METRIC_POWER "|power_*_w", {0, MOST_WATTS}},
    {METRIC_TEMPERATURE "|mem_temperature_c", {-60, 150}},
    {"*_clock_mhz", {0, 30000}},
    {"mem_*_bytes", {0, 0x1p43}},
    {METRIC_ENERGY "|*_pct", {0, INFINITY}},
};

static double most_watts(const struct track *track)
{
    return track->limits.watts > 0 ? fmin(MOST_OVER_POWER_LIMIT * track->limits.watts, MOST_WATTS)
                                   : MOST_WATTS;
}

static struct bounds bounds_of(const struct track *track, struct slice metric)
{
    if (slice_is(metric, METRIC_POWER))
        return (struct bounds){0, most_watts(track)};
    if (slice_is(metric, METRIC_MEMORY_USED) && track->limits.memory_bytes > 0)
        return (struct bounds){0, fmin(1.01 * track->limits.memory_bytes, 0x1p43)};
    for (size_t i = 0; i < COUNT_OF(known_bounds); i++)
        if (any_pattern_matches(known_bounds[i].metrics, metric))
            return known_bounds[i].bounds;
    return (struct bounds){-INFINITY, INFINITY};
}

/*
 * DCGM has four codes for "no value" from each of 2^31 - 16, 2^47 and 2^63 - 16. NVML's is -1 as an
 * unsigned number. A double cannot tell the 64-bit codes from their power of two.
 */
static bool is_no_value_code(double stored)
{
    return (stored >= 0x1p31 - 16 && stored <= 0x1p31 - 13) || stored == 0x1p32 - 1 ||
           (stored >= 0x1p47 && stored <= 0x1p47 + 3) || stored == 0x1p63 || stored == 0x1p64;
}

/* A quick test for packed values, which are too small to be codes. */
static bool is_surely_within(const struct series *series, struct bounds bounds)
{
    int32_t lowest = 0;
    int32_t highest = 0;
    for (size_t row = 0; row < series->thousandths.count; row++) {
        int32_t value = series->thousandths.items[row];
        value = value == NO_THOUSANDTHS ? 0 : value;
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
    }
    return !series->reals.count && lowest / 1000.0 * series->scale >= bounds.low &&
           highest / 1000.0 * series->scale <= bounds.high;
}

static gtl_error *check_series(struct profile *profile, const struct track *track,
                               struct series *series)
{
    struct slice metric = profile_slice(profile, series->metric);
    struct bounds bounds = bounds_of(track, metric);
    size_t rows = is_surely_within(series, bounds) ? 0 : track->rows;
    for (size_t row = 0; row < rows; row++) {
        double value = series_value(series, row);
        bool is_code = is_no_value_code(stored_value(series, row));
        if (!(is_code || value < bounds.low || value > bounds.high))
            continue;
        bool is_over_limit = slice_is(metric, METRIC_POWER) && value > 0 && track->limits.watts > 0;
        notes_add(&profile->notes, NOTE_IMPOSSIBLE_READING, 1, "%s of GPU %lld is %.10g%s",
                  metric.start, (long long)device_number(profile, track->device), value,
                  is_code         ? ", a code for no value"
                  : is_over_limit ? ", over twice its power limit"
                                  : "");
        CHECK_ALLOC(series_replace(series, row, NAN));
    }
    return NULL;
}

/* The rows from `first` to before `end`, in which an energy counter keeps one reading. */
struct level {
    size_t first;
    size_t end;
    double reading; /* in the stored unit; NaN past the last */
};

static struct level level_from(const struct track *track, const struct series *counter, size_t row)
{
    while (row < track->rows && isnan(stored_value(counter, row)))
        row++;
    struct level level = {row, row, stored_value(counter, row)};
    while (level.end < track->rows && (stored_value(counter, level.end) == level.reading ||
                                       isnan(stored_value(counter, level.end))))
        level.end++;
    return level;
}

struct counting {
    const struct track *track;
    struct series *counter;
    double usual_rise; /* stands in for the times, where the track has none */
};

/* The median of the first rises. */
static double find_usual_rise(const struct track *track, const struct series *counter)
{
    double rises[31];
    size_t count = 0;
    struct level level = level_from(track, counter, 0);
    while (count < COUNT_OF(rises) && !isnan(level.reading)) {
        struct level next = level_from(track, counter, level.end);
        double rise = next.reading - level.reading;
        level = next;
        if (!(rise > 0))
            continue;
        size_t at = count++;
        for (; at && rises[at - 1] > rise; at--)
            rises[at] = rises[at - 1];
        rises[at] = rise;
    }
    return count ? rises[(count - 1) / 2] : INFINITY;
}

/* Whether the GPU can have used the energy between two levels, once `added` to the later one. */
static bool can_rise(const struct counting *counting, struct level from, struct level to,
                     double added)
{
    enum { LAG_SECONDS = 2, MOST_USUAL_RISES = 1000 };
    const struct track *track = counting->track;
    double rise = to.reading + added - from.reading;
    if (!(rise >= 0))
        return false;
    if (!track->times.count)
        return rise <= MOST_USUAL_RISES * counting->usual_rise * (double)(to.first - from.first);
    double seconds = (double)(track->times.items[to.first] - track->times.items[from.first]) / 1e9;
    return rise * counting->counter->scale <= most_watts(track) * (seconds + LAG_SECONDS);
}

/* Whether a level departs from the way between its neighbours. */
static bool is_glitch(const struct counting *counting, struct level before, struct level level,
                      struct level after)
{
    return after.reading > before.reading && can_rise(counting, before, after, 0) &&
           (level.reading < before.reading || level.reading > after.reading);
}

/* The rise for each nanosecond between two levels, or for each row where there are no times. */
static double rate_of(const struct track *track, struct level from, struct level to, double added)
{
    if (isnan(to.reading))
        return NAN;
    int64_t length = track->times.count
                         ? track->times.items[to.first] - track->times.items[from.first]
                         : (int64_t)(to.first - from.first);
    return (to.reading + added - from.reading) / (double)length;
}

/*
 * A reset can fall anywhere, so a fall is a wrap only if the counter then keeps the `rate` that it
 * has on either side. Over a pause nearly any fall would fit.
 */
static bool is_wrap(const struct track *track, struct level before, struct level level, double wrap,
                    double rate)
{
    size_t row = level.first - 1;
    if (track->times.count &&
        is_pause(track->times.items[row + 1] - track->times.items[row], period_at(track, row)))
        return false;
    return level.reading < before.reading && before.reading < wrap &&
           rate_of(track, before, level, wrap) <= 4 * rate;
}

static gtl_error *set_level(struct series *counter, struct level level, double reading)
{
    for (size_t row = level.first; row < level.end; row++)
        CHECK_ALLOC(isnan(stored_value(counter, row)) || series_replace(counter, row, reading));
    return NULL;
}

/*
 * Drops a counter's glitches and undoes its wraps. A jump that it does not return from is turned
 * into a fall to 0, so that it counts as a reset and adds no energy.
 */
static gtl_error *mend_counter(struct profile *profile, const struct track *track,
                               struct series *counter)
{
    struct counting counting = {track, counter, find_usual_rise(track, counter)};
    double wrap = 0x1p32 / 1000 / counter->scale; /* of 32 bits of millijoules */
    double added = 0;
    double last_rate = NAN;
    struct level before = level_from(track, counter, 0);
    for (struct level level = level_from(track, counter, before.end), after; !isnan(level.reading);
         level = after) {
        after = level_from(track, counter, level.end);
        const char *fault = NULL;
        bool is_dropped = is_glitch(&counting, before, level, after);
        if (is_dropped) {
            fault = "leaves its course";
        } else if (is_wrap(track, before, level, wrap,
                           fmax(last_rate, rate_of(track, level, after, 0)))) {
            fault = "is taken to wrap at 32 bits";
            added += wrap;
        } else if (!can_rise(&counting, before, level, 0)) {
            fault = level.reading < before.reading ? "starts again" : "jumps";
            added = level.reading < before.reading && added == 0 ? 0 : -level.reading;
        }
        if (fault)
            notes_add(&profile->notes, NOTE_IMPOSSIBLE_READING, 1,
                      "the energy counter of GPU %lld %s at its sample %zu",
                      (long long)device_number(profile, track->device), fault, level.first + 1);
        if (fault && !is_dropped && before.reading == 0)
            TRY(set_level(counter, before, NAN));
        if (is_dropped || added != 0)
            TRY(set_level(counter, level, is_dropped ? NAN : level.reading + added));
        last_rate = fault ? last_rate : rate_of(track, before, level, 0);
        before = is_dropped ? before : level;
    }
    return NULL;
}

gtl_error *drop_impossible_readings(struct profile *profile)
{
    for (struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        for (size_t i = 0; track->device != NO_INDEX && i < track->series.count; i++) {
            struct series *series = &track->series.items[i];
            TRY(check_series(profile, track, series));
            if (slice_is(profile_slice(profile, series->metric), METRIC_ENERGY))
                TRY(mend_counter(profile, track, series));
        }
    }
    return NULL;
}
