/* This file gives modules what other ranges have: a parent, a self time and the work they own. */
#include "view/view.h"

static void nest_module(struct view *view, uint32_t index)
{
    const struct range *ranges = view->profile->ranges.items;
    const struct range *range = &ranges[index];
    uint32_t parent = outer_frame(view, index, ROLE_MODULE);
    view->nests[index] =
        (struct nest){parent, parent == NO_INDEX ? 0 : view->nests[parent].depth + 1,
                      range->end - range->start, 0};
    /* A recomputed module runs long after its parent. */
    if (parent == NO_INDEX || ranges[parent].thread != range->thread)
        return;
    int64_t inside = max_i64(min_i64(range->end, ranges[parent].end) - range->start, 0);
    view->nests[parent].self -= min_i64(inside, view->nests[parent].self);
}

/*
 * A module's forward and backward work lie in different lanes. So all of it is listed once more, in
 * a lane where each module's children come first and then its own operations, which makes it one
 * stretch. `sizes` counts the operations of each module with those of its children.
 */
gtl_error *nest_modules(struct view *view)
{
    const struct profile *profile = view->profile;
    const uint32_t *order = view->code.order;
    struct ownership *ownership = &view->ownership;
    if (!order)
        return NULL;
    uint32_t *sizes = arena_array(&view->arena, uint32_t, profile->ranges.count);
    CHECK_ALLOC(sizes);
    TRY(reserve_lane(profile, &view->arena, ownership));
    for (size_t op = 0; op < profile->ops.count; op++)
        if (op_frame(view, op, ROLE_MODULE) != NO_INDEX)
            sizes[op_frame(view, op, ROLE_MODULE)]++;
    for (size_t i = profile->ranges.count; i--;)
        if (sizes[order[i]] && outer_frame(view, order[i], ROLE_MODULE) != NO_INDEX)
            sizes[outer_frame(view, order[i], ROLE_MODULE)] += sizes[order[i]];

    uint32_t lane_end = (uint32_t)ownership->launch_count;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        uint32_t module = order[i];
        if (!has_role(&view->roles, &profile->ranges.items[module], ROLE_MODULE))
            continue;
        nest_module(view, module);
        uint32_t parent = view->nests[module].parent;
        uint32_t *next = parent == NO_INDEX ? &lane_end : &ownership->of_range[parent].end;
        ownership->of_range[module] = (struct stretch){*next, *next};
        *next += sizes[module];
    }
    for (uint32_t op = 0; op < profile->ops.count; op++) {
        uint32_t module = op_frame(view, op, ROLE_MODULE);
        if (module != NO_INDEX)
            ownership->launches[ownership->of_range[module].end++] =
                (struct launch){.op = op, .lane = NO_INDEX};
    }
    ownership->launch_count = lane_end;
    return NULL;
}
