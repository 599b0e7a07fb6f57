/*
 * This file gives each moment in which a GPU was idle a reason. The critical path covers all of a
 * step, so each such moment lies under exactly one of its segments.
 */
#include "commands/findings/rules/rules.h"

/* After a sync returns, the host needs about this long to get work to the GPU again. */
#define SYNC_AFTERMATH_NS 100000
/* Work that starts this much later than usual after its call was held up on the GPU. */
#define NOTICEABLE_LATENCY_NS 20000

struct divider {
    struct gpu_facts *gpu;
    size_t gap, piece;   /* the first of each that ends after the time reached */
    int64_t counted_gap; /* the end of the last one in `tiny_kernels` */
    bool is_stall;       /* of the segment that is being divided */
    uint32_t lane;
    /* The latest call that blocked on the path. Host work until `hidden_until` could have been done
     * meanwhile. */
    uint32_t sync;
    enum reason sync_reason;
    int64_t hidden_until;
    bool are_stalls_rare; /* see are_stalls_rare */
    bool has_failed;
};

static void add_span(struct divider *divider, enum reason reason, int64_t start, int64_t end)
{
    const struct gpu_facts *gpu = divider->gpu;
    __typeof__(divider->gpu->idle.spans) *spans = &divider->gpu->idle.spans;
    bool has_next = (reason == IN_STALL || reason == IN_STRAY) && divider->gap < gpu->gap_count;
    struct host_span span = {start, end, divider->lane,
                             reason == AFTER_SYNC ? divider->sync
                             : has_next           ? gpu->gaps[divider->gap].next_op
                                                  : NO_INDEX,
                             reason};
    struct host_span *last = spans->count ? vec_last(spans) : NULL;
    if (spans->count && last->end == start && last->reason == reason && last->lane == span.lane &&
        last->about == span.about)
        last->end = end;
    else
        divider->has_failed |= !vec_push(spans, span);
}

static void book(struct divider *divider, enum reason reason, int64_t start, int64_t end)
{
    struct gpu_facts *gpu = divider->gpu;
    const struct gpu_op *ops = profile_of(gpu)->ops.items;
    while (divider->gap < gpu->gap_count && gpu->gaps[divider->gap].end <= start)
        divider->gap++;
    if (reason != IN_STRAY && start < gpu->judged.items->start) {
        int64_t first_work = min_i64(gpu->judged.items->start, end);
        gpu->idle.lead_in[reason] += first_work - start;
        start = first_work;
    }
    bool is_selected = divider->gap == gpu->gap_count ||
                       op_is_selected(gpu->file->view, gpu->gaps[divider->gap].next_op);
    if (start < end && is_selected && reason != AFTER_LAUNCH && reason != FOR_OTHER_GPU &&
        divider->lane != NO_INDEX)
        add_span(divider, reason, start, end);
    for (const struct gap *gap = gpu->gaps + divider->gap;
         start < end && gap < gpu->gaps + gpu->gap_count && gap->start < end; gap++) {
        int64_t idle = min_i64(gap->end, end) - max_i64(gap->start, start);
        const struct gpu_op *next = &ops[gap->next_op];
        if (!op_is_selected(gpu->file->view, gap->next_op)) {
            gpu->idle.is_narrowed = true;
            continue;
        }
        gpu->idle.of_reason[reason] += idle;
        if (reason == AFTER_LAUNCH && !op_launch(gpu->file->view, gap->next_op))
            gpu->idle.before_unlaunched += idle;
        if ((reason != BETWEEN_LAUNCHES && reason != AFTER_SYNC) || next->kind != OP_KERNEL ||
            next->end - next->start > TINY_KERNEL_NS ||
            gap->end - gap->start > LONGEST_LAUNCH_GAP_NS)
            continue;
        gpu->idle.before_tiny += idle;
        gpu->idle.tiny_kernels += divider->counted_gap != gap->end;
        divider->counted_gap = gap->end;
    }
}

/* Data loading comes first, then the allocator, and then all other work of the host. */
static void divide_host_time(struct divider *divider, enum reason reason, int64_t start,
                             int64_t end)
{
    const struct file_facts *file = divider->gpu->file;
    if (reason > FOR_ALLOCATOR) {
        int64_t hidden = max_i64(min_i64(divider->hidden_until, end), start);
        book(divider, divider->sync_reason, start, hidden);
        book(divider, divider->is_stall ? IN_STALL : BETWEEN_LAUNCHES, hidden, end);
        return;
    }
    const struct segment *last;
    for (const struct segment *segment =
             segments_from(reason == FOR_DATA ? &file->graph->lanes.loading : &file->allocator,
                           divider->lane, start, &last);
         segment < last && segment->start < end; segment++) {
        if (start < segment->start)
            divide_host_time(divider, reason + 1, start, segment->start);
        book(divider, reason, max_i64(segment->start, start), min_i64(segment->end, end));
        start = segment->end;
    }
    if (start < end)
        divide_host_time(divider, reason + 1, start, end);
}

/*
 * Books the parts of [start, end) that lie in the window or the stray gap, in order. As a reason,
 * FOR_DATA stands for all of the host's reasons, which divide_host_time tells apart.
 */
static void divide(struct divider *divider, enum reason reason, int64_t start, int64_t end)
{
    const struct gpu_facts *gpu = divider->gpu;
    const interval_union *pieces = &gpu->changed;
    int64_t stray_start = max_i64(start, gpu->stray.start);
    int64_t stray_end = min_i64(end, gpu->stray.end);
    if (stray_start < stray_end) {
        divide(divider, reason, start, stray_start);
        if (reason == FOR_DATA)
            book(divider, IN_STRAY, stray_start, stray_end);
        start = stray_end;
    }
    while (divider->piece < pieces->count && pieces->items[divider->piece].end <= start)
        divider->piece++;
    for (size_t i = divider->piece;
         start < end && i < pieces->count && pieces->items[i].start < end; i++) {
        int64_t from = max_i64(start, pieces->items[i].start);
        int64_t to = min_i64(end, pieces->items[i].end);
        if (reason == FOR_DATA)
            divide_host_time(divider, reason, from, to);
        else
            book(divider, reason, from, to);
    }
}

static void note_sync(struct divider *divider, uint32_t index)
{
    const struct file_facts *file = divider->gpu->file;
    const struct api_call *call = &file->view->profile->calls.items[index];
    divider->lane = file->graph->lanes.of_thread[call->thread];
    bool frees = timeline_overlap(&file->allocator, divider->lane, call->start, call->end);
    divider->sync = index;
    divider->sync_reason = frees ? FOR_ALLOCATOR : AFTER_SYNC;
    divider->hidden_until = call->end + max_i64(call->end - call->start, SYNC_AFTERMATH_NS);
    divider->gpu->idle.syncs +=
        !frees && union_between(&divider->gpu->changed, call->start, call->end + 1);
}

static void divide_segment(struct divider *divider, const struct path_segment *segment)
{
    struct gpu_facts *gpu = divider->gpu;
    const struct graph *graph = gpu->file->graph;
    const struct edge *edge = segment->edge;
    int64_t host_end = segment->end;
    if (is_of_work(edge)) {
        divider->hidden_until = INT64_MIN;
        if (profile_of(gpu)->ops.items[edge->about].device != gpu->device)
            divide(divider, FOR_OTHER_GPU, segment->start, segment->end);
        return;
    }
    if (edge->kind == EDGE_HOST) {
        divider->lane = edge->about;
    } else if (edge->kind == EDGE_SYNC) {
        note_sync(divider, edge->about);
    } else if (edge->kind == EDGE_ORDER) {
        host_end = segment->start;
    } else if (edge->kind == EDGE_LAUNCH) {
        int64_t in_call = time_in_launch(graph, edge);
        divider->lane = lane_of_launch(graph, edge->about);
        if (edge->weight - in_call > edge->usual + NOTICEABLE_LATENCY_NS)
            host_end = min_i64(segment->start + in_call, segment->end);
    }
    divider->is_stall = host_end - segment->start > LONGEST_LAUNCH_GAP_NS;
    /* Work that takes far longer than the host was blocked is a cause of its own. */
    int64_t own_work =
        divider->is_stall
            ? host_end - segment->start -
                  timeline_overlap(&graph->lanes.loading, divider->lane, segment->start, host_end)
            : 0;
    if (divider->is_stall && (divider->hidden_until < segment->start + own_work / 2 ||
                              (divider->are_stalls_rare && own_work > LONGEST_LAUNCH_GAP_NS)))
        divider->hidden_until = INT64_MIN;
    divide(divider, FOR_DATA, segment->start, host_end);
    divide(divider, AFTER_LAUNCH, host_end, segment->end);
    if (host_end < segment->end && class_of_edge(graph, edge) == PATH_UNEXPLAINED)
        gpu->idle.unexplained += union_between(&gpu->judged, host_end, segment->end);
}

/* If few long syncs are followed by a stall, then stalls such as a checkpoint are not their fault.
 */
static bool are_stalls_rare(const struct gpu_facts *gpu, const path_segments *path)
{
    const struct api_call *calls = profile_of(gpu)->calls.items;
    size_t syncs = 0, stalls = 0;
    bool follows_sync = false;
    for (size_t i = path->count; i--;) {
        const struct path_segment *segment = &path->items[i];
        const struct edge *edge = segment->edge;
        if (edge->kind == EDGE_SYNC) {
            bool is_long =
                calls[edge->about].end - calls[edge->about].start > LONGEST_LAUNCH_GAP_NS;
            syncs += is_long;
            follows_sync |= is_long;
        } else if (is_of_work(edge)) {
            follows_sync = false;
        } else if (follows_sync && segment->end - segment->start > LONGEST_LAUNCH_GAP_NS) {
            stalls++;
            follows_sync = false;
        }
    }
    return 2 * stalls < syncs;
}

gtl_error *divide_idle_time(struct gpu_facts *gpu, const path_segments *path)
{
    struct divider divider = {gpu, .lane = NO_INDEX, .hidden_until = INT64_MIN,
                              .counted_gap = INT64_MIN,
                              .are_stalls_rare = are_stalls_rare(gpu, path)};
    if (profile_of(gpu)->calls.count) {
        /* A path runs out at work whose launch is not in the file. */
        divide(&divider, AFTER_LAUNCH, -TIME_LIMIT,
               path->count ? vec_last(path)->start : TIME_LIMIT);
        for (size_t i = path->count; i--;)
            divide_segment(&divider, &path->items[i]);
    }
    /* Without API calls there is no path through the host, so each gap is blamed on the host. */
    for (const struct gap *gap = gpu->gaps;
         !profile_of(gpu)->calls.count && gap < gpu->gaps + gpu->gap_count; gap++) {
        divider.lane = gap->thread;
        divider.is_stall = gap->end - gap->start > LONGEST_LAUNCH_GAP_NS;
        divide(&divider, FOR_DATA, gap->start, gap->end);
    }
    CHECK_ALLOC(!divider.has_failed);
    return NULL;
}

int64_t sum_of_reasons(const int64_t times[REASON_COUNT], unsigned reasons)
{
    int64_t time = 0;
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        time += reasons & REASON_BIT(reason) ? times[reason] : 0;
    return time;
}

void answer_for(struct gpu_facts *gpu, enum kind kind, unsigned reasons, struct verdict *verdict)
{
    gpu->reasons[kind] = reasons;
    verdict->cost = verdict->worth = sum_of_reasons(gpu->idle.of_reason, reasons);
    verdict->fires = is_over(gpu, kind, verdict->worth);
}
