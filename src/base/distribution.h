/* This file keeps durations as value-count pairs, which are compact and give exact medians. */
#pragma once

#include "base/vec.h"

struct value_count {
    int64_t value;
    int64_t count;
};

/* In a large distribution, values below this are counted in place instead of being sorted. */
#define COUNTED_VALUES 32768

/* The values of a distribution that has more than one. */
struct spread {
    VEC(int64_t) loose;   /* added, but not yet in `pairs` */
    VEC(uint32_t) counts; /* likewise, counted by value; empty, or COUNTED_VALUES long */
    VEC(struct value_count) pairs;
    size_t settled; /* how many leading pairs are sorted and distinct */
};

/* A zeroed distribution is empty. Where names are many, most have one value and allocate nothing.
 */
struct distribution {
    struct value_count only; /* unless there is a spread */
    struct spread *spread;
};

/* These return false when out of memory. Values are not negative. */
bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count);

static inline bool distribution_add(struct distribution *distribution, int64_t value)
{
    struct spread *spread = distribution->spread;
    if (!spread)
        return distribution_add_pairs(distribution, &(struct value_count){value, 1}, 1);
    if ((uint64_t)value < spread->counts.count)
        return ++spread->counts.items[value];
    return vec_push(&spread->loose, value) && (spread->loose.count < COUNTED_VALUES / 2 ||
                                               vec_extend_to(&spread->counts, COUNTED_VALUES));
}

bool distribution_settle(struct distribution *distribution);
void distribution_free(struct distribution *distribution);

/* The pairs of a settled distribution, which are sorted and distinct. */
static inline const struct value_count *distribution_pairs(const struct distribution *distribution,
                                                           size_t *count)
{
    const struct spread *spread = distribution->spread;
    *count = spread ? spread->pairs.count : distribution->only.count != 0;
    return spread ? spread->pairs.items : &distribution->only;
}

/* The value at a position in the order of all values. The distribution must be settled. */
int64_t distribution_value_at(const struct distribution *distribution, int64_t position);
