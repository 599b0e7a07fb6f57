#include "query/suggest_command.h"

#include <stdlib.h>
#include <unistd.h>

#define MOST_INPUTS_NAMED 4

/* Results never hold an absolute path. It is made relative, or cut to its last component. */
static void add_path(struct text *line, const char *path)
{
    struct slice shown = slice_of(path);
    if (path[0] == '/') {
        char *here = getcwd(NULL, 0);
        size_t length = here ? strlen(here) : 0;
        while (shown.length > 1 && slice_ends_with(shown, "/"))
            shown.length--;
        bool is_below =
            length > 1 && length < shown.length && starts_with(path, here) && path[length] == '/';
        const char *slash = is_below ? path + length : memrchr(path, '/', shown.length);
        shown = slice_between(slash + 1, slice_end(shown));
        free(here);
    }
    struct text word = {0};
    text_add(&word, shown.length > 1 && shown.start[0] == '-' ? "./" : "");
    text_add_slice(&word, shown);
    add_shell_word(line, text_slice(&word));
    text_free(&word);
}

static void add_value(struct text *line, enum selector selector, const char *value)
{
    text_printf(line, " --%s", selector_options[selector].name);
    add_shell_word(line, slice_of(value));
}

/* The allowed numbers run from the start of one value to the end of one. */
static void add_narrowed_numbers(struct text *line, const struct selection *selection,
                                 enum selector selector)
{
    const struct criterion *values = selection->criteria[selector].items;
    size_t count = selection->criteria[selector].count;
    for (int64_t done = -1; done < INT64_MAX;) {
        int64_t first = INT64_MAX;
        int64_t last = INT64_MAX;
        for (size_t i = 0; i < count; i++) {
            int64_t start = max_i64(values[i].first, done + 1);
            if (start < first && selection_allows_number(selection, selector, start))
                first = start;
        }
        if (first == INT64_MAX)
            return;
        for (size_t i = 0; i < count; i++)
            last = values[i].last >= first ? min_i64(last, values[i].last) : last;
        text_printf(line, " --%s %lld", selector_options[selector].name, (long long)first);
        if (last > first)
            text_printf(line, "-%lld", (long long)last);
        done = last;
    }
}

static bool repeats_earlier(const struct criterion *values, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (same_string(values[i].text, values[index].text))
            return true;
    return false;
}

/* Whether `a` and `b` count from the same end, or one of them is `open` and so sets no limit. */
static bool bounds_compare(int64_t a, int64_t b, int64_t open)
{
    return a == open || b == open || (a < 0) == (b < 0);
}

/*
 * Adds the parts of `within` that the `count` values of --occurrence allow in each of their layers.
 * False if that depends on the number of ranges, as with "1:4" and "last".
 */
static bool add_common_occurrences(struct text *line, const struct criterion *values, size_t count,
                                   struct criterion within)
{
    if (!count) {
        text_printf(line, " --occurrence %lld:", (long long)within.first);
        if (within.last != INT64_MAX)
            text_printf(line, "%lld", (long long)within.last);
        return true;
    }
    size_t in_layer = 1;
    while (in_layer < count && values[in_layer].layer == values->layer)
        in_layer++;
    for (const struct criterion *value = values; value < values + in_layer; value++) {
        if (!bounds_compare(within.first, value->first, 0) ||
            !bounds_compare(within.last, value->last, INT64_MAX))
            return false;
        struct criterion both = {.first = !within.first || !value->first
                                              ? within.first + value->first
                                              : max_i64(within.first, value->first),
                                 .last = min_i64(within.last, value->last)};
        bool is_empty = (both.first < 0) == (both.last < 0) && both.first >= both.last;
        if (!is_empty && !add_common_occurrences(line, values + in_layer, count - in_layer, both))
            return false;
    }
    return true;
}

/*
 * A command line has one layer. Where there are several, it gets the values that all of them allow.
 * If no values say that, it gets those of the last layer, and this returns false.
 */
static bool add_selector(struct text *line, const struct selection *selection,
                         enum selector selector)
{
    const struct criterion *values = selection->criteria[selector].items;
    size_t count = selection->criteria[selector].count;
    if (!count)
        return true;
    /* On a command line, --occurrence counts the ranges of the last --range. */
    size_t last_range = selection->criteria[SELECT_RANGE].count - 1;
    bool counts_others =
        selector == SELECT_OCCURRENCE && !counts_ranges_of(selection, values, last_range);
    unsigned last_layer = values[count - 1].layer;
    bool is_narrowed = values[0].layer != last_layer;
    size_t length = line->length;
    if (selector == SELECT_FROM || selector == SELECT_TO || selector == SELECT_TAG)
        add_value(line, selector, selection_value(selection, selector)->text);
    else if (is_narrowed && selector <= SELECT_STREAM)
        add_narrowed_numbers(line, selection, selector);
    else if (is_narrowed && selector == SELECT_OCCURRENCE && !counts_others &&
             !add_common_occurrences(line, values, count, (struct criterion){.last = INT64_MAX}))
        text_truncate(line, length);
    else if (is_narrowed && (selector == SELECT_MATCH || selector == SELECT_CATEGORY))
        for (size_t i = 0; i < count; i++)
            if (!repeats_earlier(values, i) &&
                selection_allows_name(selection, selector, values[i].text, NULL))
                add_value(line, selector, values[i].text);
    if (line->length > length)
        return true;
    bool adds_up = selector == SELECT_RANGE || selector == SELECT_EXCLUDE ||
                   selector == SELECT_EXCLUDE_CATEGORY;
    for (size_t i = 0; i < count; i++)
        if (adds_up || (values[i].layer == last_layer &&
                        (!counts_others || counts_ranges_of(selection, &values[i], last_range))))
            add_value(line, selector, values[i].text);
    return adds_up || (!is_narrowed && !counts_others);
}

void add_command_line(struct text *line, const struct invocation_words *words,
                      struct suggestion suggestion)
{
    text_printf(line, "gputally %s", suggestion.analysis->about.name);
    if (words->input_count > MOST_INPUTS_NAMED)
        text_add(line, " INPUT...");
    for (size_t i = 0; words->input_count <= MOST_INPUTS_NAMED && i < words->input_count; i++)
        add_path(line, words->inputs[i]);
    text_printf(line, "%s%s", *suggestion.options ? " " : "", suggestion.options);

    unsigned repeated =
        words->selection->given & suggestion.analysis->selectors & ~suggestion.dropped;
    /* The plain tables of kernels, copies and calls refuse options about ranges, having none. */
    enum subject subject = suggestion.analysis->subject;
    if (subject >= SUBJECT_KERNELS && subject <= SUBJECT_CALLS && !(repeated & SELECTOR(RANGE)))
        repeated &= ~(SELECTOR(TAG) | SELECTOR(SAME_THREAD));
    if (subject == SUBJECT_COPIES || subject == SUBJECT_CALLS)
        repeated &= ~SELECTOR(FOLD);
    if (suggestion.rank != UNKNOWN) {
        text_printf(line, " --rank %lld", (long long)suggestion.rank);
        repeated &= ~SELECTOR(RANK);
    }
    if (suggestion.device != UNKNOWN) {
        text_printf(line, " --device %lld", (long long)suggestion.device);
        repeated &= ~SELECTOR(DEVICE);
    }
    bool is_exact = true;
    for (enum selector selector = 0; selector < SELECTOR_COUNT; selector++) {
        if (!(repeated >> selector & 1))
            continue;
        if (selector_options[selector].kind == GTL_OPTION_FLAG)
            text_printf(line, " --%s", selector_options[selector].name);
        is_exact &= add_selector(line, words->selection, selector);
    }
    bool uses_rules = suggestion.analysis->selectors & SELECTOR(CATEGORY);
    for (size_t i = 0; uses_rules && i < words->rule_source_count; i++) {
        struct rule_source source = words->rule_sources[i];
        text_add(line, source.is_file ? " --rules" : " --rule");
        if (source.is_file)
            add_path(line, source.text);
        else
            add_shell_word(line, slice_of(source.text));
    }
    /* A caller that drops the time window goes on to add its own, which a comment would hide. */
    if (!is_exact && !(suggestion.dropped & SELECTOR(FROM)))
        text_add(line, " # may select more than was asked for");
}
