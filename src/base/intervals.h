/* The length of the union of many stretches of one list of intervals, in n log n for all. */
#pragma once

#include "base/arena.h"

struct interval {
    int64_t start;
    int64_t end;
};

struct union_query {
    uint32_t first; /* the intervals [first, end) */
    uint32_t end;
    int64_t length; /* the answer */
};

gtl_error *measure_unions(const struct interval *intervals, size_t count,
                          struct union_query *queries, size_t query_count, struct arena *arena);
