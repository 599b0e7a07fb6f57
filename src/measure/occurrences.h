/* The selected ranges of one role, in the order in which listings show them. */
#pragma once

#include "query/analysis.h"

struct occurrence {
    uint32_t range;
    uint32_t number; /* among all ranges of its name in its process, selected or not */
};

/* By start, in the view's arena. */
gtl_error *list_occurrences(struct view *view, enum role role, struct occurrence **occurrences,
                            size_t *count);

/* name, domain, file, rank, thread, depth, occurrence, start_ns, duration_ns; needs NEED_NESTING */
void add_occurrence_columns(gtl_table *table);
void add_occurrence_cells(gtl_table *table, const struct view *view, struct occurrence occurrence);

static inline enum role role_of_subject(enum subject subject)
{
    return subject == SUBJECT_OPERATORS ? ROLE_OPERATOR : ROLE_USER_RANGE;
}

/* `ranges --each`, which `ranges` hands over to. */
gtl_error *prepare_each_range(gtl_query *query);
