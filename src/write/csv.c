/* This file writes a table as CSV, in a form that is safe to open in a spreadsheet. */
#include "write/writer.h"

static void add_field(struct text *out, const char *text)
{
    bool needs_quotes = !*text || strpbrk(text, ",\";");
    /* A spreadsheet would run these as formulas. A leading apostrophe marks them as text. */
    const char *first = text + strspn(text, " ");
    bool looks_like_formula = *first && strchr("=+-@", *first) && !same_string(text, "-");
    if (needs_quotes)
        text_add_char(out, '"');
    if (looks_like_formula)
        text_add_char(out, '\'');
    struct slice part;
    for (struct slice rest = slice_of(text); slice_split(&rest, '"', &part);) {
        text_add_printable(out, part);
        if (rest.start)
            text_add(out, "\"\"");
    }
    if (needs_quotes)
        text_add_char(out, '"');
}

static void add_head(struct text *out, const gtl_table *table, const size_t *columns, size_t count,
                     bool is_first_table)
{
    (void)is_first_table;
    for (size_t i = 0; i < count; i++) {
        text_add(out, i ? "," : "");
        add_field(out, table->columns.items[columns[i]].name);
    }
    text_add_char(out, '\n');
}

static void add_cell(struct text *out, const struct column *column, gtl_cell cell)
{
    if (cell_is_null(cell, column->type))
        return;
    if (column->type == GTL_TEXT)
        add_field(out, cell.text);
    else
        add_exact_number(out, column->type, cell);
}

const struct row_format csv_format = {
    .add_head = add_head,
    .row_start = "",
    .row_separator = "",
    .cell_separator = ",",
    .row_end = "\n",
    .add_cell = add_cell,
    .table_end = "",
    .document_end = "",
};
