/* The command `sql` (sql.c) runs the user's query over the tables of query/sqlite. */
#pragma once

#include "query/sqlite/store.h"

/* Runs the statement and adds its columns and rows to `table`, which must have none yet. */
gtl_error *collect_result(struct store *store, sqlite3_stmt *statement, gtl_table *table);

/* Adds the aggregates that SQLite lacks: median(X), percentile(X, P) and stddev(X). */
gtl_error *add_sql_statistics(struct store *store);

/*
 * Whether the statement is just `SELECT * FROM table`, or names columns in place of the star. It
 * then gives those, of which there are at most MOST_COLUMNS.
 */
bool is_plain_copy(const struct store *store, sqlite3_stmt *statement,
                   const struct stored_column **columns);
/* Fills `table`, which has no rows yet, from one stored column for each of its own. */
gtl_error *copy_stored_columns(gtl_table *table, const struct stored_column *const *columns);
