/* This file writes tables as Markdown, with every name escaped so that it stays text. */
#include "write/writer.h"

/* Underscores inside a word are not escaped: Markdown ignores them, and kernel names have many. */
void add_markdown_text(struct text *out, const char *text)
{
    struct text printable = {0};
    text_add_printable(&printable, slice_of(text));
    const char *start = text_string(&printable);
    for (const char *at = start; *at; at++) {
        bool in_word = at > start && is_word_char(at[-1]) && at[-1] != '_' && is_word_char(at[1]) &&
                       at[1] != '_';
        bool starts_link = (*at == ':' && at[1] == '/') ||
                           (*at == '.' && at - start >= 3 && starts_with(at - 3, "www"));
        if (*at == '<' || *at == '>' || *at == '&')
            text_add(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
        else if (strchr("\\`*[]|~$#@!", *at) || (*at == '_' && !in_word) || starts_link)
            text_printf(out, "\\%c", *at);
        else
            text_add_char(out, *at);
    }
    out->failed |= printable.failed;
    text_free(&printable);
}

static void add_head(struct text *out, const gtl_table *table, const size_t *columns, size_t count,
                     bool is_first_table)
{
    if (!is_first_table)
        text_printf(out, "\n**%s**\n\n", table->name);
    for (size_t i = 0; i < count; i++) {
        text_add(out, "| ");
        add_markdown_text(out, table->columns.items[columns[i]].name);
        text_add(out, " ");
    }
    text_add(out, "|\n");
    for (size_t i = 0; i < count; i++)
        text_add(out, table->columns.items[columns[i]].type == GTL_TEXT ? "|---" : "|--:");
    text_add(out, "|\n");
}

static void add_cell(struct text *out, const struct column *column, gtl_cell cell)
{
    if (cell_is_null(cell, column->type))
        return;
    if (column->type == GTL_TEXT)
        add_markdown_text(out, cell.text);
    else if (column->type == GTL_REAL)
        text_add(out, readable_fixed(cell.real, column->unit == GTL_UNIT_NONE ? 3 : 1).text);
    else
        add_exact_number(out, column->type, cell);
}

const struct row_format markdown_format = {
    .add_head = add_head,
    .row_start = "| ",
    .row_separator = "",
    .cell_separator = " | ",
    .row_end = " |\n",
    .add_cell = add_cell,
    .table_end = "",
    .document_end = "",
    .holds_all_tables = true,
};
