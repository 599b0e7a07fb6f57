#include "view/overlay.h"

#include <time.h>

#include "base/number.h"
#include "base/system.h"
#include "base/units.h"
#include "model/clock.h"

#define LOGGED_MARK "log-"
#define OVERLAID_MARK "in-"

gtl_error *logs_add_pairs(struct logs *logs, const char *pairs)
{
    struct slice pair;
    for (struct slice rest = slice_of(pairs); slice_split(&rest, ',', &pair);) {
        struct slice in_trace = {0};
        slice_split(&pair, '=', &in_trace);
        struct device_pair parsed = {parse_integer(in_trace),
                                     pair.start ? parse_integer(pair) : UNKNOWN};
        if (parsed.in_trace < 0 || parsed.in_log < 0)
            return error_usage(
                "--log-device takes TRACE=LOG pairs of GPU numbers, as in 0=3, not '%s'", pairs);
        for (size_t i = 0; i < logs->pairs.count; i++)
            if (logs->pairs.items[i].in_trace == parsed.in_trace &&
                logs->pairs.items[i].in_log != parsed.in_log)
                return error_usage("--log-device has two pairs for the trace's GPU %lld",
                                   (long long)parsed.in_trace);
        CHECK_ALLOC(vec_push(&logs->pairs, parsed));
    }
    return NULL;
}

void logs_free(struct logs *logs)
{
    for (size_t i = 0; i < logs->list.count; i++)
        profile_free(&logs->list.items[i].profile);
    vec_free(&logs->list);
    vec_free(&logs->pairs);
}

struct matching {
    const struct logs *logs;
    const struct profile *trace;
    struct slice folder;
    struct arena *arena;
    bool has_neighbour; /* a log in the trace's folder overlaps it, so other folders are ignored */
};

static bool overlaps(const struct profile *a, const struct profile *b)
{
    return a->origin + a->first_event <= b->origin + b->last_event &&
           b->origin + b->first_event <= a->origin + a->last_event;
}

static bool is_neighbour(const struct matching *matching, const struct log *log)
{
    return slices_equal(log->folder, matching->folder);
}

static bool is_candidate(const struct matching *matching, const struct log *log)
{
    return !is_recorded(&log->profile.host) && overlaps(matching->trace, &log->profile) &&
           (!matching->has_neighbour || is_neighbour(matching, log));
}

/* Compares the last hex digits, because prefixes, dashes and the width of a PCI domain vary. */
static bool same_identifier(struct slice a, struct slice b, size_t digits)
{
    static const char hexadecimal[] = "0123456789abcdef";
    for (; digits; digits--, a.length--, b.length--) {
        while (a.length && !strchr(hexadecimal, to_lower(a.start[a.length - 1])))
            a.length--;
        while (b.length && !strchr(hexadecimal, to_lower(b.start[b.length - 1])))
            b.length--;
        if (!a.length || !b.length)
            return a.length == b.length;
        if (to_lower(a.start[a.length - 1]) != to_lower(b.start[b.length - 1]))
            return false;
    }
    return true;
}

/* This is the evidence that two GPUs are the same one, from the weakest to the strongest. */
enum likeness { DIFFERENT, UNSURE, SAME_NUMBER, SAME_BUS, SAME_UUID, AS_TOLD };

static enum likeness likeness_of(const struct matching *matching, const struct device *ours,
                                 const struct profile *log, size_t track)
{
    enum { UUID_DIGITS = 32, BUS_DIGITS = 9 };
    const struct profile *trace = matching->trace;
    if (log->tracks.items[track].device == NO_INDEX)
        return DIFFERENT;
    const struct device *theirs = &log->devices.items[log->tracks.items[track].device];
    for (size_t i = 0; i < matching->logs->pairs.count; i++)
        if (matching->logs->pairs.items[i].in_trace == (ours->number == UNKNOWN ? 0 : ours->number))
            return matching->logs->pairs.items[i].in_log == theirs->number ? AS_TOLD : DIFFERENT;
    if (ours->uuid && theirs->uuid)
        return same_identifier(profile_slice(trace, ours->uuid), profile_slice(log, theirs->uuid),
                               UUID_DIGITS)
                   ? SAME_UUID
                   : DIFFERENT;
    if (ours->bus && theirs->bus)
        return same_identifier(profile_slice(trace, ours->bus), profile_slice(log, theirs->bus),
                               BUS_DIGITS)
                   ? SAME_BUS
                   : DIFFERENT;
    /* A process that sees only some GPUs numbers them from 0, whichever they are. */
    size_t logged = log->devices.count;
    if (trace->visible_gpus && trace->visible_gpus < logged &&
        ours->number < (int64_t)trace->visible_gpus)
        return UNSURE;
    bool are_alone = logged == 1 && trace->devices.count <= 1 &&
                     (!trace->processes.count || trace->processes.items[0].world_size < 2);
    return ours->number == theirs->number || are_alone ? SAME_NUMBER : DIFFERENT;
}

/*
 * The rows before a step back of the clock were moved, and a trace that began then must move with
 * them. Such a trace gets a copy of the track with another origin.
 */
static gtl_error *follow_clock_steps(const struct matching *matching, const struct log *log,
                                     const struct logged_track **gpu)
{
    const struct track *track = (*gpu)->track;
    int64_t start = matching->trace->origin + matching->trace->first_event - (*gpu)->origin;
    int64_t shift = 0;
    for (size_t i = track->clock_steps.count; i--;) {
        const struct clock_step *step = &track->clock_steps.items[i];
        int64_t after_step = start - shift - step->time;
        if (after_step >= 0 && after_step < step->size && step->size > 2 * track->period)
            return error_failed("it began at a time that %s has twice, because the clock was set "
                                "back by %s",
                                log->name, readable_ns((double)step->size).text);
        if (after_step >= 0)
            break;
        shift += step->size;
    }
    if (!shift)
        return NULL;
    struct logged_track *moved = arena_array(matching->arena, struct logged_track, 1);
    CHECK_ALLOC(moved);
    *moved = **gpu;
    moved->origin += shift;
    *gpu = moved;
    return NULL;
}

static gtl_error *match_device(const struct matching *matching, uint32_t index,
                               const struct logged_track **gpu)
{
    const struct device *device = &matching->trace->devices.items[index];
    enum likeness best = DIFFERENT;
    const struct log *holders[2] = {NULL, NULL};
    for (const struct log *log = matching->logs->list.items;
         log < matching->logs->list.items + matching->logs->list.count; log++) {
        for (size_t i = 0; is_candidate(matching, log) && i < log->profile.tracks.count; i++) {
            enum likeness likeness = likeness_of(matching, device, &log->profile, i);
            if (likeness == best) {
                holders[1] = log;
            } else if (likeness > best) {
                best = likeness;
                holders[0] = log;
                holders[1] = NULL;
                *gpu = &log->tracks[i];
            }
        }
    }
    long long number = device->number == UNKNOWN ? 0 : device->number;
    if (!holders[0])
        return error_failed(
            "no log beside it covers its GPU %lld. If one does, say which with --log-device %lld=N",
            number, number);
    if (best == UNSURE)
        return error_failed("which GPU of %s is its GPU %lld is ambiguous: the process saw fewer "
                            "GPUs than the log has, and they share no UUID or bus id. Say which "
                            "with --log-device %lld=N",
                            holders[0]->name, number, number);
    if (holders[1])
        return error_failed("its GPU %lld is ambiguous: it matches one in %s and another in %s. "
                            "Put each host's log and traces in a folder of their own",
                            number, holders[0]->name, holders[1]->name);
    TRY(follow_clock_steps(matching, holders[0], gpu));
    return check_log_shows_work(holders[0], *gpu, matching->trace, index);
}

struct date {
    char text[32];
};

static struct date date_of(int64_t wall_time)
{
    struct date date = {""};
    struct tm civil;
    time_t seconds = (time_t)(wall_time / NS_PER_S);
    strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S", gmtime_r(&seconds, &civil));
    return date;
}

static gtl_error *check_clocks(struct matching *matching, const struct log *first)
{
    const struct profile *trace = matching->trace;
    const struct logs *logs = matching->logs;
    bool any = false;
    if (trace->origin + trace->first_event < EARLIEST_WALL_CLOCK)
        return error_failed("it has no wall-clock time, so %s cannot be laid over it", first->name);
    for (const struct log *log = first; log < logs->list.items + logs->list.count; log++) {
        if (is_recorded(&log->profile.host))
            continue;
        any |= overlaps(trace, &log->profile);
        matching->has_neighbour |= overlaps(trace, &log->profile) && is_neighbour(matching, log);
    }
    if (any)
        return NULL;
    return error_failed("it does not overlap the log: in UTC it runs from %s to %s, and %s from %s "
                        "to %s. Logs carry no time zone; give theirs with --log-timezone",
                        date_of(trace->origin + trace->first_event).text,
                        date_of(trace->origin + trace->last_event).text, first->name,
                        date_of(first->profile.origin + first->profile.first_event).text,
                        date_of(first->profile.origin + first->profile.last_event).text);
}

/* The log's only GPU, or NULL. If some GPUs are marked as the job's own, only those count. */
static const struct logged_track *only_gpu(const struct log *log)
{
    const struct logged_track *last[2] = {NULL, NULL};
    size_t counts[2] = {0, 0};
    for (size_t i = 0; i < log->profile.tracks.count; i++) {
        uint32_t device = log->profile.tracks.items[i].device;
        bool is_own = device != NO_INDEX && log->profile.devices.items[device].is_own;
        counts[is_own] += device != NO_INDEX;
        last[is_own] = device != NO_INDEX ? &log->tracks[i] : last[is_own];
    }
    bool has_own = counts[true];
    return counts[has_own] == 1 ? last[has_own] : NULL;
}

static const struct logged_track *recorded_gpu(const struct matching *matching,
                                               const struct log *log, const struct device *device,
                                               enum likeness *best)
{
    const struct logged_track *found = NULL;
    *best = DIFFERENT;
    for (size_t i = 0; i < log->profile.tracks.count; i++) {
        enum likeness likeness = likeness_of(matching, device, &log->profile, i);
        found = likeness > *best ? &log->tracks[i] : found;
        *best = likeness > *best ? likeness : *best;
    }
    return *best != UNSURE ? found : matching->trace->visible_gpus == 1 ? only_gpu(log) : NULL;
}

/* Finds the recorded samples of the trace's host. NULL if none fit, or two fit equally well. */
static const struct log *find_samples(const struct matching *matching)
{
    const struct profile *trace = matching->trace;
    const struct log *best = NULL;
    int best_fit = -1;
    for (size_t i = 0; i < matching->logs->list.count; i++) {
        const struct log *log = &matching->logs->list.items[i];
        enum likeness likeness = DIFFERENT;
        if (!is_recorded(&log->profile.host) || !overlaps(trace, &log->profile) ||
            (is_recorded(&trace->host) &&
             (trace->host.id != log->profile.host.id || !is_neighbour(matching, log))))
            continue;
        if (trace->ops.count)
            recorded_gpu(matching, log, &trace->devices.items[trace->ops.items[0].device],
                         &likeness);
        int fit = 2 * (likeness == SAME_UUID) + is_neighbour(matching, log);
        best = fit > best_fit ? log : fit == best_fit ? NULL : best;
        best_fit = fit > best_fit ? fit : best_fit;
    }
    return best;
}

static gtl_error *match_monitors(struct matching *matching, const bool *has_work,
                                 const struct logged_track **gpus)
{
    const struct profile *trace = matching->trace;
    const struct log *first = NULL;
    size_t monitors = 0;
    for (size_t i = 0; i < matching->logs->list.count; i++)
        if (!is_recorded(&matching->logs->list.items[i].profile.host) && !monitors++)
            first = &matching->logs->list.items[i];
    if (!first)
        return NULL;
    TRY(check_clocks(matching, first));
    for (uint32_t i = 0; i < trace->devices.count; i++)
        if (has_work[i] && !gpus[i])
            TRY(match_device(matching, i, &gpus[i]));
    const struct logged_track **only = &gpus[trace->devices.count];
    if (trace->ops.count || monitors > 1 || *only)
        return NULL;
    *only = only_gpu(first);
    return *only ? follow_clock_steps(matching, first, only) : NULL;
}

gtl_error *match_logs(const struct logs *logs, const struct profile *trace, struct slice folder,
                      struct arena *arena, struct overlay *overlay)
{
    struct matching matching = {logs, trace, folder, arena, false};
    bool *has_work = arena_array(arena, bool, trace->devices.count);
    overlay->gpus = arena_array(arena, const struct logged_track *, trace->devices.count + 1);
    overlay->logs = logs;
    CHECK_ALLOC(has_work && overlay->gpus);
    for (size_t i = 0; i < trace->ops.count; i++)
        has_work[trace->ops.items[i].device] = true;
    const struct log *samples = find_samples(&matching);
    for (size_t i = 0; samples && i < samples->profile.tracks.count; i++)
        if (samples->profile.tracks.items[i].device == NO_INDEX)
            overlay->host = &samples->tracks[i];
    for (size_t i = 0; samples && i < trace->devices.count; i++)
        if (has_work[i])
            overlay->gpus[i] = recorded_gpu(&matching, samples, &trace->devices.items[i],
                                            &(enum likeness){DIFFERENT});
    if (samples && !trace->ops.count)
        overlay->gpus[trace->devices.count] = only_gpu(samples);
    const struct logged_track **all =
        arena_array(arena, const struct logged_track *, trace->devices.count + 1);
    CHECK_ALLOC(all);
    memcpy(all, overlay->gpus, (trace->devices.count + 1) * sizeof *all);
    TRY(match_monitors(&matching, has_work, all));
    overlay->gpus = all;
    return NULL;
}

void add_logged_uuid(struct text *uuid, const char *log_name, const struct profile *log,
                     uint32_t device)
{
    const struct device *gpu = &log->devices.items[device];
    text_printf(uuid, LOGGED_MARK "%llx-%u:%s",
                (unsigned long long)hash_bytes(slice_of(log_name), 0), device,
                profile_slice(log, gpu->uuid).start);
}

void add_overlaid_uuid(struct text *uuid, const struct overlay *overlay, uint32_t device)
{
    for (size_t i = 0; overlay->logs && overlay->gpus[device] && i < overlay->logs->list.count;
         i++) {
        const struct log *log = &overlay->logs->list.items[i];
        for (size_t k = 0; k < log->profile.tracks.count; k++) {
            if (overlay->gpus[device] != &log->tracks[k])
                continue;
            text_add(uuid, OVERLAID_MARK);
            add_logged_uuid(uuid, log->name, &log->profile, log->tracks[k].track->device);
        }
    }
}

bool track_is_logged(const struct profile *profile, const struct track *track)
{
    return profile->is_log || track->device == NO_INDEX ||
           slice_starts_with(profile_slice(profile, profile->devices.items[track->device].uuid),
                             LOGGED_MARK);
}

/* Makes a log of an exported trace's logged tracks. It borrows the profile and uses `arena`. */
static gtl_error *borrow_log(const struct profile *export, struct arena *arena, struct log *log)
{
    struct track *tracks = arena_array(arena, struct track, export->tracks.count);
    CHECK_ALLOC(tracks);
    *log = (struct log){.profile = *export};
    log->profile.tracks.items = tracks;
    log->profile.tracks.count = 0;
    for (size_t i = 0; export->origin && i < export->tracks.count; i++)
        if (track_is_logged(export, &export->tracks.items[i]))
            tracks[log->profile.tracks.count++] = export->tracks.items[i];
    if (!log->profile.tracks.count)
        return NULL;
    log->profile.arena = *arena;
    gtl_error *error = log_prepare(log);
    *arena = log->profile.arena;
    return error;
}

static const struct logged_track *overlaid_gpu(const struct log *log, string_id overlaid_uuid)
{
    const struct profile *export = &log->profile;
    struct slice uuid = profile_slice(export, overlaid_uuid);
    if (!slice_starts_with(uuid, OVERLAID_MARK))
        return NULL;
    string_id logged = pool_find(&export->strings, slice_of(uuid.start + strlen(OVERLAID_MARK)));
    for (size_t i = 0; i < export->tracks.count; i++)
        if (export->tracks.items[i].device != NO_INDEX &&
            export->devices.items[export->tracks.items[i].device].uuid == logged)
            return &log->tracks[i];
    return NULL;
}

gtl_error *match_own_logs(const struct profile *export, struct arena *arena,
                          struct overlay *overlay)
{
    struct log log;
    TRY(borrow_log(export, arena, &log));
    if (!log.profile.tracks.count)
        return NULL;
    size_t devices = export->devices.count;
    struct overlay own = {
        arena_array(arena, const struct logged_track *, devices + 1),
        .of_process = arena_array(arena, const struct logged_track *, export->processes.count + 1)};
    CHECK_ALLOC(own.gpus && own.of_process);
    size_t hosts = 0;
    for (size_t i = 0; i < log.profile.tracks.count; i++)
        if (log.profile.tracks.items[i].device == NO_INDEX)
            own.host = hosts++ ? NULL : &log.tracks[i];
    own.gpus[devices] = export->ops.count ? NULL : only_gpu(&log);
    bool has_any = own.host || own.gpus[devices];
    for (size_t i = 0; i < devices; i++) {
        own.gpus[i] = overlaid_gpu(&log, export->devices.items[i].uuid);
        has_any |= own.gpus[i] != NULL;
    }
    for (size_t i = 0; i < export->processes.count && !own.gpus[devices]; i++) {
        own.of_process[i] = overlaid_gpu(&log, export->processes.items[i].logged_gpu);
        has_any |= own.of_process[i] != NULL;
    }
    if (has_any)
        *overlay = own;
    return NULL;
}
