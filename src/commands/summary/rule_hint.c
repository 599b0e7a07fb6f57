#include "commands/summary/rule_hint.h"

#include "base/utf8.h"
#include "query/suggest_command.h"

#define MOST_OTHER_PERCENT 20
#define LONGEST_PATTERN 60 /* bytes */
#define RULE_FILE "gputally.rules"

struct kernel_row {
    int64_t short_name, category, count, total;
};

void add_rule_hint_table(gtl_query *query)
{
    static const struct column columns[] = {
        PERCENT_COLUMN("other_pct", SHOW_ALWAYS), TEXT_COLUMN("short_name", SHOW_ALWAYS),
        TEXT_COLUMN("add_rule", SHOW_ALWAYS), TEXT_COLUMN("command", SHOW_ALWAYS)};
    query_add_table(query, "rule_hint", columns, COUNT_OF(columns));
}

static double other_percent(const gtl_table *categories)
{
    for (size_t row = 0; row < gtl_table_row_count(categories); row++)
        if (same_string(table_cell(categories, row, "category").text, other_rule.category))
            return table_cell(categories, row, "percent").real;
    return 0;
}

/* A short name whose kernels have several categories has none, and is not suggested. */
static const char *largest_other_kernel(const struct query_results *results,
                                        const struct tally *kernels)
{
    const char *largest = NULL;
    int64_t most = 0;
    for (size_t i = 0; i < kernels->count; i++) {
        const struct kernel_row *row = tally_row(kernels, i);
        const char *name = reduction_text(results->reduction, row->short_name);
        const char *category = reduction_text(results->reduction, row->category);
        if (!name || !*name || !category || !same_string(category, other_rule.category))
            continue;
        if (!largest || row->total > most || (row->total == most && strcmp(name, largest) < 0)) {
            largest = name;
            most = row->total;
        }
    }
    return largest;
}

/* A wildcard stands for whatever `echo`, a terminal or the reader of rules would change. */
static void add_pattern(struct text *rule, struct slice name)
{
    struct slice kept = utf8_prefix(name, LONGEST_PATTERN);
    for (const char *at = kept.start; at < slice_end(kept);) {
        const char *start = at;
        uint32_t code = utf8_next(&at, slice_end(kept));
        bool is_at_an_end = start == name.start || at == slice_end(name);
        if (code == UTF8_INVALID || is_control_code(code) || strchr("\\'\"", *start) ||
            (code == ' ' && is_at_an_end))
            text_add_char(rule, '*');
        else
            text_add_slice(rule, slice_between(start, at));
    }
    text_add(rule, kept.length < name.length ? "*" : "");
}

static bool reads_rule_file(const struct invocation_words *words)
{
    for (size_t i = 0; i < words->rule_source_count; i++)
        if (same_string(words->rule_sources[i].text, RULE_FILE))
            return true;
    return false;
}

gtl_error *find_rule_hint(gtl_table *hint, const struct query_results *results,
                          const struct tally *kernels, const gtl_table *categories)
{
    double percent = other_percent(categories);
    const char *kernel =
        percent > MOST_OTHER_PERCENT ? largest_other_kernel(results, kernels) : NULL;
    if (!kernel)
        return NULL;
    struct text rule = {0};
    struct text add_rule = {0};
    struct text command = {0};
    text_add(&rule, "my_category = ");
    add_pattern(&rule, slice_of(kernel));
    text_add(&add_rule, "echo");
    add_shell_word(&add_rule, text_slice(&rule));
    text_add(&add_rule, " >> " RULE_FILE);
    add_rule.failed |= rule.failed;
    text_free(&rule);
    /* The kernel leaves `other`, so a selection by category would hide it. */
    add_command_line(
        &command, results->words,
        (struct suggestion){&summary_analysis,
                            reads_rule_file(results->words) ? "" : "--rules " RULE_FILE,
                            SELECTOR(CATEGORY), UNKNOWN, UNKNOWN});
    table_add_real(hint, percent);
    table_add_text(hint, kernel);
    move_text_to_cell(hint, &add_rule);
    move_text_to_cell(hint, &command);
    return table_end_row(hint);
}

void add_rule_hint(const struct page *page, const gtl_table *hint)
{
    if (!gtl_table_row_count(hint))
        return;
    char sentence[128];
    snprintf(sentence, sizeof sentence,
             "%s of the time is in category other. To add a rule for its largest kernel:",
             readable_percent(table_cell(hint, 0, "other_pct").real).text);
    page_end_line(page);
    page_add_wrapped(page, sentence, 0, 2);
    /* Commands are never wrapped or cut, so that they can be pasted. */
    page_printf(page, STYLE_CYAN, "  %s\n  %s", table_cell(hint, 0, "add_rule").text,
                table_cell(hint, 0, "command").text);
    page_end_line(page);
}
