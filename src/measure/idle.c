#include "measure/idle.h"

#include "model/faults/faults.h"

/* After a sync returns, the host needs about this long to get work to the GPU again. */
#define SYNC_AFTERMATH_NS 100000

/* A sync that begins more than this long after the GPU went idle did not cause the gap. */
#define SYNC_ONSET_NS 50000

#define BLOCKING_CALLS                                                                 \
    "*synchronize*|cudamemcpy|cudamemcpy2d|cudamemcpy3d|cumemcpydtoh|cumemcpydtoh_v2|" \
    "hipmemcpy|hipmemcpywithstream|hipmemcpydtoh|cudafree|hipfree|cumemfree_v2"

const char *cause_name(enum idle_cause cause)
{
    static const char *const names[] = {[CAUSE_HOST] = "host",
                                        [CAUSE_LATENCY] = "launch_latency",
                                        [CAUSE_SYNC] = "sync",
                                        [CAUSE_UNKNOWN] = "unknown"};
    return names[cause];
}

/* How much of a gap before `until` the timeline covers, on whichever of its threads has more. */
static int64_t gap_overlap(const struct timeline *timeline, const struct gap *gap, int64_t until)
{
    int64_t overlap = timeline_overlap(timeline, gap->forward, gap->start, until);
    if (gap->thread == gap->forward)
        return overlap;
    return max_i64(overlap, timeline_overlap(timeline, gap->thread, gap->start, until));
}

/* The return of the launch call splits the gap in two, and the longer part decides the cause. */
static enum idle_cause cause_of(const struct gap *gap, const struct api_call *launch,
                                const struct timeline *syncs)
{
    if (!launch || launch->start - gap->end > CLOCK_SLACK_NS)
        return CAUSE_UNKNOWN;
    int64_t launched = min_i64(max_i64(launch->end, gap->start), gap->end);
    int64_t unlaunched = launched - gap->start;
    if (unlaunched < gap->end - launched)
        return CAUSE_LATENCY;
    if (!gap_overlap(syncs, gap, min_i64(launched, gap->start + SYNC_ONSET_NS)))
        return CAUSE_HOST;
    int64_t blocked = gap_overlap(syncs, gap, launched);
    return unlaunched - blocked <= max_i64(blocked, SYNC_AFTERMATH_NS) ? CAUSE_SYNC : CAUSE_HOST;
}

static gtl_error *measure_losses(struct view *view, const void *unused, void *result)
{
    const struct profile *profile = view->profile;
    bool *is_lossy = *(bool **)result = arena_array(&view->arena, bool, profile->processes.count);
    bool has_loss = false;
    (void)unused;
    CHECK_ALLOC(is_lossy);
    for (enum note_kind kind = 0; kind < NOTE_KIND_COUNT; kind++)
        has_loss |= profile->notes.counts[kind] && note_means_loss(kind);
    if (!has_loss)
        return NULL;
    struct launch_count *counts;
    TRY(count_lost_launches(profile, &view->arena, &counts));
    for (size_t i = 0; i < profile->processes.count; i++)
        is_lossy[i] = counts[i].lost > 0 || counts[i].incomplete > 0;
    return NULL;
}

gtl_error *find_lossy_processes(struct view *view, const bool **is_lossy)
{
    static const struct memoised how = {sizeof *is_lossy, .measure = measure_losses};
    const void *result;
    TRY(view_measure(view, &how, NULL, 0, &result));
    *is_lossy = *(bool *const *)result;
    return NULL;
}

gtl_error *list_gaps(struct view *view, const struct device_time *times, struct gap **gaps,
                     size_t *count)
{
    const struct profile *profile = view->profile;
    int64_t *busy_until = arena_array(&view->arena, int64_t, profile->devices.count);
    *gaps = arena_array(&view->arena, struct gap, profile->ops.count);
    *count = 0;
    CHECK_ALLOC(busy_until && *gaps);
    for (size_t i = 0; i < profile->devices.count; i++)
        busy_until[i] = times[i].first;

    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        int64_t idle_from = busy_until[op->device];
        busy_until[op->device] = max_i64(idle_from, op->end);
        if (op->start <= idle_from || op->start > times[op->device].last)
            continue;
        const struct api_call *launch = op_launch(view, i);
        uint32_t forward = profile->processes.items[op->process].forward_thread;
        (*gaps)[(*count)++] = (struct gap){
            idle_from, op->start, i, launch ? launch->thread : forward, forward, CAUSE_UNKNOWN};
    }
    return NULL;
}

gtl_error *find_idle_gaps(struct view *view, const struct device_time *times, struct gap **gaps,
                          size_t *count)
{
    struct timeline syncs;
    const bool *is_lossy;
    TRY(find_lossy_processes(view, &is_lossy));
    TRY(build_timeline(
        view, (struct timeline_filter){.flattening = OUTERMOST, .only = BLOCKING_CALLS}, &syncs));
    TRY(list_gaps(view, times, gaps, count));
    for (struct gap *gap = *gaps; gap < *gaps + *count; gap++)
        if (!is_lossy[view->profile->ops.items[gap->next_op].process])
            gap->cause = cause_of(gap, op_launch(view, gap->next_op), &syncs);
    return NULL;
}

/* Detects a range such as "train_dataloader_loop": named like a loader, but launching most work. */
static bool wraps_the_work(const struct view *view, const uint32_t *lane_of,
                           const struct timeline *loading)
{
    size_t kernels = 0;
    size_t inside = 0;
    for (uint32_t i = 0;
         loading->first[view->profile->threads.count] && i < view->profile->ops.count; i++) {
        const struct api_call *launch = op_launch(view, i);
        if (!launch || view->profile->ops.items[i].kind != OP_KERNEL)
            continue;
        kernels++;
        inside += timeline_name_at(loading, lane_of ? lane_of[launch->thread] : launch->thread,
                                   launch->start + (launch->end > launch->start)) != 0;
    }
    return 2 * inside > kernels;
}

gtl_error *find_data_loading(struct view *view, const uint32_t *lane_of, struct timeline *loading)
{
    struct timeline_filter filter = DATA_LOADING_FILTER;
    filter.lane_of = lane_of;
    TRY(build_timeline(view, filter, loading));
    if (wraps_the_work(view, lane_of, loading))
        CHECK_ALLOC(loading->first =
                        arena_array(&view->arena, uint32_t, view->profile->threads.count + 1));
    return NULL;
}
