/* Output for people. */
#pragma once

#include "base/terminal.h"
#include "base/units.h"
#include "write/writer.h"

void add_text_output(struct writer *writer, const gtl_table *tables, size_t count,
                     const gtl_table *notes);

struct grid_options {
    size_t most_rows;
    const size_t *shown; /* the columns, if the user chose them */
    size_t shown_count;
    const char *first_heading; /* in place of the first column's own; or NULL */
};

/* Values carry their own units, so headings drop them. */
struct slice column_heading(const struct column *column);
/* By its prominence and its first `rows` values. */
bool column_is_worth_showing(const gtl_table *table, size_t rows, size_t index);
/* Of a cell that holds no text. */
struct readable readable_cell(const gtl_table *table, size_t row, const struct column *column,
                              gtl_cell cell);

/* Aligned columns: as many as fit, with long names cut. */
void add_grid(const struct page *page, const gtl_table *table, struct grid_options options);

/* Each with its command, which is never cut, so that it can be copied. */
void add_findings(const struct page *page, const gtl_table *findings, size_t most);

/* The tables of the summary analysis. */
enum { SUMMARY_GPUS, SUMMARY_CATEGORIES, SUMMARY_KERNELS, SUMMARY_FINDINGS, SUMMARY_DEVICES };

void add_summary_screen(const struct page *page, const gtl_table *tables);

/* A line for each note, with those that many files share joined; then a count of the rest. */
void add_note_lines(const struct page *page, const gtl_table *notes, size_t most);
