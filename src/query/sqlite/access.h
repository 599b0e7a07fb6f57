/*
 * An access is the way in which one use of a table in a statement finds its rows. SQLite offers the
 * comparisons that it could leave to us, and the order that it would like. It tests the rows that
 * we give again, so a comparison that we cannot express as bounds only costs time.
 */
#pragma once

#include "query/sqlite/row_index.h"
#include "query/sqlite/store.h"

#define MOST_TERMS 32

/* One comparison of a column with a value that SQLite will give. */
struct term {
    const struct stored_column *column;
    unsigned char op; /* an SQLITE_INDEX_CONSTRAINT_ value */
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
    size_t searches;
    struct row_index index;
};

/* Fills a zeroed access, and tells SQLite what it does and costs. */
void choose_access(struct access *access, const struct stored_table *table,
                   sqlite3_index_info *offer);

/*
 * The values of the column that can pass a term. Returns false, with bounds that allow all, if that
 * depends on how SQLite converts between text and numbers.
 */
bool term_bounds(const struct term *term, sqlite3_value *value, struct bounds *bounds);
