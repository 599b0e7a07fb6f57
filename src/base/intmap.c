#include "base/intmap.h"

static bool grow(struct intmap *map)
{
    struct intmap grown = {.capacity = max_size(2 * map->capacity, 64), .count = map->count};
    grown.slots = block_zeroed(grown.capacity * sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            *intmap_slot(&grown, map->slots[i].key) = map->slots[i];
    intmap_free(map);
    *map = grown;
    return true;
}

bool intmap_set(struct intmap *map, int64_t key, uint32_t value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    struct intmap_slot *slot = intmap_slot(map, key);
    map->count += !slot->used;
    *slot = (struct intmap_slot){key, value, true};
    return true;
}

void intmap_free(struct intmap *map)
{
    block_free(map->slots, map->capacity * sizeof *map->slots);
    *map = (struct intmap){0};
}
