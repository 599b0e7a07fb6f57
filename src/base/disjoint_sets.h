/* Sets of indexes, held as each one's parent. A root is its own. */
#pragma once

#include <stdint.h>

static inline uint32_t root_of(uint32_t *parents, uint32_t index)
{
    while (parents[index] != index)
        index = parents[index] = parents[parents[index]];
    return index;
}
