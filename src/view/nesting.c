/* This file finds the parent, depth and self time of each range. Frames are left out. */
#include "base/intervals.h"
#include "base/sort.h"
#include "model/faults/faults.h"
#include "view/view.h"

struct open_range {
    uint32_t index;
    struct coverage children;
    int64_t operator_time;
};

/* The ranges of one role that are open, outermost first. */
typedef VEC(struct open_range) open_ranges;

/* A user range that was closed early, because range `by` starts inside it and ends after it. */
struct crossing {
    uint32_t range;
    uint32_t by;
};

struct sweep {
    VEC(struct crossing) crossings;
    bool failed;
    int64_t overhangs;
    const struct profile *profile;
    const struct range *ranges;
    struct nest *nests; /* gets the parents and depths; or NULL */
    take_times_fn *take;
    void *context;
    bool *is_outermost_operator; /* by range */
    bool has_operators;
    open_ranges open[ROLE_FRAME];
    struct arena arena;
};

static uint32_t innermost_index(const open_ranges *open)
{
    return open->count ? vec_last(open)->index : NO_INDEX;
}

/* Whether the innermost open range is a user range. Of two open ranges, the later is the inner. */
static bool is_in_user_range(const struct sweep *sweep)
{
    return sweep->open[ROLE_USER_RANGE].count &&
           (!sweep->open[ROLE_OPERATOR].count || innermost_index(&sweep->open[ROLE_USER_RANGE]) >
                                                     innermost_index(&sweep->open[ROLE_OPERATOR]));
}

/* Closes the open ranges that do not contain `next`, innermost first; all of them if it is NULL. */
static void close_ranges(struct sweep *sweep, const struct range *next)
{
    while (sweep->open[ROLE_USER_RANGE].count || sweep->open[ROLE_OPERATOR].count) {
        enum role role = is_in_user_range(sweep) ? ROLE_USER_RANGE : ROLE_OPERATOR;
        struct open_range top = *vec_last(&sweep->open[role]);
        const struct range *range = &sweep->ranges[top.index];
        if (next && next->thread == range->thread && next->end <= range->end)
            return;
        if (next && next->thread == range->thread && overhangs(sweep->profile, range, next)) {
            sweep->overhangs++;
            return;
        }
        sweep->open[role].count--;
        if (role == ROLE_USER_RANGE && next && next->thread == range->thread &&
            next->start < range->end)
            sweep->failed |= !vec_push(
                &sweep->crossings, (struct crossing){top.index, (uint32_t)(next - sweep->ranges)});
        sweep->take(sweep->context, top.index, range->end - range->start - top.children.total,
                    top.operator_time);
        /* The user range around it gains an operator's duration, or a range's operator time. */
        if (is_in_user_range(sweep))
            vec_last(&sweep->open[ROLE_USER_RANGE])->operator_time +=
                role == ROLE_USER_RANGE ? top.operator_time : range->end - range->start;
    }
}

static gtl_error *sweep_ranges(struct sweep *sweep, size_t count, const struct range_roles *roles)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct range *range = &sweep->ranges[i];
        enum role role = range_role(roles, range);
        if (role == ROLE_FRAME)
            continue;
        close_ranges(sweep, range);
        open_ranges *open = &sweep->open[role];
        if (sweep->nests)
            sweep->nests[i] = (struct nest){innermost_index(open), (uint32_t)open->count, 0, 0};
        if (role == ROLE_OPERATOR && !open->count)
            sweep->is_outermost_operator[i] = sweep->has_operators = true;
        if (open->count)
            cover(&vec_last(open)->children, range->start,
                  min_i64(range->end, sweep->ranges[vec_last(open)->index].end));
        CHECK_ALLOC(vec_push(open, (struct open_range){i, NO_COVERAGE, 0}));
    }
    close_ranges(sweep, NULL);
    return NULL;
}

/* The index after the last range on the same thread that starts before range `index` ends. */
static size_t end_of_range(const struct range *ranges, size_t count, size_t index)
{
    size_t low = index + 1;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].thread == ranges[index].thread &&
            ranges[middle].start < ranges[index].end)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Adds to each range that was closed early the time of its later operators that it contains. */
static gtl_error *add_crossed_operators(struct sweep *sweep, size_t count)
{
    const struct range *ranges = sweep->ranges;
    int64_t *before =
        arena_array(&sweep->arena, int64_t, count + 1); /* time in outermost operators */
    CHECK_ALLOC(before);
    for (size_t i = 0; i < count; i++)
        before[i + 1] =
            before[i] + (sweep->is_outermost_operator[i] ? ranges[i].end - ranges[i].start : 0);
    for (size_t i = 0; i < sweep->crossings.count; i++) {
        struct crossing crossing = sweep->crossings.items[i];
        size_t end = end_of_range(ranges, count, crossing.range);
        size_t after_last = count_below(before, sizeof *before, end + 1, before[end]);
        if (after_last > crossing.by && ranges[after_last - 1].end > ranges[crossing.range].end)
            end = after_last - 1;
        sweep->take(sweep->context, crossing.range, 0, before[end] - before[crossing.by]);
    }
    return NULL;
}

static gtl_error *run_sweep(struct view *view, take_times_fn *take, void *context)
{
    const struct profile *profile = view->profile;
    struct sweep sweep = {
        .profile = profile, .ranges = profile->ranges.items, view->nests, take, context};
    sweep.is_outermost_operator = arena_array(&sweep.arena, bool, profile->ranges.count);
    gtl_error *error = sweep.is_outermost_operator
                           ? sweep_ranges(&sweep, profile->ranges.count, &view->roles)
                           : out_of_memory();
    if (!error && sweep.crossings.count && sweep.has_operators)
        error = add_crossed_operators(&sweep, profile->ranges.count);
    notes_count(&view->profile->notes, NOTE_OVERHANG, view->is_swept ? 0 : sweep.overhangs);
    view->is_swept = true;
    vec_free(&sweep.crossings);
    vec_free(&sweep.open[ROLE_USER_RANGE]);
    vec_free(&sweep.open[ROLE_OPERATOR]);
    arena_free(&sweep.arena);
    return error || !sweep.failed ? error : out_of_memory();
}

static void keep_times(void *nests, uint32_t range, int64_t self, int64_t operator_time)
{
    ((struct nest *)nests)[range].self += self;
    ((struct nest *)nests)[range].operator_time += operator_time;
}

gtl_error *nest_ranges(struct view *view)
{
    CHECK_ALLOC(view->nests = arena_array(&view->arena, struct nest, view->profile->ranges.count));
    return run_sweep(view, keep_times, view->nests);
}

gtl_error *give_nested_times(struct view *view, take_times_fn *take, void *context)
{
    if (!view->nests)
        return run_sweep(view, take, context);
    for (uint32_t i = 0; i < view->profile->ranges.count; i++)
        take(context, i, view->nests[i].self, view->nests[i].operator_time);
    return NULL;
}
