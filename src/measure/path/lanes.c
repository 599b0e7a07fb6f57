/* This file joins threads into lanes, and gives each moment of a lane its class. */
#include "base/sort.h"
#include "measure/idle.h"
#include "measure/path/builder.h"

/* A thread works for the forward thread if it launches this much each time that one rests. */
#define LAUNCHES_IN_A_TURN 10

struct launching {
    int64_t time;
    uint32_t thread;
};

struct habit {
    int64_t launches, turns;
    int64_t forward_launches; /* how many the forward thread had made at its latest launch */
};

/* Captures without operators do not say which thread runs the backward pass, but this shows it. */
static gtl_error *count_turns(struct builder *builder, struct habit *habits, struct arena *scratch)
{
    const struct profile *profile = builder->profile;
    struct launching *all = arena_array(scratch, struct launching, profile->ops.count);
    size_t count = 0;
    bool is_unknown = false;
    CHECK_ALLOC(all);
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        if (builder->op_of_call[i] == NO_INDEX)
            continue;
        all[count++] = (struct launching){call->start, call->thread};
        is_unknown |= !profile->threads.items[call->thread].is_autograd &&
                      call->thread != thread_process(profile, call->thread)->forward_thread;
    }
    CHECK_ALLOC(!is_unknown || sort_by_member(all, count, time));
    for (size_t i = 0; i < count; i++) {
        uint32_t forward = thread_process(profile, all[i].thread)->forward_thread;
        struct habit *habit = &habits[all[i].thread];
        int64_t seen = forward == NO_INDEX ? 0 : habits[forward].launches;
        habit->turns += !habit->launches++ || seen != habit->forward_launches;
        habit->forward_launches = seen;
    }
    return NULL;
}

static gtl_error *join_threads(struct builder *builder, uint32_t *lane_of)
{
    const struct profile *profile = builder->profile;
    struct habit *habits = arena_array(&builder->arena, struct habit, profile->threads.count);
    builder->leading_lane = arena_array(&builder->arena, uint32_t, profile->threads.count);
    CHECK_ALLOC(habits && builder->leading_lane);
    struct arena scratch = {0};
    gtl_error *error = count_turns(builder, habits, &scratch);
    arena_free(&scratch);
    TRY(error);
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        uint32_t process = profile->threads.items[i].process;
        uint32_t forward = profile->processes.items[process].forward_thread;
        /* Threads that each drive their own GPU take no turns, however long they launch alone. */
        bool takes_turns =
            habits[i].turns > 1 && habits[i].launches >= LAUNCHES_IN_A_TURN * habits[i].turns;
        if (forward != NO_INDEX && (profile->threads.items[i].is_autograd || takes_turns))
            lane_of[i] = forward;
        else
            lane_of[i] = habits[i].launches || i == forward || i == builder->steps->leader[process]
                             ? i
                             : NO_INDEX;
    }
    for (uint32_t i = 0; i < profile->threads.count; i++)
        if (lane_of[i] != i && lane_of[i] != NO_INDEX)
            habits[lane_of[i]].launches += habits[i].launches;
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        uint32_t forward = thread_process(profile, i)->forward_thread;
        /* Threads that each drive a GPU launch about as much as each other. */
        bool is_aside = forward != NO_INDEX && 2 * habits[i].launches < habits[forward].launches;
        builder->leading_lane[i] = is_aside ? forward : NO_INDEX;
    }
    return NULL;
}

enum { LAYERS = 3 };

/* Each moment has the class of the first layer that covers it. Returns the end of what it wrote. */
static struct lane_stretch *overlay(const struct timeline layers[LAYERS], uint32_t lane,
                                    struct lane_stretch *next)
{
    static const enum path_class classes[] = {PATH_DATA_LOADING, PATH_HOST_CALL, PATH_HOST_OP};
    const struct segment *at[LAYERS];
    const struct segment *end[LAYERS];
    for (size_t i = 0; i < LAYERS; i++)
        at[i] = segments_from(&layers[i], lane, -INT64_MAX, &end[i]);
    for (int64_t time = INT64_MIN, until; time < INT64_MAX; time = until) {
        enum path_class path_class = PATH_HOST_OTHER;
        until = INT64_MAX;
        for (size_t i = 0; i < LAYERS && path_class == PATH_HOST_OTHER; i++) {
            while (at[i] < end[i] && at[i]->end <= time)
                at[i]++;
            if (at[i] == end[i])
                continue;
            path_class = at[i]->start <= time ? classes[i] : path_class;
            until = min_i64(until, at[i]->start <= time ? at[i]->end : at[i]->start);
        }
        *next++ = (struct lane_stretch){time, path_class};
    }
    return next;
}

gtl_error *find_lanes(struct builder *builder)
{
    struct view *view = builder->view;
    struct lanes *lanes = &builder->graph->lanes;
    size_t threads = builder->profile->threads.count;
    lanes->of_thread = arena_array(&view->arena, uint32_t, threads);
    uint32_t *side_lane_of = builder->side_lanes.of_thread =
        arena_array(&view->arena, uint32_t, threads);
    CHECK_ALLOC(lanes->of_thread && side_lane_of);
    TRY(join_threads(builder, lanes->of_thread));
    TRY(find_data_loading(view, lanes->of_thread, &lanes->loading));
    bool has_side_lanes = false;
    for (size_t i = 0; i < threads; i++) {
        bool is_aside = lanes->of_thread[i] != NO_INDEX &&
                        builder->leading_lane[lanes->of_thread[i]] != NO_INDEX;
        side_lane_of[i] = is_aside ? lanes->of_thread[i] : NO_INDEX;
        has_side_lanes |= is_aside;
    }
    builder->side_lanes.loading = lanes->loading;
    return has_side_lanes ? classify_lanes(view, &builder->side_lanes, &builder->arena) : NULL;
}

gtl_error *classify_lanes(struct view *view, struct lanes *lanes, struct arena *arena)
{
    size_t threads = view->profile->threads.count;
    struct timeline layers[LAYERS] = {lanes->loading};
    if (lanes->stretches)
        return NULL;
    TRY(build_timeline(view, (struct timeline_filter){0, OUTERMOST, .lane_of = lanes->of_thread},
                       &layers[1]));
    TRY(build_timeline(view,
                       (struct timeline_filter){ROLE_BIT(ROLE_OPERATOR) | FILED_AS_OPERATOR,
                                                OUTERMOST, .lane_of = lanes->of_thread},
                       &layers[2]));
    size_t most = threads;
    for (size_t i = 0; i < LAYERS; i++)
        most += 2 * (size_t)layers[i].first[threads];
    struct lane_stretch *next = lanes->stretches = arena_array(arena, struct lane_stretch, most);
    lanes->first = arena_array(arena, uint32_t, threads + 1);
    lanes->latest = arena_array(arena, size_t, threads);
    CHECK_ALLOC(next && lanes->first && lanes->latest);
    for (uint32_t lane = 0; lane < threads; lane++) {
        next = overlay(layers, lane, next);
        lanes->first[lane + 1] = (uint32_t)(next - lanes->stretches);
    }
    return NULL;
}

static void extend(struct interval *extents, uint32_t lane, int64_t start, int64_t end)
{
    if (lane != NO_INDEX && start < end)
        widen_interval(&extents[lane], start, end);
}

gtl_error *find_lane_extents(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    const struct lanes *lanes = &builder->graph->lanes;
    if (builder->extents)
        return NULL;
    struct interval *extents = builder->extents =
        arena_array(&builder->arena, struct interval, profile->threads.count);
    CHECK_ALLOC(extents);
    for (size_t i = 0; i < profile->threads.count; i++)
        extents[i] = (struct interval){INT64_MAX, INT64_MIN};
    for (const struct api_call *call = profile->calls.items;
         call < profile->calls.items + profile->calls.count; call++)
        extend(extents, lanes->of_thread[call->thread], call->start, call->end);
    for (const struct range *range = profile->ranges.items;
         range < profile->ranges.items + profile->ranges.count; range++)
        if (range_role(&builder->view->roles, range) == ROLE_OPERATOR ||
            range->is_filed_as_operator)
            extend(extents, lanes->of_thread[range->thread], range->start, range->end);
    for (const struct segment *segment = lanes->loading.segments;
         segment < lanes->loading.segments + lanes->loading.first[profile->threads.count];
         segment++)
        extend(extents, segment->thread, segment->start, segment->end);
    return NULL;
}

const struct lane_stretch *stretch_at(const struct lanes *lanes, uint32_t lane, int64_t time,
                                      const struct lane_stretch **end)
{
    const struct lane_stretch *first = lanes->stretches + lanes->first[lane];
    *end = lanes->stretches + lanes->first[lane + 1];
    return first +
           items_below_near(first, (size_t)(*end - first), start, time + 1, &lanes->latest[lane]) -
           1;
}
