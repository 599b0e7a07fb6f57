/*
 * This file holds the byte searches that the scanner spends its time in, each also in portable C.
 * They may read 15 bytes past what they find, and stop at a NUL at the latest.
 */
#pragma once

#include <string.h>

#include "base/base.h"

/* The first quote, backslash or control character. */
static inline const char *portable_find_string_stop(const char *at)
{
    while (*at != '"' && *at != '\\' && (unsigned char)*at >= 0x20)
        at++;
    return at;
}

/* The first byte that is neither a digit nor a point. */
static inline const char *portable_skip_digits(const char *at)
{
    while (is_digit(*at) || *at == '.')
        at++;
    return at;
}

/* Whether `text` starts with `length` bytes of `literal`. Both need 16 bytes of padding. */
static inline bool portable_starts_with_literal(const char *text, const char *literal,
                                                size_t length)
{
    return memcmp(text, literal, length) == 0;
}

#ifdef __SSE2__
#include <emmintrin.h>

static ALWAYS_INLINE __m128i load_16(const char *at)
{
    return _mm_loadu_si128((const __m128i *)at);
}

static ALWAYS_INLINE __m128i bytes_equal(__m128i bytes, char c)
{
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c));
}

static ALWAYS_INLINE __m128i bytes_at_most(__m128i bytes, char limit)
{
    return _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(limit)), bytes);
}

static ALWAYS_INLINE const char *find_string_stop(const char *at)
{
    for (;; at += 16) {
        __m128i bytes = load_16(at);
        __m128i stops = _mm_or_si128(bytes_equal(bytes, '"'), bytes_equal(bytes, '\\'));
        unsigned mask =
            (unsigned)_mm_movemask_epi8(_mm_or_si128(stops, bytes_at_most(bytes, 0x1f)));
        if (mask)
            return at + __builtin_ctz(mask);
    }
}

static ALWAYS_INLINE const char *skip_digits(const char *at)
{
    for (;; at += 16) {
        __m128i bytes = load_16(at);
        __m128i digits = bytes_at_most(_mm_sub_epi8(bytes, _mm_set1_epi8('0')), 9);
        unsigned mask = (unsigned)_mm_movemask_epi8(_mm_or_si128(digits, bytes_equal(bytes, '.')));
        if (mask != 0xffff)
            return at + __builtin_ctz(~mask);
    }
}

static ALWAYS_INLINE bool starts_with_literal(const char *text, const char *literal, size_t length)
{
    for (;; text += 16, literal += 16, length -= 16) {
        unsigned same =
            (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(load_16(text), load_16(literal)));
        if ((size_t)__builtin_ctz(~same) >= length)
            return true;
        if (same != 0xffff)
            return false;
    }
}
#else
#define find_string_stop portable_find_string_stop
#define skip_digits portable_skip_digits
#define starts_with_literal portable_starts_with_literal
#endif
