/* This file finds the digits of a number in a cell, and what its points and commas mean. */
#pragma once

#include "base/slice.h"

static inline bool starts_as_number(struct slice cell)
{
    size_t sign = cell.length > 1 && (cell.start[0] == '-' || cell.start[0] == '+');
    return cell.length > sign &&
           (is_digit(cell.start[sign]) ||
            (cell.length > sign + 1 && (cell.start[sign] == '.' || cell.start[sign] == ',') &&
             is_digit(cell.start[sign + 1])));
}

/*
 * Whether the text starts with a character that may be a digit of another script, such as a
 * full-width one. Those begin at U+0660. The spaces and symbols from U+2000 to U+2FFF are not
 * meant.
 */
static inline bool starts_in_other_script(struct slice text)
{
    return text.length && (uint8_t)text.start[0] >= 0xd9 && (uint8_t)text.start[0] != 0xe2;
}

static inline bool has_other_script(struct slice text)
{
    for (; text.length; text = slice_between(text.start + 1, slice_end(text)))
        if (starts_in_other_script(text))
            return true;
    return false;
}

/* The digits of a number, and the marks between them. */
struct numeral {
    struct slice text;
    int points;
    int commas;
    bool has_spaces;        /* or apostrophes, between thousands */
    const char *last_mark;  /* the last point or comma */
    const char *digits_end; /* before any exponent */
};

/* The length of a space or apostrophe at `at` that separates thousands; 0 if there is none. */
static inline size_t group_space_length(const char *at, const char *end)
{
    static const char *const spaces[] = {" ", "'", "\xe2\x80\xaf", "\xe2\x80\x99"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        if (*at != spaces[i][0] || !slice_starts_with(slice_between(at, end), spaces[i]))
            continue;
        const char *digits = at + strlen(spaces[i]);
        if (end - digits >= 3 && is_digit(digits[0]) && is_digit(digits[1]) &&
            is_digit(digits[2]) && (end - digits == 3 || !is_digit(digits[3])))
            return strlen(spaces[i]);
    }
    return 0;
}

static ALWAYS_INLINE struct numeral find_numeral(struct slice cell)
{
    const char *end = slice_end(cell);
    const char *at = cell.start + (cell.start[0] == '-' || cell.start[0] == '+');
    struct numeral numeral = {.last_mark = NULL};
    for (size_t space; at < end; at++) {
        if (is_digit(*at))
            continue;
        if (*at == '.' || *at == ',') {
            *(*at == '.' ? &numeral.points : &numeral.commas) += 1;
            numeral.last_mark = at;
        } else if (end - at > 3 && !is_word_char(*at) &&
                   !is_word_char((char)(is_digit(at[1]) ? ' ' : at[1])) &&
                   (space = group_space_length(at, end))) {
            numeral.has_spaces = true;
            at += space - 1;
        } else {
            break;
        }
    }
    numeral.digits_end = at;
    if (end - at >= 2 && to_lower(*at) == 'e') {
        const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
        while (digits < end && is_digit(*digits))
            at = ++digits;
    }
    numeral.text = slice_between(cell.start, at);
    return numeral;
}

/* The decimal mark that the number alone shows; '?' if ambiguous, as in 1,234; 0 without marks. */
static inline char own_decimal_mark(const struct numeral *numeral)
{
    if (!numeral->last_mark)
        return 0;
    char mark = *numeral->last_mark;
    if ((mark == '.' ? numeral->points : numeral->commas) > 1)
        return mark == '.' ? ',' : '.';
    const char *first = numeral->text.start + !is_digit(numeral->text.start[0]);
    bool could_group = numeral->points + numeral->commas == 1 && !numeral->has_spaces &&
                       numeral->digits_end - numeral->last_mark == 4 &&
                       numeral->last_mark > first && numeral->last_mark - first <= 3 &&
                       *first != '0' && numeral->digits_end == slice_end(numeral->text);
    return (char)(could_group ? '?' : mark);
}
