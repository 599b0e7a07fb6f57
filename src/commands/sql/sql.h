/* The command `sql` (sql.c) runs the user's query over the tables of query/sqlite. */
#pragma once

#include "query/sqlite/store.h"

/* The query's state. */
struct sql {
    struct store store;
    const struct stored_column *copied[MOST_COLUMNS]; /* those that a plain copy shows */
};

/* Gives `table`, which has no columns yet, those of the statement. They have no type so far. */
gtl_error *add_result_columns(sqlite3_stmt *statement, gtl_table *table);
/* Also gives the column the unit that its name implies. */
void set_result_type(struct column *column, enum gtl_type type);
/* Runs the statement, adds its rows to the table, and sets the types of the columns. */
gtl_error *collect_result(struct store *store, sqlite3_stmt *statement, gtl_table *table);

/*
 * Whether the statement is just `SELECT * FROM table`, or names columns in place of the star. It
 * then fills `copied`.
 */
bool is_plain_copy(struct sql *sql, sqlite3_stmt *statement);
/* Takes the place of collect_result. The store must stay open, as rows are made on demand. */
gtl_error *plan_plain_copy(gtl_query *query, const struct query_results *results);

/* Adds the aggregates that SQLite lacks: median(X), percentile(X, P) and stddev(X). */
gtl_error *add_sql_statistics(struct store *store);
