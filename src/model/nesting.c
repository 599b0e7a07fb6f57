#include "model/nesting.h"

#include "model/coverage.h"

struct open_range {
    uint32_t index;
    struct coverage children;
    int64_t operator_time;
};

/* The ranges of one role that are open, outermost first. */
typedef VEC(struct open_range) open_ranges;

struct sweep {
    const struct range *ranges;
    struct nest *nests;
    open_ranges open[ROLE_FRAME];
};

static uint32_t innermost_index(const open_ranges *open)
{
    return open->count ? vec_last(open)->index : NO_INDEX;
}

/* Whether the innermost open range is a block. Later ranges lie further in. */
static bool is_in_block(const struct sweep *sweep)
{
    return sweep->open[ROLE_BLOCK].count &&
           (!sweep->open[ROLE_OPERATOR].count || innermost_index(&sweep->open[ROLE_BLOCK]) >
                                                     innermost_index(&sweep->open[ROLE_OPERATOR]));
}

/* Closes, from the inside out, what does not hold `next`; or everything if that is NULL. */
static void close_ranges(struct sweep *sweep, const struct range *next)
{
    while (sweep->open[ROLE_BLOCK].count || sweep->open[ROLE_OPERATOR].count) {
        enum role role = is_in_block(sweep) ? ROLE_BLOCK : ROLE_OPERATOR;
        struct open_range top = *vec_last(&sweep->open[role]);
        const struct range *range = &sweep->ranges[top.index];
        if (next && next->thread == range->thread && next->end <= range->end)
            return;
        sweep->open[role].count--;
        sweep->nests[top.index].self = range->end - range->start - top.children.total;
        sweep->nests[top.index].operator_time = top.operator_time;
        /* An operator counts whole, and a block by the operators inside it. */
        if (is_in_block(sweep))
            vec_last(&sweep->open[ROLE_BLOCK])->operator_time +=
                role == ROLE_BLOCK ? top.operator_time : range->end - range->start;
    }
}

static gtl_error *sweep_ranges(struct sweep *sweep, size_t count, const struct blocks *blocks)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct range *range = &sweep->ranges[i];
        enum role role = range_role(blocks, range);
        if (role == ROLE_FRAME)
            continue;
        close_ranges(sweep, range);
        open_ranges *open = &sweep->open[role];
        sweep->nests[i].parent = innermost_index(open);
        sweep->nests[i].depth = (uint32_t)open->count;
        if (open->count)
            cover(&vec_last(open)->children, range->start, range->end);
        NEED(vec_push(open, (struct open_range){i, NO_COVERAGE, 0}));
    }
    close_ranges(sweep, NULL);
    return NULL;
}

gtl_error *nest_ranges(const struct profile *profile, const struct blocks *blocks,
                       struct arena *arena, struct nest **nests)
{
    *nests = arena_array(arena, struct nest, profile->ranges.count);
    NEED(*nests);
    struct sweep sweep = {.ranges = profile->ranges.items, .nests = *nests};
    gtl_error *error = sweep_ranges(&sweep, profile->ranges.count, blocks);
    vec_free(&sweep.open[ROLE_BLOCK]);
    vec_free(&sweep.open[ROLE_OPERATOR]);
    return error;
}
