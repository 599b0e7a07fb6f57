/* This file allocates the blocks that base.h describes, and counts them in the memory limit. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory_limit.h"

#define HUGE_PAGE (2 * MIB)

static bool is_mapped(size_t size)
{
#ifdef __SANITIZE_ADDRESS__
    (void)size;
    return false; /* the sanitiser guards only what malloc returns */
#else
    return size >= HUGE_PAGE;
#endif
}

static size_t whole_pages(size_t size)
{
    return (size + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
}

static char *map_aligned(size_t size)
{
    size = whole_pages(size);
    char *area =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    size_t lead = whole_pages((uintptr_t)area) - (uintptr_t)area;
    if (lead)
        munmap(area, lead);
    munmap(area + lead + size, HUGE_PAGE - lead);
    madvise(area + lead, size, MADV_HUGEPAGE);
    return area + lead;
}

/* What a block takes of the memory limit. */
static size_t footprint(size_t size)
{
    return is_mapped(size) ? whole_pages(size) : size;
}

void *block_zeroed(size_t size)
{
    if (!memory_take(footprint(size)))
        return NULL;
    void *block = is_mapped(size) ? map_aligned(size) : calloc(max_size(size, 1), 1);
    memory_give_back(block ? 0 : footprint(size));
    return block;
}

static void *move_to_larger(void *block, size_t size, size_t new_size)
{
    if (!is_mapped(new_size))
        return realloc(block, new_size);
    char *grown = map_aligned(new_size);
    if (!grown || !block)
        return grown;
    if (!is_mapped(size)) {
        memcpy(grown, block, size);
        free(block);
    } else if (mremap(block, whole_pages(size), whole_pages(new_size),
                      MREMAP_MAYMOVE | MREMAP_FIXED, grown) == MAP_FAILED) {
        munmap(grown, whole_pages(new_size));
        return NULL;
    }
    return grown;
}

void *block_grow(void *block, size_t size, size_t new_size)
{
    size_t extra = footprint(new_size) - footprint(size);
    if (is_mapped(size) && !extra)
        return block;
    if (!memory_take(extra))
        return NULL;
    void *grown = move_to_larger(block, size, new_size);
    memory_give_back(grown ? 0 : extra);
    return grown;
}

void block_free(void *block, size_t size)
{
    if (!block)
        return;
    memory_give_back(footprint(size));
    if (is_mapped(size))
        munmap(block, whole_pages(size));
    else
        free(block);
}
