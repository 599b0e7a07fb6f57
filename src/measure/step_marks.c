#include "measure/step_marks.h"
#include "model/faults/faults.h"

const struct step_source_type step_sources[STEP_SOURCE_COUNT] = {
    [STEPS_NONE] = {NULL, "not marked"},
    [STEPS_NAMED] = {"per", "the ranges that --per names"},
    [STEPS_PROFILER] = {"profiler", "the profiler's"},
    [STEPS_ENGINE] = {"engine", "the inference engine's"},
    [STEPS_JAX] = {"jax", "JAX's step annotations"},
    [STEPS_OPTIMIZER] = {"optimizer", "from the end of one optimiser step to the end of the next"},
    [STEPS_LOOP] = {"loop", "the repeated range that covers most of the run"},
};

gtl_error *open_launch_cursor(struct view *view, struct launch_cursor *cursor)
{
    struct profile without_ranges = *view->profile;
    struct ownership ownership;
    without_ranges.ranges.count = 0;
    TRY(find_ownership(&without_ranges, &view->roles, false, &view->arena, &ownership));
    *cursor = (struct launch_cursor){ownership.launches, ownership.launch_count, 0};
    return NULL;
}

static bool is_launched_before(const struct launch *launch, uint32_t thread, int64_t time)
{
    return launch->lane != thread ? launch->lane < thread : launch->start < time;
}

/* The first launch from `time` on. It is mostly near the cursor, so the strides start small. */
static size_t first_from(const struct launch_cursor *cursor, uint32_t thread, int64_t time)
{
    size_t at = cursor->next;
    for (size_t stride = 1; stride;) {
        bool is_before = at + stride <= cursor->count &&
                         is_launched_before(&cursor->launches[at + stride - 1], thread, time);
        at += is_before ? stride : 0;
        stride = is_before ? 2 * stride : stride / 2;
    }
    return at;
}

struct stretch launches_of(struct launch_cursor *cursor, const struct range *range)
{
    cursor->next = first_from(cursor, range->thread, range->start);
    return (struct stretch){(uint32_t)cursor->next,
                            (uint32_t)first_from(cursor, range->thread, range->end + 1)};
}

static void drop_nested(const struct profile *profile, struct range_list *list)
{
    const struct range *previous = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct range *range = &profile->ranges.items[list->items[i]];
        if (is_nested_in(profile, range, previous))
            continue;
        previous = range;
        list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

static gtl_error *list_wanted(struct view *view, const struct range_names *names,
                              struct range_list *list)
{
    const struct profile *profile = view->profile;
    size_t total = 0;
    for (size_t name = 0; name < names->limit; name++)
        total += names->is_wanted[name] ? names->uses[name] : 0;
    *list = (struct range_list){arena_array(&view->arena, uint32_t, total), 0};
    CHECK_ALLOC(list->items);
    for (uint32_t i = 0; list->count < total; i++)
        if (names->is_wanted[names->of_range[i]])
            list->items[list->count++] = i;
    drop_nested(profile, list);
    return NULL;
}

static gtl_error *list_named(struct view *view, const struct range_names *names,
                             bool (*is_wanted)(struct slice), struct range_list *list)
{
    for (string_id name = 0; name < names->limit; name++)
        names->is_wanted[name] =
            name && names->uses[name] && is_wanted(profile_slice(view->profile, name));
    return list_wanted(view, names, list);
}

static bool is_profiler_step(struct slice name)
{
    return slice_is(name, STEP_NAME);
}

static bool is_engine_step(struct slice name)
{
    return parse_engine_step(name).pattern;
}

static bool is_optimizer_step(struct slice name)
{
    return slice_starts_with(name, "Optimizer.step#");
}

static gtl_error *list_jax_steps(struct view *view, struct range_list *list)
{
    const struct profile *profile = view->profile;
    bool has_any = false;
    for (uint32_t id = 1; id < pool_id_limit(&profile->attributes); id++)
        has_any |= get_attribute(profile, id, ATTRIBUTE_STEP) != UNKNOWN;
    if (!has_any)
        return NULL;
    CHECK_ALLOC(list->items = arena_array(&view->arena, uint32_t, profile->ranges.count));
    for (uint32_t i = 0; i < profile->ranges.count; i++)
        if (get_attribute(profile, profile->ranges.items[i].attributes, ATTRIBUTE_STEP) != UNKNOWN)
            list->items[list->count++] = i;
    drop_nested(profile, list);
    return NULL;
}

static gtl_error *list_marks(struct view *view, const struct range_names *names,
                             struct step_marks *marks)
{
    switch (marks->source) {
    case STEPS_PROFILER:
        return list_named(view, names, is_profiler_step, &marks->ranges);
    case STEPS_ENGINE:
        marks->ranges = marks->engine_steps;
        return NULL;
    case STEPS_JAX:
        return list_jax_steps(view, &marks->ranges);
    case STEPS_OPTIMIZER:
        TRY(list_named(view, names, is_optimizer_step, &marks->ranges));
        return keep_iteration_ends(view, &marks->ranges);
    default:
        memset(names->is_wanted, 0, names->limit * sizeof *names->is_wanted);
        TRY(find_loop_names(view, names));
        return list_wanted(view, names, &marks->ranges);
    }
}

static gtl_error *read_names(struct view *view, struct range_names *names)
{
    const struct profile *profile = view->profile;
    size_t limit = pool_id_limit(&profile->strings);
    string_id *of_range = arena_array(&view->arena, string_id, profile->ranges.count);
    uint32_t *uses = arena_array(&view->arena, uint32_t, limit);
    int64_t start = INT64_MAX;
    int64_t end = INT64_MIN;
    CHECK_ALLOC(of_range && uses);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range->kind == RANGE_FRAME || range_is_copy(profile, i))
            continue;
        uses[of_range[i] = range->name]++;
        start = min_i64(start, range->start);
        end = max_i64(end, range->end);
    }
    *names = (struct range_names){of_range, limit, uses, arena_array(&view->arena, bool, limit),
                                  start,    end};
    CHECK_ALLOC(names->is_wanted);
    return NULL;
}

gtl_error *find_step_marks(struct view *view, const char *pattern, struct step_marks *marks)
{
    const struct profile *profile = view->profile;
    struct range_names names;
    TRY(read_names(view, &names));
    *marks = (struct step_marks){.source = STEPS_NAMED};
    TRY(list_named(view, &names, is_engine_step, &marks->engine_steps));
    if (pattern) {
        TRY(find_named_ranges(view, pattern, &marks->ranges.items, &marks->ranges.count));
        drop_nested(profile, &marks->ranges);
    }
    while (!pattern && !marks->ranges.count && ++marks->source < STEP_SOURCE_COUNT)
        TRY(list_marks(view, &names, marks));
    if (!marks->ranges.count)
        marks->source = STEPS_NONE;
    return NULL;
}
