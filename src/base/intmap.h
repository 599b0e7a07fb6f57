/* An intmap is a hash map from 64-bit integers to indexes. A zeroed map is empty. */
#pragma once

#include "base/base.h"

struct intmap_slot {
    int64_t key;
    uint32_t value;
    bool used;
};

struct intmap {
    struct intmap_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

static inline struct intmap_slot *intmap_slot(const struct intmap *map, int64_t key)
{
    /* Ids mostly come in order, so runs of keys are kept together, which the cache can follow. */
    enum { RUN = 256 };
    uint64_t hash = (uint64_t)key / RUN * 0x9e3779b97f4a7c15U;
    size_t at = (size_t)((hash ^ hash >> 32) + (uint64_t)key % RUN);
    for (;; at += RUN + 1) {
        struct intmap_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->used || slot->key == key)
            return slot;
    }
}

/* NO_INDEX when absent. */
static inline uint32_t intmap_get(const struct intmap *map, int64_t key)
{
    if (!map->count)
        return NO_INDEX;
    const struct intmap_slot *slot = intmap_slot(map, key);
    return slot->used ? slot->value : NO_INDEX;
}

/* False when out of memory. */
bool intmap_set(struct intmap *map, int64_t key, uint32_t value);
void intmap_free(struct intmap *map);
