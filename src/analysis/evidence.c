#include "analysis/evidence.h"

#include "analysis/idle.h"

#define LONGEST_LAUNCH_GAP_NS 500000
#define SHORTEST_STRAY_NS 1000000
#define STRAY_OVER_NEXT 3 /* times as long as the next longest */
#define STRAY_SHARE 4     /* at least one in so many of the span */

struct tally_shape evidence_shape(void)
{
    static const struct evidence shape = {.file = FOLD_TEXT_KEY};
    return SHAPE_OF(TALLY_LIST, shape);
}

/* The two longest spells of a device, less the time that data loading explains. */
struct longest {
    int64_t first;
    int64_t second;
    int64_t *counted_in; /* the amount that holds the first, or NULL */
};

/* A graph's nodes are launched together, so fewer launches would not help them. */
static bool is_launch_bound(const struct view *view, const struct spell *spell)
{
    const struct gpu_op *op = &view->profile->ops.items[spell->next_op];
    const struct api_call *launch = op_launch(view, spell->next_op);
    return op->kind == OP_KERNEL && op->end - op->start <= TINY_KERNEL_NS &&
           spell->end - spell->start <= LONGEST_LAUNCH_GAP_NS &&
           (launch ? !slice_find(profile_slice(view->profile, launch->name), "Graph")
                   : !view->profile->calls.count);
}

static void add_spell(const struct view *view, const struct timeline *loading,
                      const struct spell *spell, struct evidence *evidence, struct longest *longest)
{
    int64_t loaded = timeline_overlap(loading, spell->forward, spell->start, spell->end);
    if (spell->thread != spell->forward)
        loaded =
            max_i64(loaded, timeline_overlap(loading, spell->thread, spell->start, spell->end));
    int64_t rest = spell->end - spell->start - loaded;
    int64_t *amount = NULL;
    if (spell->cause == CAUSE_SYNC) {
        amount = &evidence->syncing;
        evidence->syncs++;
    } else if (is_launch_bound(view, spell)) {
        amount = &evidence->launching;
        evidence->tiny_kernels++;
    } else if (spell->cause == CAUSE_HOST) {
        amount = &evidence->host;
    }
    evidence->loading += loaded;
    if (amount)
        *amount += rest;
    if (rest > longest->first)
        *longest = (struct longest){rest, longest->first, amount};
    else
        longest->second = max_i64(longest->second, rest);
}

static void set_stray_apart(struct evidence *evidence, const struct longest *longest)
{
    if (longest->first < SHORTEST_STRAY_NS || longest->first / STRAY_OVER_NEXT < longest->second ||
        longest->first < evidence->span / STRAY_SHARE || longest->counted_in == &evidence->syncing)
        return;
    evidence->stray = longest->first;
    if (longest->counted_in)
        *longest->counted_in -= longest->first;
}

gtl_error *reduce_evidence(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    struct device_time *times;
    struct spell *spells;
    size_t count;
    struct timeline loading;
    (void)query;
    TRY(measure_devices(view, &times));
    TRY(find_idle_spells(view, times, &spells, &count));
    TRY(build_timeline(view, DATA_LOADING_FILTER, &loading));
    struct evidence *evidence = arena_array(&view->arena, struct evidence, profile->devices.count);
    struct longest *longest = arena_array(&view->arena, struct longest, profile->devices.count);
    NEED(evidence && longest);

    for (size_t i = 0; i < count; i++) {
        uint32_t device = profile->ops.items[spells[i].next_op].device;
        add_spell(view, &loading, &spells[i], &evidence[device], &longest[device]);
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op->is_pageable && op_is_selected(view, i)) {
            evidence[op->device].pageable += op->end - op->start;
            evidence[op->device].pageable_copies++;
        }
    }
    for (uint32_t i = 0; i < profile->devices.count; i++) {
        evidence[i].file = view->file;
        evidence[i].rank = times[i].rank;
        evidence[i].device = device_number(profile, i);
        evidence[i].span = times[i].last - times[i].first;
        evidence[i].idle = idle_time(&times[i]);
        evidence[i].exposed = times[i].of_class[CLASS_COMM].total - overlap_time(&times[i]);
        set_stray_apart(&evidence[i], &longest[i]);
        NEED(!times[i].ops || tally_find(tallies, &evidence[i]));
    }
    return NULL;
}
