/* A VEC is a growing array. A zeroed one is empty. */
#pragma once

#include <string.h>

#include "base/base.h"

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `extra` more items. False when out of memory. */
#define vec_reserve(vec, extra)                   \
    ((vec)->count + (extra) <= (vec)->capacity || \
     vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->items))

/* Appends a value. False when out of memory. */
#define vec_push(vec, ...) \
    (vec_reserve(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

/* Appends zeroed items until there are at least `total`. False when out of memory. */
#define vec_extend_to(vec, total) \
    ((total) <= (vec)->count ||   \
     vec_zero_to(&(vec)->items, &(vec)->count, &(vec)->capacity, total, sizeof *(vec)->items))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_free(vec)                                                  \
    (block_free((vec)->items, (vec)->capacity * sizeof *(vec)->items), \
     (void)memset(vec, 0, sizeof *(vec)))

/* Gives back the memory of the items [first, end), which must never be read again. */
#define vec_discard(vec, first, end) discard_bytes((vec)->items + (first), (vec)->items + (end))
void discard_bytes(void *start, void *end);

/* `items` is the address of the array's pointer. Counts stay below NO_INDEX. */
bool vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
bool vec_zero_to(void *items, size_t *count, size_t *capacity, size_t total, size_t item_size);
