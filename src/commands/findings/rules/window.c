/*
 * This file chooses the time in which a GPU is judged: the selected steps, or without steps the
 * span of its work. A warm-up step or one stray gap would distort every share, so it is set apart.
 */
#include "base/sort.h"
#include "commands/findings/rules/rules.h"

#define WARM_UP_OVER_OTHERS 2   /* times as long as the longest other step */
#define LONG_LEAD_IN_PERCENT 25 /* of an only step */
#define SHORTEST_STRAY_NS 1000000
#define STRAY_OVER_NEXT 3 /* times as long as the next longest gap */

static int64_t length_of(const interval_union *pieces)
{
    return union_between(pieces, -TIME_LIMIT, TIME_LIMIT);
}

/* A selection that holds no whole step is judged in the steps that it touches. */
static size_t list_steps(const struct gpu_facts *gpu, struct interval work,
                         const struct path_step **chosen)
{
    size_t count = 0;
    for (int takes_all = 0; takes_all < 2 && !count; takes_all++)
        for (const struct path_step *step = gpu->steps; step < gpu->steps + gpu->step_count; step++)
            if (takes_all ? step->start < work.end && step->end > work.start : step->is_selected)
                chosen[count++] = step;
    return count;
}

/* A server's steps differ by their requests, so its first is never taken for warm-up. */
static bool set_warm_up_apart(struct gpu_facts *gpu, const struct path_step *const *steps,
                              size_t count)
{
    int64_t longest = 0;
    for (size_t i = 1; i < count; i++)
        longest = max_i64(longest, steps[i]->end - steps[i]->start);
    if (!longest || steps[0] != gpu->steps || steps[0]->phase ||
        (steps[0]->end - steps[0]->start) / WARM_UP_OVER_OTHERS < longest)
        return false;
    gpu->stray = (struct interval){steps[0]->start, steps[0]->end};
    gpu->usual_step = longest;
    return true;
}

static bool add_around(interval_union *pieces, int64_t start, int64_t end, struct interval hole)
{
    if (hole.start >= end || hole.end <= start || hole.start == hole.end)
        return start >= end || union_add(pieces, start, end);
    return (start >= hole.start || union_add(pieces, start, hole.start)) &&
           (hole.end >= end || union_add(pieces, hole.end, end));
}

static gtl_error *fill_window(struct gpu_facts *gpu, const struct path_step *const *steps,
                              size_t count, struct interval work)
{
    /* Start-up is not a step, and a selection says itself what matters. */
    bool keeps_whole_steps = count && steps[0]->label != UNKNOWN && steps[0]->is_selected;
    gpu->changed.count = gpu->judged.count = 0;
    gpu->whole_span = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t start = max_i64(steps[i]->start, work.start);
        int64_t end = min_i64(steps[i]->end, work.end);
        CHECK_ALLOC(add_around(&gpu->judged, start, end, gpu->stray) &&
                    add_around(&gpu->changed, keeps_whole_steps ? steps[i]->start : start,
                               keeps_whole_steps ? steps[i]->end : end, gpu->stray));
        gpu->whole_span +=
            gpu->usual_step && !i ? steps[i]->end - steps[i]->start : max_i64(end - start, 0);
    }
    gpu->span = length_of(&gpu->judged);
    return NULL;
}

static int64_t unexplained_between(const struct graph *graph, const path_segments *path,
                                   int64_t start, int64_t end)
{
    int64_t time = 0;
    for (const struct path_segment *segment = path->items; segment < path->items + path->count;
         segment++)
        if (segment->start < end && segment->end > start && segment->edge->kind != EDGE_HOST &&
            class_of_edge(graph, segment->edge) == PATH_UNEXPLAINED)
            time += min_i64(segment->end, end) - max_i64(segment->start, start);
    return time;
}

static bool set_gap_apart(struct gpu_facts *gpu, const path_segments *path, size_t steps)
{
    const struct file_facts *file = gpu->file;
    const struct gap *longest = NULL;
    int64_t first = 0;
    /* A stall at the start of each step shows before the GPU's first work too, and one at its end
     * after the last. */
    int64_t second = max_i64(gpu->judged.items->start - gpu->changed.items->start,
                             vec_last(&gpu->changed)->end - vec_last(&gpu->judged)->end);
    for (const struct gap *gap = gpu->gaps; gap < gpu->gaps + gpu->gap_count; gap++) {
        if (gap->end - gap->start <= second ||
            gap->end - gap->start < SHORTEST_STRAY_NS / STRAY_OVER_NEXT)
            continue;
        uint32_t lane =
            gap->thread == NO_INDEX ? NO_INDEX : file->graph->lanes.of_thread[gap->thread];
        int64_t length = union_between(&gpu->judged, gap->start, gap->end) -
                         timeline_overlap(&file->graph->lanes.loading, lane, gap->start, gap->end);
        second = max_i64(second, min_i64(length, first));
        if (length > first)
            first = length, longest = gap;
    }
    if (first < SHORTEST_STRAY_NS || first / STRAY_OVER_NEXT < second ||
        !is_over(gpu, STRAY_GAP, first))
        return false;
    int64_t unexplained = unexplained_between(file->graph, path, longest->start, longest->end);
    /* What the host does once in the only step, it may well do in every step. */
    if (steps == 1 && unexplained < first / 2)
        return false;
    gpu->stray = (struct interval){longest->start, longest->end};
    gpu->after_stray = longest->next_op;
    gpu->idle.unexplained_in_stray = unexplained;
    return true;
}

/* Whether the GPU does nothing at one end of a step, and that is worth judging. */
static bool is_costly_end(const struct gpu_facts *gpu, const struct path_step *step, struct gap end,
                          bool comes_first)
{
    const struct profile *profile = profile_of(gpu);
    const struct lanes *lanes = &gpu->file->graph->lanes;
    int64_t loading =
        timeline_overlap(&lanes->loading, lanes->of_thread[end.thread], end.start, end.end);
    bool is_long = percent_of(end.end - end.start, step->end - step->start) >= LONG_LEAD_IN_PERCENT;
    if (end.start >= end.end ||
        !((is_long && comes_first) || percent_of(loading, step->end - step->start) >=
                                          finding_rules[DATA_LOADING]->least_percent))
        return false;
    for (const struct gpu_op *op = profile->ops.items;
         op < profile->ops.items + profile->ops.count && op->start < end.end; op++)
        if (op->device == gpu->device && op->end > end.start)
            return false;
    return true;
}

/*
 * A step that is judged alone may spend much of its time before the GPU's first work or after its
 * last, and no other step shows that as a gap. So such time becomes a gap here if it goes to
 * loading data, or if it is long and comes first. After the last work, the profiler may be
 * stopping.
 */
static gtl_error *add_idle_ends(struct gpu_facts *gpu, const struct path_step *step,
                                struct interval *work)
{
    const struct api_call *launch = op_launch(gpu->file->view, gpu->ops[0]);
    if (!launch || step->label == UNKNOWN || !step->is_selected)
        return NULL;
    struct gap first = {step->start, work->start, gpu->ops[0], launch->thread, .forward = NO_INDEX};
    struct gap last = {work->end, step->end, gpu->ops[0], launch->thread, .forward = NO_INDEX};
    bool has_first = is_costly_end(gpu, step, first, true);
    bool has_last = is_costly_end(gpu, step, last, false);
    if (!(gpu->has_idle_ends = has_first || has_last))
        return NULL;
    struct gap *gaps = arena_array(&gpu->file->view->arena, struct gap, gpu->gap_count + 2);
    CHECK_ALLOC(gaps);
    gaps[0] = first;
    for (size_t i = 0; i < gpu->gap_count; i++)
        gaps[i + 1] = gpu->gaps[i];
    gaps[gpu->gap_count + 1] = last;
    gpu->gaps = gaps + !has_first;
    gpu->gap_count += (size_t)has_first + has_last;
    *work =
        (struct interval){has_first ? step->start : work->start, has_last ? step->end : work->end};
    return NULL;
}

/* Keeps the operations that start in the window. */
static gtl_error *narrow(struct gpu_facts *gpu)
{
    const struct profile *profile = profile_of(gpu);
    uint32_t *kept = arena_array(&gpu->file->view->arena, uint32_t, gpu->op_count);
    size_t count = 0;
    CHECK_ALLOC(kept);
    for (size_t i = 0, piece = 0; i < gpu->op_count; i++) {
        int64_t start = profile->ops.items[gpu->ops[i]].start;
        while (piece < gpu->judged.count && gpu->judged.items[piece].end <= start)
            piece++;
        if (piece < gpu->judged.count && gpu->judged.items[piece].start <= start)
            kept[count++] = gpu->ops[i];
    }
    gpu->ops = kept;
    gpu->op_count = count;
    return NULL;
}

gtl_error *choose_window(struct gpu_facts *gpu, const path_segments *path)
{
    const struct gpu_op *ops = profile_of(gpu)->ops.items;
    struct interval work = {ops[gpu->ops[0]].start, INT64_MIN};
    for (size_t i = 0; i < gpu->op_count; i++)
        work.end = max_i64(work.end, ops[gpu->ops[i]].end);
    size_t before = items_below(gpu->gaps, gpu->gap_count, end, work.start + 1);
    gpu->gaps += before;
    gpu->gap_count = items_below(gpu->gaps, gpu->gap_count - before, start, work.end);
    gpu->after_stray = NO_INDEX;

    const struct path_step **steps =
        arena_array(&gpu->file->view->arena, const struct path_step *, gpu->step_count);
    CHECK_ALLOC(steps);
    size_t count = list_steps(gpu, work, steps);
    if (count == 1)
        TRY(add_idle_ends(gpu, steps[0], &work));
    bool has_warm_up = set_warm_up_apart(gpu, steps, count);
    TRY(fill_window(gpu, steps, count, work));
    if (has_warm_up && !gpu->span) {
        /* All of this GPU's work is in the first step, so that is the job. */
        gpu->stray = (struct interval){0};
        gpu->usual_step = 0;
        TRY(fill_window(gpu, steps, count, work));
    } else if (!has_warm_up && gpu->span && !gpu->is_lossy &&
               set_gap_apart(gpu, path, steps[0]->label == UNKNOWN ? 0 : count)) {
        TRY(fill_window(gpu, steps, count, work));
    }
    return narrow(gpu);
}
