#include "measure/allocators.h"

#include "base/sort.h"

/* With less of the reserved memory unused than this, a better layout would hardly help. */
#define LEAST_FRAGMENTED_PERCENT 5
#define SEGMENT_ROUNDING ((int64_t)(20 * MIB)) /* the most that PyTorch adds to a request */

struct owner {
    uint32_t process;
    uint64_t device_order;
};

static struct owner owner_of(const struct profile *profile, uint32_t index)
{
    const struct memory_event *event = &profile->memory_events.items[index];
    return (struct owner){profile->threads.items[event->thread].process,
                          event->device == NO_INDEX
                              ? UINT64_MAX
                              : (uint64_t)device_number(profile, event->device) & INT64_MAX};
}

static bool owner_before(const void *a, const void *b, const void *context)
{
    struct owner left = owner_of(context, *(const uint32_t *)a);
    struct owner right = owner_of(context, *(const uint32_t *)b);
    return left.process != right.process ? left.process < right.process
                                         : left.device_order < right.device_order;
}

static gtl_error *fill_allocator(struct view *view, const uint32_t *events, size_t count,
                                 struct allocator *allocator)
{
    const struct memory_event *all = view->profile->memory_events.items;
    size_t failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += all[events[i]].is_failure;
    uint32_t *indexes = arena_array(&view->arena, uint32_t, count);
    int64_t *times = arena_array(&view->arena, int64_t, count);
    CHECK_ALLOC(indexes && times);
    *allocator = (struct allocator){owner_of(view->profile, events[0]).process,
                                    all[events[0]].device,
                                    true,
                                    all[events[0]].device < view->profile->dumps.count
                                        ? &view->profile->dumps.items[all[events[0]].device]
                                        : NULL,
                                    {indexes + failures, times + failures, 0},
                                    {indexes, times, 0}};
    for (size_t i = 0; i < count; i++) {
        const struct memory_event *event = &all[events[i]];
        struct event_list *list = event->is_failure ? &allocator->failures : &allocator->changes;
        list->events[list->count] = events[i];
        list->times[list->count++] = event->time;
        allocator->has_totals &= event->is_failure || event->allocated != UNKNOWN;
    }
    return NULL;
}

static gtl_error *sort_by_allocator(struct view *view, const void *unused, void *result)
{
    struct allocators *allocators = result;
    (void)unused;
    const struct profile *profile = view->profile;
    size_t count = profile->memory_events.count;
    uint32_t *order = arena_array(&view->arena, uint32_t, count);
    CHECK_ALLOC(order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, owner_before, profile));
    size_t owners = 0;
    for (size_t i = 0; i < count; i++)
        owners += !i || owner_before(&order[i - 1], &order[i], profile);

    *allocators = (struct allocators){arena_array(&view->arena, struct allocator, owners), 0};
    CHECK_ALLOC(allocators->items);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !owner_before(&order[first], &order[end], profile);)
            end++;
        TRY(fill_allocator(view, order + first, end - first,
                           &allocators->items[allocators->count++]));
    }
    return NULL;
}

gtl_error *find_allocators(struct view *view, struct allocators *allocators)
{
    static const struct memoised how = {sizeof *allocators, .measure = sort_by_allocator};
    const void *result;
    TRY(view_measure(view, &how, NULL, 0, &result));
    *allocators = *(const struct allocators *)result;
    return NULL;
}

struct stretch events_between(const struct event_list *list, int64_t start, int64_t end)
{
    return (struct stretch){
        (uint32_t)count_below(list->times, sizeof(int64_t), list->count, start),
        (uint32_t)count_below(list->times, sizeof(int64_t), list->count, end + 1)};
}

int64_t level_before(const struct view *view, const struct allocator *allocator, size_t position)
{
    if (!allocator->has_totals || !allocator->changes.count)
        return UNKNOWN;
    if (position)
        return change_at(view, allocator, position - 1)->allocated;
    return change_at(view, allocator, 0)->allocated - change_at(view, allocator, 0)->bytes;
}

struct peak find_peak(const struct view *view, const struct allocator *allocator)
{
    struct peak peak = {.bytes = UNKNOWN};
    bool was_selected = false;
    if (lacks_history(allocator))
        return peak;
    for (size_t i = 0; allocator->has_totals && i < allocator->changes.count; i++) {
        const struct memory_event *event = change_at(view, allocator, i);
        bool is_selected = memory_event_is_selected(view, event);
        if (is_selected && !was_selected && level_before(view, allocator, i) > peak.bytes)
            peak = (struct peak){level_before(view, allocator, i), i, true, *event};
        if (is_selected && event->allocated > peak.bytes)
            peak = (struct peak){event->allocated, i + 1, false, *event};
        was_selected = is_selected;
    }
    /* Memory allocated before a picked range counts for it, even if nothing changes inside it. */
    size_t count;
    const struct scope_entry *picked = scope_of_process(&view->scope, allocator->process, &count);
    for (size_t i = 0; i < count; i++) {
        struct memory_event entry = {.time = picked[i].start,
                                     .thread = view->profile->ranges.items[picked[i].range].thread,
                                     .device = allocator->device};
        size_t position = events_between(&allocator->changes, entry.time, entry.time).first;
        int64_t level = level_before(view, allocator, position);
        if (level > peak.bytes && memory_event_is_selected(view, &entry))
            peak = (struct peak){level, position, true, entry};
    }
    return peak;
}

bool explain_failure(const struct profile *profile, const struct memory_event *failure,
                     struct shortage *shortage)
{
    if (!profile->dumps.count || failure->bytes == UNKNOWN || failure->reserved < 0 ||
        failure->allocated > failure->reserved)
        return false;
    int64_t device_free = max_i64(failure->device_free, 0);
    shortage->unused = failure->reserved - failure->allocated;
    shortage->is_limited = device_free - SEGMENT_ROUNDING >= failure->bytes;
    shortage->is_fragmented =
        shortage->unused + (shortage->is_limited ? 0 : device_free) >= failure->bytes &&
        shortage->unused > failure->reserved / 100 * LEAST_FRAGMENTED_PERCENT;
    return true;
}

void note_memory_limits(const struct view *view, const struct allocators *allocators)
{
    struct notes *notes = &view->profile->notes;
    notes->counts[NOTE_NO_MEMORY_EVENTS] = !allocators->count;
    for (size_t i = 0; i < allocators->count; i++) {
        const struct allocator *allocator = &allocators->items[i];
        notes->counts[NOTE_NO_MEMORY_TOTALS] |= !allocator->has_totals;
        if (!selection_allows_number(view->selection, SELECT_DEVICE,
                                     device_number(view->profile, allocator->device)))
            continue;
        notes->counts[NOTE_NO_HISTORY] |= lacks_history(allocator);
        notes->counts[NOTE_LATE_HISTORY] |=
            allocator->dump && allocator->dump->has_history && level_before(view, allocator, 0) > 0;
    }
}

gtl_error *open_locator(struct view *view, struct locator *locator)
{
    struct timeline_filter operators = {.roles = ROLE_BIT(ROLE_OPERATOR)};
    locator->view = view;
    TRY(build_timeline(view, (struct timeline_filter){.roles = ROLE_BIT(ROLE_USER_RANGE)},
                       &locator->ranges));
    TRY(build_timeline(view, operators, &locator->any_operators));
    operators.except = "aten::empty*|aten::new_empty*|aten::resize*";
    return build_timeline(view, operators, &locator->operators);
}

string_id range_of_event(const struct locator *locator, const struct memory_event *event)
{
    string_id name = timeline_name_at(&locator->ranges, event->thread, event->time);
    return name ? name
                : timeline_name_at(&locator->ranges, view_adopter(locator->view, event->thread),
                                   event->time);
}

string_id operator_of_event(const struct locator *locator, const struct memory_event *event)
{
    string_id name = timeline_name_at(&locator->operators, event->thread, event->time);
    return name ? name : timeline_name_at(&locator->any_operators, event->thread, event->time);
}
