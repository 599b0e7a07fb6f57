/* A comparison for people: on a terminal, or as a comment on a pull request. */
#pragma once

#include "base/terminal.h"
#include "write/writer.h"

/* The tables of the diff analysis. */
enum {
    COMPARISON_ROWS,
    COMPARISON_HEADLINE,
    COMPARISON_MEASURES,
    COMPARISON_STALLS,
    COMPARISON_GATE
};

/* What stands above and below the rows. */
void add_comparison_head(const struct page *page, const gtl_table *tables);
void add_comparison_foot(const struct page *page, const gtl_table *tables);

void add_comparison_comment(struct writer *writer, const gtl_table *tables, const gtl_table *notes);
