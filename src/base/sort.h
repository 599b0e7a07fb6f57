/* The sorts in this file are stable, and return false when out of memory. */
#pragma once

#include <string.h>

#include "base/base.h"

typedef bool sorts_before_fn(const void *a, const void *b, const void *context);

/* A radix sort, for values that are not negative. */
bool sort_durations(int64_t *values, size_t count);

/* Merges the sorted runs [first, middle) and [middle, end) in place. */
static ALWAYS_INLINE void merge_runs(char *first, char *middle, const char *end, char *spare,
                                     size_t size, sorts_before_fn *before, const void *context)
{
    if (!before(middle, middle - size, context))
        return;
    /* What is already in place at the front stays there. */
    for (size_t count = (size_t)(middle - first) / size; count;) {
        size_t half = count / 2;
        bool stays = !before(middle, first + half * size, context);
        first += stays ? (half + 1) * size : 0;
        count = stays ? count - half - 1 : half;
    }
    const char *left = memcpy(spare, first, (size_t)(middle - first));
    const char *left_end = left + (middle - first);
    for (; left < left_end && middle < end; first += size) {
        if (before(middle, left, context)) {
            memcpy(first, middle, size);
            middle += size;
        } else {
            memcpy(first, left, size);
            left += size;
        }
    }
    memcpy(first, left, (size_t)(left_end - left));
}

/*
 * A merge sort that takes linear time on events that are nearly in order, as most are. It is
 * inlined so that the compiler specialises it for the item size and the comparison.
 */
static ALWAYS_INLINE bool sort_items(void *items, size_t count, size_t size,
                                     sorts_before_fn *before, const void *context)
{
    char *base = items;
    size_t in_order = 1;
    while (in_order < count &&
           !before(base + in_order * size, base + (in_order - 1) * size, context))
        in_order++;
    if (in_order >= count)
        return true;
    char *spare = block_zeroed(count * size);
    if (!spare)
        return false;
    /* Each pair of runs is merged as soon as both are sorted, while they are still in cache. */
    for (size_t done = 2; done < count + 2; done += 2) {
        bool is_last = done >= count;
        for (size_t run = 1; run < count && (is_last || done % (2 * run) == 0); run *= 2) {
            size_t first = (done - 2) & ~(2 * run - 1);
            if (first + run < count)
                merge_runs(base + first * size, base + (first + run) * size,
                           base + min_size(first + 2 * run, count) * size, spare, size, before,
                           context);
        }
    }
    block_free(spare, count * size);
    return true;
}

#define sort_vec(vec, before, context) \
    sort_items((vec)->items, (vec)->count, sizeof *(vec)->items, before, context)

static inline bool int64_member_before(const void *a, const void *b, const void *context)
{
    size_t offset = *(const size_t *)context;
    return *(const int64_t *)((const char *)a + offset) <
           *(const int64_t *)((const char *)b + offset);
}

/* Sorts an array of structs by `member`, which must be an int64_t. */
#define sort_by_member(items, count, member)                       \
    sort_items(items, count, sizeof *(items), int64_member_before, \
               &(const size_t){offsetof(__typeof__(*(items)), member)})
#define sort_int64s(values, count) \
    sort_items(values, count, sizeof(int64_t), int64_member_before, &(const size_t){0})

/*
 * Counts by binary search the items of a sorted array whose key is below `limit`. `key` points to
 * the first item's key, and `stride` is the size of an item.
 */
static inline size_t count_below(const int64_t *key, size_t stride, size_t count, int64_t limit)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        bool below = *(const int64_t *)((const char *)key + (low + half) * stride) < limit;
        low += below ? half + 1 : 0;
        count = below ? count - half - 1 : half;
    }
    return low;
}

/* The same, for the member `member` of an array of structs. */
#define items_below(items, count, member, limit) \
    ((count) ? count_below(&(items)->member, sizeof *(items), count, limit) : 0)
