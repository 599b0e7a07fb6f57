/* This file indexes the tracks of a log, so that any window of time can be measured quickly. */
#include "view/overlay.h"

static const char *const metric_names[LOGGED_METRIC_COUNT] = {
    METRIC_POWER,    METRIC_UTIL,       METRIC_MEMORY_USED, METRIC_TEMPERATURE,
    METRIC_SM_CLOCK, METRIC_SM_ACTIVE,  METRIC_CPU,         METRIC_RSS,
    METRIC_USS,      METRIC_SYSTEM_CPU, METRIC_AVAILABLE};

static gtl_error *prepare_track(struct profile *profile, struct logged_track *logged)
{
    const struct track *track = logged->track;
    for (enum logged_metric i = 0; i < LOGGED_METRIC_COUNT; i++) {
        const struct series *series = find_series(track, &profile->strings, metric_names[i]);
        TRY(peaks_init(&logged->peaks[i], series, track->times.count,
                       i == LOGGED_AVAILABLE ? -1 : 1, &profile->arena));
        struct power power = {track, series};
        if (i == LOGGED_POWER)
            TRY(find_power(track, &profile->strings, &profile->arena, &power));
        TRY(curve_init(&logged->curves[i], power.track, power.watts, &profile->arena));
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
