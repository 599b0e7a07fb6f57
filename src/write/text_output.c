#include "write/text_output.h"

#include "base/folded_name.h"
#include "base/pattern.h"
#include "base/sort.h"
#include "model/notes.h"

#define MOST_NOTES_OF_A_KIND 2 /* before they are joined into one line */
#define MOST_DETAILS 5
#define MOST_FURTHER_ROWS 40
#define FEWEST_ROWS_TO_FOLD 6 /* that folding must save, for a hint */

/* The row after the last that has the same kind as `first`. */
static size_t end_of_kind(const gtl_table *notes, size_t first)
{
    size_t end = first + 1;
    while (end < gtl_table_row_count(notes) &&
           table_cell(notes, end, "kind").text == table_cell(notes, first, "kind").text)
        end++;
    return end;
}

/* Archives may hold the profiles that the user wants, so a joined line still names them. */
static void add_archives(struct text *line, const gtl_table *notes, size_t first, size_t end)
{
    int64_t count = 0;
    for (size_t row = first; row < end; row++) {
        const char *words = strstr(table_cell(notes, row, "message").text, UNPACK_IT_WITH);
        if (words && count++ < MOST_DETAILS)
            text_printf(line, "%s%s", count == 1 ? "; unpack archives with: " : "; ",
                        words + strlen(UNPACK_IT_WITH));
    }
    if (count > MOST_DETAILS)
        text_printf(line, "; and likewise %s more", readable_count(count - MOST_DETAILS).text);
}

static void add_note_line(const struct page *page, const gtl_table *notes, size_t first, size_t end)
{
    const struct note_type *type =
        &note_types[note_kind_named(table_cell(notes, first, "kind").text)];
    const char *file = table_cell(notes, first, "file").text;
    const char *prefix = type->severity == SEVERITY_INFO ? "note: " : "warning: ";
    const char *message = table_cell(notes, first, "message").text;
    int64_t count = 0;
    bool is_alike = true;
    for (size_t row = first; row < end; row++) {
        count += table_cell(notes, row, "count").integer;
        is_alike &= same_string(message, table_cell(notes, row, "message").text);
    }

    struct text line = {0};
    text_add(&line, file ? file : "");
    if (file && end - first > 1)
        text_printf(&line, " and %s more files", readable_count((int64_t)(end - first - 1)).text);
    text_add(&line, line.length ? ": " : "");
    text_add(&line, is_alike || !file ? message : type->message);
    if (!is_alike && type == &note_types[NOTE_PASSED_OVER])
        add_archives(&line, notes, first, end);
    /* Notes that name no file differ only in their details, so those are listed. */
    bool lists_details = !file && !is_alike;
    for (size_t row = first + 1; lists_details && row < min_size(end, first + MOST_DETAILS); row++)
        text_printf(&line, ",%s",
                    table_cell(notes, row, "message").text + strlen(type->message) + strlen(":"));
    if (lists_details && end - first > MOST_DETAILS)
        text_printf(&line, " and %s more",
                    readable_count((int64_t)(end - first - MOST_DETAILS)).text);
    if (count > (int64_t)(end - first))
        text_printf(&line, " (%s)", readable_count(count).text);
    page_printf(page, type->severity == SEVERITY_INFO ? STYLE_DIM : STYLE_YELLOW, "%s", prefix);
    page_add_wrapped(page, text_string(&line), strlen(prefix), 2);
    page->out->failed |= line.failed;
    text_free(&line);
}

void add_note_lines(const struct page *page, const gtl_table *notes, size_t most)
{
    size_t count = gtl_table_row_count(notes);
    size_t row = 0;
    if (count && page->out->length)
        page_end_line(page);
    for (size_t lines = 0; row < count && lines < most; lines++) {
        size_t end = end_of_kind(notes, row);
        if (end - row <= MOST_NOTES_OF_A_KIND)
            end = row + 1;
        add_note_line(page, notes, row, end);
        row = end;
    }
    if (row < count)
        page_printf(page, STYLE_DIM, "%s more notes; %s has them all\n",
                    readable_count((int64_t)(count - row)).text, json_words(page));
}

/* How many fewer distinct names the column would have with --fold. */
static size_t names_saved_by_folding(const gtl_table *table, size_t column)
{
    VEC(int64_t) names = {0}, folded_names = {0}; /* their hashes */
    bool has_memory = true;
    struct text folded = {0};
    for (size_t row = 0; has_memory && row < gtl_table_row_count(table); row++) {
        const char *name = gtl_table_row(table, row)[column].text;
        if (!name)
            continue;
        text_truncate(&folded, 0);
        add_folded_name(&folded, slice_of(name));
        has_memory = vec_push(&names, (int64_t)(hash_bytes(slice_of(name), 0) >> 1)) &&
                     vec_push(&folded_names, (int64_t)(hash_bytes(text_slice(&folded), 0) >> 1));
    }
    size_t distinct = has_memory && !folded.failed ? count_distinct(names.items, names.count) : 0;
    size_t left = count_distinct(folded_names.items, folded_names.count);
    size_t saved = left && left < distinct ? distinct - left : 0;
    vec_free(&names);
    vec_free(&folded_names);
    text_free(&folded);
    return saved;
}

/* Whether the rows are totals by name, of which --fold would save a third or more. */
static bool is_swamped_by_numbers(const gtl_table *table)
{
    if (table_column(table, "count") == NO_INDEX && table_column(table, "base_count") == NO_INDEX)
        return false;
    size_t fewest = max_size(FEWEST_ROWS_TO_FOLD, gtl_table_row_count(table) / 3);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        if (column->type == GTL_TEXT && column->prominence == SHOW_ALWAYS &&
            any_pattern_matches("name|short_name|range|operator", slice_of(column->name)) &&
            names_saved_by_folding(table, i) >= fewest)
            return true;
    }
    return false;
}

void add_rows_grid(const struct page *page, const struct printout *printout)
{
    const gtl_table *table = printout->tables;
    add_grid(page, table,
             (struct grid_options){SIZE_MAX, printout->shown, printout->shown_count, NULL,
                                   printout->writer});
    if (!gtl_table_row_count(table))
        page_printf(page, STYLE_PLAIN, "No rows.\n");
    else if (table->omitted)
        page_printf(page, STYLE_DIM, "%s more %s; %s shows all\n",
                    readable_count((int64_t)table->omitted).text,
                    table->omitted == 1 ? "row" : "rows", top_0_words(page));
    if (is_swamped_by_numbers(table))
        page_printf(page, STYLE_DIM, "%s joins names that differ in a number\n",
                    page->is_for_python ? "fold=True" : "--fold");
}

void add_text_output(const struct page *page, const struct printout *printout)
{
    const gtl_table *tables = printout->tables;
    size_t count = 1;
    while (count < min_size(printout->text_tables, printout->count) &&
           gtl_table_row_count(&tables[count]))
        count++;
    if (count == 1 || gtl_table_row_count(tables))
        add_rows_grid(page, printout);
    for (size_t i = 1; i < count; i++) {
        if (i > 1 || gtl_table_row_count(tables))
            page_end_line(page);
        add_grid(page, &tables[i], (struct grid_options){.most_rows = MOST_FURTHER_ROWS});
        if (gtl_table_row_count(&tables[i]) > MOST_FURTHER_ROWS)
            page_printf(page, STYLE_DIM, "%zu more; %s has them all\n",
                        gtl_table_row_count(&tables[i]) - MOST_FURTHER_ROWS, json_words(page));
    }
    add_note_lines(page, printout->notes, SIZE_MAX);
}
