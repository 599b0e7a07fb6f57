#include "view/selection.h"

#include "base/number.h"
#include "base/pattern.h"

const gtl_option selector_options[SELECTOR_COUNT] = {
    [SELECT_RANK] = LIST_OPTION("rank", "only these ranks, as in 0,4-7"),
    [SELECT_DEVICE] = LIST_OPTION("device", "only these GPUs"),
    [SELECT_STREAM] = LIST_OPTION("stream", "only these streams"),
    [SELECT_FROM] =
        TEXT_OPTION("from", "TIME", "only what still runs at or after this time, as in 1.5s"),
    [SELECT_TO] = TEXT_OPTION("to", "TIME", "only what starts before this time, as in 250ms"),
    [SELECT_MATCH] = REPEATABLE_OPTION(
        "match", "PATTERN", "only these names; * is the only wildcard; repeatable", TEXT),
    [SELECT_EXCLUDE] = REPEATABLE_OPTION("exclude", "PATTERN", "not these names; repeatable", TEXT),
    [SELECT_CATEGORY] =
        LIST_OPTION("category", "only these categories or classes, as in gemm,comm"),
    [SELECT_EXCLUDE_CATEGORY] = LIST_OPTION("exclude-category", "not these categories or classes"),
    [SELECT_RANGE] = REPEATABLE_OPTION(
        "range", "PATTERN", "only work in these ranges or modules; repeat for one inside another",
        TEXT),
    [SELECT_OCCURRENCE] =
        LIST_OPTION("occurrence", "which of those ranges, from 0: N, last, 5: or 2:10"),
    [SELECT_TAG] =
        TEXT_OPTION("tag", "PREFIX", "ranges with this prefix are your own; others are operators"),
    [SELECT_SAME_THREAD] =
        FLAG_OPTION("same-thread", "a range owns only what its own thread launched, as in nsys"),
    [SELECT_FOLD] = FLAG_OPTION("fold", "join names that differ only in a number, as in layer.*"),
};

static bool parse_numbers(struct slice text, struct criterion *criterion)
{
    struct slice first = {0};
    slice_split(&text, '-', &first);
    criterion->first = parse_integer(first);
    criterion->last = text.start ? parse_integer(text) : criterion->first;
    return criterion->first != UNKNOWN && criterion->first <= criterion->last;
}

/* Parses a Python-style slice: `last` is excluded, and a negative bound counts from the end. */
static bool parse_occurrence(struct slice text, struct criterion *criterion)
{
    struct slice first = {0};
    if (slice_is(text, "last"))
        text = slice_of("-1");
    slice_split(&text, ':', &first);
    criterion->first = first.length || !text.start ? parse_integer(first) : 0;
    if (text.start)
        criterion->last = text.length ? parse_integer(text) : INT64_MAX;
    else
        criterion->last = criterion->first == -1 || criterion->first == INT64_MAX
                              ? INT64_MAX
                              : criterion->first + 1;
    return criterion->first != UNKNOWN && criterion->last != UNKNOWN;
}

static gtl_error *store_criterion(struct selection *selection, enum selector selector,
                                  struct criterion criterion)
{
    if (selection->criteria[selector].count) {
        struct criterion *latest = vec_last(&selection->criteria[selector]);
        bool shares_layer = latest->layer == criterion.layer;
        bool is_same = same_string(latest->text, criterion.text);
        if (selector == SELECT_TAG && shares_layer && !is_same)
            return error_usage("--tag takes one prefix, not both '%s' and '%s'", latest->text,
                               criterion.text);
        /* To narrow a range to itself changes nothing, and --occurrence keeps its numbers. */
        if (selector == SELECT_RANGE && !shares_layer && is_same)
            return NULL;
        if ((selector == SELECT_FROM || selector == SELECT_TO) && shares_layer) {
            *latest = criterion;
            return NULL;
        }
    }
    CHECK_ALLOC(vec_push(&selection->criteria[selector], criterion));
    return NULL;
}

static gtl_error *add_criterion(struct selection *selection, enum selector selector,
                                struct slice text)
{
    const char *option = selector_options[selector].name;
    char *copy = arena_copy(&selection->arena, text);
    struct criterion criterion = {.text = copy, .layer = selection->layer};
    CHECK_ALLOC(copy);
    if (selector <= SELECT_STREAM && !parse_numbers(text, &criterion))
        return error_usage("--%s takes numbers such as 0 or 0,4-7, not '%s'", option, copy);
    if (selector == SELECT_FROM || selector == SELECT_TO) {
        criterion.first = criterion.last = parse_duration(text);
        if (criterion.first == UNKNOWN)
            return error_usage("--%s takes a time with a unit (ns, us, ms, s, min, h), as in 1.5s, "
                               "not '%s'",
                               option, copy);
    }
    if (selector == SELECT_OCCURRENCE && !parse_occurrence(text, &criterion))
        return error_usage("--occurrence takes N, last or a slice such as 5:, not '%s'", copy);
    if (selector == SELECT_CATEGORY || selector == SELECT_EXCLUDE_CATEGORY)
        for (size_t i = 0; i < text.length; i++)
            copy[i] = to_lower(copy[i]);
    return store_criterion(selection, selector, criterion);
}

gtl_error *selection_set(struct selection *selection, enum selector selector, const char *value)
{
    enum gtl_option_kind kind = selector_options[selector].kind;
    selection->given |= 1U << selector;
    if (kind == GTL_OPTION_FLAG)
        return NULL;
    if (kind != GTL_OPTION_LIST)
        return add_criterion(selection, selector, slice_of(value));
    struct slice item;
    for (struct slice rest = slice_of(value); slice_split(&rest, ',', &item);)
        TRY(add_criterion(selection, selector, slice_trim(item)));
    return NULL;
}

gtl_error *selection_check(const struct selection *selection)
{
    const struct criterion *from = selection_value(selection, SELECT_FROM);
    const struct criterion *to = selection_value(selection, SELECT_TO);
    if (from && to && from->first >= to->first)
        return error_usage("--from %s is not before --to %s", from->text, to->text);
    if (selection->given & SELECTOR(OCCURRENCE) && !(selection->given & SELECTOR(RANGE)))
        return error_usage("--occurrence picks among the ranges of --range; for steps, add "
                           "--range ProfilerStep");
    return NULL;
}

void selection_free(struct selection *selection)
{
    for (size_t i = 0; i < SELECTOR_COUNT; i++)
        vec_free(&selection->criteria[i]);
    arena_free(&selection->arena);
}

const struct criterion *selection_value(const struct selection *selection, enum selector selector)
{
    const struct criterion *value = NULL;
    for (size_t i = 0; i < selection->criteria[selector].count; i++) {
        const struct criterion *next = &selection->criteria[selector].items[i];
        if (!value ||
            (selector == SELECT_TO ? next->first <= value->first : next->first >= value->first))
            value = next;
    }
    return value;
}

typedef bool meets_fn(const struct criterion *criterion, const void *candidate);

/* Whether the candidate meets a criterion of each layer that has some. */
static ALWAYS_INLINE bool meets_each_layer(const struct selection *selection,
                                           enum selector selector, meets_fn *meets,
                                           const void *candidate)
{
    size_t count = selection->criteria[selector].count;
    const struct criterion *criteria = selection->criteria[selector].items;
    bool is_met = !count;
    for (size_t i = 0; i < count; i++) {
        if (i && criteria[i].layer != criteria[i - 1].layer) {
            if (!is_met)
                return false;
            is_met = false;
        }
        is_met = is_met || meets(&criteria[i], candidate);
    }
    return is_met;
}

static bool holds_number(const struct criterion *criterion, const void *number)
{
    return *(const int64_t *)number >= criterion->first &&
           *(const int64_t *)number <= criterion->last;
}

bool selection_allows_number(const struct selection *selection, enum selector selector,
                             int64_t number)
{
    return meets_each_layer(selection, selector, holds_number, &number);
}

static bool matches_either(const struct criterion *criterion, const void *candidate)
{
    const char *const *names = candidate;
    return (names[0] && pattern_matches(slice_of(criterion->text), slice_of(names[0]))) ||
           (names[1] && pattern_matches(slice_of(criterion->text), slice_of(names[1])));
}

bool selection_allows_name(const struct selection *selection, enum selector selector,
                           const char *name, const char *other_name)
{
    const char *names[] = {name, other_name};
    enum selector opposite = excluding_selector(selector);
    for (size_t i = 0; i < selection->criteria[opposite].count; i++)
        if (matches_either(&selection->criteria[opposite].items[i], (const void *)names))
            return false;
    return meets_each_layer(selection, selector, matches_either, (const void *)names);
}

bool picks_occurrence(const struct criterion *criterion, int64_t index, int64_t count)
{
    return index >= criterion->first + (criterion->first < 0 ? count : 0) &&
           index < criterion->last + (criterion->last < 0 ? count : 0);
}

/* It counts those of the last --range of its own layer, or else of an earlier one. */
bool counts_ranges_of(const struct selection *selection, const struct criterion *occurrence,
                      size_t pattern)
{
    const struct criterion *patterns = selection->criteria[SELECT_RANGE].items;
    return patterns[pattern].layer <= occurrence->layer &&
           (pattern + 1 == selection->criteria[SELECT_RANGE].count ||
            patterns[pattern + 1].layer > occurrence->layer);
}

struct numbered_range {
    const struct selection *selection;
    size_t pattern;
    int64_t index, count;
};

static bool allows_range(const struct criterion *criterion, const void *candidate)
{
    const struct numbered_range *range = candidate;
    return !counts_ranges_of(range->selection, criterion, range->pattern) ||
           picks_occurrence(criterion, range->index, range->count);
}

bool selection_allows_occurrence(const struct selection *selection, size_t pattern, int64_t index,
                                 int64_t count)
{
    return meets_each_layer(selection, SELECT_OCCURRENCE, allows_range,
                            &(struct numbered_range){selection, pattern, index, count});
}
