/*
 * This folder holds what knows nothing about GPU profiles: containers, text, numbers, files,
 * threads, options and result tables. This header has what every file needs: errors, the values
 * that mean "unknown", allocation and small arithmetic.
 */
#pragma once

#include <gputally/gputally.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* GCC defines this macro under AddressSanitizer, but older Clang does not. */
#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1 /* NOLINT(*reserved-identifier) */
#endif
#endif

#define UNKNOWN GTL_NULL
#define NO_INDEX UINT32_MAX

#define CACHE_LINE ((size_t)64)
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

__extension__ typedef __int128 int128;

/* Returns the error of `call`, if any, from the calling function. */
#define TRY(call)                    \
    do {                             \
        gtl_error *failure = (call); \
        if (failure)                 \
            return failure;          \
    } while (0)

/* Returns "out of memory" from the calling function unless `allocated` holds. */
#define CHECK_ALLOC(allocated)      \
    do {                            \
        if (!(allocated))           \
            return out_of_memory(); \
    } while (0)

#define RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result))

/* This error is preallocated, so that reporting it cannot fail. */
extern const gtl_error no_memory_error;

static inline gtl_error *out_of_memory(void)
{
    return (gtl_error *)&no_memory_error;
}

RETURNS_ERROR gtl_error *error_new(enum gtl_error_kind kind, const char *format, ...)
    PRINTF_LIKE(2);
/* A failure whose message ends in the description of errno. */
RETURNS_ERROR gtl_error *error_errno(const char *format, ...) PRINTF_LIKE(1);
/* A failure with further lines, which are already printable and each start with a newline. */
struct text;
__attribute__((format(printf, 2, 3))) RETURNS_ERROR gtl_error *
error_with_lines(const struct text *lines, const char *format, ...);
/* Replaces `error` with one that reads "place: message". Passes NULL through. */
gtl_error *error_at(const char *place, gtl_error *error);

#define error_failed(...) error_new(GTL_ERROR_FAILED, __VA_ARGS__)
#define error_usage(...) error_new(GTL_ERROR_USAGE, __VA_ARGS__)

/*
 * The block functions allocate memory whose owner remembers its size. Large blocks use huge pages
 * and grow without copying: with 4 KiB pages, page faults cost as much as parsing does. When out of
 * memory, or past the memory limit, they return NULL, and leave `block` as it was.
 */
void *block_zeroed(size_t size);
void *block_grow(void *block, size_t size, size_t new_size);
void block_free(void *block, size_t size);

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline int compare_i64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* ASCII only, so that results do not depend on the locale. */
static inline char to_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline bool is_letter(char c)
{
    return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

static inline bool is_word_char(char c)
{
    return is_digit(c) || c == '_' || is_letter(c);
}
