#include "base/pool.h"

#include "base/utf8.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MANY_ENTRIES 65536

uint64_t hash_bytes(struct slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.start, bytes.length, seed);
}

/* The slot that holds `bytes`, or the empty one where they belong. */
static ALWAYS_INLINE string_id *find_slot(const struct pool *pool, struct slice bytes,
                                          uint32_t hash)
{
    size_t mask = pool->slots.count - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        string_id *slot = &pool->slots.items[i];
        if (!*slot)
            return slot;
        string_id id = id_in_slot(*slot, hash, mask);
        if (id && pool->entries.items[id - 1].length == bytes.length &&
            memcmp(pool->entries.items[id - 1].bytes, bytes.start, bytes.length) == 0)
            return slot;
    }
}

static bool double_slots(struct pool *pool)
{
    size_t count = max_size(2 * pool->slots.count, 32);
    if (!vec_extend_to(&pool->slots, count))
        return false;
    memset(pool->slots.items, 0, count * sizeof(string_id));
    for (size_t i = 0; i < pool->entries.count; i++) {
        size_t at = pool->entries.items[i].hash & (count - 1);
        while (pool->slots.items[at])
            at = (at + 1) & (count - 1);
        pool->slots.items[at] =
            make_slot((string_id)(i + 1), pool->entries.items[i].hash, count - 1);
    }
    return true;
}

string_id pool_find(const struct pool *pool, struct slice bytes)
{
    if (!pool->slots.count)
        return 0;
    return *find_slot(pool, bytes, (uint32_t)XXH3_64bits(bytes.start, bytes.length)) &
           (uint32_t)(pool->slots.count - 1);
}

string_id pool_add(struct pool *pool, struct slice bytes)
{
    /* A small table is kept emptier, which is faster and costs little. */
    size_t slots_each = pool->entries.count < MANY_ENTRIES ? 4 : 2;
    if (slots_each * pool->entries.count >= pool->slots.count && !double_slots(pool)) {
        pool->failed = true;
        return 0;
    }
    uint32_t hash = (uint32_t)XXH3_64bits(bytes.start, bytes.length);
    string_id *slot = find_slot(pool, bytes, hash);
    if (*slot)
        return *slot & (uint32_t)(pool->slots.count - 1);
    struct pool_entry entry = {arena_copy(&pool->arena, bytes), (uint32_t)bytes.length, hash};
    if (!entry.bytes || !vec_push(&pool->entries, entry)) {
        pool->failed = true;
        return 0;
    }
    *slot = make_slot((string_id)pool->entries.count, hash, pool->slots.count - 1);
    return (string_id)pool->entries.count;
}

string_id pool_add_clean(struct pool *pool, struct slice text)
{
    if (utf8_is_clean(text))
        return pool_add(pool, text);
    struct text cleaned = {0};
    utf8_add_cleaned(&cleaned, text);
    string_id id = pool_add(pool, text_slice(&cleaned));
    pool->failed |= cleaned.failed;
    text_free(&cleaned);
    return id;
}

void pool_free(struct pool *pool)
{
    vec_free(&pool->entries);
    vec_free(&pool->slots);
    arena_free(&pool->arena);
    pool->failed = false;
}
