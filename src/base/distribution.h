/* This file keeps durations as value-count pairs, which are compact and give exact medians. */
#pragma once

#include "base/vec.h"

struct value_count {
    int64_t value;
    int64_t count;
};

/* In a large distribution, values below this are counted in place instead of being sorted. */
#define COUNTED_VALUES 32768

/* A zeroed distribution is empty. */
struct distribution {
    VEC(int64_t) loose;   /* added, but not yet in `pairs` */
    VEC(uint32_t) counts; /* likewise, counted by value; empty, or COUNTED_VALUES long */
    VEC(struct value_count) pairs;
    size_t settled; /* how many leading pairs are sorted and distinct */
};

/* These return false when out of memory. Values are not negative. */
static inline bool distribution_add(struct distribution *distribution, int64_t value)
{
    if ((uint64_t)value < distribution->counts.count)
        return ++distribution->counts.items[value];
    return vec_push(&distribution->loose, value) &&
           (distribution->loose.count < COUNTED_VALUES / 2 ||
            vec_extend_to(&distribution->counts, COUNTED_VALUES));
}

bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count);
/* Leaves everything in `pairs`, sorted and distinct. */
bool distribution_settle(struct distribution *distribution);
void distribution_free(struct distribution *distribution);
