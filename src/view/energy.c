/*
 * This file defines a GPU's energy, for `devices` and `ranges` alike: it is the integral of the
 * power that find_power gives.
 *
 * Without an energy counter, that is the sampled power. A counter misses nothing between samples,
 * but moves only about ten times a second, so it is poor over short times. The samples are
 * therefore scaled to agree with it, over stretches that are as long as the two stay in proportion.
 */
#include "base/system.h"
#include "view/curve.h"

#define COUNTER_LAG_S 0.125 /* NVML's counter is at most this old */
/* Over less time the counter moves too seldom to correct samples that are within its lag. */
#define SHORTEST_COUNTED (500 * NS_PER_MS)
#define LONGEST_STALE (2 * NS_PER_S) /* a counter that stands for longer may have stuck */

double counted_energy(const struct track *track, const struct pool *strings)
{
    const struct series *counter = find_series(track, strings, METRIC_ENERGY);
    double joules = NAN;
    double previous = NAN;
    for (size_t row = 0; counter && row < track->rows; row++) {
        double reading = series_value(counter, row);
        /* A counter that falls was reset. */
        if (!isnan(reading - previous))
            joules = fmax(joules, 0) + fmax(reading - previous, 0);
        previous = isnan(reading) ? previous : reading;
    }
    return joules;
}

struct fit {
    const struct track *track;
    const struct series *counter;
    const struct series *sampled; /* or NULL */
    double mean;                  /* the counter's power over the whole track */
    double tolerance;             /* in joules: how far the counter can lag behind */
    double *readings;             /* the counter's, by row; NaN where it is missing or stale */
    double *watts;
};

static double seconds_of(const struct track *track, size_t row)
{
    return (double)(track->times.items[row + 1] - track->times.items[row]) / 1e9;
}

/* A row's power before scaling: its sample, or the mean if it has none. */
static double shape_at(const struct fit *fit, size_t row)
{
    double sample = fit->sampled ? series_value(fit->sampled, row) : NAN;
    return sample > 0 ? sample : fit->mean;
}

/* The energy of a row by its sample alone; NaN without one. */
static double sampled_joules(const struct fit *fit, size_t row)
{
    return fit->sampled
               ? series_value(fit->sampled, row) * (double)track_hold(fit->track, row) / 1e9
               : NAN;
}

/* A reading that repeats is stale. If any does, the first may be too, and samples serve better. */
static void find_fresh_readings(const struct fit *fit)
{
    double last = NAN;
    size_t first = 0;
    bool has_repeats = false;
    for (size_t row = 0; row < fit->track->rows; row++) {
        double reading = series_value(fit->counter, row);
        has_repeats |= reading == last;
        fit->readings[row] = reading == last ? NAN : reading;
        first = isnan(last) ? row : first;
        last = isnan(reading) ? last : reading;
    }
    if (has_repeats && fit->sampled)
        fit->readings[first] = NAN;
}

/* Whether the counter stood still between two rows, and then did not make up for those `joules`. */
static bool was_stuck(const struct fit *fit, size_t from, size_t to, double joules)
{
    return fit->sampled &&
           fit->track->times.items[to] - fit->track->times.items[from] > LONGEST_STALE &&
           series_value(fit->counter, to - 1) == fit->readings[from] && to - 1 > from &&
           fit->readings[to] - fit->readings[from] < joules / 2;
}

/*
 * Scales the rows from `first`, which has a counter reading, to agree with a later reading. It
 * picks the furthest one whose scale factor also fits the readings in between, within the
 * tolerance. Returns that reading's row, or `first` if there is none.
 */
static size_t fit_stretch(const struct fit *fit, size_t first)
{
    double lowest = 0;
    double highest = INFINITY;
    double factor = 0;
    double joules = 0;
    double joules_at_end = 0;
    size_t end = first;
    for (size_t row = first + 1; row < fit->track->rows; row++) {
        joules += shape_at(fit, row - 1) * seconds_of(fit->track, row - 1);
        double rise = fit->readings[row] - fit->readings[first];
        if (isnan(rise) || joules <= 0)
            continue;
        if (fit->readings[row] < fit->readings[end] || rise / joules < lowest ||
            rise / joules > highest || was_stuck(fit, end, row, joules - joules_at_end))
            break;
        factor = rise / joules;
        lowest = fmax(lowest, (rise - fit->tolerance) / joules);
        highest = fmin(highest, (rise + fit->tolerance) / joules);
        joules_at_end = joules;
        end = row;
    }
    for (size_t row = first; row < end; row++)
        fit->watts[row] = factor * shape_at(fit, row);
    /* The rows before the counter's first fresh reading take that factor too, unless it stuck. */
    if (end > first && fit->track->times.items[first] - fit->track->times.items[0] <= LONGEST_STALE)
        for (size_t row = 0; row < first && isnan(fit->readings[row]); row++)
            fit->watts[row] = factor * shape_at(fit, row);
    return end;
}

static bool needs_counter(const struct fit *fit, int64_t length)
{
    double joules = 0;
    for (size_t row = 0; length < SHORTEST_COUNTED && row + 1 < fit->track->rows; row++)
        joules += sampled_joules(fit, row);
    return length >= SHORTEST_COUNTED ||
           !(fabs(fit->mean * (double)length / 1e9 - joules) <= fit->tolerance);
}

gtl_error *find_power(const struct track *track, const struct pool *strings, struct arena *arena,
                      struct power *power)
{
    *power = (struct power){track, find_series(track, strings, METRIC_POWER)};
    int64_t length = track->times.count ? *vec_last(&track->times) - track->times.items[0] : 0;
    struct fit fit = {track, find_series(track, strings, METRIC_ENERGY), power->watts,
                      .mean = counted_energy(track, strings) * 1e9 / (double)length};
    if (!length || !(fit.mean > 0))
        return NULL;
    struct track *unbroken = arena_array(arena, struct track, 1);
    struct series *fitted = arena_array(arena, struct series, 1);
    fit.watts = arena_array(arena, double, track->rows);
    fit.readings = arena_array(arena, double, track->rows);
    CHECK_ALLOC(unbroken && fitted && fit.watts && fit.readings);
    for (size_t row = 0; row < track->rows; row++)
        fit.tolerance = fmax(fit.tolerance, COUNTER_LAG_S * fmax(shape_at(&fit, row), fit.mean));

    find_fresh_readings(&fit);
    bool uses_counter = needs_counter(&fit, length);
    for (size_t row = 0, end; row + 1 < track->rows; row = max_size(end, row + 1)) {
        end = uses_counter && !isnan(fit.readings[row]) ? fit_stretch(&fit, row) : row;
        double seconds = seconds_of(track, row);
        if (end == row)
            fit.watts[row] = seconds > 0 ? sampled_joules(&fit, row) / seconds : NAN;
    }
    /* The counter also covers pauses in the log, but not the time after its last reading. */
    *unbroken = *track;
    unbroken->is_unbroken = true;
    unbroken->is_closed |= !isnan(series_value(fit.counter, track->rows - 1));
    fit.watts[track->rows - 1] = fit.sampled ? series_value(fit.sampled, track->rows - 1) : NAN;
    *fitted = (struct series){.scale = 1, .reals = {.items = fit.watts, .count = track->rows}};
    *power = (struct power){unbroken, fitted};
    return NULL;
}
