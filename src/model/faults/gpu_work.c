/* This file runs the checks of GPU work, and notes lost launches. */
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
    for (size_t i = 0; i < profile->processes.count; i++)
        notes_add(&profile->notes, NOTE_LOST_KERNELS, counts[i].lost,
                  "%s of %s in one process, whose idle time is not advised on",
                  readable_count(counts[i].lost).text, readable_count(counts[i].all).text);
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
