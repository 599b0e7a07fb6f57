#pragma once

#include "base/base.h"

/* The time in which at least one of some intervals runs. They are added in order of start. */
struct coverage {
    int64_t total;
    int64_t covered_to;
};

#define NO_COVERAGE ((struct coverage){0, INT64_MIN})

static inline void cover(struct coverage *coverage, int64_t start, int64_t end)
{
    start = max_i64(start, coverage->covered_to);
    coverage->covered_to = max_i64(start, end);
    coverage->total += coverage->covered_to - start;
}
