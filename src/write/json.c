/* This file writes tables as one JSON object, with a list of rows for each. */
#include "base/utf8.h"
#include "write/writer.h"

/* More control characters are escaped than JSON requires, to make the output safe in terminals. */
void add_json_string(struct text *out, const char *text)
{
    const char *at = text;
    /* Most names need no escapes, and are short. */
    while (*at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\')
        at++;
    text_add_char(out, '"');
    text_add_slice(out, slice_between(text, at));
    while (*at) {
        const char *special = at + strcspn(at, "\"\\");
        while (at < special) {
            const char *plain = at;
            at = skip_printable_ascii(at, special);
            text_add_slice(out, slice_between(plain, at));
            if (at == special)
                break;
            uint32_t code = utf8_next(&at, special);
            if (is_control_code(code))
                text_printf(out, "\\u%04x", code);
            else
                utf8_add(out, code);
        }
        if (*at) {
            text_add_char(out, '\\');
            text_add_char(out, *at++);
        }
    }
    text_add_char(out, '"');
}

static void add_head(struct text *out, const gtl_table *table, const size_t *columns, size_t count,
                     bool is_first_table)
{
    (void)columns, (void)count;
    text_printf(out, "%s\"%s\": [", is_first_table ? "{" : ",\n", table->name);
}

void add_json_value(struct text *out, enum gtl_type type, gtl_cell cell)
{
    if (cell_is_null(cell, type) || (type == GTL_REAL && isinf(cell.real)))
        text_add(out, "null");
    else if (type == GTL_TEXT)
        add_json_string(out, cell.text);
    else
        add_exact_number(out, type, cell);
}

static void add_cell(struct text *out, const struct column *column, gtl_cell cell)
{
    add_json_string(out, column->name);
    text_add(out, ": ");
    add_json_value(out, column->type, cell);
}

const struct row_format json_format = {
    .add_head = add_head,
    .row_start = "\n  {",
    .row_separator = ",",
    .cell_separator = ", ",
    .row_end = "}",
    .add_cell = add_cell,
    .table_end = "\n]",
    .document_end = "}\n",
    .holds_all_tables = true,
    .holds_notes = true,
};
