#include "base/table.h"

#include <assert.h>

#include "base/sort.h"

#define ROWS_PER_DRAIN 2048

void table_free(gtl_table *table)
{
    vec_free(&table->columns);
    vec_free(&table->cells);
    pool_free(&table->strings);
}

static const char *own(gtl_table *table, const char *text)
{
    const char *owned = pool_string(&table->strings, pool_add_string(&table->strings, text));
    table->failed |= table->strings.failed;
    return owned;
}

void table_add_column(gtl_table *table, struct column column)
{
    column.name = own(table, column.name);
    table->failed |= !column.name || !vec_push(&table->columns, column);
}

void table_add_columns(gtl_table *table, const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_add_column(table, columns[i]);
}

size_t table_column(const gtl_table *table, const char *name)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (same_string(table->columns.items[i].name, name))
            return i;
    return NO_INDEX;
}

static void add_cell(gtl_table *table, gtl_cell cell)
{
    table->failed |= !vec_push(&table->cells, cell);
}

void table_add_text(gtl_table *table, const char *text)
{
    add_cell(table, (gtl_cell){.text = table->borrows_text ? text : own(table, text)});
}

gtl_error *table_end_row(gtl_table *table)
{
    CHECK_ALLOC(!table->failed);
    assert(table->columns.count && table->cells.count % table->columns.count == 0);
    if (table->drain && gtl_table_row_count(table) % ROWS_PER_DRAIN == 0)
        return table->drain(table->drain_context, table);
    return NULL;
}

gtl_cell table_cell(const gtl_table *table, size_t row, const char *column)
{
    size_t index = table_column(table, column);
    assert(index != NO_INDEX);
    return gtl_table_row(table, row)[index];
}

void table_copy_cells(gtl_table *table, size_t first, const gtl_table *from, size_t row)
{
    for (size_t i = first; i < table->columns.count; i++) {
        gtl_cell cell = table_cell(from, row, table->columns.items[i].name);
        if (table->columns.items[i].type == GTL_TEXT)
            table_add_text(table, cell.text);
        else
            add_cell(table, cell);
    }
}

gtl_error *table_copy_rows(gtl_table *table, const gtl_table *from)
{
    for (size_t row = 0; row < gtl_table_row_count(from); row++) {
        table_copy_cells(table, 0, from, row);
        TRY(table_end_row(table));
    }
    return NULL;
}

bool cell_is_null(gtl_cell cell, enum gtl_type type)
{
    if (type == GTL_TEXT)
        return !cell.text;
    return type == GTL_REAL ? isnan(cell.real) : cell.integer == UNKNOWN;
}

int compare_in_direction(gtl_cell a, gtl_cell b, enum gtl_type type, int direction)
{
    bool a_null = cell_is_null(a, type);
    bool b_null = cell_is_null(b, type);
    if (a_null || b_null)
        return a_null - b_null;
    if (type == GTL_TEXT)
        return a.text == b.text ? 0 : direction * compare_i64(strverscmp(a.text, b.text), 0);
    if (type == GTL_REAL)
        return direction * ((a.real > b.real) - (a.real < b.real));
    return direction * compare_i64(a.integer, b.integer);
}

int compare_cells(gtl_cell a, gtl_cell b, enum gtl_type type)
{
    return compare_in_direction(a, b, type, 1);
}

struct ordering {
    const gtl_table *table;
    size_t column; /* NO_INDEX for none */
    int direction;
    size_t tie_columns;
};

static bool row_before(const void *a, const void *b, const void *context)
{
    const struct ordering *by = context;
    const struct column *columns = by->table->columns.items;
    const gtl_cell *left = a;
    const gtl_cell *right = b;
    int order = 0;
    if (by->column != NO_INDEX)
        order = compare_in_direction(left[by->column], right[by->column], columns[by->column].type,
                                     by->direction);
    for (size_t i = 0; !order && i < by->tie_columns; i++)
        order = compare_cells(left[i], right[i], columns[i].type);
    return order < 0;
}

static gtl_error *sort_rows(gtl_table *table, struct ordering by)
{
    CHECK_ALLOC(!table->failed &&
                sort_items(table->cells.items, gtl_table_row_count(table),
                           table->columns.count * sizeof(gtl_cell), row_before, &by));
    return NULL;
}

gtl_error *table_sort(gtl_table *table, size_t column, bool descending)
{
    return sort_rows(table, (struct ordering){table, column, descending ? -1 : 1, 0});
}

gtl_error *table_sort_fully(gtl_table *table, const char *column)
{
    size_t index = column ? table_column(table, column) : NO_INDEX;
    return sort_rows(table, (struct ordering){table, index, -1, table->columns.count});
}

void table_keep_first(gtl_table *table, size_t rows)
{
    size_t count = gtl_table_row_count(table);
    if (count <= rows)
        return;
    table->omitted += count - rows;
    table->cells.count = rows * table->columns.count;
}

const char *gtl_table_name(const gtl_table *table)
{
    return table->name;
}

size_t gtl_table_row_count(const gtl_table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

size_t gtl_table_column_count(const gtl_table *table)
{
    return table->columns.count;
}

const char *gtl_table_column_name(const gtl_table *table, size_t column)
{
    return table->columns.items[column].name;
}

enum gtl_type gtl_table_column_type(const gtl_table *table, size_t column)
{
    return table->columns.items[column].type;
}

enum gtl_unit gtl_table_column_unit(const gtl_table *table, size_t column)
{
    return table->columns.items[column].unit;
}

const gtl_cell *gtl_table_row(const gtl_table *table, size_t row)
{
    return &table->cells.items[row * table->columns.count];
}
