#include "run/planned_output.h"

#define BATCH_ROWS 256

/* Loads the batch that starts at row `first`. */
static gtl_error *load_batch(gtl_query *query, size_t first)
{
    return load_planned_rows(query, first, min_size(first + BATCH_ROWS, planned_row_count(query)));
}

static gtl_error *stream(gtl_query *query, struct writer *writer, const struct printout *printout)
{
    for (size_t first = 0; first < planned_row_count(query); first += BATCH_ROWS) {
        TRY(load_batch(query, first));
        TRY(writer_add_rows(writer, printout));
    }
    query_rows(query)->cells.count = 0;
    return writer_finish(writer, printout);
}

/* Text uses these two beside the columns that it shows. */
static bool may_be_used(const struct column *column)
{
    return column->prominence != SHOW_ON_REQUEST || same_string(column->name, "name") ||
           same_string(column->name, "depth");
}

static bool is_worth_keeping(const struct column *column, gtl_cell cell, gtl_cell first)
{
    return column->prominence == SHOW_IF_VARIED
               ? compare_cells(cell, first, column->type) != 0
               : column->null_text || !cell_is_null(cell, column->type);
}

/* Marks the columns that text may use, and that have something to say in any row. */
static gtl_error *find_filled_columns(gtl_query *query, bool *is_kept)
{
    const gtl_table *table = query_rows(query);
    gtl_cell *first_row = arena_array(&query->arena, gtl_cell, table->columns.count);
    CHECK_ALLOC(first_row);
    for (size_t first = 0; first < planned_row_count(query); first += BATCH_ROWS) {
        TRY(load_batch(query, first));
        for (size_t i = 0; i < table->columns.count; i++) {
            const struct column *column = &table->columns.items[i];
            size_t rows = may_be_used(column) ? gtl_table_row_count(table) : 0;
            first_row[i] = first ? first_row[i] : gtl_table_row(table, 0)[i];
            for (size_t row = 0; !is_kept[i] && row < rows; row++)
                is_kept[i] = is_worth_keeping(column, gtl_table_row(table, row)[i], first_row[i]);
        }
    }
    return NULL;
}

/* Text needs all rows at once to align them, but not the empty columns, which are most. */
static gtl_error *write_text(gtl_query *query, struct writer *writer, struct printout printout,
                             gtl_table *narrow)
{
    const gtl_table *table = query_rows(query);
    bool *is_kept = arena_array(&query->arena, bool, table->columns.count);
    size_t *shown = arena_array(&query->arena, size_t, printout.shown_count);
    CHECK_ALLOC(is_kept && shown);
    for (size_t i = 0; i < printout.shown_count; i++)
        is_kept[printout.shown[i]] = true;
    TRY(find_filled_columns(query, is_kept));
    for (size_t i = 0; i < table->columns.count; i++)
        if (is_kept[i])
            table_add_column(narrow, table->columns.items[i]);
    CHECK_ALLOC(!narrow->failed);
    for (size_t i = 0; i < printout.shown_count; i++)
        shown[i] = table_column(narrow, table->columns.items[printout.shown[i]].name);

    for (size_t first = 0; first < planned_row_count(query); first += BATCH_ROWS) {
        TRY(load_batch(query, first));
        for (size_t row = 0; row < gtl_table_row_count(table); row++)
            for (size_t i = 0; i < table->columns.count; i++)
                CHECK_ALLOC(!is_kept[i] || vec_push(&narrow->cells, gtl_table_row(table, row)[i]));
    }
    printout.tables = narrow;
    printout.shown = shown;
    printout.writer = writer;
    return writer_finish(writer, &printout);
}

gtl_error *write_planned_rows(gtl_query *query, struct writer *writer, struct printout printout)
{
    const gtl_table *table = query_rows(query);
    assert(printout.count == 1 && !printout.render);
    if (writer->output.format != GTL_FORMAT_TEXT)
        return stream(query, writer, &printout);
    gtl_table narrow = {.name = table->name, .omitted = table->omitted, .is_tree = table->is_tree};
    gtl_error *error = write_text(query, writer, printout, &narrow);
    table_free(&narrow);
    return error;
}
