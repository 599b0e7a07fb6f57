/* An arena hands out memory that is later freed all at once. A zeroed arena is empty. */
#pragma once

#include "base/slice.h"

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
    size_t chunk_size;
};

/* Zeroed and aligned for any type; NULL when out of memory. */
void *arena_alloc(struct arena *arena, size_t size);
/* The copy ends in a NUL. */
char *arena_copy(struct arena *arena, struct slice bytes);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Moves all the memory of `other` to `arena`. */
void arena_adopt(struct arena *arena, struct arena *other);
void arena_free(struct arena *arena);

#define arena_array(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))
