/* This file keeps durations as value-count pairs, which are compact and give exact medians. */
#pragma once

#include "base/vec.h"

struct value_count {
    int64_t value;
    int64_t count;
};

/* In a large distribution, values below this are counted in place instead of being sorted. */
#define COUNTED_VALUES 32768

/* The values of a distribution that has more than one, in a block of their own size. */
struct spread {
    uint32_t count;
    uint32_t capacity;
    uint32_t settled; /* how many leading pairs are sorted and distinct */
    struct value_count pairs[];
};

/* This takes the values of a distribution that gets many, until it is settled. */
struct intake {
    VEC(int64_t) loose;
    VEC(uint32_t) counts; /* by value; empty, or COUNTED_VALUES long */
};

/* A zeroed distribution is empty. Where names are many, most have one value and no spread. */
struct distribution {
    struct spread *spread;
    union {
        struct value_count only; /* without a spread */
        struct intake *intake;   /* with one; or NULL */
    };
};

/* These return false when out of memory. Values are not negative. */
bool distribution_add_pairs(struct distribution *distribution, const struct value_count *pairs,
                            size_t count);
bool distribution_add_to_few(struct distribution *distribution, int64_t value);

static inline bool distribution_add(struct distribution *distribution, int64_t value)
{
    struct intake *intake = distribution->spread ? distribution->intake : NULL;
    if (!intake)
        return distribution_add_to_few(distribution, value);
    if ((uint64_t)value < intake->counts.count)
        return ++intake->counts.items[value];
    return vec_push(&intake->loose, value) && (intake->loose.count < COUNTED_VALUES / 2 ||
                                               vec_extend_to(&intake->counts, COUNTED_VALUES));
}

bool distribution_settle(struct distribution *distribution);
void distribution_free(struct distribution *distribution);

/* The pairs of a settled distribution, which are sorted and distinct. */
static inline const struct value_count *distribution_pairs(const struct distribution *distribution,
                                                           size_t *count)
{
    const struct spread *spread = distribution->spread;
    *count = spread ? spread->count : distribution->only.count != 0;
    return spread ? spread->pairs : &distribution->only;
}

/* The value at a position in the order of all values. The distribution must be settled. */
int64_t distribution_value_at(const struct distribution *distribution, int64_t position);
