/*
 * This file reads the numbers that ncu prints, which follow the user's locale. One German page has
 * both 6.400 for 6400 and 10.720000, so the decimal mark is not one fact about a file.
 *
 * What settles it is that ncu never prints three decimals. A lone mark before three digits thus
 * stands between thousands, unless a spreadsheet has trimmed the decimals of other numbers too.
 */
#include "base/number.h"
#include "read/common/text/quantity.h"
#include "read/ncu/ncu.h"

static bool is_decimal_mark(const struct marks *marks, bool is_comma)
{
    return marks->divides[is_comma] && !marks->groups[is_comma] && !marks->has_trailing_zeros;
}

bool guessed_wrong(const struct marks *marks)
{
    return marks->guessed[0][!is_decimal_mark(marks, 0)] ||
           marks->guessed[1][!is_decimal_mark(marks, 1)];
}

/* The numeral's decimal mark, or 0 if it has no decimals. */
static char find_decimal_mark(struct marks *marks, const struct numeral *numeral, bool is_fraction)
{
    char mark = own_decimal_mark(numeral);
    if (!mark)
        return 0;
    char last = *numeral->last_mark;
    bool is_comma = last == ',';
    if (mark == '?' && !is_fraction) {
        is_fraction = is_decimal_mark(marks, is_comma);
        marks->guessed[is_comma][is_fraction] = true;
    }
    if (mark == '?')
        return (char)(is_fraction ? last : 0);
    marks->groups[0] |= numeral->points && mark != '.';
    marks->groups[1] |= numeral->commas && mark != ',';
    marks->divides[is_comma] |= mark == last;
    return (char)(mark == last ? mark : 0);
}

static double read_any_value(struct marks *marks, struct slice cell, bool is_fraction, int *places)
{
    char digits[64];
    size_t length = 0;
    if (!starts_as_number(cell))
        return NAN;
    struct numeral numeral = find_numeral(cell);
    /* Instances may follow in brackets. A list without a total has no one value. */
    struct slice rest = slice_trim(slice_between(slice_end(numeral.text), slice_end(cell)));
    if (numeral.text.length > sizeof digits ||
        (rest.length && rest.start[0] != '(' && !slice_is(rest, "%")))
        return NAN;
    char mark = find_decimal_mark(marks, &numeral, is_fraction);
    *places = mark ? (int)(numeral.digits_end - numeral.last_mark - 1) : 0;
    for (const char *at = cell.start; at < slice_end(numeral.text); at++)
        if (mark && at == numeral.last_mark)
            digits[length++] = '.';
        else if (is_digit(*at) || *at == '-' || at >= numeral.digits_end)
            digits[length++] = *at;
    return parse_real((struct slice){digits, length});
}

/* Appends the digits at `at` to `*digits`, and returns their end. */
static const char *take_digits(const char *at, const char *end, int64_t *digits)
{
    for (; at < end && is_digit(*at); at++)
        *digits = 10 * *digits + (*at - '0');
    return at;
}

double read_value(struct marks *marks, struct slice cell, bool is_fraction, int *places)
{
    /* A fast path for the C and English locales, once commas are known to group. */
    const char *end = cell.start + (cell.length <= 16 ? cell.length : 0);
    int64_t digits = 0;
    const char *at = take_digits(cell.start, end, &digits);
    while (marks->groups[1] && !is_fraction && at > cell.start && end - at >= 4 && *at == ',' &&
           cell.start[0] != '0' && is_digit(at[1]) && is_digit(at[2]) && is_digit(at[3]) &&
           (end - at == 4 || !is_digit(at[4])))
        at = take_digits(at + 1, end, &digits);
    *places = at > cell.start && at + 1 < end && *at == '.' ? (int)(end - ++at) : 0;
    at = take_digits(at, end, &digits);
    if (at == cell.start || at < end || *places == 3 || *places > 6) {
        *places = 0;
        return read_any_value(marks, cell, is_fraction, places);
    }
    if (!*places)
        return (double)digits;
    marks->divides[0] = true;
    marks->has_trailing_zeros |= *places == 6 && end[-1] == '0';
    return (double)digits / (double)powers_of_ten[*places];
}

void read_dimensions(struct slice text, int64_t sizes[3])
{
    int64_t found[3];
    size_t count = 0;
    for (const char *at = text.start, *end = slice_end(text); at < end; at++) {
        if (starts_in_other_script(slice_between(at, end)))
            return;
        if (!is_digit(*at))
            continue;
        const char *start = at;
        while (at + 1 < end && is_digit(at[1]))
            at++;
        if (count == 3)
            return;
        found[count++] = parse_integer(slice_between(start, at + 1));
    }
    if (count == 3)
        memcpy(sizes, found, sizeof found);
}

void read_capability(struct slice text, int64_t *major, int64_t *minor)
{
    size_t mark = 0;
    while (mark < text.length && is_digit(text.start[mark]))
        mark++;
    if (!mark)
        return;
    /* A spreadsheet makes 9 of 9.0. */
    *major = parse_integer((struct slice){text.start, mark});
    *minor = mark + 1 < text.length ? text.start[mark + 1] - '0' : 0;
}
