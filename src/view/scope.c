#include "view/scope.h"

#include "base/pattern.h"
#include "base/sort.h"

void list_range_spellings(const struct profile *profile, const struct range_roles *roles,
                          const struct range *range, struct text *scratch,
                          const char *spellings[RANGE_SPELLINGS])
{
    spellings[0] = profile_string(profile, range_name(roles, range));
    spellings[1] = NULL;
    spellings[2] = range->kind == RANGE_ANNOTATION ? profile_string(profile, range->detail) : NULL;
    if (range->domain) {
        text_truncate(scratch, 0);
        text_add(scratch, profile_string(profile, range->domain));
        text_add_char(scratch, ':');
        text_add(scratch, spellings[0]);
        spellings[1] = text_string(scratch);
    }
}

/* The entries of one group. */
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
    return group_holds(&scope->by_thread, call->thread, call->start, call->end) ||
           adopter_holds(scope, call->thread, call->start);
}

/* Ranges are in nesting order, so those that can hold one come before it. */
static bool holds_range(const struct scope *scope, size_t index, bool or_itself)
{
    const struct range *inner = &scope->profile->ranges.items[index];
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

struct search {
    const struct profile *profile;
    const struct range_roles *roles;
    struct scope *scope;
    struct text scratch;
    /* By name: the domain and detail that it was last matched with, and the answer. */
    struct verdict {
        string_id domain;
        string_id detail;
        bool is_known;
        bool matches;
    } * verdicts;
};

static bool name_matches(struct search *search, const struct range *range, struct slice pattern)
{
    struct verdict *last = &search->verdicts[range->name];
    if (last->is_known && last->domain == range->domain && last->detail == range->detail)
        return last->matches;
    const char *spellings[RANGE_SPELLINGS];
    list_range_spellings(search->profile, search->roles, range, &search->scratch, spellings);
    *last = (struct verdict){range->domain, range->detail, true, false};
    for (size_t i = 0; i < RANGE_SPELLINGS; i++)
        last->matches |= spellings[i] && pattern_matches(pattern, slice_of(spellings[i]));
    return last->matches;
}

/* Fills `by_process` with the matches inside `by_thread`, or anywhere for the first pattern. */
static gtl_error *find_matches(struct search *search, struct slice pattern, bool is_first)
{
    const struct profile *profile = search->profile;
    struct scope *scope = search->scope;
    memset(search->verdicts, 0, pool_id_limit(&profile->strings) * sizeof *search->verdicts);
    scope->by_process.count = 0;
    /* Operators are tried only if no block has such a name, so that `*` means blocks. */
    bool is_named = false;
    for (enum role role = ROLE_USER_RANGE; role <= ROLE_OPERATOR && !is_named; role++) {
        for (size_t i = 0; i < profile->ranges.count; i++) {
            const struct range *range = &profile->ranges.items[i];
            if (range_role(search->roles, range) != role || !name_matches(search, range, pattern))
                continue;
            is_named = true;
            if ((is_first || holds_range(scope, i, false)) &&
                !(scope->same_thread && range->ended_on_other_thread))
                CHECK_ALLOC(
                    vec_push(&scope->by_process,
                             (struct scope_entry){.start = range->start, .range = (int64_t)i}));
        }
    }
    CHECK_ALLOC(!search->scratch.failed);
    return arrange(profile, &scope->by_process, true);
}

static void keep_occurrences(scope_entries *entries, const struct selection *selection)
{
    size_t kept = 0;
    for (size_t first = 0, end; first < entries->count; first = end) {
        for (end = first;
             end < entries->count && entries->items[end].group == entries->items[first].group;)
            end++;
        for (size_t i = first; i < end; i++)
            if (selection_allows_occurrence(selection, (int64_t)(i - first),
                                            (int64_t)(end - first)))
                entries->items[kept++] = entries->items[i];
    }
    entries->count = kept;
}

static gtl_error *narrow(struct search *search, const struct selection *selection)
{
    struct scope *scope = search->scope;
    size_t patterns = selection->criteria[SELECT_RANGE].count;
    for (size_t i = 0; i < patterns; i++) {
        TRY(find_matches(search, slice_of(selection->criteria[SELECT_RANGE].items[i].text), !i));
        if (i + 1 == patterns) {
            keep_occurrences(&scope->by_process, selection);
            TRY(arrange(search->profile, &scope->by_process, true));
        }
        scope->by_thread.count = 0;
        for (size_t entry = 0; entry < scope->by_process.count; entry++)
            CHECK_ALLOC(vec_push(&scope->by_thread, scope->by_process.items[entry]));
        TRY(arrange(search->profile, &scope->by_thread, false));
    }
    return NULL;
}

gtl_error *find_scope(const struct profile *profile, const struct range_roles *roles,
                      const struct selection *selection, struct scope *scope)
{
    struct arena arena = {0};
    struct search search = {profile,
                            roles,
                            scope,
                            {0},
                            arena_array(&arena, struct verdict, pool_id_limit(&profile->strings))};
    scope->profile = profile;
    scope->same_thread = selection->given & SELECTOR(SAME_THREAD);
    gtl_error *error = search.verdicts ? narrow(&search, selection) : out_of_memory();
    text_free(&search.scratch);
    arena_free(&arena);
    return error;
}

void scope_free(struct scope *scope)
{
    vec_free(&scope->by_thread);
    vec_free(&scope->by_process);
}
