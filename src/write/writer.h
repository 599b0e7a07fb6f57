/*
 * This folder prints tables as text, CSV, JSON and Markdown, and knows no command. Text is laid out
 * whole (text_output.h); the other formats are written a row at a time, so listings can stream.
 * Names come from profiles and are not trusted, so every format keeps them as mere text.
 */
#pragma once

#include <locale.h>

#include "base/table.h"
#include "base/terminal.h"

/* A finished query's tables, as they are to be printed. */
struct printout {
    const gtl_table *tables;
    size_t count;
    const gtl_table *notes;
    const size_t *shown; /* the columns of the first table, if the user chose them */
    size_t shown_count;
    size_t text_tables; /* how many of the tables text output shows */
    /* A command's own layout, for text or for Markdown; or NULL. */
    void (*render)(const struct page *page, const struct printout *printout);
    struct writer *writer; /* if set, the text of a long grid goes out as it is laid out */
};

struct writer {
    gtl_output output;
    struct text pending;
    bool has_head;
    size_t rows_written;
    locale_t locale; /* C.UTF-8, so that output does not depend on the host program's locale */
};

/* The caller frees the writer even on failure. */
gtl_error *writer_init(struct writer *writer, const gtl_output *output);
void writer_free(struct writer *writer);

/* Streams the rows that the first table has so far. Not for text, which needs all rows to align. */
gtl_error *writer_add_rows(struct writer *writer, const struct printout *printout);
gtl_error *writer_finish(struct writer *writer, const struct printout *printout);

/* Writes `pending` to the output, for commands that fill it themselves. */
gtl_error *writer_flush(struct writer *writer);
/* Does the same once enough is pending. */
gtl_error *writer_flush_if_full(struct writer *writer);
/* Writes the notes to the output's `notes` file, if it has one. `pending` must be empty. */
gtl_error *writer_add_notes(struct writer *writer, const gtl_table *notes);

/* A format that writes a row at a time. `columns` are indexes in the table's. */
struct row_format {
    void (*add_head)(struct text *out, const gtl_table *table, const size_t *columns, size_t count,
                     bool is_first_table);
    const char *row_start;
    const char *row_separator; /* before each row but the first */
    const char *cell_separator;
    const char *row_end;
    void (*add_cell)(struct text *out, const struct column *column, gtl_cell cell);
    const char *table_end;
    const char *document_end;
    bool holds_all_tables;
    bool holds_notes;
};

extern const struct row_format csv_format, json_format, markdown_format;

void add_markdown_text(struct text *out, const char *text);
void add_json_string(struct text *out, const char *text);
/* Reals follow the thread's locale, which has to be the writer's. */
void add_json_value(struct text *out, enum gtl_type type, gtl_cell cell);
/* Adds a number at full precision, or a boolean. The cell must not be text or null. */
void add_exact_number(struct text *out, enum gtl_type type, gtl_cell cell);
