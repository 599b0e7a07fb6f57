/*
 * This file keeps different names from looking the same in a table for people. Kernels often share
 * a short name, and long names become equal when their middle is cut out. Such names are followed
 * by the words that tell them apart, as in `gemm [half]` and `gemm [float]`, or by `#1` and `#2`
 * where even those do not fit.
 */
#pragma once

#include "base/table.h"
#include "base/terminal.h"

struct name_column {
    const gtl_table *table;
    size_t rows; /* how many are shown */
    size_t column;
    size_t width;
    bool unicode;
    bool is_indented; /* by the column "depth", as in a tree */
};

/*
 * Returns the escaped text of each row, at most `width` wide, or NULL for a null cell. The array
 * and the texts are in `arena`. Returns NULL when out of memory.
 */
const char **fit_names(struct name_column column, struct arena *arena);
