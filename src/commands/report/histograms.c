/* This file adds a histogram of durations to each row of `kernels` and of `ranges`. */
#include "commands/report/report.h"

#define BUCKETS_PER_OCTAVE 32
#define MOST_BARS 24

static int64_t id_in(const struct query_results *results, const gtl_table *table, size_t row,
                     const char *column)
{
    const char *text =
        table_column(table, column) == NO_INDEX ? NULL : table_cell(table, row, column).text;
    return text ? pool_find(&results->reduction->strings, slice_of(text)) : 0;
}

static int64_t bucket_of(int64_t duration)
{
    return (int64_t)(BUCKETS_PER_OCTAVE * log2((double)max_i64(duration, 1)));
}

/* The cell is text: the first bar's start and a bar's width in octaves, then the bars' counts. */
static void add_histogram(gtl_table *table, const struct distribution *durations)
{
    size_t count;
    const struct value_count *pairs = distribution_pairs(durations, &count);
    struct text text = {0};
    if (count) {
        int64_t first = bucket_of(pairs[0].value);
        int64_t span = bucket_of(pairs[count - 1].value) - first;
        int64_t width = span / MOST_BARS + 1;
        int64_t bars[MOST_BARS] = {0};
        for (size_t i = 0; i < count; i++)
            bars[(bucket_of(pairs[i].value) - first) / width] += pairs[i].count;
        text_printf(&text, "%lld/%d %lld/%d", (long long)first, BUCKETS_PER_OCTAVE,
                    (long long)width, BUCKETS_PER_OCTAVE);
        for (int64_t i = 0; i <= span / width; i++)
            text_printf(&text, " %lld", (long long)bars[i]);
    }
    move_text_to_cell(table, &text);
}

static gtl_error *add_rows(gtl_query *query, const struct query_results *results, size_t which)
{
    const gtl_table *source = subquery_table(query, which, 0);
    gtl_table *table = &query->tables.items[which];
    struct tally *groups =
        &results->reduction->tallies.items[query->subqueries.items[which]->first_tally];
    while (groups->shape->kind != TALLY_DURATIONS)
        groups++;
    for (size_t row = 0; row < gtl_table_row_count(source); row++) {
        const void *group = tally_find(groups, (int64_t[]){id_in(results, source, row, "name"),
                                                           id_in(results, source, row, "domain")});
        CHECK_ALLOC(group);
        add_histogram(table, tally_durations(groups, group));
        table_copy_cells(table, 1, source, row);
        TRY(table_end_row(table));
    }
    table->omitted = source->omitted;
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    TRY(add_rows(query, results, KERNEL_ROWS));
    return add_rows(query, results, RANGE_ROWS);
}

static gtl_error *prepare(gtl_query *query)
{
    query->takes_summaries = true;
    query->finish = finish;
    for (size_t which = KERNEL_ROWS; which <= RANGE_ROWS; which++) {
        TRY(query_add_subquery(query, which == KERNEL_ROWS ? &kernels_analysis : &ranges_analysis,
                               NULL, ""));
        query->subqueries.items[which]->rows_wanted = MOST_PAGE_ROWS;
        const gtl_table *source = subquery_table(query, which, 0);
        table_add_columns(query_add_table(query, "rows", &(struct column)PART_TEXT("histogram"), 1),
                          source->columns.items, source->columns.count);
    }
    return NULL;
}

const struct analysis histograms_analysis = {
    {.name = "histograms"}, NULL, ALL_SELECTORS, .prepare = prepare};
