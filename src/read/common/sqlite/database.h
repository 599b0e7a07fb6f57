/* Read-only access to SQLite files, by the names of tables and columns. */
#pragma once

#include "base/slice.h"
#include "read/common/sqlite/value.h"

struct database;

/* Never writes to the file or beside it. */
gtl_error *database_open(const char *path, struct database **database);
void database_close(struct database *database);

/* `*` may stand in the name. */
bool database_has_table(struct database *database, const char *pattern);

struct scan {
    const char *table;
    /* Ends in NULL. A column that the table lacks reads as NULL, unless its name ends in "!". */
    const char *const *columns;
    row_fn *take_row;
    void *context;
};

/*
 * Passes on every row, in order; a missing table has none. Rows on corrupt or missing pages are
 * passed over and counted in the database's damage.
 */
gtl_error *database_scan(struct database *database, const struct scan *scan);

struct scan_options {
    size_t threads;
    bool library_only; /* never walk the pages ourselves */
    gtl_error *(*advance)(void *context, uint64_t bytes);
    void *context;
};

void database_configure(struct database *database, struct scan_options options);

struct database_damage {
    bool is_cut;
    int64_t pages;
    char first_table[64];
    uint32_t first_page; /* 0 when not known */
};

const struct database_damage *database_damage(const struct database *database);
