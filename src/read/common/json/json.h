/*
 * This folder steps over JSON values without copying them. The text must end in TEXT_PADDING NULs,
 * which stop every loop, so no function needs to know where it ends.
 */
#pragma once

#include "base/number.h"
#include "base/text.h"
#include "read/common/json/simd.h"

enum json_form {
    JSON_BARE,      /* a number or a word */
    JSON_STRING,    /* needs no decoding; the quotes are not part of `text` */
    JSON_ESCAPED,   /* a string with escapes to decode */
    JSON_COMPOSITE, /* an array or object, with its brackets */
};

struct json_value {
    struct slice text;
    enum json_form form;
};

static ALWAYS_INLINE const char *skip_space(const char *at)
{
    while ((unsigned char)*at <= ' ' && is_space(*at))
        at++;
    return at;
}

static inline const char *skip_commas(const char *at)
{
    while (*at == ',' || is_space(*at))
        at++;
    return at;
}

/* The length of the escape at `at`, or 0 if JSON has no such escape. */
size_t json_escape_length(const char *at);

/* Steps over `"key":` and the space after it. If that is invalid, stops at the fault. */
bool json_take_key(const char **at, struct json_value *key);
bool json_take_other_value(const char **at, struct json_value *value);

/* Steps over the value at `*at`. If it is invalid, stops at the fault and returns false. */
static ALWAYS_INLINE bool json_take_value(const char **at, struct json_value *value)
{
    const char *start = *at;
    if (*start == '"') {
        const char *stop = find_string_stop(start + 1);
        if (*stop == '"') {
            *value = (struct json_value){slice_between(start + 1, stop), JSON_STRING};
            *at = stop + 1;
            return true;
        }
    } else if (is_digit(*start)) {
        const char *stop = skip_digits(start);
        if ((*stop | 0x20) != 'e') {
            *value = (struct json_value){slice_between(start, stop), JSON_BARE};
            *at = stop;
            return true;
        }
    }
    /* Through a copy, so that the caller's pointer can stay in a register. */
    bool valid = json_take_other_value(&start, value);
    *at = start;
    return valid;
}

/* The text of a value, decoded into `scratch` if it has escapes. */
struct slice json_text(const struct json_value *value, struct text *scratch);
/*
 * Respells an array, object or number into `scratch` as PyTorch writes it, whatever tool saved the
 * file last: on one line, with a space after each comma and colon, and with 7 for 7.0.
 */
struct slice json_respell(struct slice text, struct text *scratch);

/* Takes 7.0 and 7e0 too, as pandas and jq write them. UNKNOWN for other text. */
int64_t parse_whole_number(struct slice text);

/*
 * Steps past the bracket or comma at `*at` to the next item of a valid array. False at its end. The
 * caller steps over each item.
 */
static inline bool json_next_item(const char **at)
{
    *at = skip_space(*at);
    if (**at != '[' && **at != ',')
        return false;
    *at = skip_space(*at + 1);
    return **at != ']';
}
