/*
 * This folder gives `sql` and `export` their tables, which are the same for every format. schema.c
 * defines them and makes their rows. store.c keeps the columns that a statement reads (column.h),
 * and SQLite sees those as virtual tables (virtual_table.c). For each use of a table, access.c
 * chooses how its rows are found, so that joins search an index (row_index.h).
 */
#pragma once

#include <sqlite3.h>

#include "query/listing.h"
#include "query/sqlite/column.h"

enum {
    MODEL_TABLE_COUNT = 6,
    MOST_COLUMNS = 63 /* that SQLite's mask of used columns tells apart */
};

struct stored_table;

struct model_table {
    const char *name;
    unsigned needs;            /* needed even if only one column is filled */
    enum subject subject;      /* its fields are the first columns, unless it is SUBJECT_EVENTS */
    const struct field *extra; /* further columns, which have no getter; ends without a name */
    gtl_error *(*add_rows)(struct stored_table *table, struct view *view,
                           const struct excerpt *excerpt);
};

extern const struct model_table model_tables[MODEL_TABLE_COUNT];

struct stored_table {
    const struct model_table *model;
    struct field_list fields;                          /* all its columns */
    uint64_t used;                                     /* a bit for each that a statement reads */
    size_t rows;                                       /* once it is filled */
    const struct stored_column *columns[MOST_COLUMNS]; /* NULL for those that are not used */
    struct stored_column *own[MOST_COLUMNS];           /* those of them that are not in a cache */
    /* These are made when a search first needs them. */
    struct stored_column *rowids;
    struct stored_column *in_lower_case[MOST_COLUMNS];
};

/* Columns to search by, of a table that is filled. They are NULL when out of memory. */
const struct stored_column *table_rowids(struct stored_table *table);
const struct stored_column *table_in_lower_case(struct stored_table *table, size_t column);

/* A zeroed store is closed. */
struct store {
    gtl_query *query;
    sqlite3 *database;
    struct stored_table tables[MODEL_TABLE_COUNT];
    int64_t sqlite_bytes; /* what SQLite held in the whole process at the last poll */
    gtl_error *failure;   /* why a statement was stopped from our side, or NULL */
};

/* Lists the columns of every table. The other functions need this first. */
gtl_error *store_init(struct store *store, gtl_query *query);
void store_close(struct store *store);

/*
 * Opens a database, which is temporary if `path` is "", and adds the tables to its schema "main" or
 * "temp". Compiling a statement then marks the columns that it reads as used.
 */
gtl_error *store_open(struct store *store, const char *path, const char *schema);
/* Adds what the used columns need to the query's needs. */
void store_declare_needs(const struct store *store);
/*
 * Takes used columns from the run's cache. If it has them all, their notes become the run's, and
 * nothing need be read.
 */
gtl_error *store_recall(struct store *store, gtl_table *notes, bool *is_complete);
/* Adds a profile's rows to the used columns that were not recalled. */
gtl_error *store_add(struct store *store, struct view *view);
/*
 * Makes the tables readable, and lets statements be stopped by store_must_stop. With `notes`, it
 * offers the new columns to the run's cache.
 */
gtl_error *store_finish(struct store *store, const gtl_table *notes);
/* Empties the tables. */
void store_clear(struct store *store);

/* Appends the names and types of columns as CREATE TABLE takes them, in parentheses. */
void describe_columns(struct text *sql, const struct field_list *fields);
/* Runs the statements in `script`, and frees it. */
gtl_error *store_execute(struct store *store, struct text *script);
/* The database's latest failure. */
RETURNS_ERROR gtl_error *store_error(struct store *store);

gtl_error *add_virtual_tables(struct store *store, const char *schema);
/* Long work calls this now and then. If the run is cancelled or too large, it sets `failure`. */
int store_must_stop(void *store);
