/* The command `sql` (sql.c) runs the user's query over the tables of query/sqlite. */
#pragma once

#include "query/sqlite/store.h"

/* Runs the statement and adds its columns and rows to `table`, which must have none yet. */
gtl_error *collect_result(const struct store *store, sqlite3_stmt *statement, gtl_table *table);

/* Adds the aggregates that SQLite lacks: median(X), percentile(X, P) and stddev(X). */
gtl_error *add_sql_statistics(struct store *store);
