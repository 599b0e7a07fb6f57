/* The sorts in this file are stable, and return false when out of memory. */
#pragma once

#include <limits.h>
#include <string.h>

#include "base/base.h"

typedef bool sorts_before_fn(const void *a, const void *b, const void *context);

/* A radix sort, for values that are not negative. */
bool sort_durations(int64_t *values, size_t count);

/* Sorts such values, and counts the different ones. Gives 0 when out of memory. */
size_t count_distinct(int64_t *values, size_t count);

struct sort_room {
    char *items;
    size_t capacity; /* in bytes */
};

bool grow_sort_room(struct sort_room *room, size_t size);

/* Merges the sorted runs [first, middle) and [middle, end), with room for the shorter of them. */
static ALWAYS_INLINE bool merge_runs(char *first, char *middle, char *end, struct sort_room *room,
                                     size_t size, sorts_before_fn *before, const void *context)
{
    if (!before(middle, middle - size, context))
        return true;
    /* What is already in place at the front stays there. */
    for (size_t count = (size_t)(middle - first) / size; count;) {
        size_t half = count / 2;
        bool stays = !before(middle, first + half * size, context);
        first += stays ? (half + 1) * size : 0;
        count = stays ? count - half - 1 : half;
    }
    size_t shorter = min_size((size_t)(middle - first), (size_t)(end - middle));
    if ((!room->items || shorter > room->capacity) && !grow_sort_room(room, shorter))
        return false;
    if (shorter == (size_t)(middle - first)) {
        const char *left = memcpy(room->items, first, shorter);
        const char *left_end = left + shorter;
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
        return true;
    }
    const char *right = memcpy(room->items, middle, shorter);
    const char *right_end = right + shorter;
    for (; right < right_end && first < middle; end -= size) {
        if (before(right_end - size, middle - size, context))
            memcpy(end - size, middle -= size, size);
        else
            memcpy(end - size, right_end -= size, size);
    }
    memcpy(first, right, (size_t)(right_end - right));
    return true;
}

/*
 * A merge sort of the runs that are in order already, so it takes linear time on events that are
 * nearly in order, as most are. It is inlined so that the compiler specialises it for the item size
 * and the comparison.
 */
static ALWAYS_INLINE bool sort_items(void *items, size_t count, size_t size,
                                     sorts_before_fn *before, const void *context)
{
    char *base = items;
    size_t starts[CHAR_BIT * sizeof count]; /* of runs, each over twice as long as the next */
    size_t runs = 0;
    struct sort_room room = {0};
    bool has_room = true;
    for (size_t end = 0; end < count && has_room;) {
        starts[runs++] = end++;
        while (end < count && !before(base + end * size, base + (end - 1) * size, context))
            end++;
        for (; runs > 1 && has_room; runs--) {
            size_t first = starts[runs - 2];
            size_t middle = starts[runs - 1];
            if (end < count && middle - first > 2 * (end - middle))
                break;
            has_room = merge_runs(base + first * size, base + middle * size, base + end * size,
                                  &room, size, before, context);
        }
    }
    block_free(room.items, room.capacity);
    return has_room;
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

/*
 * The same, but quicker if the answer is near `*latest`, from where the search widens. It leaves
 * the answer there, which suits searches that move through time.
 */
static inline size_t count_below_near(const int64_t *key, size_t stride, size_t count,
                                      int64_t limit, size_t *latest)
{
    const char *keys = (const char *)key;
    size_t low = min_size(*latest, count);
    size_t high = low;
    for (size_t step = 1; high < count && *(const int64_t *)(keys + high * stride) < limit;
         step *= 2)
        low = high + 1, high = min_size(high + step, count);
    for (size_t step = 1; low && *(const int64_t *)(keys + (low - 1) * stride) >= limit; step *= 2)
        high = low - 1, low -= min_size(step, low);
    return *latest =
               low + count_below((const int64_t *)(keys + low * stride), stride, high - low, limit);
}

/* The same two, for the member `member` of an array of structs. */
#define items_below(items, count, member, limit) \
    ((count) ? count_below(&(items)->member, sizeof *(items), count, limit) : 0)
#define items_below_near(items, count, member, limit, latest) \
    ((count) ? count_below_near(&(items)->member, sizeof *(items), count, limit, latest) : 0)
