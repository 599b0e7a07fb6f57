/*
 * An aggregate with a row for each name may have millions, and as a table they would take more
 * memory than the profile did. So its `finish` only plans them. They are sorted and cut as a list
 * of numbers, and only those that are left are made: a few at a time, if they are being written.
 */
#pragma once

#include "query/analysis.h"

/*
 * Adds the cells of one item to the query's first table, and ends the row. It may be called for an
 * item many times, until the run is destroyed. Texts must last as long, as the reduction's do.
 */
typedef gtl_error *add_item_fn(gtl_query *query, const struct query_results *results, size_t item);

/*
 * Plans a row for each of `count` items, in the order that table_sort_fully gives for `column`,
 * or in their own order if that is NULL.
 */
gtl_error *plan_rows(gtl_query *query, const struct query_results *results, add_item_fn *add_item,
                     size_t count, const char *column);

/* The rest is for the run, and needs `query->planned`. */

size_t planned_row_count(const gtl_query *query);
/* Like table_sort and then table_keep_first. With NO_INDEX as the column, it only cuts. */
gtl_error *sort_planned_rows(gtl_query *query, size_t column, bool descending, size_t kept);
/* Replaces the rows of the first table with the planned rows [first, end). */
gtl_error *load_planned_rows(gtl_query *query, size_t first, size_t end);
/* Puts all the rows in the first table, which ends the plan. */
gtl_error *make_planned_rows(gtl_query *query);
