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
        "range", "PATTERN", "only work launched in these ranges; repeat for one inside another",
        TEXT),
    [SELECT_OCCURRENCE] =
        TEXT_OPTION("occurrence", "N", "which of those ranges, from 0: N, last, 5: or 2:10"),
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

static gtl_error *add_criterion(struct selection *selection, enum selector selector,
                                struct slice text)
{
    const char *option = selector_options[selector].name;
    char *copy = arena_copy(&selection->arena, text);
    struct criterion criterion = {.text = copy};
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
    CHECK_ALLOC(vec_push(&selection->criteria[selector], criterion));
    return NULL;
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
    return selection->criteria[selector].count ? vec_last(&selection->criteria[selector]) : NULL;
}

bool selection_allows_number(const struct selection *selection, enum selector selector,
                             int64_t number)
{
    size_t count = selection->criteria[selector].count;
    const struct criterion *criteria = selection->criteria[selector].items;
    for (size_t i = 0; i < count; i++)
        if (number >= criteria[i].first && number <= criteria[i].last)
            return true;
    return !count;
}

static bool any_matches(const struct selection *selection, enum selector selector, const char *name)
{
    for (size_t i = 0; name && i < selection->criteria[selector].count; i++)
        if (pattern_matches(slice_of(selection->criteria[selector].items[i].text), slice_of(name)))
            return true;
    return false;
}

bool selection_allows_name(const struct selection *selection, enum selector selector,
                           const char *name, const char *other_name)
{
    enum selector opposite = selector + 1;
    return (!selection->criteria[selector].count || any_matches(selection, selector, name) ||
            any_matches(selection, selector, other_name)) &&
           !any_matches(selection, opposite, name) && !any_matches(selection, opposite, other_name);
}

bool selection_allows_occurrence(const struct selection *selection, int64_t index, int64_t count)
{
    const struct criterion *slice = selection_value(selection, SELECT_OCCURRENCE);
    return !slice || (index >= slice->first + (slice->first < 0 ? count : 0) &&
                      index < slice->last + (slice->last < 0 ? count : 0));
}
