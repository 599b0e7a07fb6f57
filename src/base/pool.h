/*
 * A pool interns strings, or any other bytes, giving each distinct one an id. Ids count from 1 in
 * order of first appearance, and 0 stands for "none". A zeroed pool is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

typedef uint32_t string_id;

struct pool_entry {
    const char *bytes; /* aligned for any type, followed by a NUL, and never moved */
    uint32_t length;
    uint32_t hash;
};

struct pool {
    VEC(struct pool_entry) entries;
    VEC(string_id) slots; /* the hash table, as make_slot describes; its size is a power of two */
    struct arena arena;
    bool failed; /* out of memory: some pool_add returned 0 */
};

string_id pool_add(struct pool *pool, struct slice bytes);
/* Adds text, with U+FFFD in place of invalid UTF-8 and NULs. */
string_id pool_add_clean(struct pool *pool, struct slice text);
string_id pool_find(const struct pool *pool, struct slice bytes);
void pool_free(struct pool *pool);

/* NULL gives 0. */
static inline string_id pool_add_string(struct pool *pool, const char *string)
{
    return string ? pool_add(pool, slice_of(string)) : 0;
}

/* These intern the bytes of a value, so a struct must have no padding. */
#define slice_of_value(pointer) ((struct slice){(const char *)(pointer), sizeof *(pointer)})
#define pool_add_value(pool, pointer) pool_add(pool, slice_of_value(pointer))
#define pool_find_value(pool, pointer) pool_find(pool, slice_of_value(pointer))

/* 0 gives NULL. */
static inline const char *pool_string(const struct pool *pool, string_id id)
{
    return id ? pool->entries.items[id - 1].bytes : NULL;
}

/* 0 gives the empty slice. */
static inline struct slice pool_slice(const struct pool *pool, string_id id)
{
    return id ? (struct slice){pool_string(pool, id), pool->entries.items[id - 1].length}
              : slice_of("");
}

/* The length that an array needs if it is indexed by id. */
static inline size_t pool_id_limit(const struct pool *pool)
{
    return pool->entries.count + 1;
}

/*
 * A hash table has more slots than ids, so the bits above `mask` are free for those of the hash.
 * They spare most visits to other entries, each of which would miss the cache in a large table.
 */
static inline uint32_t make_slot(uint32_t id, uint32_t hash, size_t mask)
{
    return id | (hash & ~(uint32_t)mask);
}

/* The id in a slot, if its hash may be `hash`; else 0. */
static inline uint32_t id_in_slot(uint32_t slot, uint32_t hash, size_t mask)
{
    return (slot ^ hash) & ~(uint32_t)mask ? 0 : slot & (uint32_t)mask;
}

uint64_t hash_bytes(struct slice bytes, uint64_t seed);
