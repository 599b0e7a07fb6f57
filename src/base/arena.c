#include "base/arena.h"

#include <stdalign.h>

#include "base/text.h"

#define FIRST_CHUNK (2 * KIB)
#define LARGEST_CHUNK (256 * KIB)

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static char *add_chunk(struct arena *arena, size_t size)
{
    struct arena_chunk *chunk = block_zeroed(sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->previous = arena->chunks;
    chunk->size = sizeof *chunk + size;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (max_size(size, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
#ifdef __SANITIZE_ADDRESS__
    return add_chunk(arena, size); /* a chunk each, so that the sanitiser catches overruns */
#endif
    if (size > arena->left) {
        size_t chunk_size = min_size(max_size(2 * arena->chunk_size, FIRST_CHUNK), LARGEST_CHUNK);
        if (size > chunk_size / 2)
            return add_chunk(arena, size);
        char *bytes = add_chunk(arena, chunk_size);
        if (!bytes)
            return NULL;
        arena->next = bytes;
        arena->left = arena->chunk_size = chunk_size;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

char *arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.length + 1);
    if (copy && bytes.length)
        memcpy(copy, bytes.start, bytes.length);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = text.failed ? NULL : arena_copy(arena, text_slice(&text));
    text_free(&text);
    return copy;
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    struct arena_chunk **oldest = &arena->chunks;
    while (*oldest)
        oldest = &(*oldest)->previous;
    *oldest = other->chunks;
    *other = (struct arena){0};
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        block_free(chunk, chunk->size);
    }
    *arena = (struct arena){0};
}
