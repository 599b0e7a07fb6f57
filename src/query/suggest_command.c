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

/*
 * A command line has one layer. Where several give names, it gets those that all of them allow, or
 * else those of the last, which may then select more.
 */
static void add_selector(struct text *line, const struct selection *selection,
                         enum selector selector)
{
    const struct criterion *values = selection->criteria[selector].items;
    size_t count = selection->criteria[selector].count;
    if (!count)
        return;
    unsigned last_layer = values[count - 1].layer;
    bool is_narrowed = values[0].layer != last_layer;
    size_t length = line->length;
    if (selector == SELECT_FROM || selector == SELECT_TO || selector == SELECT_TAG)
        add_value(line, selector, selection_value(selection, selector)->text);
    else if (is_narrowed && selector <= SELECT_STREAM)
        add_narrowed_numbers(line, selection, selector);
    else if (is_narrowed && (selector == SELECT_MATCH || selector == SELECT_CATEGORY))
        for (size_t i = 0; i < count; i++)
            if (!repeats_earlier(values, i) &&
                selection_allows_name(selection, selector, values[i].text, NULL))
                add_value(line, selector, values[i].text);
    if (line->length > length)
        return;
    bool adds_up = selector == SELECT_RANGE || selector == SELECT_EXCLUDE ||
                   selector == SELECT_EXCLUDE_CATEGORY;
    for (size_t i = 0; i < count; i++)
        if (adds_up || values[i].layer == last_layer)
            add_value(line, selector, values[i].text);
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
    /* The plain tables of kernels, copies and calls use no ranges, and refuse options about them.
     */
    enum subject subject = suggestion.analysis->subject;
    if (subject >= SUBJECT_KERNELS && subject <= SUBJECT_CALLS && !(repeated & SELECTOR(RANGE)))
        repeated &= ~(SELECTOR(TAG) | SELECTOR(SAME_THREAD));
    if (suggestion.rank != UNKNOWN) {
        text_printf(line, " --rank %lld", (long long)suggestion.rank);
        repeated &= ~SELECTOR(RANK);
    }
    if (suggestion.device != UNKNOWN) {
        text_printf(line, " --device %lld", (long long)suggestion.device);
        repeated &= ~SELECTOR(DEVICE);
    }
    for (enum selector selector = 0; selector < SELECTOR_COUNT; selector++) {
        if (!(repeated >> selector & 1))
            continue;
        if (selector_options[selector].kind == GTL_OPTION_FLAG)
            text_printf(line, " --%s", selector_options[selector].name);
        add_selector(line, words->selection, selector);
    }
    bool uses_rules = suggestion.analysis->selectors & SELECTOR(CATEGORY);
    for (size_t i = 0; uses_rules && i < words->rule_file_count; i++) {
        text_add(line, " --rules");
        add_path(line, words->rule_files[i]);
    }
}
