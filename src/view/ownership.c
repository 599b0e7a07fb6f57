#include "view/ownership.h"

#include "base/sort.h"

static bool launch_before(const void *a, const void *b, const void *context)
{
    const struct launch *left = a;
    const struct launch *right = b;
    (void)context;
    if (left->lane != right->lane)
        return left->lane < right->lane;
    return left->start != right->start ? left->start < right->start : left->end < right->end;
}

static gtl_error *fill_lanes(const struct profile *profile, bool same_thread, struct arena *arena,
                             struct ownership *ownership)
{
    struct launch *launches = arena_array(arena, struct launch, 2 * profile->ops.count);
    size_t count = 0;
    CHECK_ALLOC(launches);
    for (uint32_t op = 0; op < profile->ops.count; op++) {
        if (profile->call_of_op[op] == NO_INDEX)
            continue;
        struct api_call call = inner_part(profile->calls.items[profile->call_of_op[op]]);
        launches[count++] = (struct launch){call.start, call.end, op, call.thread};
        /* Another thread's ranges need only be open when the call starts. */
        uint32_t adopter = same_thread ? NO_INDEX : adopting_thread(profile, call.thread);
        if (adopter != NO_INDEX)
            launches[count++] = (struct launch){call.start, call.start, op, adopter};
    }
    CHECK_ALLOC(sort_items(launches, count, sizeof *launches, launch_before, NULL));
    ownership->launches = launches;
    ownership->launch_count = count;
    return NULL;
}

gtl_error *reserve_lane(const struct profile *profile, struct arena *arena,
                        struct ownership *ownership)
{
    struct launch *launches =
        arena_array(arena, struct launch, ownership->launch_count + profile->ops.count);
    CHECK_ALLOC(launches);
    ownership->launches =
        memcpy(launches, ownership->launches, ownership->launch_count * sizeof *launches);
    return NULL;
}

/* Also marks the roles that own any work. */
static void find_stretches(const struct profile *profile, const struct range_roles *roles,
                           bool same_thread, bool *has_owners, struct ownership *ownership)
{
    const struct launch *launches = ownership->launches;
    size_t first = 0;
    size_t lane_end = 0;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        while (lane_end < ownership->launch_count && launches[lane_end].lane <= range->thread)
            lane_end++;
        while (first < lane_end &&
               (launches[first].lane < range->thread || launches[first].start < range->start))
            first++;
        size_t end = first;
        if (first < lane_end && launches[first].start <= range->end &&
            !(same_thread && range->ended_on_other_thread))
            end += items_below_near(launches + first, lane_end - first, start, range->end + 1,
                                    &(size_t){0});
        while (end > first && launches[end - 1].end > range->end)
            end--;
        ownership->of_range[i] = (struct stretch){(uint32_t)first, (uint32_t)end};
        if (end > first)
            has_owners[range_role(roles, range)] = true;
    }
}

/* Sweeps the lanes with a stack of the ranges that are open. */
void find_innermost(const struct profile *profile, const struct range_roles *roles, enum role role,
                    const struct ownership *ownership, uint32_t *stack, uint32_t *innermost)
{
    const struct stretch *of_range = ownership->of_range;
    const struct range *ranges = profile->ranges.items;
    memset(innermost, 0xff, profile->ops.count * sizeof *innermost);
    size_t depth = 0;
    uint32_t next = 0;
    for (size_t i = 0; i < ownership->launch_count; i++) {
        while (depth && of_range[stack[depth - 1]].end <= i)
            depth--;
        for (; next < profile->ranges.count && of_range[next].first <= i; next++)
            if (of_range[next].end > i &&
                (role == ROLE_FRAME ? is_caller(&ranges[next])
                                    : range_role(roles, &ranges[next]) == role))
                stack[depth++] = next;
        const struct launch *launch = &ownership->launches[i];
        bool is_own = profile->calls.items[profile->call_of_op[launch->op]].thread == launch->lane;
        if (depth && (is_own || (role != ROLE_FRAME && innermost[launch->op] == NO_INDEX)))
            innermost[launch->op] = stack[depth - 1];
    }
}

gtl_error *find_ownership(const struct profile *profile, const struct range_roles *roles,
                          bool same_thread, struct arena *arena, struct ownership *ownership)
{
    TRY(fill_lanes(profile, same_thread, arena, ownership));
    uint32_t *stack = arena_array(arena, uint32_t, profile->ranges.count);
    ownership->of_range = arena_array(arena, struct stretch, profile->ranges.count);
    CHECK_ALLOC(stack && ownership->of_range);
    bool has_owners[ROLE_FRAME + 1] = {0};
    find_stretches(profile, roles, same_thread, has_owners, ownership);
    for (enum role role = 0; role < ROLE_FRAME; role++) {
        ownership->innermost[role] = arena_array(arena, uint32_t, profile->ops.count);
        CHECK_ALLOC(ownership->innermost[role]);
        if (has_owners[role])
            find_innermost(profile, roles, role, ownership, stack, ownership->innermost[role]);
        else
            memset(ownership->innermost[role], 0xff, profile->ops.count * sizeof(uint32_t));
    }
    return NULL;
}
