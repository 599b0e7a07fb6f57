/* These functions decode and encode UTF-8, and tolerate invalid bytes. */
#pragma once

#include "base/text.h"

#define UTF8_INVALID UINT32_MAX

uint32_t utf8_next_multibyte(const char **at, const char *end);

/* Decodes one character and steps over it. A bad byte gives UTF8_INVALID and is stepped over. */
static inline uint32_t utf8_next(const char **at, const char *end)
{
    if ((unsigned char)**at < 0x80)
        return (unsigned char)*(*at)++;
    return utf8_next_multibyte(at, end);
}

/* C0 and C1 controls, and the marks that reverse the direction of text. */
static inline bool is_control_code(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x202a && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* The first byte that is not printable ASCII, or `end`. */
static inline const char *skip_printable_ascii(const char *at, const char *end)
{
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        /* A byte below 0x20 or above 0x7e sets its top bit in one of the three terms. */
        if (((word - 0x2020202020202020U) | (word + 0x0101010101010101U) | word) &
            0x8080808080808080U)
            break;
    }
    while (at < end && (unsigned char)*at >= ' ' && (unsigned char)*at <= '~')
        at++;
    return at;
}

static inline bool is_scalar_value(uint32_t code)
{
    return code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

/* Returns the length of the encoding. NUL and invalid code points become U+FFFD. */
static inline size_t utf8_encode(uint32_t code, char bytes[4])
{
    static const uint32_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    if (!code || !is_scalar_value(code))
        code = 0xfffd;
    size_t followers = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    bytes[0] = (char)(lead[followers] | code >> (6 * followers));
    for (size_t i = 1; i <= followers; i++)
        bytes[i] = (char)(0x80 | (code >> (6 * (followers - i)) & 0x3f));
    return followers + 1;
}

void utf8_add(struct text *text, uint32_t code);
/* Whether `bytes` is UTF-8 without NULs. */
bool utf8_is_clean(struct slice bytes);
/* Adds `bytes` with U+FFFD in place of each bad byte and NUL. */
void utf8_add_cleaned(struct text *text, struct slice bytes);

/* Cuts `text` to at most `size` bytes without splitting a character. */
static inline struct slice utf8_prefix(struct slice text, size_t size)
{
    while (size && size < text.length && (text.start[size] & 0xc0) == 0x80)
        size--;
    return (struct slice){text.start, min_size(size, text.length)};
}
