/* The recorder's tables know a name by its hash, so they never compare text. */
#pragma once

#include <string.h>

#include "record/layout.h"

struct name {
    const char *text;
    size_t length;
    uint64_t hash; /* never 0 */
};

static inline uint64_t mix_words(uint64_t a, uint64_t b)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(a ^ 0x9e3779b97f4a7c15U) * (b ^ 0xc2b2ae3d27d4eb4fU);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t load_bytes(const char *text, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, text, count);
    return word;
}

static ALWAYS_INLINE uint64_t hash_text(const char *text, size_t length, uint64_t seed)
{
    uint64_t hash = seed + length * 0xd6e8feb86659fd93U;
    uint64_t last = 0;
    if (length >= 8) {
        for (size_t at = 0; at + 8 < length; at += 8)
            hash = mix_words(load_bytes(text + at, 8), hash);
        last = load_bytes(text + length - 8, 8);
    } else if (length >= 4) {
        last = load_bytes(text, 4) << 32 | load_bytes(text + length - 4, 4);
    } else if (length) {
        last = load_bytes(text, 1) << 16 | load_bytes(text + length / 2, 1) << 8 |
               load_bytes(text + length - 1, 1);
    }
    return mix_words(last, hash);
}

/* NULL is the empty name. */
static ALWAYS_INLINE struct name name_of(const char *text)
{
    size_t length = text ? min_size(strlen(text), LONGEST_RECORDED_NAME) : 0;
    return (struct name){text ? text : "", length, hash_text(text, length, 0) | (uint64_t)1 << 63};
}
