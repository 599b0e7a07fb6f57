/* A table keeps its cells by rows. These functions copy them into columns, for data frames. */
#pragma once

#include "analyse.h"

struct column_copy {
    gtl_cell *cells; /* the caller's memory, with room for every row */
    /* Each text cell becomes an id in this pool, or 0 for null. The caller frees the pool. */
    struct pool texts;
};

/* Called on any thread, once a column has been copied. It returns false if out of memory. */
typedef bool column_fn(void *context, size_t position, const struct column_copy *copy);

/*
 * Fills one copy for each of the table's columns, in parallel and without the GIL. `finish` may be
 * NULL. On failure it returns false with an exception set.
 */
bool copy_columns(const Table *table, struct column_copy *copies, column_fn *finish, void *context);
