/* This file indexes the tracks of a log, so that any window of time can be measured quickly. */
#include "base/pattern.h"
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
    logged->has_counter = counted_energy(track, &profile->strings) > 0;
    if (track->device != NO_INDEX)
        logged->model = profile_string(profile, profile->devices.items[track->device].name);
    return NULL;
}

/* NVML's plain power is a mean over one second from Ampere on, except on the GA100 chip. */
bool has_averaged_power(const struct logged_track *gpu, const char *model)
{
    if (!gpu->curves[LOGGED_POWER].series || gpu->has_counter)
        return false;
    if (gpu->track->power_field != POWER_BY_MODEL)
        return gpu->track->power_field == POWER_AVERAGE;
    struct slice name = slice_of(gpu->model ? gpu->model : model ? model : "");
    return any_pattern_matches("*NVIDIA *|*RTX *|*H100*|*H200*|*B200*", name) &&
           !any_pattern_matches("* A100|* A100-*|* A100 *|* A100X|* A800*|* A30|* A30 *|* A30X|"
                                "*PG50*|*Tesla*|*Quadro*|*TITAN*|*GTX*|*GeForce RTX 20*|"
                                "*GeForce GT *|*GeForce MX*|*NVIDIA T*",
                                name);
}

gtl_error *log_prepare(struct log *log)
{
    struct profile *profile = &log->profile;
    if (profile->tracks.count && profile->tracks.items[0].is_in_other_zone)
        return error_failed(
            "the log's clocks do not change when those of its supposed time zone do, so it cannot "
            "be laid over a trace; give its own zone with --log-timezone");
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
