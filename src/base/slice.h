/* A slice borrows a run of bytes, which need not end in a NUL. */
#pragma once

#include <assert.h>
#include <endian.h>
#include <string.h>

#include "base/base.h"

struct slice {
    const char *start;
    size_t length;
};

static inline struct slice slice_of(const char *string)
{
    return (struct slice){string, strlen(string)};
}

static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static inline const char *slice_end(struct slice slice)
{
    return slice.start + slice.length;
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    size_t length = strlen(prefix);
    return slice.length >= length && memcmp(slice.start, prefix, length) == 0;
}

static inline bool slice_ends_with(struct slice slice, const char *suffix)
{
    size_t length = strlen(suffix);
    return slice.length >= length && memcmp(slice_end(slice) - length, suffix, length) == 0;
}

static inline bool slices_equal(struct slice a, struct slice b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static inline bool slice_is(struct slice slice, const char *string)
{
    return slice.length == strlen(string) && slice_starts_with(slice, string);
}

static inline bool slice_is_any_case(struct slice slice, const char *string)
{
    for (size_t i = 0; i < slice.length; i++)
        if (!string[i] || to_lower(slice.start[i]) != to_lower(string[i]))
            return false;
    return !string[slice.length];
}

/* Eight bytes, with the first as the lowest. */
static ALWAYS_INLINE uint64_t load_word(const void *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* Like memchr, but without the cost of a call when the byte is near, as the end of a word is. */
static ALWAYS_INLINE const char *slice_find_byte(struct slice slice, char byte)
{
    const uint64_t ones = 0x0101010101010101U;
    size_t at = 0;
    for (; at < 24 && at + 8 <= slice.length; at += 8) {
        uint64_t word = load_word(slice.start + at) ^ ones * (unsigned char)byte;
        uint64_t zeros = (word - ones) & ~word & ones << 7; /* the lowest of these is true */
        if (zeros)
            return slice.start + at + __builtin_ctzll(zeros) / 8;
    }
    if (at + 8 <= slice.length)
        return memchr(slice.start + at, byte, slice.length - at);
    for (; at < slice.length; at++)
        if (slice.start[at] == byte)
            return slice.start + at;
    return NULL;
}

/* The part of slice_find_slice for a needle whose first byte is common. The needle fits. */
const char *find_common_slice(struct slice slice, struct slice needle);

/* This is faster than memmem on short texts, where memmem's setup outlasts the search. */
static inline const char *slice_find_slice(struct slice slice, struct slice needle)
{
    if (!needle.length || needle.length > slice.length)
        return needle.length ? NULL : slice.start;
    assert(slice.start);
    const char *at = slice_find_byte((struct slice){slice.start, slice.length - needle.length + 1},
                                     needle.start[0]);
    if (!at || memcmp(at, needle.start, needle.length) == 0)
        return at;
    return find_common_slice(slice_between(at, slice_end(slice)), needle);
}

static inline const char *slice_find(struct slice slice, const char *needle)
{
    return slice_find_slice(slice, slice_of(needle));
}

static inline struct slice slice_trim(struct slice slice)
{
    while (slice.length && is_space(slice.start[0]))
        slice = (struct slice){slice.start + 1, slice.length - 1};
    while (slice.length && is_space(slice.start[slice.length - 1]))
        slice.length--;
    return slice;
}

/* Takes the part of `*rest` before the next `separator`. False once `*rest` is used up. */
static inline bool slice_split(struct slice *rest, char separator, struct slice *part)
{
    if (!rest->start)
        return false;
    const char *found = slice_find_byte(*rest, separator);
    *part = found ? slice_between(rest->start, found) : *rest;
    *rest = found ? slice_between(found + 1, slice_end(*rest)) : (struct slice){0};
    return true;
}

static inline bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline bool same_string(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* For "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).length, (slice).start
