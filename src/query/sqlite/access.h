/*
 * An access is the way in which one use of a table in a statement finds its rows. SQLite offers the
 * comparisons that it could leave to us, and the order that it would like. Unless told not to, it
 * tests the rows that we give again, so bounds that are too wide only cost time.
 */
#pragma once

#include "query/sqlite/row_index.h"
#include "query/sqlite/store.h"

#define MOST_TERMS 32

/* One comparison of a column with a value that SQLite will give. */
struct term {
    const struct stored_column *column;
    unsigned char op;           /* an SQLITE_INDEX_CONSTRAINT_ value */
    bool ignores_case;          /* `column` is then a copy in lower case */
    double variety;             /* of the column, if the value is not a literal; more for a time */
    struct bounds first_bounds; /* those of the literal, or of the first search */
    bool has_changed;           /* since then. The bounds of a window such as 2 * 1e9 never do. */
};

struct access {
    struct term terms[MOST_TERMS];
    size_t term_count;
    size_t literal_count; /* the first terms, whose values never change */

    /*
     * The keys are the columns that must equal something, and then either the order that SQLite
     * wants or a column with bounds. The first key of the order may have bounds too.
     */
    struct index_layout layout;
    size_t equal_keys;
    size_t searched_keys;
    bool is_ordered;

    /* The first search scans the table. Only a second one, as in a join, pays for the index. */
    bool has_scanned;
    bool has_index;
    struct row_index index;
};

/* Fills a zeroed access, and tells SQLite what it does and costs. */
gtl_error *choose_access(struct access *access, struct stored_table *table,
                         sqlite3_index_info *offer);
/*
 * Call this before each search, with a condition for each term. It builds the index when that is
 * first needed, and again if the search shows that other columns would narrow it more.
 */
gtl_error *update_index(struct access *access, const struct condition *conditions, size_t rows);

/*
 * The values of the column that can pass a term. Returns false, with bounds that allow all, if that
 * depends on how SQLite converts between text and numbers.
 */
bool term_bounds(const struct term *term, sqlite3_value *value, struct bounds *bounds);
