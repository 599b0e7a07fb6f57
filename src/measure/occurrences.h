/* This file lists the selected ranges of one role, in the order in which listings show them. */
#pragma once

#include "view/view.h"

struct occurrence {
    uint32_t range;
    uint32_t number; /* among all ranges of its name in its process, selected or not */
};

/* The list is sorted by start, and lives in `arena`. */
gtl_error *list_occurrences(const struct view *view, enum role role, struct arena *arena,
                            struct occurrence **occurrences, size_t *count);
