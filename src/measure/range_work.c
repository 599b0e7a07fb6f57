#include "measure/range_work.h"

#include "base/intervals.h"
#include "base/sort.h"

/* This indexes the work of one device, in the order of `ownership.launches`. */
struct device_lanes {
    uint32_t device;
    struct arena arena;
    uint32_t *position; /* by launch, and one past the last: how many intervals come before it */
    struct interval *intervals;
    size_t count;
    int64_t *total_before;
    struct range_max negated_starts;
    struct range_max ends;
};

static gtl_error *gather_device(const struct view *view, struct device_lanes *lanes)
{
    const struct ownership *ownership = &view->ownership;
    lanes->position = arena_array(&lanes->arena, uint32_t, ownership->launch_count + 1);
    lanes->intervals = arena_array(&lanes->arena, struct interval, ownership->launch_count);
    CHECK_ALLOC(lanes->position && lanes->intervals);
    for (size_t i = 0; i < ownership->launch_count; i++) {
        uint32_t index = ownership->launches[i].op;
        const struct gpu_op *op = &view->profile->ops.items[index];
        if (op->device == lanes->device && view->op_marks[index] & OP_ON_CHOSEN_GPU)
            lanes->intervals[lanes->count++] = (struct interval){op->start, op->end};
        lanes->position[i + 1] = (uint32_t)lanes->count;
    }

    int64_t *starts = range_max_init(&lanes->negated_starts, &lanes->arena, lanes->count);
    int64_t *ends = range_max_init(&lanes->ends, &lanes->arena, lanes->count);
    lanes->total_before = arena_array(&lanes->arena, int64_t, lanes->count + 1);
    CHECK_ALLOC(starts && ends && lanes->total_before);
    for (size_t i = 0; i < lanes->count; i++) {
        starts[i] = -lanes->intervals[i].start;
        ends[i] = lanes->intervals[i].end;
        lanes->total_before[i + 1] = lanes->total_before[i] + ends[i] + starts[i];
    }
    range_max_build(&lanes->negated_starts);
    range_max_build(&lanes->ends);
    return NULL;
}

/* A claim's work on one device. */
struct piece {
    struct interval projection;
    const struct union_query *query;
    uint32_t group;
};

static bool piece_before(const void *a, const void *b, const void *context)
{
    const struct piece *left = a;
    const struct piece *right = b;
    (void)context;
    return left->group != right->group ? left->group < right->group
                                       : left->projection.start < right->projection.start;
}

/* Pieces that overlap in time may have run at once, so their busy times cannot simply be added. */
static gtl_error *joint_busy_time(const struct device_lanes *lanes, const struct piece *pieces,
                                  size_t count, size_t ops, int64_t *busy)
{
    VEC(struct interval) all = {0};
    CHECK_ALLOC(vec_reserve(&all, ops) && all.items);
    for (size_t i = 0; i < count; i++)
        for (size_t k = pieces[i].query->first; k < pieces[i].query->end; k++)
            all.items[all.count++] = lanes->intervals[k];
    bool is_sorted = sort_by_member(all.items, all.count, start);
    struct coverage coverage = NO_COVERAGE;
    for (size_t i = 0; i < all.count; i++)
        cover(&coverage, all.items[i].start, all.items[i].end);
    vec_free(&all);
    CHECK_ALLOC(is_sorted);
    *busy = coverage.total;
    return NULL;
}

static gtl_error *add_pieces(const struct device_lanes *lanes, const struct piece *pieces,
                             size_t count, const struct sampler *sampler, struct group_work *result)
{
    for (size_t first = 0, end; first < count; first = end) {
        uint32_t group = pieces[first].group;
        struct work *work = &result->work[group];
        struct interval window = pieces[first].projection;
        int64_t ops = 0;
        for (end = first; end == first || (end < count && pieces[end].group == group &&
                                           pieces[end].projection.start < window.end);
             end++) {
            const struct union_query *query = pieces[end].query;
            window.end = max_i64(window.end, pieces[end].projection.end);
            ops += query->end - query->first;
            work->total += lanes->total_before[query->end] - lanes->total_before[query->first];
        }
        int64_t busy = pieces[first].query->length;
        if (end - first > 1)
            TRY(joint_busy_time(lanes, pieces + first, end - first, (size_t)ops, &busy));
        work->busy += busy;
        work->first = work->ops ? min_i64(work->first, window.start) : window.start;
        work->last = work->ops ? max_i64(work->last, window.end) : window.end;
        work->ops += ops;
        if (result->metric_cells)
            sample_window(sampler, lanes->device, window.start, window.end, ops,
                          result->metric_cells + group * metric_cells(sampler->metrics));
    }
    return NULL;
}

static gtl_error *measure_device(const struct view *view, struct device_lanes *lanes,
                                 struct work_request request, const struct sampler *sampler,
                                 struct group_work *result)
{
    TRY(gather_device(view, lanes));
    struct union_query *queries =
        arena_array(&lanes->arena, struct union_query, request.claim_count);
    struct piece *pieces = arena_array(&lanes->arena, struct piece, request.claim_count);
    CHECK_ALLOC(queries && pieces);
    size_t count = 0;
    for (size_t i = 0; i < request.claim_count; i++) {
        uint32_t first = lanes->position[request.claims[i].stretch.first];
        uint32_t end = lanes->position[request.claims[i].stretch.end];
        if (first >= end)
            continue;
        queries[count] = (struct union_query){first, end, 0};
        pieces[count] = (struct piece){{-range_max_of(&lanes->negated_starts, first, end),
                                        range_max_of(&lanes->ends, first, end)},
                                       &queries[count],
                                       request.claims[i].group};
        count++;
    }
    TRY(measure_unions(lanes->intervals, lanes->count, queries, count, &lanes->arena));
    CHECK_ALLOC(sort_items(pieces, count, sizeof *pieces, piece_before, NULL));
    return add_pieces(lanes, pieces, count, sampler, result);
}

gtl_error *measure_work(struct view *view, struct work_request request, struct group_work *result)
{
    const struct profile *profile = view->profile;
    struct sampler sampler;
    TRY(open_sampler(view, request.metrics, &sampler));
    bool *is_used = arena_array(&view->arena, bool, profile->devices.count);
    *result =
        (struct group_work){arena_array(&view->arena, struct work, request.group_count), NULL};
    CHECK_ALLOC(is_used && result->work);
    if (sampler.has_samples)
        CHECK_ALLOC(result->metric_cells =
                        arena_array(&view->arena, int64_t,
                                    request.group_count * metric_cells(request.metrics)));
    for (size_t i = 0; i < view->ownership.launch_count; i++)
        is_used[profile->ops.items[view->ownership.launches[i].op].device] = true;
    for (uint32_t device = 0; request.claim_count && device < profile->devices.count; device++) {
        struct device_lanes lanes = {.device = device};
        gtl_error *error =
            is_used[device] ? measure_device(view, &lanes, request, &sampler, result) : NULL;
        arena_free(&lanes.arena);
        TRY(error);
    }
    return NULL;
}
