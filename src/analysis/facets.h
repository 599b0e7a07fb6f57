/* The facts about one GPU operation or API call that listings show and totals group by. */
#pragma once

#include "analysis/analysis.h"

/* Stands for the range or operator of work whose launch is not in the file. */
#define UNATTRIBUTED "(unattributed)"

struct facet {
    struct column column;
    unsigned needs;
    /* Of the operation or call with this index. Text is given as a string id of the profile. */
    int64_t (*get)(struct view *view, size_t index);
};

struct facet_list {
    const struct facet *items[48];
    size_t count;
};

/* Adds the facets of a subject in `names`, which spaces separate, unless the list has them. */
void add_facets(struct facet_list *list, enum subject subject, const char *names);

/* Adds the facets as columns of the query's first table, and asks for their needs. */
void add_facet_columns(gtl_query *query, const struct facet_list *list);

static inline void add_facet_cell(gtl_table *table, const struct facet *facet,
                                  const struct pool *strings, int64_t value)
{
    if (facet->column.type == GTL_TEXT)
        table_add_text(table, value > 0 ? pool_string(strings, (string_id)value) : NULL);
    else
        table_add_integer(table, value);
}
