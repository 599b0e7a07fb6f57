#include "base/pattern.h"
#include "base/sort.h"
#include "model/frame_names.h"
#include "view/view.h"

void list_range_spellings(const struct profile *profile, const struct range_roles *roles,
                          const struct range *range, struct text *scratch,
                          const char *spellings[RANGE_SPELLINGS])
{
    spellings[0] = profile_string(profile, range_own_name(roles, range));
    spellings[1] = NULL;
    spellings[2] = range->kind == RANGE_ANNOTATION ? profile_string(profile, range->detail) : NULL;
    if (has_role(roles, range, ROLE_MODULE))
        spellings[2] = module_instance(profile_slice(profile, range->name)).start;
    if (range->domain) {
        text_truncate(scratch, 0);
        text_add(scratch, profile_string(profile, range->domain));
        text_add_char(scratch, ':');
        text_add(scratch, spellings[0]);
        spellings[1] = text_string(scratch);
    }
}

/* Whether the last range of a name matched, which holds for any with its domain and detail. */
struct name_match {
    string_id domain;
    string_id detail;
    bool is_known;
    bool matches;
};

static bool name_matches(const struct view *view, const struct range *range, const char *pattern,
                         struct name_match *by_name, struct text *scratch)
{
    struct name_match *last = &by_name[range->name];
    string_id detail = range->kind == RANGE_ANNOTATION ? range->detail : 0;
    if (last->is_known && last->domain == range->domain && last->detail == detail)
        return last->matches;
    const char *spellings[RANGE_SPELLINGS];
    list_range_spellings(view->profile, &view->roles, range, scratch, spellings);
    *last = (struct name_match){range->domain, detail, true, false};
    for (size_t i = 0; i < RANGE_SPELLINGS; i++)
        last->matches |= spellings[i] && pattern_matches(slice_of(pattern), slice_of(spellings[i]));
    return last->matches;
}

/* Adds to `ranges`, which has room for all. */
static gtl_error *add_named_ranges(struct view *view, const char *pattern, enum role role,
                                   uint32_t *ranges, size_t *count)
{
    const struct profile *profile = view->profile;
    struct name_match *by_name =
        arena_array(&view->arena, struct name_match, pool_id_limit(&profile->strings));
    CHECK_ALLOC(by_name);
    struct text scratch = {0};
    for (uint32_t i = 0; i < profile->ranges.count; i++)
        if (has_role(&view->roles, &profile->ranges.items[i], role) &&
            name_matches(view, &profile->ranges.items[i], pattern, by_name, &scratch))
            ranges[(*count)++] = i;
    bool has_failed = scratch.failed;
    text_free(&scratch);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

gtl_error *find_named_ranges(struct view *view, const char *pattern, uint32_t **ranges,
                             size_t *count)
{
    *count = 0;
    CHECK_ALLOC(*ranges = arena_array(&view->arena, uint32_t, view->profile->ranges.count));
    for (enum role role = ROLE_USER_RANGE; role <= ROLE_OPERATOR && !*count; role++)
        TRY(add_named_ranges(view, pattern, role, *ranges, count));
    return NULL;
}

static const struct scope_entry *group_of(const scope_entries *entries, int64_t group,
                                          size_t *count)
{
    size_t first = items_below(entries->items, entries->count, group, group);
    *count = items_below(entries->items, entries->count, group, group + 1) - first;
    return *count ? entries->items + first : NULL;
}

static bool group_holds(const scope_entries *entries, int64_t group, int64_t start, int64_t end)
{
    size_t count;
    const struct scope_entry *items = group_of(entries, group, &count);
    size_t started = items_below(items, count, start, start + 1);
    return started && items[started - 1].reach >= end;
}

static bool adopter_holds(const struct scope *scope, uint32_t thread, int64_t time)
{
    uint32_t adopter = scope->same_thread ? NO_INDEX : adopting_thread(scope->profile, thread);
    return adopter != NO_INDEX && group_holds(&scope->by_thread, adopter, time, time);
}

bool scope_holds_call(const struct scope *scope, const struct api_call *call)
{
    struct api_call inner = inner_part(*call);
    return group_holds(&scope->by_thread, call->thread, inner.start, inner.end) ||
           adopter_holds(scope, call->thread, inner.start);
}

bool scope_holds_op(const struct view *view, size_t op)
{
    if (view->scope.in_module)
        return view->code.of_op[op] != NO_INDEX && view->scope.in_module[view->code.of_op[op]];
    if (view->replay_links && view->replay_links[op] && view->scope.by_thread.count &&
        view->profile->ranges.items[view->scope.by_thread.items->range].kind == RANGE_OPERATOR &&
        scope_holds_range(&view->scope, view->ownership.innermost[ROLE_OPERATOR][op]))
        return true;
    return op_launch(view, op) && scope_holds_call(&view->scope, op_launch(view, op));
}

/* Ranges are sorted outermost first, so any range that contains this one has a lower index. */
static bool holds_range(const struct scope *scope, size_t index, bool or_itself)
{
    const struct range *inner = &scope->profile->ranges.items[index];
    if (scope->in_module && inner->kind != RANGE_ANNOTATION) {
        uint32_t at = or_itself ? (uint32_t)index : scope->code->places[index].caller;
        return at != NO_INDEX && scope->in_module[at];
    }
    size_t count;
    const struct scope_entry *items = group_of(&scope->by_thread, inner->thread, &count);
    size_t earlier = items_below(items, count, range, (int64_t)index + or_itself);
    return (earlier && items[earlier - 1].reach >= inner->end) ||
           adopter_holds(scope, inner->thread, inner->start);
}

bool scope_holds_range(const struct scope *scope, size_t range)
{
    return holds_range(scope, range, true);
}

bool scope_holds_moment(const struct scope *scope, uint32_t process, int64_t time)
{
    return group_holds(&scope->by_process, process, time, time);
}

const struct scope_entry *scope_of_process(const struct scope *scope, uint32_t process,
                                           size_t *count)
{
    return group_of(&scope->by_process, process, count);
}

static bool entry_before(const void *a, const void *b, const void *context)
{
    const struct scope_entry *left = a;
    const struct scope_entry *right = b;
    (void)context;
    if (left->group != right->group)
        return left->group < right->group;
    return left->start != right->start ? left->start < right->start : left->range < right->range;
}

static gtl_error *arrange(const struct profile *profile, scope_entries *entries, bool by_process)
{
    for (size_t i = 0; i < entries->count; i++) {
        uint32_t thread = profile->ranges.items[entries->items[i].range].thread;
        entries->items[i].group = by_process ? profile->threads.items[thread].process : thread;
    }
    CHECK_ALLOC(sort_vec(entries, entry_before, NULL));
    for (size_t i = 0; i < entries->count; i++) {
        struct scope_entry *entry = &entries->items[i];
        entry->reach = profile->ranges.items[entry->range].end;
        if (i && entry[-1].group == entry->group)
            entry->reach = max_i64(entry->reach, entry[-1].reach);
    }
    return NULL;
}

/*
 * Fills `by_process` with the ranges that a value of --range names inside `by_thread`, or with
 * `anywhere` all of them. The first value of a layer may name the same ranges as the one before.
 */
static gtl_error *find_matches(struct view *view, const struct criterion *pattern, bool anywhere)
{
    struct scope *scope = &view->scope;
    uint32_t *named;
    size_t count;
    TRY(find_named_ranges(view, pattern->text, &named, &count));
    view->lacks_frames |= !count && view->profile->has_unread_frames;
    if (!count && !view->lacks_frames) {
        TRY(find_code(view));
        TRY(add_named_ranges(view, pattern->text, ROLE_MODULE, named, &count));
    }
    scope->by_process.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &view->profile->ranges.items[named[i]];
        if ((anywhere || holds_range(scope, named[i], pattern[-1].layer != pattern->layer)) &&
            !(scope->same_thread && range->ended_on_other_thread))
            CHECK_ALLOC(vec_push(&scope->by_process,
                                 (struct scope_entry){.start = range->start, .range = named[i]}));
    }
    return arrange(view->profile, &scope->by_process, true);
}

static void keep_occurrences(struct scope *scope, const struct selection *selection, size_t pattern)
{
    scope_entries *entries = &scope->by_process;
    const struct criterion *values = selection->criteria[SELECT_OCCURRENCE].items;
    size_t kept = 0;
    for (size_t first = 0, end; first < entries->count; first = end) {
        for (end = first;
             end < entries->count && entries->items[end].group == entries->items[first].group;)
            end++;
        int64_t count = (int64_t)(end - first);
        for (int64_t i = 0; i < count; i++) {
            for (size_t k = 0; k < selection->criteria[SELECT_OCCURRENCE].count; k++)
                scope->has_picked[k] |= counts_ranges_of(selection, &values[k], pattern) &&
                                        picks_occurrence(&values[k], i, count);
            if (selection_allows_occurrence(selection, pattern, i, count))
                entries->items[kept++] = entries->items[first + (size_t)i];
        }
    }
    entries->count = kept;
}

/* Fills `in_module`, and adds the backward operators of the picked modules to `by_process`. */
static gtl_error *follow_modules(struct view *view)
{
    const struct profile *profile = view->profile;
    struct scope *scope = &view->scope;
    scope->in_module = NULL;
    for (size_t i = 0; i < scope->by_process.count; i++) {
        int64_t range = scope->by_process.items[i].range;
        if (profile->ranges.items[range].kind != RANGE_FRAME)
            continue;
        CHECK_ALLOC(scope->in_module ||
                    (scope->in_module = arena_array(&view->arena, bool, profile->ranges.count)));
        scope->in_module[range] = true;
    }
    for (size_t i = 0; scope->in_module && i < profile->ranges.count; i++) {
        uint32_t index = view->code.order[i];
        uint32_t caller = view->code.places[index].caller;
        const struct range *range = &profile->ranges.items[index];
        if (caller == NO_INDEX || !scope->in_module[caller])
            continue;
        scope->in_module[index] = true;
        if (range->thread != profile->ranges.items[caller].thread ||
            range->start >= profile->ranges.items[caller].end)
            CHECK_ALLOC(vec_push(&scope->by_process,
                                 (struct scope_entry){.start = range->start, .range = index}));
    }
    return NULL;
}

/* Makes the entries of `by_process` the scope. */
static gtl_error *settle(struct view *view)
{
    struct scope *scope = &view->scope;
    TRY(follow_modules(view));
    TRY(arrange(scope->profile, &scope->by_process, true));
    scope->by_thread.count = 0;
    for (size_t i = 0; i < scope->by_process.count; i++)
        CHECK_ALLOC(vec_push(&scope->by_thread, scope->by_process.items[i]));
    return arrange(scope->profile, &scope->by_thread, false);
}

/*
 * Narrows the scope by the values of --range from `first` to `end`, which are of one layer. If
 * their ranges are not inside it, they may be around it, as a step is around a layer of a model.
 */
static gtl_error *narrow_by_layer(struct view *view, size_t first, size_t end)
{
    const struct criterion *patterns = view->selection->criteria[SELECT_RANGE].items;
    struct scope *scope = &view->scope;
    size_t earlier_count = 0;
    struct scope_entry *earlier = NULL;
    TRY(find_matches(view, &patterns[first], !first));
    if (first && !scope->by_process.count) {
        CHECK_ALLOC(earlier =
                        arena_array(&view->arena, struct scope_entry, scope->by_thread.count));
        for (; earlier_count < scope->by_thread.count; earlier_count++)
            earlier[earlier_count] = scope->by_thread.items[earlier_count];
        TRY(find_matches(view, &patterns[first], true));
    }
    for (size_t i = first + 1; i < end; i++) {
        TRY(settle(view));
        TRY(find_matches(view, &patterns[i], false));
    }
    keep_occurrences(scope, view->selection, end - 1);
    TRY(settle(view));
    if (!earlier)
        return NULL;
    scope->by_process.count = 0;
    for (size_t i = 0; i < earlier_count; i++)
        if (scope_holds_range(scope, (size_t)earlier[i].range))
            CHECK_ALLOC(vec_push(&scope->by_process, earlier[i]));
    return settle(view);
}

gtl_error *find_scope(struct view *view)
{
    const struct selection *selection = view->selection;
    const struct criterion *patterns = selection->criteria[SELECT_RANGE].items;
    size_t count = selection->criteria[SELECT_RANGE].count;
    struct scope *scope = &view->scope;
    scope->profile = view->profile;
    scope->code = &view->code;
    scope->same_thread = selection->given & SELECTOR(SAME_THREAD);
    CHECK_ALLOC(scope->has_picked =
                    arena_array(&view->arena, bool, selection->criteria[SELECT_OCCURRENCE].count));
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && patterns[end].layer == patterns[first].layer;)
            end++;
        TRY(narrow_by_layer(view, first, end));
    }
    return NULL;
}
