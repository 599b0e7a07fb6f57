#include "base/vec.h"

#include <sys/mman.h>

#include "base/memory_limit.h"

#define LARGEST_PAGE (2 * MIB)

void discard_bytes(void *start, void *end)
{
    size_t lead = -(uintptr_t)start % LARGEST_PAGE;
    size_t size = (size_t)((char *)end - (char *)start);
    if (size >= lead + LARGEST_PAGE)
        madvise((char *)start + lead, (size - lead) / LARGEST_PAGE * LARGEST_PAGE, MADV_DONTNEED);
}

bool vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed >= NO_INDEX)
        return false;
    size_t grown = memory_next_size(*capacity * item_size) / item_size;
    grown = min_size(max_size(max_size(needed, grown), 4), NO_INDEX - 1);
    void *block;
    memcpy(&block, items, sizeof block);
    block = block_grow(block, *capacity * item_size, grown * item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}

bool vec_zero_to(void *items, size_t *count, size_t *capacity, size_t total, size_t item_size)
{
    if (total > *capacity && !vec_grow(items, capacity, total, item_size))
        return false;
    char *block;
    memcpy(&block, items, sizeof block);
    memset(block + *count * item_size, 0, (total - *count) * item_size);
    *count = total;
    return true;
}
