/* An SQLite database with the model's tables, filled profile by profile. */
#pragma once

#include <sqlite3.h>

#include "query/sqlite/schema.h"

#define ALL_MODEL_TABLES ((1U << MODEL_TABLE_COUNT) - 1)

/* A zeroed store is closed. */
struct store {
    sqlite3 *database;
    unsigned filled; /* a bit for each table that is given rows */
    int64_t range_count;
};

/*
 * Makes every table, in a transaction that store_commit ends. With "" as the path, the database is
 * in memory until it outgrows that, and then in a file without a name.
 */
gtl_error *store_open(struct store *store, const char *path, unsigned filled);
void store_close(struct store *store);

/* Of a query that fills these tables. */
unsigned store_needs(unsigned filled);
gtl_error *store_add(struct store *store, struct view *view);
gtl_error *store_add_table(struct store *store, const gtl_table *table);
gtl_error *store_commit(struct store *store);

/* The database's latest failure. */
RETURNS_ERROR gtl_error *store_error(const struct store *store);
