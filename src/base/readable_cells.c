/* This file formats the cells and headings of a table for people, with units scaled. */
#include "base/table.h"

static const struct {
    const char *suffix;
    enum gtl_unit unit;
} unit_suffixes[] = {{"_ns", GTL_UNIT_NS},   {"_bytes", GTL_UNIT_BYTES}, {"_pct", GTL_UNIT_PERCENT},
                     {"_w", GTL_UNIT_WATTS}, {"_j", GTL_UNIT_JOULES},    {"_c", GTL_UNIT_CELSIUS}};

static enum gtl_unit unit_of(const gtl_table *table, size_t row, const struct column *column)
{
    if (column->unit != GTL_UNIT_OF_METRIC)
        return column->unit;
    for (size_t i = 0; i < COUNT_OF(unit_suffixes); i++)
        if (slice_ends_with(slice_of(table_cell(table, row, "metric").text),
                            unit_suffixes[i].suffix))
            return unit_suffixes[i].unit;
    return GTL_UNIT_NONE;
}

static struct readable readable_amount(const gtl_table *table, size_t row,
                                       const struct column *column, gtl_cell cell)
{
    double value = column->type == GTL_REAL ? cell.real : (double)cell.integer;
    struct readable result = {""};
    if (cell_is_null(cell, column->type)) {
        snprintf(result.text, sizeof result.text, "%s",
                 column->null_text ? column->null_text : "-");
        return result;
    }
    if (column->type == GTL_BOOLEAN)
        return cell.integer ? (struct readable){"yes"} : (struct readable){"no"};
    switch (unit_of(table, row, column)) {
    case GTL_UNIT_WATTS:
        return readable_with_unit(value, 1, " W");
    case GTL_UNIT_JOULES:
        return readable_joules(value);
    case GTL_UNIT_CELSIUS:
        return readable_with_unit(value, 0, " C");
    case GTL_UNIT_COUNT:
        return value == floor(value) ? readable_count((int64_t)value) : readable_fixed(value, 1);
    case GTL_UNIT_NS:
        return readable_ns(value);
    case GTL_UNIT_TIME:
        return readable_time(cell.integer);
    case GTL_UNIT_BYTES:
        return readable_bytes(value);
    case GTL_UNIT_BYTES_PER_SECOND:
        snprintf(result.text, sizeof result.text, "%.30s/s", readable_bytes(value).text);
        return result;
    case GTL_UNIT_PERCENT:
        return readable_percent(value);
    default:
        if (column->type == GTL_REAL)
            return readable_fixed(value, value == floor(value) ? 0 : fabs(value) < 10 ? 3 : 1);
        snprintf(result.text, sizeof result.text, "%lld", (long long)cell.integer);
        return result;
    }
}

struct readable readable_cell(const gtl_table *table, size_t row, const struct column *column,
                              gtl_cell cell)
{
    struct readable amount = readable_amount(table, row, column, cell);
    return column->is_change ? readable_change(amount, cell.real) : amount;
}

struct slice column_heading(const struct column *column)
{
    struct slice name = slice_of(column->name);
    if (column->is_change && column->unit == GTL_UNIT_PERCENT)
        return slice_of("change");
    for (size_t i = 0; i < COUNT_OF(unit_suffixes); i++)
        if ((column->unit == unit_suffixes[i].unit || column->unit == GTL_UNIT_TIME) &&
            slice_ends_with(name, unit_suffixes[i].suffix))
            name.length -= strlen(unit_suffixes[i].suffix);
    return name;
}

struct slice heading_among(const gtl_table *table, size_t index, const size_t *chosen, size_t count)
{
    const struct column *columns = table->columns.items;
    struct slice heading = column_heading(&columns[index]);
    for (size_t i = 0; i < count; i++)
        if (chosen[i] != index && slices_equal(column_heading(&columns[chosen[i]]), heading))
            return slice_of(columns[index].name);
    return heading;
}

bool column_is_worth_showing(const gtl_table *table, size_t rows, size_t index)
{
    const struct column *column = &table->columns.items[index];
    gtl_cell first = gtl_table_row(table, 0)[index];
    bool varies = false;
    for (size_t row = 1; row < rows && !varies; row++)
        varies = compare_cells(first, gtl_table_row(table, row)[index], column->type);
    return column->prominence < SHOW_ON_REQUEST &&
           (varies || (column->prominence != SHOW_IF_VARIED &&
                       (column->null_text || !cell_is_null(first, column->type))));
}
