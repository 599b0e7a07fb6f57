/* This file prints a comparison for a terminal, or as a comment on a pull request. */
#include "commands/diff/diff.h"
#include "write/distinct_names.h"
#include "write/text_output.h"

#define LONGEST_NAME 80 /* sites limit a comment to about 65,000 characters */
#define MOST_WARNINGS 10
#define MOST_COUNTED_KERNELS 3
#define MOST_COUNTERS 10 /* of each */

static const char *kind_of(const gtl_table *headline, size_t row)
{
    return table_cell(headline, row, "kind").text;
}

static const char *message_of(const gtl_table *table, size_t row)
{
    return table_cell(table, row, "message").text;
}

/* The gate's sentences are the last. */
static size_t sentences_before_gate(const gtl_table *tables)
{
    return gtl_table_row_count(&tables[COMPARISON_HEADLINE]) -
           gtl_table_row_count(&tables[COMPARISON_GATE]);
}

static void add_styled(const struct page *page, enum style style, const char *sentence)
{
    if (style)
        page_style(page, style);
    page_add_wrapped(page, sentence, 0, 2);
    if (style)
        page_style(page, STYLE_PLAIN);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? same_string(a, b) : a == b;
}

typedef void add_counters_fn(const struct page *page, const char *title, const gtl_table *rows);

/* Shows the first counters of the first kernels, each kernel as a table with a title. */
static void add_counter_tables(const struct page *page, const gtl_table *all, add_counters_fn *add)
{
    size_t count = gtl_table_row_count(all);
    for (size_t kernel = 0, first = 0, end = 0; kernel < MOST_COUNTED_KERNELS && end < count;
         kernel++, first = end) {
        const char *short_name = table_cell(all, first, "short_name").text;
        const char *base_name = table_cell(all, first, "base_short_name").text;
        end = first + 1;
        while (end < count &&
               same_text(table_cell(all, end, "name").text, table_cell(all, first, "name").text))
            end++;
        gtl_table part = *all;
        part.cells.items += first * all->columns.count;
        part.cells.count = min_size(end - first, MOST_COUNTERS) * all->columns.count;
        struct text title = {0};
        text_printf(&title, "Counters of ");
        text_add_printable(&title, slice_of(short_name ? short_name : "a kernel"));
        if (base_name && !same_text(base_name, short_name)) {
            text_add(&title, ", against ");
            text_add_printable(&title, slice_of(base_name));
        }
        if (end - first > MOST_COUNTERS)
            text_printf(&title, " (%d of %zu; %s has all)", MOST_COUNTERS, end - first,
                        json_words(page));
        page->out->failed |= title.failed;
        add(page, text_string(&title), &part);
        text_free(&title);
    }
}

static void add_counter_grid(const struct page *page, const char *title, const gtl_table *rows)
{
    page_end_line(page);
    add_styled(page, STYLE_PLAIN, title);
    add_grid(page, rows, (struct grid_options){.most_rows = SIZE_MAX});
}

void render_comparison(const struct page *page, const struct printout *printout)
{
    const gtl_table *tables = printout->tables;
    const gtl_table *headline = &tables[COMPARISON_HEADLINE];
    for (size_t row = 0; row < sentences_before_gate(tables); row++)
        add_styled(page,
                   same_string(kind_of(headline, row), "time")    ? STYLE_BOLD
                   : same_string(kind_of(headline, row), "basis") ? STYLE_DIM
                                                                  : STYLE_PLAIN,
                   message_of(headline, row));
    page_end_line(page);
    if (gtl_table_row_count(&tables[COMPARISON_LEDGER])) {
        add_grid(page, &tables[COMPARISON_LEDGER],
                 (struct grid_options){.most_rows = SIZE_MAX, .first_heading = "critical path"});
        page_end_line(page);
    }
    add_rows_grid(page, printout);
    add_counter_tables(page, &tables[COMPARISON_COUNTERS], add_counter_grid);
    if (gtl_table_row_count(&tables[COMPARISON_STALLS])) {
        page_end_line(page);
        add_grid(page, &tables[COMPARISON_STALLS],
                 (struct grid_options){.most_rows = SIZE_MAX, .first_heading = "stall in"});
    }
    for (size_t row = sentences_before_gate(tables); row < gtl_table_row_count(headline); row++) {
        page_end_line(page);
        add_styled(page, same_string(kind_of(headline, row), "failed") ? STYLE_RED : STYLE_BOLD,
                   message_of(headline, row));
    }
    add_note_lines(page, printout->notes, SIZE_MAX);
}

/* `names` are the column's fitted texts by row; NULL for a column of numbers. */
static void add_comment_cell(struct text *out, const gtl_table *table, size_t row, size_t index,
                             const char **names)
{
    const struct column *column = &table->columns.items[index];
    if (names && names[row])
        add_markdown_text(out, names[row]);
    else
        text_add(out, readable_cell(table, row, column, gtl_table_row(table, row)[index]).text);
}

/* Shows the `count` columns in `shown`, or if none, those that a wide terminal would show. */
static void add_comment_table(struct text *out, const gtl_table *table, const size_t *shown,
                              size_t count)
{
    size_t rows = gtl_table_row_count(table);
    VEC(size_t) columns = {0};
    for (size_t i = 0; rows && i < (count ? count : table->columns.count); i++)
        if (count || column_is_worth_showing(table, rows, i))
            out->failed |= !vec_push(&columns, count ? shown[i] : i);
    struct arena arena = {0};
    const char ***names = arena_array(&arena, const char **, columns.count);
    out->failed |= !names;
    for (size_t i = 0; names && i < columns.count; i++) {
        struct name_column column = {table, rows, columns.items[i], LONGEST_NAME, .unicode = true};
        if (table->columns.items[column.column].type == GTL_TEXT)
            out->failed |= !(names[i] = fit_names(column, &arena));
    }
    text_add(out, rows ? "\n" : "");
    for (size_t line = 0; names && rows && line < rows + 2; line++) {
        for (size_t i = 0; i < columns.count; i++) {
            const struct column *column = &table->columns.items[columns.items[i]];
            text_add(out, "| ");
            if (line == 0)
                text_add_slice(out, column_heading(column));
            else if (line == 1)
                text_add(out, column->type == GTL_TEXT ? "---" : "--:");
            else
                add_comment_cell(out, table, line - 2, columns.items[i], names[i]);
            text_add(out, " ");
        }
        text_add(out, "|\n");
    }
    vec_free(&columns);
    arena_free(&arena);
}

static void add_counter_comment(const struct page *page, const char *title, const gtl_table *rows)
{
    text_add(page->out, "\n");
    add_markdown_text(page->out, title);
    text_add(page->out, "\n");
    add_comment_table(page->out, rows, NULL, 0);
}

static void add_warnings(const struct page *page, const gtl_table *notes)
{
    struct text *out = page->out;
    size_t count = 0;
    for (size_t row = 0; row < gtl_table_row_count(notes); row++) {
        const char *file = table_cell(notes, row, "file").text;
        if (note_types[note_kind_named(kind_of(notes, row))].severity == SEVERITY_INFO ||
            ++count > MOST_WARNINGS)
            continue;
        text_add(out, "\n> Warning: ");
        add_markdown_text(out, file ? file : "");
        text_add(out, file ? ": " : "");
        add_markdown_text(out, message_of(notes, row));
        text_add(out, "\n");
    }
    if (count > MOST_WARNINGS)
        text_printf(out, "\n> And %zu more, which `%s` lists.\n", count - MOST_WARNINGS,
                    json_words(page));
}

void render_comparison_comment(const struct page *page, const struct printout *printout)
{
    const gtl_table *tables = printout->tables;
    struct text *out = page->out;
    const gtl_table *headline = &tables[COMPARISON_HEADLINE];
    size_t count = sentences_before_gate(tables);
    /* The sentences need no escaping, as they hold no name from a profile. */
    text_printf(out, "### %s\n\n", message_of(headline, 0));
    for (size_t row = count; row < gtl_table_row_count(headline); row++)
        text_printf(out, "**%s**\n\n", message_of(headline, row));
    for (size_t row = 1; row < count; row++)
        text_printf(out, "- %s\n", message_of(headline, row));
    add_warnings(page, printout->notes);
    add_comment_table(out, &tables[COMPARISON_LEDGER], NULL, 0);
    add_comment_table(out, &tables[COMPARISON_MEASURES], NULL, 0);
    add_comment_table(out, &tables[COMPARISON_STALLS], NULL, 0);
    add_comment_table(out, &tables[COMPARISON_ROWS], printout->shown, printout->shown_count);
    if (tables->omitted)
        text_printf(out, "\n%s more; `%s` shows all.\n",
                    readable_count((int64_t)tables->omitted).text, top_0_words(page));
    add_counter_tables(page, &tables[COMPARISON_COUNTERS], add_counter_comment);
}
