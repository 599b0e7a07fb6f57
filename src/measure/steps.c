#include "measure/steps.h"

#include "base/pattern.h"
#include "base/sort.h"

#define STUB_RATIO 10 /* the step before a stub is longer by more than this */

struct matcher {
    const struct view *view;
    struct slice pattern;
    uint8_t *of_name; /* 0 until known, then 1 for no and 2 for yes */
    struct text scratch;
};

static bool is_step_range(struct matcher *matcher, const struct range *range)
{
    const struct view *view = matcher->view;
    bool has_spellings = range->domain || (range->detail && range->kind == RANGE_ANNOTATION);
    uint8_t *known = &matcher->of_name[range->name];
    if (*known && !has_spellings)
        return *known == 2;
    const char *spellings[RANGE_SPELLINGS];
    bool matches = false;
    list_range_spellings(view->profile, &view->roles, range, &matcher->scratch, spellings);
    for (size_t i = 0; i < RANGE_SPELLINGS; i++)
        matches |= spellings[i] && pattern_matches(matcher->pattern, slice_of(spellings[i]));
    if (!has_spellings)
        *known = 1 + matches;
    return matches;
}

/* Only counts them unless `steps->items` has room. */
static size_t gather(struct matcher *matcher, enum role role, struct steps *steps)
{
    const struct profile *profile = steps->profile;
    const struct range *previous = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range_role(&matcher->view->roles, range) != role || !is_step_range(matcher, range) ||
            is_nested_in(range, previous))
            continue;
        previous = range;
        if (steps->items)
            steps->items[count] = (struct step){range->start,
                                                range->end,
                                                range->end,
                                                i,
                                                profile->threads.items[range->thread].process,
                                                steps->first[range->thread + 1]++,
                                                .is_selected = true};
        count++;
    }
    return count;
}

static void find_leaders(struct steps *steps)
{
    const struct profile *profile = steps->profile;
    uint32_t only = NO_INDEX;
    size_t with_steps = 0;
    memset(steps->leader, 0xff, profile->processes.count * sizeof *steps->leader);
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        uint32_t count = steps->first[thread + 1];
        uint32_t *leader = &steps->leader[profile->threads.items[thread].process];
        steps->first[thread + 1] += steps->first[thread];
        if (count && *leader == NO_INDEX) {
            only = profile->threads.items[thread].process;
            with_steps++;
        }
        if (count > (*leader == NO_INDEX ? 0 : steps->first[*leader + 1] - steps->first[*leader]))
            *leader = thread;
    }
    for (uint32_t i = 0; i < profile->processes.count; i++)
        steps->host_of[i] =
            with_steps == 1 && profile->processes.items[i].pid == UNKNOWN ? only : i;
}

uint32_t step_at(const struct steps *steps, uint32_t thread, int64_t time)
{
    if (thread != NO_INDEX && steps->first[thread] == steps->first[thread + 1])
        thread = steps->leader[steps->profile->threads.items[thread].process];
    if (thread == NO_INDEX)
        return NO_INDEX;
    const struct step *own = steps->items + steps->first[thread];
    size_t started =
        items_below(own, steps->first[thread + 1] - steps->first[thread], start, time + 1);
    if (!started || time > steps->profile->ranges.items[own[started - 1].range].end ||
        !own[started - 1].is_selected)
        return NO_INDEX;
    return steps->first[thread] + (uint32_t)started - 1;
}

/*
 * Work belongs to the step that launched it. Without a launch it is placed by its own start, unless
 * it leads a file that has launches: then it was launched before the capture began.
 */
static gtl_error *place_ops(struct view *view, struct steps *steps)
{
    const struct profile *profile = view->profile;
    int64_t *first_launched = arena_array(&view->arena, int64_t, profile->processes.count);
    CHECK_ALLOC(first_launched);
    for (size_t i = 0; i < profile->processes.count; i++)
        steps->earlier_work_end[i] = UNKNOWN;
    for (size_t i = profile->ops.count; i--;)
        if (op_launch(view, i))
            first_launched[steps->host_of[profile->ops.items[i].process]] = (int64_t)i;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct api_call *call = op_launch(view, i);
        uint32_t host = steps->host_of[op->process];
        uint32_t step = call ? step_at(steps, call->thread, call->start)
                        : (int64_t)i < first_launched[host] || op->is_summary
                            ? NO_INDEX
                            : step_at(steps, steps->leader[host], op->start);
        steps->of_op[i] = step;
        if (step != NO_INDEX) {
            steps->items[step].work_end = max_i64(steps->items[step].work_end, op->end);
            steps->items[step].has_work = true;
        } else if (steps->leader[host] != NO_INDEX &&
                   (call ? call->start < steps->items[steps->first[steps->leader[host]]].start
                         : (int64_t)i < first_launched[host])) {
            steps->earlier_work_end[host] = max_i64(steps->earlier_work_end[host], op->end);
        }
    }
    return NULL;
}

/* PyTorch opens another step at each call of step(), also the last, and closes it as it stops. */
static bool is_stub(const struct steps *steps, const struct step *step)
{
    const struct range *ranges = steps->profile->ranges.items;
    return step->number && !step->has_work && step[-1].has_work &&
           slice_is(profile_slice(steps->profile, ranges[step->range].name), STEP_NAME) &&
           step->end - step->start < (step[-1].end - step[-1].start) / STUB_RATIO;
}

/* Ends each thread's steps, with the last that is no stub. */
static void close_threads(struct steps *steps)
{
    for (uint32_t thread = 0; thread < steps->profile->threads.count; thread++) {
        if (steps->first[thread] == steps->first[thread + 1])
            continue;
        struct step *last = &steps->items[steps->first[thread + 1] - 1];
        if (is_stub(steps, last))
            (last--)->is_selected = false;
        last->end = last->work_end;
        last->runs_on = true;
    }
}

/* A step counts whole or not at all, so a window has to hold all of it. */
static bool is_chosen(const struct view *view, const struct step *step)
{
    if (step->start < view->from || step->work_end > view->to ||
        !selection_allows_number(view->selection, SELECT_RANK,
                                 view->profile->processes.items[step->process].rank))
        return false;
    if (!(view->selection->given & SELECTOR(RANGE)) || scope_holds_range(&view->scope, step->range))
        return true;
    size_t count;
    const struct scope_entry *picked = scope_of_process(&view->scope, step->process, &count);
    size_t earlier = items_below(picked, count, start, step->start);
    return earlier < count && picked[earlier].start < view->profile->ranges.items[step->range].end;
}

gtl_error *find_steps(struct view *view, const char *pattern, struct steps *steps)
{
    const struct profile *profile = view->profile;
    struct arena *arena = &view->arena;
    struct matcher matcher = {view, slice_of(pattern ? pattern : STEP_NAME),
                              .of_name =
                                  arena_array(arena, uint8_t, pool_id_limit(&profile->strings))};
    *steps =
        (struct steps){.profile = profile,
                       .first = arena_array(arena, uint32_t, profile->threads.count + 1),
                       .leader = arena_array(arena, uint32_t, profile->processes.count),
                       .host_of = arena_array(arena, uint32_t, profile->processes.count),
                       .of_op = arena_array(arena, uint32_t, profile->ops.count),
                       .earlier_work_end = arena_array(arena, int64_t, profile->processes.count)};
    CHECK_ALLOC(matcher.of_name && steps->earlier_work_end && steps->first && steps->leader &&
                steps->host_of && steps->of_op);
    /* As for --range, operators are tried only if no block has the name. */
    enum role role = ROLE_USER_RANGE;
    steps->count = gather(&matcher, role, steps);
    if (!steps->count)
        steps->count = gather(&matcher, role = ROLE_OPERATOR, steps);
    steps->items = arena_array(arena, struct step, steps->count);
    if (steps->items && steps->count)
        gather(&matcher, role, steps);
    bool has_failed = matcher.scratch.failed;
    text_free(&matcher.scratch);
    CHECK_ALLOC(steps->items && !has_failed);

    find_leaders(steps);
    TRY(place_ops(view, steps));
    close_threads(steps);
    for (struct step *step = steps->items; step < steps->items + steps->count; step++)
        step->is_selected = step->is_selected && is_chosen(view, step);
    for (size_t i = 0; i < profile->ops.count; i++)
        if (steps->of_op[i] != NO_INDEX && !steps->items[steps->of_op[i]].is_selected)
            steps->of_op[i] = NO_INDEX;
    return NULL;
}
