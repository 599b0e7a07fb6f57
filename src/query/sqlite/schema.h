/* This file describes the tables that `sql` and a database export have, whatever the input. */
#pragma once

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
