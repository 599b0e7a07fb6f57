/* This file lays tables out as text for people. Commands build their own screens from it. */
#pragma once

#include "write/writer.h"

/* Adds the default layout: the rows as a grid, any further tables, and the notes. */
void add_text_output(const struct page *page, const struct printout *printout);
/* Adds the first table, a line that counts the rows left out, and a hint if --fold would help. */
void add_rows_grid(const struct page *page, const struct printout *printout);

struct grid_options {
    size_t most_rows;
    const size_t *shown; /* the columns, if the user chose them */
    size_t shown_count;
    const char *first_heading; /* in place of the first column's own; or NULL */
    struct writer *writer;     /* as in a printout */
};

/* Adds as many aligned columns as fit, and cuts long names so that they stay distinct. */
void add_grid(const struct page *page, const gtl_table *table, struct grid_options options);

/* These say how to ask for every row, and for JSON, in the words of the page's reader. */
static inline const char *top_0_words(const struct page *page)
{
    return page->is_for_python ? "top=0" : "--top 0";
}

static inline const char *json_words(const struct page *page)
{
    return page->is_for_python ? "to_text(\"json\")" : "--format json";
}

/* Adds up to `most` lines of notes and counts the rest. Many notes of one kind share a line. */
void add_note_lines(const struct page *page, const gtl_table *notes, size_t most);
