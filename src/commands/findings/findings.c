/* This file defines the command `findings`. */
#include "commands/findings/findings.h"

#include "base/sort.h"
#include "query/columns/columns.h"
#include "write/text_output.h"

#define MOST_LOST_PERCENT 25 /* of the span, for a run to be called sound */

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    TRY(reduce_evidence(query, view, tallies));
    return reduce_memory_culprits(view, &tallies[MEMORY_CULPRITS]);
}

static bool run_before(const void *a, const void *b, const void *results)
{
    return run_of(a, results) < run_of(b, results);
}

static gtl_error *note_unexplained(const struct verdicts *verdicts)
{
    double most = 0;
    for (size_t i = 0; i < verdicts->count; i++)
        most = fmax(most, percent_of(verdicts->gpus[i].unexplained, verdicts->gpus[i].span));
    return most ? note_unexplained_path(verdicts->results->notes, most) : NULL;
}

/* A failure matters more than any gain. */
static gtl_error *order_findings(gtl_table *table)
{
    TRY(table_sort_fully(table, "cost_ns"));
    TRY(table_sort(table, table_column(table, "gain_ns"), true));
    size_t width = table->columns.count;
    for (size_t row = 1; row < gtl_table_row_count(table); row++) {
        if (!same_string(table_cell(table, row, "kind").text, "out_of_memory"))
            continue;
        for (size_t i = (row + 1) * width; i-- > width;) {
            gtl_cell above = table->cells.items[i - width];
            table->cells.items[i - width] = table->cells.items[i];
            table->cells.items[i] = above;
        }
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    const struct tally *evidence = &results->tallies[EVIDENCE];
    struct verdicts verdicts = {query, results, (struct evidence *)evidence->cells.items,
                                .count = evidence->count};
    if (!query->is_subquery)
        TRY(check_per_option(query_option(query, "per"), results,
                             &results->tallies[PATH_STEP_NAMES]));
    CHECK_ALLOC(
        sort_items(verdicts.gpus, verdicts.count, sizeof *verdicts.gpus, run_before, results));
    TRY(index_steps(&verdicts));
    TRY(find_stragglers(&verdicts, subquery_table(query, RANKS_OF_FINDINGS, 0)));
    TRY(find_faults(&verdicts));
    TRY(explain_silence(&verdicts));
    TRY(find_memory_trouble(&verdicts, subquery_table(query, MEMORY_OF_FINDINGS, 0)));
    TRY(note_unexplained(&verdicts));
    return order_findings(query_rows(query));
}

void add_findings(const struct page *page, const gtl_table *findings, size_t most)
{
    size_t count = gtl_table_row_count(findings);
    for (size_t row = 0; row < min_size(count, most); row++) {
        const char *kind = table_cell(findings, row, "kind").text;
        page_printf(page, STYLE_BOLD, "%s: ", kind);
        page_add_wrapped(page, table_cell(findings, row, "message").text, strlen(kind) + 2, 2);
        page_printf(page, STYLE_CYAN, "  %s", table_cell(findings, row, "command").text);
        page_end_line(page);
    }
    if (count + findings->omitted > min_size(count, most))
        page_printf(page, STYLE_DIM, "%zu more; `gputally findings` lists all\n",
                    count + findings->omitted - min_size(count, most));
}

const char *describe_silence(const gtl_table *largest, const gtl_table *notes)
{
    double lost = 0;
    for (size_t row = 0; row < gtl_table_row_count(largest); row++)
        lost += table_cell(largest, row, "kernel").text ||
                        same_string(table_cell(largest, row, "part").text, OTHER_WORK)
                    ? 0
                    : table_cell(largest, row, "percent").real;
    if (first_loss(notes) != NO_INDEX)
        return "No findings, but work is missing, so not all could be checked.";
    for (size_t row = 0; row < gtl_table_row_count(notes); row++)
        if (note_kind_named(table_cell(notes, row, "kind").text) == NOTE_UNEXPLAINED)
            return "No findings, but too much time is unexplained for advice.";
    if (lost > MOST_LOST_PERCENT)
        return "No findings: much time is not compute, but no single fix would shorten the run.";
    return gtl_table_row_count(largest) ? "Nothing to fix was found."
                                        : "No findings: there is no GPU work with times to check.";
}

static void render(const struct page *page, const struct printout *printout)
{
    const gtl_table *tables = printout->tables;
    size_t count = gtl_table_row_count(tables);
    add_findings(page, tables, SIZE_MAX);
    if (!count)
        page_add_wrapped(page, describe_silence(&tables[FINDINGS_LARGEST], printout->notes), 0, 0);
    if (!count || same_string(table_cell(tables, 0, "kind").text, finding_rules[STRAY_GAP]->kind))
        add_all_clear(page, &tables[FINDINGS_CHECKED], &tables[FINDINGS_LARGEST]);
    add_note_lines(page, printout->notes, SIZE_MAX);
}

static gtl_error *prepare(gtl_query *query)
{
    prepare_evidence(query);
    query->subject = SUBJECT_OPS;
    prepare_memory_trouble(query);
    query->reduce = reduce;
    query->finish = finish;
    query->render_text = query_option(query, "show") ? NULL : render;
    add_window_columns(query_add_table(query, "rows", finding_columns, COUNT_OF(finding_columns)));
    prepare_all_clear(query);
    TRY(query_add_subquery(query, &ranks_analysis, FOR_VERDICTS, ""));
    return query_add_subquery(query, &memory_analysis, AMOUNTS_ONLY, "");
}

const struct analysis findings_analysis = {
    {"findings", "what is worth fixing, largest gain first",
     "Divides each GPU's time by cause: waiting for data, the allocator, syncs or the host; "
     "exposed communication and copies; and kernels that could be much faster. Each finding names "
     "its culprit, what to do, the gain that a replay of the steps predicts, and a command that "
     "shows the evidence. It also looks for a straggler and for memory trouble.",
     "gputally findings trace.json\n"
     "gputally findings traces/ --range ProfilerStep --occurrence 1:\n"},
    (const gtl_option[]){PER_OPTION, {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
