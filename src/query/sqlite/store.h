/*
 * This folder fills an SQLite database for `sql` and `export`, one profile after another. schema.c
 * defines the tables, which are the same for every format, and store.c writes them.
 */
#pragma once

#include <sqlite3.h>

#include "query/listing.h"

enum { MODEL_TABLE_COUNT = 6 };

struct model_table {
    const char *name;
    unsigned needs;               /* needed even if only one column is filled */
    enum subject subject;         /* its fields are the columns, if `columns` is NULL */
    const struct column *columns; /* ends in one without a name; or NULL */
    gtl_error *(*add_rows)(gtl_table *table, const struct listing *listing, struct view *view,
                           const struct excerpt *excerpt);
};

extern const struct model_table model_tables[MODEL_TABLE_COUNT];

/* A zeroed store is closed. */
struct store {
    sqlite3 *database;
    bool is_filled[MODEL_TABLE_COUNT];
    struct listing listings[MODEL_TABLE_COUNT]; /* the columns that are filled */
};

/*
 * Plans to fill the tables and columns that `sql` can read, or all if it is NULL, and adds what
 * they need to the query's needs.
 */
gtl_error *store_plan(struct store *store, gtl_query *query, const char *sql);
/*
 * Creates every table, in a transaction that store_commit ends. With "" as the path, the database
 * stays in memory until it outgrows the cache, and then moves to a temporary file.
 */
gtl_error *store_open(struct store *store, const char *path);
void store_close(struct store *store);

gtl_error *store_add(struct store *store, struct view *view);
gtl_error *store_add_table(struct store *store, const gtl_table *table);
gtl_error *store_commit(struct store *store);

/* The database's latest failure. */
RETURNS_ERROR gtl_error *store_error(const struct store *store);
