/* This file finds bytes in a stretch of text, as a mask with a bit for each; also in portable C. */
#pragma once

#include <endian.h>

#include "read/common/json/simd.h"

#define MASK_BYTES 64

#ifdef __SSE2__
static ALWAYS_INLINE uint64_t mask_of_byte(const char *at, char byte)
{
    uint64_t mask = 0;
    for (int i = 0; i < MASK_BYTES; i += 16)
        mask |= (uint64_t)(unsigned)_mm_movemask_epi8(bytes_equal(load_16(at + i), byte)) << i;
    return mask;
}

/* It marks the byte `also` too. */
static ALWAYS_INLINE uint64_t mask_of_controls(const char *at, char also)
{
    uint64_t mask = 0;
    for (int i = 0; i < MASK_BYTES; i += 16) {
        __m128i found = bytes_at_most(load_16(at + i), 0x1f);
        found = also ? _mm_or_si128(found, bytes_equal(load_16(at + i), also)) : found;
        mask |= (uint64_t)(unsigned)_mm_movemask_epi8(found) << i;
    }
    return mask;
}
#else
/* Gathers flags of 0 or 1 into bits. Compilers turn the loops that set them into vector code. */
static ALWAYS_INLINE uint64_t mask_of_flags(const uint8_t flags[MASK_BYTES])
{
    uint64_t mask = 0;
    for (int i = 0; i < MASK_BYTES; i += 8) {
        uint64_t word;
        memcpy(&word, flags + i, sizeof word);
        mask |= le64toh(word) * 0x0102040810204080U >> 56 << i;
    }
    return mask;
}

static ALWAYS_INLINE uint64_t mask_of_byte(const char *at, char byte)
{
    uint8_t flags[MASK_BYTES];
    for (int i = 0; i < MASK_BYTES; i++)
        flags[i] = at[i] == byte;
    return mask_of_flags(flags);
}

static ALWAYS_INLINE uint64_t mask_of_controls(const char *at, char also)
{
    uint8_t flags[MASK_BYTES];
    for (int i = 0; i < MASK_BYTES; i++)
        flags[i] = ((unsigned char)at[i] <= 0x1f) | (at[i] == also);
    return mask_of_flags(flags);
}
#endif
