#include "base/utf8.h"

uint32_t utf8_next_multibyte(const char **at, const char *end)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*at)++;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf7)
        return UTF8_INVALID;
    int followers = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (end - *at < followers)
        return UTF8_INVALID;
    uint32_t code = bytes[0] & (0x3fU >> followers);
    for (int i = 1; i <= followers; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[followers] || !is_scalar_value(code))
        return UTF8_INVALID;
    *at += followers;
    return code;
}

void utf8_add(struct text *text, uint32_t code)
{
    char bytes[4];
    text_add_bytes(text, bytes, utf8_encode(code, bytes));
}

bool utf8_is_clean(struct slice bytes)
{
    for (const char *at = bytes.start;
         (at = skip_printable_ascii(at, slice_end(bytes))) < slice_end(bytes);) {
        uint32_t code = utf8_next(&at, slice_end(bytes));
        if (!code || code == UTF8_INVALID)
            return false;
    }
    return true;
}

void utf8_add_cleaned(struct text *text, struct slice bytes)
{
    for (const char *at = bytes.start; at < slice_end(bytes);)
        utf8_add(text, utf8_next(&at, slice_end(bytes)));
}
