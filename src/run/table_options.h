/* --sort, --top and --show, which act on a query's first table. */
#pragma once

#include "query/analysis.h"

struct shaping {
    size_t sort_column; /* NO_INDEX to keep the analysis's order */
    bool descending;
    bool has_top;
    size_t top; /* SIZE_MAX for all rows */
};

/* Also keeps a listing from gathering rows that --top will drop. */
gtl_error *shaping_prepare(struct shaping *shaping, gtl_query *query);
void shaping_set_top(struct shaping *shaping, gtl_query *query, size_t rows);
/* Once the query has finished. */
gtl_error *shaping_finish(struct shaping *shaping, gtl_query *query);
