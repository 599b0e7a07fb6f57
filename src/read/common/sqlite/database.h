/*
 * This folder reads SQLite tables by the names of their columns, and never writes to the file. It
 * decodes the pages itself, in parallel, and uses the SQLite library for the schema and for unusual
 * tables.
 */
#pragma once

#include <math.h>

#include "base/pool.h"

#define MOST_SCANNED_COLUMNS 32

enum db_type { DB_NULL, DB_INTEGER, DB_REAL, DB_TEXT };

/* Blobs are given as text. Text is valid only during the call that passes it. */
struct db_value {
    union {
        int64_t integer;
        double real;
        const char *text;
    };
    uint32_t length;
    enum db_type type;
};

typedef gtl_error *row_fn(void *context, const struct db_value *row);

/* UNKNOWN gives NULL. */
static inline struct db_value db_integer_of(int64_t integer)
{
    return (struct db_value){.integer = integer, .type = integer == UNKNOWN ? DB_NULL : DB_INTEGER};
}

static inline struct db_value db_text_of(struct slice text)
{
    return (struct db_value){.text = text.start, .length = (uint32_t)text.length, .type = DB_TEXT};
}

/* UNKNOWN unless the value is a whole number. */
static inline int64_t db_integer(struct db_value value)
{
    if (value.type == DB_INTEGER)
        return value.integer;
    bool is_whole = value.type == DB_REAL && value.real > -0x1p53 && value.real < 0x1p53 &&
                    value.real == (double)(int64_t)value.real;
    return is_whole ? (int64_t)value.real : UNKNOWN;
}

/* NaN unless the value is a number. */
static inline double db_real(struct db_value value)
{
    return value.type == DB_REAL      ? value.real
           : value.type == DB_INTEGER ? (double)value.integer
                                      : NAN;
}

/* Empty unless the value is text. */
static inline struct slice db_text(struct db_value value)
{
    return value.type == DB_TEXT ? (struct slice){value.text, value.length} : slice_of("");
}

struct database;

/* Never writes to the file or beside it. */
gtl_error *database_open(const char *path, struct database **database);
void database_close(struct database *database);

/* The pattern may contain `*`. */
bool database_has_table(struct database *database, const char *pattern);
/* The name of a table, or NULL past the last. */
const char *database_table_at(const struct database *database, size_t index);
/* Adds the names of a table's columns to `names`, in order. */
gtl_error *database_list_columns(struct database *database, const char *table, struct pool *names);

struct scan {
    const char *table;
    /* Ends in NULL. A column that the table lacks reads as NULL, unless its name ends in "!". */
    const char *const *columns;
    row_fn *take_row;
    void *context;
    bool is_sample; /* of a long table, only pages that are spread through it need be read */
};

/*
 * Calls `take_row` for each row, in order; a missing table has none. Rows on corrupt or missing
 * pages are skipped, and counted in database_damage unless the scan is a sample.
 */
gtl_error *database_scan(struct database *database, const struct scan *scan);

/* Calls database_scan with the names of the columns as the last arguments. */
#define scan_table(database, table, take_row, context, ...) \
    database_scan(database,                                 \
                  &(struct scan){table, DB_COLUMNS(__VA_ARGS__), take_row, context, false})
#define DB_COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct scan_options {
    size_t threads;
    bool library_only; /* read every table through the SQLite library */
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
