/* x */
#pragma once

#include <sqlite3.h>

#include "query/listing.h"

enum { MODEL_TABLE_COUNT = 6 };

struct model_table {
    const char *name;
    unsigned needs;               /* whichever of its columns are filled */
    enum subject subject;         /* whose fields are its columns, unless it has its own: */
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
 * Chooses what is to be filled, and adds that to the query's needs: the tables and columns that
 * `sql` can read, or all if it is NULL.
 */
gtl_error *store_plan(struct store *store, gtl_query *query, const char *sql);
/*
 * Makes every table, in a transaction that store_commit ends. With "" as the path, the database is
 * in memory until it outgrows that, and then in a file without a name.
 */
gtl_error *store_open(struct store *store, const char *path);
void store_close(struct store *store);

gtl_error *store_add(struct store *store, struct view *view);
gtl_error *store_add_table(struct store *store, const gtl_table *table);
gtl_error *store_commit(struct store *store);

/* The database's latest failure. */
RETURNS_ERROR gtl_error *store_error(const struct store *store);
