/* This is union-find on an array of parent indexes, in which a root is its own parent. */
#pragma once

#include <stdint.h>

static inline uint32_t root_of(uint32_t *parents, uint32_t index)
{
    while (parents[index] != index)
        index = parents[index] = parents[parents[index]];
    return index;
}
