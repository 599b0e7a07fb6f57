/* A table is a result, in typed columns and rows. Analyses fill tables; writers print them. */
#pragma once

#include <math.h>

#include "base/pool.h"
#include "base/units.h"

/* This decides when text output, which has little room, shows a column. Other formats show all. */
enum prominence {
    SHOW_ALWAYS,
    SHOW_IF_VARIED, /* unless every row has the same value */
    SHOW_IF_ROOM,   /* dropped from the right when the terminal is narrow */
    SHOW_IF_WIDE,   /* like SHOW_IF_ROOM, but dropped first */
    SHOW_ON_REQUEST,
    SHOW_BELOW,   /* a sentence, on lines of its own under its row */
    SHOW_AS_MARK, /* a boolean that puts "~" before the sampled values of its row */
};

struct column {
    const char *name;
    enum gtl_type type;
    enum gtl_unit unit;
    enum prominence prominence;
    bool is_sampled;       /* a mean of samples */
    bool is_change;        /* text output puts "+" before positive values */
    const char *null_text; /* what null means here, if not "unknown" */
};

#define COLUMN(name, type, unit, prominence)             \
    {                                                    \
        name, type, unit, prominence, false, false, NULL \
    }
#define TEXT_COLUMN(name, prominence) COLUMN(name, GTL_TEXT, GTL_UNIT_NONE, prominence)
#define ID_COLUMN(name, prominence) COLUMN(name, GTL_INTEGER, GTL_UNIT_NONE, prominence)
#define FLAG_COLUMN(name, prominence) COLUMN(name, GTL_BOOLEAN, GTL_UNIT_NONE, prominence)
#define COUNT_COLUMN(name, prominence) COLUMN(name, GTL_INTEGER, GTL_UNIT_COUNT, prominence)
#define NS_COLUMN(name, prominence) COLUMN(name, GTL_INTEGER, GTL_UNIT_NS, prominence)
#define REAL_NS_COLUMN(name, prominence) COLUMN(name, GTL_REAL, GTL_UNIT_NS, prominence)
#define TIME_COLUMN(name, prominence) COLUMN(name, GTL_INTEGER, GTL_UNIT_TIME, prominence)
#define BYTES_COLUMN(name, prominence) COLUMN(name, GTL_INTEGER, GTL_UNIT_BYTES, prominence)
#define RATE_COLUMN(name, prominence) COLUMN(name, GTL_REAL, GTL_UNIT_BYTES_PER_SECOND, prominence)
#define PERCENT_COLUMN(name, prominence) COLUMN(name, GTL_REAL, GTL_UNIT_PERCENT, prominence)

struct gtl_table {
    const char *name;
    VEC(struct column) columns;
    VEC(gtl_cell) cells;
    struct pool strings; /* owns column names and text cells */
    size_t omitted;      /* rows left out by table_keep_first */
    bool is_tree;        /* text output indents "name" by "depth" */
    bool borrows_text;   /* text cells are not copied: they outlive the table, one pointer each */
    bool failed;         /* out of memory */
    /* If set, this is called every 2,048 rows, to write or drop the rows so far. */
    gtl_error *(*drain)(void *context, gtl_table *table);
    void *drain_context;
};

void table_free(gtl_table *table);

void table_add_column(gtl_table *table, struct column column);
void table_add_columns(gtl_table *table, const struct column *columns, size_t count);
/* NO_INDEX when there is no such column. */
size_t table_column(const gtl_table *table, const char *name);

/* To add a row, call one of these for each column in order, and then table_end_row. */
void table_add_text(gtl_table *table, const char *text);

static inline void table_add_integer(gtl_table *table, int64_t value)
{
    if (!vec_push(&table->cells, (gtl_cell){.integer = value}))
        table->failed = true;
}

static inline void table_add_real(gtl_table *table, double value)
{
    if (!vec_push(&table->cells, (gtl_cell){.real = value}))
        table->failed = true;
}

gtl_error *table_end_row(gtl_table *table);

/* Fills the columns from `first` on with the cells that have the same names in a row of `from`. */
void table_copy_cells(gtl_table *table, size_t first, const gtl_table *from, size_t row);
/* Adds the rows of `from`, which has a column for each of the table's. */
gtl_error *table_copy_rows(gtl_table *table, const gtl_table *from);

/* The cell of a column that the caller knows to exist. */
gtl_cell table_cell(const gtl_table *table, size_t row, const char *column);
bool cell_is_null(gtl_cell cell, enum gtl_type type);
/* Nulls come last, and numbers within text compare by value. */
int compare_cells(gtl_cell a, gtl_cell b, enum gtl_type type);
/* The same, in rising order for a direction of 1, and in falling order for -1. */
int compare_in_direction(gtl_cell a, gtl_cell b, enum gtl_type type, int direction);

/* A stable sort by one column, with nulls last. */
gtl_error *table_sort(gtl_table *table, size_t column, bool descending);
/* Sorts by `column`, largest first, unless it is NULL. Ties go by every column from the left. */
gtl_error *table_sort_fully(gtl_table *table, const char *column);
void table_keep_first(gtl_table *table, size_t rows);

static inline double percent_of(int64_t part, int64_t whole)
{
    return whole > 0 && part != UNKNOWN ? 100.0 * (double)part / (double)whole : NAN;
}

/* The column's name without its unit suffix, since the formatted values show their units. */
struct slice column_heading(const struct column *column);
/* The same, but the whole name if another of the `chosen` columns has that heading too. */
struct slice heading_among(const gtl_table *table, size_t index, const size_t *chosen,
                           size_t count);
/* Decides by the column's prominence and its first `rows` values. */
bool column_is_worth_showing(const gtl_table *table, size_t rows, size_t index);
/* Formats a number, boolean or null for people. It does not take text. */
struct readable readable_cell(const gtl_table *table, size_t row, const struct column *column,
                              gtl_cell cell);
