#include "view/logged.h"

#include "base/zone.h"

static const char *const metric_names[LOGGED_METRIC_COUNT] = {
    METRIC_POWER,    METRIC_UTIL,       METRIC_MEMORY_USED, METRIC_TEMPERATURE,
    METRIC_SM_CLOCK, METRIC_SM_ACTIVE,  METRIC_CPU,         METRIC_RSS,
    METRIC_USS,      METRIC_SYSTEM_CPU, METRIC_AVAILABLE};

/* Over rows `first` to `end`, in which the counter rose by `joules`. */
static void fit_stretch(const struct track *track, double *watts, size_t first, size_t end,
                        double joules)
{
    double sampled = 0;
    int64_t held = 0;
    for (size_t row = first; row < end; row++) {
        sampled += watts[row] * (double)track_hold(track, row) / 1e9;
        held += track_hold(track, row);
    }
    if (held != track->times.items[end] - track->times.items[first])
        return;
    for (size_t row = first; row < end; row++)
        watts[row] = sampled > 0 ? watts[row] * joules / sampled : joules * 1e9 / (double)held;
}

/*
 * An energy counter misses nothing, but moves in steps. So it gives the energy of each second or
 * so, and the power samples give how that is spread.
 */
static gtl_error *fit_power_to_counter(struct profile *profile, const struct track *track,
                                       const struct series **power)
{
    const struct series *counter = find_series(track, &profile->strings, METRIC_ENERGY);
    if (!counter || !track->times.count)
        return NULL;
    struct series *fitted = arena_array(&profile->arena, struct series, 1);
    double *watts = arena_array(&profile->arena, double, track->rows);
    CHECK_ALLOC(fitted && watts);
    for (size_t row = 0; row < track->rows; row++)
        watts[row] = *power ? series_value(*power, row) : NAN;
    for (size_t first = 0, row = 1; row < track->rows; row++) {
        double rise = series_value(counter, row) - series_value(counter, first);
        bool is_long = track->times.items[row] - track->times.items[first] >= NS_PER_SECOND;
        if (rise > 0 && is_long)
            fit_stretch(track, watts, first, row, rise);
        if (isnan(series_value(counter, first)) || rise < 0 || (rise > 0 && is_long))
            first = row;
    }
    *fitted = (struct series){.scale = 1, .reals = {.items = watts, .count = track->rows}};
    *power = fitted;
    return NULL;
}

static gtl_error *prepare_track(struct profile *profile, struct logged_track *logged)
{
    const struct track *track = logged->track;
    for (enum logged_metric i = 0; i < LOGGED_METRIC_COUNT; i++) {
        const struct series *series = find_series(track, &profile->strings, metric_names[i]);
        TRY(peaks_init(&logged->peaks[i], series, track->times.count,
                       i == LOGGED_AVAILABLE ? -1 : 1, &profile->arena));
        if (i == LOGGED_POWER)
            TRY(fit_power_to_counter(profile, track, &series));
        TRY(curve_init(&logged->curves[i], track, series, &profile->arena));
    }
    logged->disk_used = find_series(track, &profile->strings, METRIC_DISK_USED);
    return NULL;
}

gtl_error *log_prepare(struct log *log)
{
    struct profile *profile = &log->profile;
    if (!profile->origin)
        return error_failed(profile->first_event == INT64_MAX
                                ? "the log has no timestamps, so it cannot be laid over a trace"
                                : "the log has no dates, or day and month in them are ambiguous, "
                                  "so it cannot be laid over a trace");
    log->tracks = arena_array(&profile->arena, struct logged_track, profile->tracks.count);
    CHECK_ALLOC(log->tracks);
    for (size_t i = 0; i < profile->tracks.count; i++) {
        log->tracks[i] =
            (struct logged_track){&profile->tracks.items[i], .origin = profile->origin};
        TRY(prepare_track(profile, &log->tracks[i]));
    }
    return NULL;
}
