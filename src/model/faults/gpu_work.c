/* This file runs the checks of GPU work, and notes what was lost. */
#include "base/units.h"
#include "model/faults/evidence.h"

static gtl_error *note_lost_launches(struct profile *profile, struct host_evidence *host)
{
    /* A file that is cut or damaged has named the cause already. */
    for (enum note_kind kind = 0; kind < NOTE_KIND_COUNT; kind++)
        if (profile->notes.counts[kind] && note_types[kind].severity == SEVERITY_BAD)
            return NULL;

    struct launch_count *counts =
        arena_array(&host->arena, struct launch_count, profile->processes.count);
    CHECK_ALLOC(counts);
    TRY(find_lost_launches(host, counts));
    for (size_t i = 0; i < profile->processes.count; i++) {
        notes_count(&profile->notes, NOTE_LOST_NODES, counts[i].incomplete);
        notes_add(&profile->notes, NOTE_LOST_KERNELS, counts[i].lost,
                  "%s of %s in one process, so its idle time gets no findings",
                  readable_count(counts[i].lost).text, readable_count(counts[i].all).text);
    }
    return NULL;
}

/*
 * A call rightly has no copy if it moves no bytes, stays within the host or is captured into a
 * graph, and no profiler says which do. So only a profile without any copy is noted.
 */
static gtl_error *note_missing_copies(struct profile *profile, struct host_evidence *host)
{
    enum { UNSEEN, COPIES, OTHER };
    uint8_t *roles = arena_array(&host->arena, uint8_t, pool_id_limit(&profile->strings));
    CHECK_ALLOC(roles);
    struct interval launches = {TIME_LIMIT, -TIME_LIMIT}; /* of the work that the profile holds */
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct api_call *launch = launch_of(profile, i);
        if (profile->ops.items[i].kind == OP_COPY)
            return NULL;
        if (profile->call_of_op[i] != NO_INDEX)
            widen_interval(&launches, launch->start, launch->start);
    }
    int64_t count = 0;
    for (size_t i = 0; !profile->captures_graphs && i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        if (roles[call->name] == UNSEEN)
            roles[call->name] = asks_for_copy(profile_slice(profile, call->name)) ? COPIES : OTHER;
        count += roles[call->name] == COPIES && call->correlation != UNKNOWN &&
                 call->start > launches.start && call->start < launches.end;
    }
    notes_count(&profile->notes, NOTE_MISSING_COPIES, count >= FEWEST_MISSING_COPIES ? count : 0);
    return NULL;
}

gtl_error *mend_gpu_work(struct profile *profile, struct host_evidence *host)
{
    if (!profile->ops.count || profile->op_summaries.count)
        return NULL;
    if (profile->is_exported)
        return profile->notes.counts[NOTE_LOSSY_SOURCE] ? note_lost_launches(profile, host) : NULL;
    bool is_doubtful;
    TRY(has_doubtful_durations(profile, &is_doubtful));
    TRY(move_misplaced_ops(profile, host, is_doubtful));
    if (is_doubtful)
        TRY(end_overlong_ops(profile, host));
    TRY(note_missing_copies(profile, host));
    return note_lost_launches(profile, host);
}

gtl_error *count_lost_launches(const struct profile *profile, struct arena *arena,
                               struct launch_count **counts)
{
    CHECK_ALLOC(*counts = arena_array(arena, struct launch_count, profile->processes.count));
    struct host_evidence host;
    gtl_error *error = gather_evidence(profile, &host);
    if (!error)
        error = find_lost_launches(&host, *counts);
    free_evidence(&host);
    return error;
}
