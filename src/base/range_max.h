/* This segment tree finds the largest value in any part of an array in logarithmic time. */
#pragma once

#include "base/arena.h"

struct range_max {
    size_t count;
    int64_t *nodes; /* node i is the larger of 2i and 2i + 1; the values start at `count` */
};

/* Returns the array for the caller to fill before range_max_build; NULL when out of memory. */
static inline int64_t *range_max_init(struct range_max *tree, struct arena *arena, size_t count)
{
    *tree = (struct range_max){count, arena_array(arena, int64_t, 2 * count)};
    return tree->nodes ? tree->nodes + count : NULL;
}

static inline void range_max_build(struct range_max *tree)
{
    for (size_t i = tree->count; i-- > 1;)
        tree->nodes[i] = max_i64(tree->nodes[2 * i], tree->nodes[2 * i + 1]);
}

/* The largest value at the indexes [first, end), or UNKNOWN if there are none. */
static inline int64_t range_max_of(const struct range_max *tree, size_t first, size_t end)
{
    int64_t largest = UNKNOWN;
    for (first += tree->count, end += tree->count; first < end; first /= 2, end /= 2) {
        if (first % 2)
            largest = max_i64(largest, tree->nodes[first++]);
        if (end % 2)
            largest = max_i64(largest, tree->nodes[--end]);
    }
    return largest;
}

/*
 * The first index from `first` on whose value is at least `least`, or the count if there is none.
 * The count must be a power of two.
 */
static inline size_t range_max_next(const struct range_max *tree, size_t first, int64_t least)
{
    if (first >= tree->count)
        return tree->count;
    size_t node = first + tree->count;
    for (; tree->nodes[node] < least; node++) {
        while (node % 2)
            node /= 2;
        if (!node)
            return tree->count;
    }
    while (node < tree->count)
        node = 2 * node + (tree->nodes[2 * node] < least);
    return node - tree->count;
}
