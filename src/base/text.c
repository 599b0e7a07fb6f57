#include "base/text.h"

#include <stdlib.h>

#include "base/memory_limit.h"
#include "base/utf8.h"

/* Short texts are outside the memory limit, so that its error can still be written. */
static size_t footprint(size_t capacity)
{
    return capacity < 16 * KIB ? 0 : capacity;
}

void text_free(struct text *text)
{
    memory_give_back(footprint(text->capacity));
    free(text->bytes);
    *text = (struct text){0};
}

bool text_reserve(struct text *text, size_t extra)
{
    size_t needed = text->length + extra + TEXT_PADDING;
    if (text->bytes && needed <= text->capacity)
        return true;
    size_t capacity = max_size(needed, memory_next_size(text->capacity));
    char *bytes = memory_take(footprint(capacity) - footprint(text->capacity))
                      ? realloc(text->bytes, capacity)
                      : NULL;
    if (!bytes) {
        text->failed = true;
        return false;
    }
    bytes[text->length] = '\0';
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

bool text_reserve_aligned(struct text *text, size_t size)
{
    if (text->bytes)
        return text_reserve(text, size);
    size_t capacity = (size + TEXT_PADDING + CACHE_LINE) & ~(CACHE_LINE - 1);
    text->bytes = memory_take(footprint(capacity)) ? aligned_alloc(CACHE_LINE, capacity) : NULL;
    text->capacity = text->bytes ? capacity : 0;
    text_truncate(text, 0);
    return text->bytes;
}

void text_pad(struct text *text)
{
    memset(text->bytes + text->length, 0, TEXT_PADDING);
}

void text_truncate(struct text *text, size_t length)
{
    text->length = length;
    if (text->bytes)
        text->bytes[length] = '\0';
}

void text_drop(struct text *text, size_t length)
{
    if (!length)
        return;
    memmove(text->bytes, text->bytes + length, text->length - length);
    text_truncate(text, text->length - length);
}

void text_to_lower(struct text *text)
{
    for (size_t i = 0; i < text->length; i++)
        text->bytes[i] = to_lower(text->bytes[i]);
}

void text_unify_line_ends(struct text *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++) {
        if (text->bytes[i] != '\r')
            text->bytes[kept++] = text->bytes[i];
        else if (text->bytes[i + 1] != '\n')
            text->bytes[kept++] = '\n';
    }
    text_truncate(text, kept);
}

void text_repeat(struct text *text, const char *string, size_t times)
{
    for (size_t i = 0; i < times; i++)
        text_add(text, string);
}

void text_add_integer(struct text *text, int64_t value)
{
    /* The digits end in the middle, so that a copy of constant size can take them. */
    enum { MOST = 20 };
    char digits[2 * MOST + 1] = "";
    char *first = digits + MOST;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; rest >= 100; rest /= 100) {
        unsigned pair = (unsigned)(rest % 100);
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    }
    *--first = (char)('0' + rest % 10);
    if (rest >= 10)
        *--first = (char)('0' + rest / 10);
    if (value < 0)
        *--first = '-';
    if (!text_reserve(text, MOST))
        return;
    memcpy(text->bytes + text->length, first, MOST + 1);
    text->length += (size_t)(digits + MOST - first);
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    if (length < 0) {
        text->failed = true;
        return;
    }
    text_add_bytes(text, formatted, (size_t)length);
    free(formatted);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_add_printable(struct text *text, struct slice bytes)
{
    const char *end = slice_end(bytes);
    const char *plain = bytes.start;
    for (const char *at = skip_printable_ascii(plain, end); at < end;
         at = skip_printable_ascii(at, end)) {
        const char *start = at;
        uint32_t code = utf8_next(&at, end);
        if (code != UTF8_INVALID && !is_control_code(code))
            continue;
        text_add_slice(text, slice_between(plain, start));
        if (code == UTF8_INVALID || code < 0x80)
            text_printf(text, "\\x%02x", (unsigned char)*start);
        else
            text_printf(text, "\\u%04x", code);
        plain = at;
    }
    text_add_slice(text, slice_between(plain, end));
}

void add_shell_word(struct text *line, struct slice word)
{
    bool is_plain = word.length;
    for (size_t i = 0; i < word.length; i++)
        is_plain &= is_word_char(word.start[i]) || strchr("./-+:,=@%", word.start[i]);
    text_add(line, is_plain ? " " : " '");
    struct slice part;
    for (struct slice rest = word; slice_split(&rest, '\'', &part);) {
        text_add_printable(line, part);
        text_add(line, rest.start ? "'\\''" : "");
    }
    text_add(line, is_plain ? "" : "'");
}
