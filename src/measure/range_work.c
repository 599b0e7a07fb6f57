#include "measure/range_work.h"

#include "base/intervals.h"
#include "base/sort.h"

/* Up to this many visits for each operation and claim, a walk through the claims beats an index. */
#define MOST_VISITS 12
/* Up to this many devices, each gets a pass over all launches and claims. More look theirs up. */
#define FEW_DEVICES 16

/* A claim's work on one device. */
struct piece {
    struct interval projection;
    struct stretch stretch; /* in `intervals` */
    int64_t total;
    int64_t busy; /* UNKNOWN if its operations are out of order */
};

/* The work of one device, in the order of `ownership.launches`. */
struct device_lanes {
    uint32_t device;
    uint32_t *position; /* by launch, and one past the last: how many intervals come before it */
    VEC(struct interval) intervals;
    VEC(struct piece) pieces; /* of one group */
    VEC(struct interval) sorted;
    VEC(struct claim) claims; /* only with many devices: those that have work on this one */
};

/* This finds the claims that hold a launch. */
struct claim_finder {
    struct claim *claims; /* by their first launch */
    size_t count;
    struct range_max ends;
};

/* This measures any claim in logarithmic time, for ranges that nest deeply. */
struct index {
    struct arena arena;
    int64_t *total_before;
    struct range_max negated_starts;
    struct range_max ends;
    struct union_query *queries; /* one for each claim with work on the device; else NULL */
};

static gtl_error *gather_device(const struct view *view, uint32_t device,
                                struct device_lanes *lanes)
{
    const struct ownership *ownership = &view->ownership;
    if (lanes->device == device)
        return NULL;
    lanes->device = device;
    lanes->intervals.count = 0;
    for (size_t i = 0; i < ownership->launch_count; i++) {
        uint32_t index = ownership->launches[i].op;
        const struct gpu_op *op = &view->profile->ops.items[index];
        if (op->device == device && view->op_marks[index] & OP_ON_CHOSEN_GPU)
            CHECK_ALLOC(vec_push(&lanes->intervals, (struct interval){op->start, op->end}));
        lanes->position[i + 1] = (uint32_t)lanes->intervals.count;
    }
    return NULL;
}

/* Keys sort by device, then by launch. The low half of a key is the launch. */
static int64_t launch_key(uint32_t device, size_t launch)
{
    return (int64_t)((uint64_t)device << 32 | launch);
}

static gtl_error *list_launch_keys(struct view *view, struct work_meter *meter)
{
    const struct ownership *ownership = &view->ownership;
    CHECK_ALLOC(meter->launch_keys = arena_array(&view->arena, int64_t, ownership->launch_count));
    for (size_t i = 0; i < ownership->launch_count; i++) {
        uint32_t op = ownership->launches[i].op;
        if (view->op_marks[op] & OP_ON_CHOSEN_GPU)
            meter->launch_keys[meter->key_count++] =
                launch_key(view->profile->ops.items[op].device, i);
    }
    CHECK_ALLOC(sort_int64s(meter->launch_keys, meter->key_count));
    return NULL;
}

static bool starts_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct claim *)a)->stretch.first < ((const struct claim *)b)->stretch.first;
}

static bool group_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct claim *)a)->group < ((const struct claim *)b)->group;
}

static gtl_error *build_finder(struct work_request request, struct arena *arena,
                               struct claim_finder *finder)
{
    size_t leaves = 1;
    while (leaves < request.claim_count)
        leaves *= 2;
    int64_t *ends = range_max_init(&finder->ends, arena, leaves);
    finder->count = request.claim_count;
    CHECK_ALLOC(ends && (finder->claims = arena_array(arena, struct claim, finder->count)));
    memcpy(finder->claims, request.claims, finder->count * sizeof *finder->claims);
    CHECK_ALLOC(
        sort_items(finder->claims, finder->count, sizeof *finder->claims, starts_before, NULL));
    for (size_t i = 0; i < finder->count; i++)
        ends[i] = finder->claims[i].stretch.end;
    range_max_build(&finder->ends);
    return NULL;
}

/*
 * Does what gather_device does, without visiting the work of other devices. It narrows the request
 * to the claims that have work on this device, and sets `position` only at their ends.
 */
static gtl_error *look_up_device(const struct work_meter *meter, const struct claim_finder *finder,
                                 uint32_t device, struct work_request *request)
{
    const struct view *view = meter->view;
    struct device_lanes *lanes = meter->lanes;
    size_t before =
        count_below(meter->launch_keys, sizeof(int64_t), meter->key_count, launch_key(device, 0));
    const int64_t *keys = meter->launch_keys + before;
    size_t count =
        count_below(keys, sizeof *keys, meter->key_count - before, launch_key(device + 1, 0));
    lanes->device = device;
    lanes->intervals.count = lanes->claims.count = 0;
    for (size_t i = 0, next = 0; i < count; i++) {
        uint32_t launch = (uint32_t)keys[i];
        const struct gpu_op *op = &view->profile->ops.items[view->ownership.launches[launch].op];
        CHECK_ALLOC(vec_push(&lanes->intervals, (struct interval){op->start, op->end}));
        for (;; next++) {
            next = range_max_next(&finder->ends, next, (int64_t)launch + 1);
            if (next >= finder->count || finder->claims[next].stretch.first > launch)
                break;
            struct claim claim = finder->claims[next];
            lanes->position[claim.stretch.first] = (uint32_t)i;
            lanes->position[claim.stretch.end] = (uint32_t)count_below(
                keys, sizeof *keys, count, launch_key(device, claim.stretch.end));
            CHECK_ALLOC(vec_push(&lanes->claims, claim));
        }
    }
    CHECK_ALLOC(sort_vec(&lanes->claims, group_before, NULL));
    request->claims = lanes->claims.items;
    request->claim_count = lanes->claims.count;
    return NULL;
}

static struct stretch on_device(const struct device_lanes *lanes, const struct claim *claim)
{
    return (struct stretch){lanes->position[claim->stretch.first],
                            lanes->position[claim->stretch.end]};
}

static bool needs_index(const struct device_lanes *lanes, struct work_request request)
{
    size_t visits = 0;
    for (size_t i = 0; i < request.claim_count; i++) {
        struct stretch stretch = on_device(lanes, &request.claims[i]);
        visits += stretch.end - stretch.first;
    }
    return visits > MOST_VISITS * (lanes->intervals.count + request.claim_count);
}

static gtl_error *build_index(const struct device_lanes *lanes, struct work_request request,
                              struct index *index)
{
    size_t count = lanes->intervals.count;
    int64_t *starts = range_max_init(&index->negated_starts, &index->arena, count);
    int64_t *ends = range_max_init(&index->ends, &index->arena, count);
    index->total_before = arena_array(&index->arena, int64_t, count + 1);
    index->queries = arena_array(&index->arena, struct union_query, request.claim_count);
    CHECK_ALLOC(starts && ends && index->total_before && index->queries);
    for (size_t i = 0; i < count; i++) {
        starts[i] = -lanes->intervals.items[i].start;
        ends[i] = lanes->intervals.items[i].end;
        index->total_before[i + 1] = index->total_before[i] + ends[i] + starts[i];
    }
    range_max_build(&index->negated_starts);
    range_max_build(&index->ends);
    size_t query_count = 0;
    for (size_t i = 0; i < request.claim_count; i++) {
        struct stretch stretch = on_device(lanes, &request.claims[i]);
        if (stretch.first < stretch.end)
            index->queries[query_count++] = (struct union_query){stretch.first, stretch.end, 0};
    }
    return measure_unions(lanes->intervals.items, count, index->queries, query_count,
                          &index->arena);
}

/* Takes the index's next query. */
static struct piece look_up_piece(struct index *index)
{
    struct union_query query = *index->queries++;
    return (struct piece){{-range_max_of(&index->negated_starts, query.first, query.end),
                           range_max_of(&index->ends, query.first, query.end)},
                          {query.first, query.end},
                          index->total_before[query.end] - index->total_before[query.first],
                          query.length};
}

static struct piece walk_piece(const struct interval *intervals, struct stretch stretch)
{
    struct piece piece = {intervals[stretch.first], stretch, 0, 0};
    struct coverage coverage = NO_COVERAGE;
    bool is_in_order = true;
    for (size_t i = stretch.first; i < stretch.end; i++) {
        is_in_order &= i == stretch.first || intervals[i - 1].start <= intervals[i].start;
        piece.projection.start = min_i64(piece.projection.start, intervals[i].start);
        piece.total += intervals[i].end - intervals[i].start;
        cover(&coverage, intervals[i].start, intervals[i].end);
    }
    piece.projection.end = coverage.covered_to;
    piece.busy = is_in_order ? coverage.total : UNKNOWN;
    return piece;
}

/* Pieces that overlap in time may have run at once, so their busy times cannot simply be added. */
static gtl_error *joint_busy_time(struct device_lanes *lanes, const struct piece *pieces,
                                  size_t count, int64_t *busy)
{
    lanes->sorted.count = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t k = pieces[i].stretch.first; k < pieces[i].stretch.end; k++)
            CHECK_ALLOC(vec_push(&lanes->sorted, lanes->intervals.items[k]));
    CHECK_ALLOC(sort_by_member(lanes->sorted.items, lanes->sorted.count, start));
    struct coverage coverage = NO_COVERAGE;
    for (size_t i = 0; i < lanes->sorted.count; i++)
        cover(&coverage, lanes->sorted.items[i].start, lanes->sorted.items[i].end);
    *busy = coverage.total;
    return NULL;
}

static gtl_error *add_pieces(struct work_meter *meter, uint32_t group, struct group_work *result)
{
    struct piece *pieces = meter->lanes->pieces.items;
    size_t count = meter->lanes->pieces.count;
    struct work *work = &result->work[group];
    CHECK_ALLOC(sort_by_member(pieces, count, projection.start));
    for (size_t first = 0, end; first < count; first = end) {
        struct interval window = pieces[first].projection;
        int64_t ops = 0;
        for (end = first;
             end == first || (end < count && pieces[end].projection.start < window.end); end++) {
            window.end = max_i64(window.end, pieces[end].projection.end);
            ops += pieces[end].stretch.end - pieces[end].stretch.first;
            work->total += pieces[end].total;
        }
        int64_t busy = pieces[first].busy;
        if (end - first > 1 || busy == UNKNOWN)
            TRY(joint_busy_time(meter->lanes, pieces + first, end - first, &busy));
        work->busy += busy;
        work->first = work->ops ? min_i64(work->first, window.start) : window.start;
        work->last = work->ops ? max_i64(work->last, window.end) : window.end;
        work->ops += ops;
        if (result->metric_cells)
            sample_window(&meter->sampler, meter->lanes->device, window.start, window.end, ops,
                          result->metric_cells + group * metric_cells(meter->sampler.metrics));
    }
    meter->lanes->pieces.count = 0;
    return NULL;
}

static gtl_error *measure_device(struct work_meter *meter, struct work_request request,
                                 struct index *index, struct group_work *result)
{
    struct device_lanes *lanes = meter->lanes;
    if (needs_index(lanes, request))
        TRY(build_index(lanes, request, index));
    for (size_t i = 0; i < request.claim_count; i++) {
        const struct claim *claim = &request.claims[i];
        struct stretch stretch = on_device(lanes, claim);
        if (stretch.first < stretch.end)
            CHECK_ALLOC(vec_push(&lanes->pieces,
                                 index->queries ? look_up_piece(index)
                                                : walk_piece(lanes->intervals.items, stretch)));
        if (lanes->pieces.count && (i + 1 == request.claim_count || claim[1].group != claim->group))
            TRY(add_pieces(meter, claim->group, result));
    }
    return NULL;
}

gtl_error *open_meter(struct view *view, const struct metrics *metrics, struct work_meter *meter)
{
    const struct profile *profile = view->profile;
    *meter = (struct work_meter){view,
                                 .is_used = arena_array(&view->arena, bool, profile->devices.count),
                                 .lanes = arena_array(&view->arena, struct device_lanes, 1)};
    CHECK_ALLOC(meter->is_used && meter->lanes);
    meter->lanes->device = NO_INDEX;
    CHECK_ALLOC(meter->lanes->position =
                    block_zeroed((view->ownership.launch_count + 1) * sizeof(uint32_t)));
    for (size_t i = 0; i < view->ownership.launch_count; i++)
        meter->is_used[profile->ops.items[view->ownership.launches[i].op].device] = true;
    size_t used = 0;
    for (size_t i = 0; i < profile->devices.count; i++)
        used += meter->is_used[i];
    if (used > FEW_DEVICES)
        TRY(list_launch_keys(view, meter));
    return open_sampler(view, metrics, &meter->sampler);
}

void close_meter(struct work_meter *meter)
{
    struct device_lanes *lanes = meter->lanes;
    if (!lanes || !lanes->position)
        return;
    block_free(lanes->position, (meter->view->ownership.launch_count + 1) * sizeof(uint32_t));
    vec_free(&lanes->intervals);
    vec_free(&lanes->pieces);
    vec_free(&lanes->sorted);
    vec_free(&lanes->claims);
}

gtl_error *meter_work(struct work_meter *meter, struct work_request request, struct arena *arena,
                      struct group_work *result)
{
    *result = (struct group_work){arena_array(arena, struct work, request.group_count), NULL};
    CHECK_ALLOC(result->work);
    if (meter->sampler.has_samples)
        CHECK_ALLOC(result->metric_cells = arena_array(
                        arena, int64_t, request.group_count * metric_cells(request.metrics)));
    size_t devices = request.claim_count ? meter->view->profile->devices.count : 0;
    struct claim_finder finder = {0};
    if (devices && meter->launch_keys)
        TRY(build_finder(request, arena, &finder));
    for (uint32_t device = 0; device < devices; device++) {
        if (!meter->is_used[device])
            continue;
        TRY(finder.claims ? look_up_device(meter, &finder, device, &request)
                          : gather_device(meter->view, device, meter->lanes));
        struct index index = {0};
        gtl_error *error = measure_device(meter, request, &index, result);
        arena_free(&index.arena);
        TRY(error);
    }
    return NULL;
}

gtl_error *measure_work(struct view *view, struct work_request request, struct arena *arena,
                        struct group_work *result)
{
    struct work_meter meter;
    gtl_error *error = open_meter(view, request.metrics, &meter);
    if (!error)
        error = meter_work(&meter, request, arena, result);
    close_meter(&meter);
    return error;
}
