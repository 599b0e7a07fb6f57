/*
 * This file finds bytes in a stretch of text, as masks with a bit for each: with AVX2, and in
 * portable C. The build with AddressSanitizer has only the latter, so that the tests run both.
 */
#pragma once

#include "base/slice.h"

#define MASK_BYTES 64

struct byte_masks {
    uint64_t separators;
    uint64_t quotes;
    uint64_t controls;
};

/* Gathers flags of 0 or 1 into bits. */
static ALWAYS_INLINE uint64_t mask_of_flags(const uint8_t flags[MASK_BYTES])
{
    uint64_t mask = 0;
    for (int i = 0; i < MASK_BYTES; i += 8)
        mask |= load_word(flags + i) * 0x0102040810204080U >> 56 << i;
    return mask;
}

static ALWAYS_INLINE struct byte_masks portable_masks(const char *at, char separator)
{
    uint8_t separators[MASK_BYTES];
    uint8_t quotes[MASK_BYTES];
    uint8_t controls[MASK_BYTES];
    for (int i = 0; i < MASK_BYTES; i++) {
        separators[i] = at[i] == separator;
        quotes[i] = at[i] == '"';
        controls[i] = (unsigned char)at[i] < ' ';
    }
    return (struct byte_masks){mask_of_flags(separators), mask_of_flags(quotes),
                               mask_of_flags(controls)};
}

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#include <immintrin.h>

/* A function with this attribute, and all that it calls, may run only if has_wide_vectors(). */
#define WITH_WIDE_VECTORS __attribute__((target("avx2,bmi,bmi2,popcnt"), flatten))

static inline bool has_wide_vectors(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

WITH_WIDE_VECTORS static inline uint64_t mask_of_equal(const __m256i a[2], const __m256i b[2])
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(a[0], b[0])) |
           (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(a[1], b[1])) << 32;
}

WITH_WIDE_VECTORS static inline struct byte_masks wide_masks(const char *at, char separator)
{
    __m256i bytes[] = {_mm256_loadu_si256((const __m256i *)at),
                       _mm256_loadu_si256((const __m256i *)at + 1)};
    __m256i separators[] = {_mm256_set1_epi8(separator), _mm256_set1_epi8(separator)};
    __m256i quotes[] = {_mm256_set1_epi8('"'), _mm256_set1_epi8('"')};
    __m256i capped[] = {_mm256_min_epu8(bytes[0], _mm256_set1_epi8(' ' - 1)),
                        _mm256_min_epu8(bytes[1], _mm256_set1_epi8(' ' - 1))};
    return (struct byte_masks){mask_of_equal(bytes, separators), mask_of_equal(bytes, quotes),
                               mask_of_equal(bytes, capped)};
}

/* Unlike the builtin, it may be given 0. */
WITH_WIDE_VECTORS static inline uint32_t wide_first_bit(uint64_t mask)
{
    return (uint32_t)_tzcnt_u64(mask);
}
#else
#define WITH_WIDE_VECTORS
#define has_wide_vectors() false
#define wide_masks portable_masks
#define wide_first_bit portable_first_bit
#endif

static ALWAYS_INLINE uint32_t portable_first_bit(uint64_t mask)
{
    return (uint32_t)__builtin_ctzll(mask | (uint64_t)1 << 63);
}
