/* A text is a growing string. A failed allocation sets `failed`, so callers can check once. */
#pragma once

#include <assert.h>
#include <stdarg.h>

#include "base/slice.h"

/* Room that text_pad leaves after the end, so that scanners can load whole vectors there. */
#define TEXT_PADDING 96

struct text {
    char *bytes;
    size_t length;
    size_t capacity;
    bool failed;
};

void text_free(struct text *text);
/* Makes room for `extra` more bytes and the padding. */
bool text_reserve(struct text *text, size_t extra);
/*
 * Like text_reserve, but a new buffer starts on a cache line. Use it before reading a file: on some
 * CPUs the kernel copies five times slower to a slightly misaligned address.
 */
bool text_reserve_aligned(struct text *text, size_t size);
/* Zeroes the padding. Call it only after a successful text_reserve. */
void text_pad(struct text *text);
void text_truncate(struct text *text, size_t length);
/* Removes the first `length` bytes. */
void text_drop(struct text *text, size_t length);
void text_to_lower(struct text *text);
/* Makes every CR LF, and every lone CR, an LF. */
void text_unify_line_ends(struct text *text);

/* Writers add a few bytes at a time, mostly constants, so these are inlined. */
static inline void text_add_bytes(struct text *text, const void *bytes, size_t length)
{
    if (!length ||
        (text->length + length + TEXT_PADDING > text->capacity && !text_reserve(text, length)))
        return;
    assert(text->bytes);
    char *end = text->bytes + text->length;
    text->length += length;
    memcpy(end, bytes, length);
    end[length] = '\0';
}

static inline void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static inline void text_add_char(struct text *text, char c)
{
    text_add_bytes(text, &c, 1);
}

void text_repeat(struct text *text, const char *string, size_t times);
void text_add_integer(struct text *text, int64_t value);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(struct text *text, const char *format, va_list arguments);
/* Adds `bytes` with control characters and invalid UTF-8 escaped, as in \x1b. */
void text_add_printable(struct text *text, struct slice bytes);
/* Adds a space and then `word`, quoted if a shell needs that. */
void add_shell_word(struct text *line, struct slice word);

static inline void text_add_slice(struct text *text, struct slice slice)
{
    text_add_bytes(text, slice.start, slice.length);
}

static inline const char *text_string(const struct text *text)
{
    return text->bytes ? text->bytes : "";
}

static inline struct slice text_slice(const struct text *text)
{
    return (struct slice){text_string(text), text->length};
}
