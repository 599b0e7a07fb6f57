/* This file steps over valid JSON values, and decodes strings. */
#include "read/common/json/json.h"

#include <stdlib.h>

#include "base/utf8.h"

#define DEEPEST_NESTING 64 /* one bit of a word for each level */

/* The code of a \uXXXX escape, or -1. */
static int32_t unicode_escape(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = {0};
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

static const char escape_letters[] = "\"\\/bfnrt";
static const char escaped_bytes[] = "\"\\/\b\f\n\r\t";

size_t json_escape_length(const char *at)
{
    if (at[1] && strchr(escape_letters, at[1]))
        return 2;
    return unicode_escape(at) >= 0 ? 6 : 0;
}

static bool take_string(const char **at, struct json_value *value)
{
    const char *start = *at + 1;
    enum json_form form = JSON_STRING;
    for (*at = find_string_stop(start); **at != '"'; *at = find_string_stop(*at)) {
        size_t length = **at == '\\' ? json_escape_length(*at) : 0;
        if (!length)
            return false;
        form = JSON_ESCAPED;
        *at += length;
    }
    *value = (struct json_value){slice_between(start, (*at)++), form};
    return true;
}

static bool take_bare(const char **at, struct json_value *value)
{
    const char *start = *at;
    const char *digits = start + (*start == '-');
    if (is_digit(*digits)) {
        *at = skip_digits(digits);
        if (to_lower(**at) == 'e')
            *at = skip_digits(*at + 1 + ((*at)[1] == '+' || (*at)[1] == '-'));
    } else if (starts_with(start, "true") || starts_with(start, "null")) {
        *at += 4;
    } else if (starts_with(start, "false")) {
        *at += 5;
    }
    *value = (struct json_value){slice_between(start, *at), JSON_BARE};
    return *at > start;
}

static bool take_scalar(const char **at, struct json_value *value)
{
    return **at == '"' ? take_string(at, value) : take_bare(at, value);
}

bool json_take_key(const char **at, struct json_value *key)
{
    if (**at != '"' || !take_string(at, key))
        return false;
    *at = skip_space(*at);
    if (**at != ':')
        return false;
    *at = skip_space(*at + 1);
    return true;
}

static bool skip_composite(const char **at)
{
    uint64_t in_object = 0; /* the lowest bit is the innermost level */
    int depth = 0;
    for (;;) {
        struct json_value scalar;
        bool opened = **at == '[' || **at == '{';
        if (opened && depth < DEEPEST_NESTING) {
            in_object = in_object << 1 | (*(*at)++ == '{');
            depth++;
        } else if (!take_scalar(at, &scalar)) {
            return false;
        }
        for (*at = skip_space(*at); **at == (in_object & 1 ? '}' : ']'); *at = skip_space(*at)) {
            ++*at;
            if (--depth == 0)
                return true;
            in_object >>= 1;
            opened = false;
        }
        if (!opened) {
            if (**at != ',')
                return false;
            *at = skip_space(*at + 1);
        }
        if (in_object & 1 && !json_take_key(at, &scalar))
            return false;
    }
}

bool json_take_other_value(const char **at, struct json_value *value)
{
    const char *start = *at = skip_space(*at);
    if (*start != '[' && *start != '{')
        return take_scalar(at, value);
    bool valid = skip_composite(at);
    *value = (struct json_value){slice_between(start, *at), JSON_COMPOSITE};
    return valid;
}

static const char *add_unescaped(struct text *out, const char *at)
{
    int32_t code = unicode_escape(at);
    if (code < 0) {
        text_add_char(out, escaped_bytes[strchr(escape_letters, at[1]) - escape_letters]);
        return at + 2;
    }
    int32_t low = (code & 0xfc00) == 0xd800 ? unicode_escape(at + 6) : -1;
    bool is_pair = (low & 0xfc00) == 0xdc00;
    utf8_add(out, (uint32_t)(is_pair ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : code));
    return at + (is_pair ? 12 : 6);
}

int64_t parse_whole_number(struct slice text)
{
    int64_t number = parse_integer(text);
    if (number != UNKNOWN)
        return number;
    number = parse_scaled(text, 0);
    return parse_real(text) == (double)number ? number : UNKNOWN;
}

struct slice json_text(const struct json_value *value, struct text *scratch)
{
    if (value->form != JSON_ESCAPED)
        return value->text;
    text_truncate(scratch, 0);
    const char *end = slice_end(value->text);
    for (const char *at = value->text.start; at < end;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        text_add_slice(scratch, slice_between(at, escape ? escape : end));
        at = escape ? add_unescaped(scratch, escape) : end;
    }
    return text_slice(scratch);
}

/* The length of a fraction at `at` that has only zeros; else 0. */
static size_t empty_fraction(const char *at, const char *end)
{
    const char *stop = at + 1;
    while (stop < end && *stop == '0')
        stop++;
    return stop > at + 1 && (stop == end || !is_word_char(*stop)) ? (size_t)(stop - at) : 0;
}

struct slice json_respell(struct slice text, struct text *scratch)
{
    text_truncate(scratch, 0);
    if (!text_reserve(scratch, 2 * text.length))
        return text;
    char *out = scratch->bytes;
    const char *end = slice_end(text);
    bool in_string = false;
    for (const char *at = text.start; at < end; at++) {
        if (in_string && *at == '\\' && at + 1 < end) {
            *out++ = *at++;
        } else if (in_string || *at == '"') {
            in_string ^= *at == '"';
        } else if (*at == '.' && empty_fraction(at, end)) {
            at += empty_fraction(at, end) - 1;
            continue;
        } else if (is_space(*at)) {
            continue;
        }
        *out++ = *at;
        if (!in_string && (*at == ',' || *at == ':'))
            *out++ = ' ';
    }
    return slice_between(scratch->bytes, out);
}
