/* The facts about one GPU operation or API call that listings show and totals group by. */
#pragma once

#include "query/analysis.h"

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
/* Of the operation or call with this index. */
void add_facet_cells(gtl_table *table, const struct facet_list *list, struct view *view,
                     size_t index);
