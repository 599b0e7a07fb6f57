/* This file notes the time that samples do not cover. */
#include <stdlib.h>

#include "base/units.h"
#include "model/sample_checks.h"

/* A log that is stopped in the middle of a poll leaves some GPUs one row short. */
#define FEWEST_LOST_POLLS 2

struct gaps {
    int64_t count;
    int64_t time;
    int64_t first_start; /* from the track's start */
    int64_t first_length;
};

static struct gaps gaps_of(const struct track *track)
{
    struct gaps gaps = {0};
    const int64_t *times = track->times.items;
    for (size_t row = 0; track->has_pauses && row + 1 < track->times.count; row++) {
        int64_t held_to = times[row] + track_hold(track, row);
        if (held_to == times[row + 1])
            continue;
        if (!gaps.count++) {
            gaps.first_start = held_to - times[0];
            gaps.first_length = times[row + 1] - held_to;
        }
        gaps.time += times[row + 1] - held_to;
    }
    return gaps;
}

/* Notes the gaps of the track that lacks the most time. It is named unless all pause together. */
static void note_gaps(struct profile *profile)
{
    struct gaps most = {0};
    int64_t least_time = INT64_MAX;
    const struct track *worst = NULL;
    bool has_counter = false;
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        struct gaps gaps = gaps_of(track);
        worst = gaps.time > most.time ? track : worst;
        most = gaps.time > most.time ? gaps : most;
        least_time = min_i64(least_time, gaps.time);
        has_counter |= find_series(track, &profile->strings, METRIC_ENERGY) != NULL;
    }
    if (!worst)
        return;
    char whose[40] = "";
    char total[sizeof(struct readable) + 16] = "";
    if (worst->device != NO_INDEX && (most.time - least_time) / 5 > worst->period)
        snprintf(whose, sizeof whose, " of GPU %lld",
                 (long long)device_number(profile, worst->device));
    if (most.count > 1)
        snprintf(total, sizeof total, "; %s in all", readable_ns((double)most.time).text);
    notes_add(&profile->notes, NOTE_LOG_GAP, most.count, "%s%s, from %s after the first sample%s%s",
              readable_ns((double)most.first_length).text, whose,
              readable_ns((double)most.first_start).text, total,
              has_counter ? "; only the energy counter covers it" : "");
}

/* A logger's period wavers with the load, so only a change by a factor of two is noted. */
static void note_period_changes(struct profile *profile, const struct track *track)
{
    int64_t before = period_at(track, 0);
    for (size_t i = 0; i < track->period_changes.count; i++) {
        struct period_change change = track->period_changes.items[i];
        if (max_i64(before, change.period) / 2 >= min_i64(before, change.period))
            notes_add(
                &profile->notes, NOTE_LOG_PERIOD, 1, "from %s to %s, %s after the first sample",
                readable_ns((double)before).text, readable_ns((double)change.period).text,
                readable_ns((double)(track->times.items[change.row] - track->times.items[0])).text);
        before = change.period;
    }
}

/* The number of rows up to the last that has a value, if that is over `rows`. */
static size_t rows_of(const struct track *track, const struct series *series, size_t rows)
{
    size_t end = series ? track->rows : rows;
    while (end > rows && isnan(stored_value(series, end - 1)))
        end--;
    return end;
}

/* The driver may still give the memory of a lost GPU, so utilisation and power decide if it can. */
static size_t rows_with_values(const struct track *track, const struct pool *strings)
{
    size_t rows = rows_of(track, find_series(track, strings, METRIC_UTIL), 0);
    rows = rows_of(track, find_series(track, strings, METRIC_POWER), rows);
    if (rows)
        return rows_of(track, find_series(track, strings, METRIC_ENERGY), rows);
    for (size_t i = 0; i < track->series.count; i++)
        rows = rows_of(track, &track->series.items[i], rows);
    return rows;
}

/* Rows without times all begin together, and are placed by their number. */
static int64_t time_of(const struct track *track, size_t row)
{
    return track->times.count ? track->times.items[row] : (int64_t)row;
}

/* The time by which the poll of a row is over. */
static int64_t end_of_poll(const struct track *track, size_t row)
{
    return time_of(track, row) + period_at(track, row) / 2;
}

/* The number of polls that `peer` has after the last values of `track`, which are in `last`. */
static size_t later_polls(const struct track *track, size_t last, const struct track *peer)
{
    if (!track->times.count || !peer->times.count)
        return peer->rows - min_size(peer->rows, last + 1);
    return peer->rows - count_below(peer->times.items, sizeof(int64_t), peer->rows,
                                    end_of_poll(track, last) + 1);
}

/* There is one for each GPU's track, sorted by host and then by start. */
struct peer {
    uint64_t host;
    int64_t start;
    const struct track *survivor; /* ends last, of the host's tracks up to this one */
};

static bool peer_before(const void *a, const void *b, const void *context)
{
    const struct peer *left = a;
    const struct peer *right = b;
    (void)context;
    return left->host != right->host ? left->host < right->host : left->start < right->start;
}

struct peers {
    struct peer *items;
    size_t count;
    const struct track **latest; /* by the string id of a UUID: its track that begins last */
};

static gtl_error *index_peers(struct profile *profile, struct peers *peers)
{
    peers->items = arena_array(&profile->arena, struct peer, profile->tracks.count);
    peers->latest =
        arena_array(&profile->arena, const struct track *, pool_id_limit(&profile->strings));
    CHECK_ALLOC(peers->items && peers->latest);
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        if (track->device == NO_INDEX || !track->rows)
            continue;
        peers->items[peers->count++] = (struct peer){track->host, time_of(track, 0), track};
        string_id uuid = profile->devices.items[track->device].uuid;
        if (uuid && (!peers->latest[uuid] || time_of(peers->latest[uuid], 0) < time_of(track, 0)))
            peers->latest[uuid] = track;
    }
    CHECK_ALLOC(sort_items(peers->items, peers->count, sizeof *peers->items, peer_before, NULL));
    for (size_t i = 1; i < peers->count; i++) {
        const struct track *earlier = peers->items[i - 1].survivor;
        const struct track *own = peers->items[i].survivor;
        if (earlier->host == own->host &&
            time_of(earlier, earlier->rows - 1) > time_of(own, own->rows - 1))
            peers->items[i].survivor = earlier;
    }
    return NULL;
}

/*
 * The track of the same host that goes on longest after row `last`; perhaps `track` itself. One
 * whose rows begin only then was logged by another command, and does not count.
 */
static const struct track *find_survivor(const struct peers *peers, const struct track *track,
                                         size_t last)
{
    struct peer stop = {track->host, end_of_poll(track, last), NULL};
    size_t low = 0;
    for (size_t high = peers->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (peer_before(&stop, &peers->items[middle], NULL))
            high = middle;
        else
            low = middle;
    }
    return peers->items[low].survivor;
}

static gtl_error *note_lost_gpus(struct profile *profile)
{
    struct peers peers = {0};
    TRY(index_peers(profile, &peers));
    struct notes lost = {0};
    /* The reader may have seen the driver's own message. */
    const char *cause = profile->notes.details[NOTE_GPU_LOST];
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        size_t rows = track->device == NO_INDEX ? 0 : rows_with_values(track, &profile->strings);
        if (!rows)
            continue;
        /* When a GPU is lost, those after it go on under lower numbers. */
        const struct track *latest = peers.latest[profile->devices.items[track->device].uuid];
        if (latest && time_of(latest, 0) > time_of(track, rows - 1))
            continue;
        size_t polls = later_polls(track, rows - 1, find_survivor(&peers, track, rows - 1));
        /* A single row does not show that the GPU was in every poll, so it takes one more. */
        if (polls < FEWEST_LOST_POLLS + (size_t)(rows == 1))
            continue;
        notes_add(&lost, NOTE_GPU_LOST, 1, "the figures of GPU %lld cover only %s of %s polls%s%s",
                  (long long)device_number(profile, track->device),
                  readable_count((int64_t)rows).text, readable_count((int64_t)(rows + polls)).text,
                  cause ? "; " : "", cause ? cause : "");
    }
    if (!lost.counts[NOTE_GPU_LOST])
        return NULL;
    free(profile->notes.details[NOTE_GPU_LOST]);
    profile->notes.details[NOTE_GPU_LOST] = NULL;
    profile->notes.counts[NOTE_GPU_LOST] = 0;
    notes_take(&profile->notes, &lost);
    return NULL;
}

gtl_error *note_missing_samples(struct profile *profile)
{
    note_gaps(profile);
    for (size_t i = 0; i < profile->tracks.count && !profile->notes.counts[NOTE_LOG_PERIOD]; i++)
        if (profile->tracks.items[i].is_monitored)
            note_period_changes(profile, &profile->tracks.items[i]);
    /* A profiler starts and stops the sampling of each GPU by itself. */
    return profile->is_log ? note_lost_gpus(profile) : NULL;
}
