/*
 * Memory whose owner remembers its size. Large blocks are mapped in huge pages and grow without
 * copying: with 4 KiB pages, page faults cost as much as parsing does.
 */
#pragma once

#include "base/base.h"

/* These return NULL when out of memory, leaving `block` as it was. */
void *block_zeroed(size_t size);
void *block_grow(void *block, size_t size, size_t new_size);
void block_free(void *block, size_t size);
