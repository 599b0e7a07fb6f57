#include "commands/findings/lost_time.h"

#include "measure/idle.h"

#define TINY_KERNEL_NS 25000
#define LONGEST_LAUNCH_GAP_NS 500000
#define FEWEST_SYNCS 3
#define SHORTEST_STRAY_NS 1000000
#define STRAY_OVER_NEXT 3 /* times as long as the next longest */
#define STRAY_SHARE 4     /* a stray gap is at least 1/4 of the span */

/* The two longest gaps of a device, less the time that data loading explains. */
struct longest {
    int64_t first;
    int64_t second;
    int64_t *counted_in; /* the amount that holds the first, or NULL */
};

/* A graph's nodes are launched together, so fewer or earlier launches would not help them. */
static bool is_in_graph(const struct view *view, uint32_t op)
{
    const struct api_call *launch = op_launch(view, op);
    return launch && slice_find(profile_slice(view->profile, launch->name), "Graph");
}

static bool is_launch_bound(const struct view *view, const struct gap *gap)
{
    const struct gpu_op *op = &view->profile->ops.items[gap->next_op];
    return op->kind == OP_KERNEL && op->end - op->start <= TINY_KERNEL_NS &&
           gap->end - gap->start <= LONGEST_LAUNCH_GAP_NS &&
           (op_launch(view, gap->next_op) ? !is_in_graph(view, gap->next_op)
                                          : !view->profile->calls.count);
}

static void add_gap(const struct view *view, const struct timeline *loading, const struct gap *gap,
                    struct evidence *evidence, struct longest *longest)
{
    int64_t loaded = gap_overlap(loading, gap, gap->end);
    int64_t rest = gap->end - gap->start - loaded;
    int64_t *amount = NULL;
    if (gap->cause == CAUSE_SYNC) {
        amount = &evidence->syncing;
        evidence->syncs++;
    } else if (is_launch_bound(view, gap)) {
        amount = &evidence->launching;
        evidence->tiny_kernels++;
    } else if (gap->cause == CAUSE_HOST) {
        amount = &evidence->host;
    } else if (gap->cause == CAUSE_LATENCY && !is_in_graph(view, gap->next_op)) {
        amount = &evidence->latency;
    }
    evidence->loading += loaded;
    if (amount)
        *amount += rest;
    if (rest > longest->first)
        *longest = (struct longest){rest, longest->first, amount};
    else
        longest->second = max_i64(longest->second, rest);
}

static void set_rare_causes_apart(struct evidence *evidence, const struct longest *longest)
{
    /* One or two syncs are not a pattern, so they count as other host work. */
    bool has_habit = evidence->syncs >= FEWEST_SYNCS;
    int64_t *counted_in = longest->counted_in;
    if (!has_habit) {
        evidence->host += evidence->syncing;
        evidence->syncing = 0;
        counted_in = counted_in == &evidence->syncing ? &evidence->host : counted_in;
    }
    if (longest->first < SHORTEST_STRAY_NS || longest->first / STRAY_OVER_NEXT < longest->second ||
        longest->first < evidence->span / STRAY_SHARE || counted_in == &evidence->syncing)
        return;
    evidence->stray = longest->first;
    if (counted_in)
        *counted_in -= longest->first;
}

/* Gives a flag for each GPU: whether any process that uses it has lost work. */
static gtl_error *find_lossy_gpus(struct view *view, bool **has_loss)
{
    const struct profile *profile = view->profile;
    const bool *is_lossy;
    TRY(find_lossy_processes(view, &is_lossy));
    CHECK_ALLOC(*has_loss = arena_array(&view->arena, bool, profile->devices.count));
    for (size_t i = 0; i < profile->ops.count; i++)
        (*has_loss)[profile->ops.items[i].device] |= is_lossy[profile->ops.items[i].process];
    return NULL;
}

gtl_error *reduce_evidence(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    const struct device_time *times;
    struct gap *gaps;
    size_t count;
    struct timeline loading;
    (void)query;
    TRY(measure_devices(view, &times));
    TRY(find_idle_gaps(view, times, &gaps, &count));
    TRY(find_data_loading(view, NULL, &loading));
    struct evidence *evidence = arena_array(&view->arena, struct evidence, profile->devices.count);
    struct longest *longest = arena_array(&view->arena, struct longest, profile->devices.count);
    struct coverage *pageable = arena_array(&view->arena, struct coverage, profile->devices.count);
    bool *has_loss;
    CHECK_ALLOC(evidence && longest && pageable);
    TRY(find_lossy_gpus(view, &has_loss));
    for (size_t i = 0; i < profile->devices.count; i++)
        pageable[i] = NO_COVERAGE;

    for (size_t i = 0; i < count; i++) {
        uint32_t device = profile->ops.items[gaps[i].next_op].device;
        if (!has_loss[device])
            add_gap(view, &loading, &gaps[i], &evidence[device], &longest[device]);
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op->is_pageable && op_is_selected(view, i)) {
            cover(&pageable[op->device], op->start, op->end);
            evidence[op->device].pageable_copies++;
        }
    }
    for (uint32_t i = 0; i < profile->devices.count; i++) {
        evidence[i].file = view->file;
        evidence[i].process = times[i].process;
        evidence[i].is_shared = times[i].is_shared;
        evidence[i].device = device_number(profile, i);
        evidence[i].span = times[i].last - times[i].first;
        evidence[i].pageable = pageable[i].total;
        if (!has_loss[i])
            evidence[i].exposed = times[i].of_class[CLASS_COMM].total - overlap_time(&times[i]);
        set_rare_causes_apart(&evidence[i], &longest[i]);
        CHECK_ALLOC(!times[i].ops || tally_find(tallies, &evidence[i]));
    }
    return NULL;
}
