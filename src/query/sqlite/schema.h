/* The model as tables: the same for every format, with names spelled out. */
#pragma once

#include "base/table.h"
#include "view/selected_events.h"

enum { MODEL_TABLE_COUNT = 6 };

struct model_table {
    const char *name;
    unsigned needs;
    void (*add_columns)(gtl_table *table);
    gtl_error *(*add_rows)(gtl_table *table, struct view *view, const struct excerpt *excerpt,
                           int64_t first_range_id);
};

extern const struct model_table model_tables[MODEL_TABLE_COUNT];
