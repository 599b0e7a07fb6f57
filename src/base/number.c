#include "base/number.h"

#include <math.h>

#define EXACT_DIGITS 18 /* this many digits always fit in an int64_t */
#define LARGEST_EXPONENT 1000

/* Appends the digits at `at` to `*value`, which wraps around if there are too many. */
static ALWAYS_INLINE const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    uint64_t sum = *value;
    if (end - at >= 8) {
        uint64_t word = load_word(at) ^ 0x3030303030303030U;
        if (!((word | (word + 0x0606060606060606U)) & 0xf0f0f0f0f0f0f0f0U)) {
            sum = sum * 100000000 + value_of_digits(word);
            at += 8;
        }
    }
    for (; at < end && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    return at;
}

/* Rounds `digits` to its first `keep` digits, skipping the point and padding with zeros. */
static int64_t round_digits(struct slice digits, int64_t keep)
{
    int128 value = 0;
    const char *at = digits.start;
    for (; keep >= 0; keep--) {
        at += at < slice_end(digits) && *at == '.';
        int digit = at < slice_end(digits) ? *at++ - '0' : 0;
        value = keep ? value * 10 + digit : value + (digit >= 5);
        if (value > INT64_MAX)
            return UNKNOWN;
    }
    return (int64_t)value;
}

static int64_t parse_exponent(struct slice text)
{
    if (text.length < 2 || to_lower(text.start[0]) != 'e')
        return UNKNOWN;
    const char *digits = text.start + 1 + (text.start[1] == '+');
    int64_t exponent = parse_integer(slice_between(digits, slice_end(text)));
    return exponent < -LARGEST_EXPONENT || exponent > LARGEST_EXPONENT ? UNKNOWN : exponent;
}

int64_t parse_scaled(struct slice text, int shift)
{
    const char *end = slice_end(text);
    bool negative = text.length && text.start[0] == '-';
    const char *first = text.start + negative;
    uint64_t value = 0;
    const char *at = take_digits(first, end, &value);
    int64_t whole = at - first;
    int64_t decimals = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &value);
        decimals = at - fraction;
    }
    if (whole + decimals == 0)
        return UNKNOWN;

    if (at == end && decimals <= shift && whole + shift <= EXACT_DIGITS + 1) {
        for (; decimals < shift; decimals++)
            value *= 10;
    } else {
        int64_t exponent = at == end ? 0 : parse_exponent(slice_between(at, end));
        if (exponent == UNKNOWN)
            return UNKNOWN;
        value = (uint64_t)round_digits(slice_between(first, at), whole + shift + exponent);
    }
    if (value > INT64_MAX)
        return UNKNOWN;
    return negative ? -(int64_t)value : (int64_t)value;
}

struct slice take_digits_after(struct slice *text, const char *label)
{
    const char *start = slice_find(*text, label);
    if (!start)
        return slice_of("");
    const char *end = start += strlen(label);
    while (end < slice_end(*text) && is_digit(*end))
        end++;
    *text = slice_between(end, slice_end(*text));
    return slice_between(start, end);
}

int64_t parse_integer(struct slice text)
{
    bool negative = text.length && text.start[0] == '-';
    size_t digits = text.length - negative;
    uint64_t value = 0;
    if (!digits || digits > EXACT_DIGITS + 1 ||
        take_digits(text.start + negative, slice_end(text), &value) != slice_end(text) ||
        value > INT64_MAX)
        return UNKNOWN;
    return negative ? -(int64_t)value : (int64_t)value;
}

double parse_real(struct slice text)
{
    const char *end = slice_end(text);
    bool negative = text.length && text.start[0] == '-';
    const char *at = text.start + negative;
    int64_t digits = 0;
    int64_t exponent = 0;
    bool has_digits = false;
    for (bool in_fraction = false; at < end && (is_digit(*at) || (*at == '.' && !in_fraction));
         at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        has_digits = true;
        bool fits = digits < INT64_MAX / 100;
        digits = fits ? 10 * digits + (*at - '0') : digits;
        exponent += !fits - in_fraction;
    }
    int64_t stated = at == end ? 0 : parse_exponent(slice_between(at, end));
    if (!has_digits || stated == UNKNOWN)
        return NAN;
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    size_t places = (size_t)max_i64(exponent + stated, -exponent - stated);
    double scale = places < COUNT_OF(powers) ? powers[places] : pow(10, (double)places);
    double value = exponent + stated < 0 ? (double)digits / scale : (double)digits * scale;
    return negative ? -value : value;
}

int64_t parse_duration(struct slice text)
{
    static const struct {
        const char *name;
        int shift;
        int64_t factor;
    } units[] = {{"ns", 0, 1}, {"us", 3, 1},   {"µs", 3, 1},  {"ms", 6, 1},
                 {"s", 9, 1},  {"min", 9, 60}, {"h", 9, 3600}};
    if (slice_is(text, "0"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!slice_ends_with(text, units[i].name))
            continue;
        text.length -= strlen(units[i].name);
        int64_t ns = parse_scaled(slice_trim(text), units[i].shift);
        return ns == UNKNOWN || __builtin_mul_overflow(ns, units[i].factor, &ns) ? UNKNOWN : ns;
    }
    return UNKNOWN;
}

int64_t parse_bytes(struct slice text)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    struct slice number = {text.start, 0};
    while (number.length < text.length &&
           (is_digit(*slice_end(number)) || *slice_end(number) == '.'))
        number.length++;
    struct slice unit = slice_trim(slice_between(slice_end(number), slice_end(text)));
    for (int i = 0; i < (int)COUNT_OF(units); i++)
        if (!unit.length || slice_is_any_case(unit, units[i]) ||
            slice_is_any_case(unit, (char[]){units[i][0], '\0'}))
            return parse_scaled(number, 3 * i);
    return UNKNOWN;
}
