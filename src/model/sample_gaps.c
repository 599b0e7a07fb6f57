/* This file notes the time that samples do not cover. */
#include <stdlib.h>

#include "base/units.h"
#include "model/sample_checks.h"

/* A log that is stopped in the middle of a poll leaves some GPUs one row short. */
#define FEWEST_LOST_POLLS 2

struct gaps {
    int64_t count;
    int64_t time;
    int64_t first; /* from the track's start */
};

static struct gaps gaps_of(const struct track *track)
{
    struct gaps gaps = {0};
    const int64_t *times = track->times.items;
    for (size_t row = 0; track->has_pauses && row + 1 < track->times.count; row++) {
        int64_t held_to = times[row] + track_hold(track, row);
        if (held_to == times[row + 1])
            continue;
        gaps.first = gaps.count++ ? gaps.first : held_to - times[0];
        gaps.time += times[row + 1] - held_to;
    }
    return gaps;
}

/* Tracks mostly pause together, so the one that lacks the most time speaks for all. */
static void note_gaps(struct profile *profile)
{
    struct gaps most = {0};
    bool has_counter = false;
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        struct gaps gaps = gaps_of(track);
        most = gaps.time > most.time ? gaps : most;
        has_counter |= find_series(track, &profile->strings, METRIC_ENERGY) != NULL;
    }
    notes_add(&profile->notes, NOTE_LOG_GAP, most.count, "%s, %s%s after the first sample%s",
              readable_ns((double)most.time).text, most.count > 1 ? "first from " : "from ",
              readable_ns((double)most.first).text,
              has_counter ? "; only the energy counter covers it" : "");
}

/* The number of rows up to the last that has any value. */
static size_t rows_with_values(const struct track *track)
{
    size_t rows = 0;
    for (const struct series *series = track->series.items;
         series < track->series.items + track->series.count; series++) {
        size_t end = track->rows;
        while (end > rows && isnan(stored_value(series, end - 1)))
            end--;
        rows = end;
    }
    return rows;
}

/* The number of polls that `peer` has after the last values of `track`, which are in `last`. */
static size_t later_polls(const struct track *track, size_t last, const struct track *peer)
{
    if (!track->times.count || !peer->times.count)
        return peer->rows - min_size(peer->rows, last + 1);
    int64_t time = track->times.items[last] + period_at(track, last) / 2;
    size_t earlier = count_below(peer->times.items, sizeof time, peer->rows, time + 1);
    /* A GPU whose rows begin only then was logged by another command. */
    return earlier ? peer->rows - earlier : 0;
}

/* The track of the same host that goes on longest after this one's values stop; or NULL. */
static const struct track *find_survivor(const struct profile *profile, const struct track *track,
                                         size_t rows)
{
    const struct track *survivor = NULL;
    /* A single row does not show that the GPU was in every poll, so it takes one more. */
    size_t most = FEWEST_LOST_POLLS - (rows > 1);
    string_id uuid = profile->devices.items[track->device].uuid;
    for (const struct track *peer = profile->tracks.items;
         peer < profile->tracks.items + profile->tracks.count; peer++) {
        if (peer->host != track->host || peer->device == NO_INDEX)
            continue;
        /* When a GPU is lost, those after it go on under lower numbers. */
        if (uuid && profile->devices.items[peer->device].uuid == uuid && track->times.count &&
            peer->times.count && peer->times.items[0] > track->times.items[rows - 1])
            return NULL;
        size_t polls = later_polls(track, rows - 1, peer);
        survivor = polls > most ? peer : survivor;
        most = max_size(polls, most);
    }
    return survivor;
}

static void note_lost_gpus(struct profile *profile)
{
    struct notes lost = {0};
    /* The reader may have seen the driver's own message. */
    const char *cause = profile->notes.details[NOTE_GPU_LOST];
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        size_t rows = track->device == NO_INDEX ? 0 : rows_with_values(track);
        const struct track *survivor = rows ? find_survivor(profile, track, rows) : NULL;
        if (!survivor)
            continue;
        size_t polls = rows + later_polls(track, rows - 1, survivor);
        notes_add(&lost, NOTE_GPU_LOST, 1, "the figures of GPU %lld cover only %s of %s polls%s%s",
                  (long long)device_number(profile, track->device),
                  readable_count((int64_t)rows).text, readable_count((int64_t)polls).text,
                  cause ? "; " : "", cause ? cause : "");
    }
    if (!lost.counts[NOTE_GPU_LOST])
        return;
    free(profile->notes.details[NOTE_GPU_LOST]);
    profile->notes.details[NOTE_GPU_LOST] = NULL;
    profile->notes.counts[NOTE_GPU_LOST] = 0;
    notes_take(&profile->notes, &lost);
}

void note_missing_samples(struct profile *profile)
{
    note_gaps(profile);
    /* A profiler starts and stops the sampling of each GPU by itself. */
    if (profile->is_log)
        note_lost_gpus(profile);
}
