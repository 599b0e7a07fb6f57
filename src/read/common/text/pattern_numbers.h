/*
 * This file reads the numbers of a pattern (row_pattern.h) eight bytes at a time, so it reads past
 * both ends of a cell. Each function gives UNKNOWN for a cell of another form.
 */
#pragma once

#include "base/number.h"
#include "read/common/text/byte_masks.h"
#include "read/common/text/row_pattern.h"

#define EACH_BYTE(value) (0x0101010101010101U * (value))

static const uint64_t tens[] = {1,      10,      100,      1000,      10000,
                                100000, 1000000, 10000000, 100000000, 1000000000};

/* Eight bytes, in which each digit has become its value. */
static ALWAYS_INLINE uint64_t load_digits(const char *at)
{
    return load_word(at) ^ EACH_BYTE('0');
}

/* The top bit of each byte that is not a digit. */
static ALWAYS_INLINE uint64_t non_digits(uint64_t digits)
{
    return (((digits & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f - 9)) | digits) & EACH_BYTE(0x80);
}

/* `count` is below 8. */
static ALWAYS_INLINE uint64_t first_bytes(uint64_t word, size_t count)
{
    return word & (((uint64_t)1 << 8 * count) - 1);
}

/* Reads the digits at `*at`, which are too many if they are over 19. */
static ALWAYS_INLINE uint64_t take_whole(const char **at)
{
    for (uint64_t value = 0;; *at += 8) {
        uint64_t digits = load_digits(*at);
        uint64_t others = non_digits(digits);
        if (__builtin_expect(others != 0, true)) {
            size_t count = (size_t)__builtin_ctzll(others) / 8;
            *at += count;
            return value * tens[count] + value_of_digits(digits << 8 << (56 - 8 * count));
        }
        value = value * tens[8] + value_of_digits(digits);
    }
}

/* Reads up to 7 digits after a point, in units of 10^-8. */
static ALWAYS_INLINE uint64_t take_fraction(const char **at, size_t *places)
{
    uint64_t digits = load_digits(*at + 1);
    *places = (size_t)__builtin_ctzll(non_digits(digits) | (uint64_t)1 << 63) / 8;
    *at += 1 + *places;
    return value_of_digits(first_bytes(digits, *places));
}

/* Takes off a cell's quotes, or the space that follows a separator. */
static ALWAYS_INLINE struct slice bare_cell(struct slice cell)
{
    if (cell.start[0] == '"')
        return (struct slice){cell.start + 1, cell.length - 2};
    return cell.start[0] == ' ' && cell.length ? (struct slice){cell.start + 1, cell.length - 1}
                                               : cell;
}

static ALWAYS_INLINE int64_t plain_number(struct slice cell, const struct pattern_number *form)
{
    const char *at = cell.start;
    uint64_t value = take_whole(&at) * tens[form->shift];
    if ((size_t)(at - cell.start - 1) >= (size_t)19 - form->shift)
        return UNKNOWN;
    if (*at == '.') {
        size_t places;
        value += (take_fraction(&at, &places) * tens[form->shift] + tens[8] / 2) / tens[8];
        if (places - 1 >= form->most_places)
            return UNKNOWN;
    }
    size_t rest = (size_t)(slice_end(cell) - at);
    if (rest && (rest > 7 || first_bytes(load_word(at), rest) != load_word(form->unit)))
        return UNKNOWN;
    return value > INT64_MAX ? UNKNOWN : (int64_t)value;
}

/* Leaves the date in `cell`. */
static ALWAYS_INLINE int64_t time_of_day(struct slice *cell, const struct pattern_number *form)
{
    const uint64_t colons = 0x0000ff0000ff0000;
    const char *at = cell->start + form->date_length;
    if (cell->length < form->date_length + strlen("HH:MM:SS"))
        return UNKNOWN;
    uint64_t digits = load_digits(at) ^ (colons & EACH_BYTE(':' ^ '0'));
    uint64_t pairs = digits * 10 + (digits >> 8);
    uint64_t hour = pairs & 0xff;
    uint64_t minute = pairs >> 24 & 0xff;
    uint64_t second = pairs >> 48 & 0xff;
    if (non_digits(digits) || digits & colons || hour > 23 || minute > 59 || second > 59)
        return UNKNOWN;
    at += strlen("HH:MM:SS");
    size_t places = 0;
    uint64_t fraction = *at == '.' ? take_fraction(&at, &places) : 0;
    if (at != slice_end(*cell) || places != form->most_places || at[-1] == '.')
        return UNKNOWN;
    cell->length = form->date_length;
    return (int64_t)(((60 * hour + minute) * 60 + second) * tens[9] + 10 * fraction);
}

/* Leaves the name in `cell`. */
static ALWAYS_INLINE int64_t number_suffix(struct slice *cell)
{
    if (cell->length < strlen("k [1]") || slice_end(*cell)[-1] != ']')
        return UNKNOWN;
    const char *first = slice_end(*cell) - 1;
    while (first > cell->start + strlen("k [") && is_digit(first[-1]))
        first--;
    const char *at = first;
    uint64_t value = take_whole(&at);
    if (first[-1] != '[' || first[-2] != ' ' || at == first || at - first > 18)
        return UNKNOWN;
    *cell = slice_between(cell->start, first);
    return (int64_t)value;
}

/*
 * The cells of a column mostly hold short numbers with the same decimals, and the same text around
 * them. Reading those takes no branch, so compilers do it for several rows at once.
 */
struct short_form {
    uint64_t lead_bits; /* of a space or quote before the number */
    uint64_t lead;
    uint64_t lead_mask;
    uint64_t ending; /* a unit or quote, at the top of a word */
    uint64_t ending_mask;
    uint64_t other_bytes;  /* in both */
    uint64_t fewest_bytes; /* in the number */
    uint64_t most_bytes;
    /* These line up with a number at the top of a word. */
    uint64_t zeros;        /* its characters if all digits are 0 */
    uint64_t headroom;     /* by how much each byte's greatest value falls short of 0x7f */
    uint64_t before_point; /* a mask */
    uint64_t factor;
};

/* Takes the form from a cell, which still has its quotes. False if that is no such number. */
static inline bool find_short_form(struct slice cell, const struct pattern_number *number,
                                   struct short_form *form)
{
    struct slice bare = bare_cell(cell);
    if (plain_number(bare, number) == UNKNOWN)
        return false;
    size_t lead = (size_t)(bare.start - cell.start);
    size_t length = strspn(bare.start, "0123456789.");
    size_t ending = cell.length - lead - length;
    const char *point = memchr(bare.start, '.', length);
    size_t places = point ? length - (size_t)(point + 1 - bare.start) : 0;
    if (lead + length > 8 || ending > 7 || places > number->shift)
        return false;
    uint64_t at_point = point ? (uint64_t)1 << 8 * (7 - places) : 0;
    uint64_t ending_mask = ~(UINT64_MAX >> 8 * ending);
    *form =
        (struct short_form){.lead_bits = 8 * lead,
                            .lead = first_bytes(load_word(cell.start), lead),
                            .lead_mask = first_bytes(UINT64_MAX, lead),
                            .ending = load_word(slice_end(cell) - sizeof ending_mask) & ending_mask,
                            .ending_mask = ending_mask,
                            .other_bytes = lead + ending,
                            .fewest_bytes = point ? places + 2 : 1,
                            .most_bytes = 8 - lead,
                            .zeros = EACH_BYTE('0') ^ at_point * ('0' ^ '.'),
                            .headroom = EACH_BYTE(0x7f - 9) + at_point * 9,
                            .before_point = point ? at_point - 1 : 0,
                            .factor = tens[number->shift - places]};
    return true;
}

/* Takes the first and the last eight bytes of a cell, and its length. */
static ALWAYS_INLINE int64_t short_number(uint64_t start, uint64_t ending, uint64_t cell_length,
                                          const struct short_form *form)
{
    uint64_t length = cell_length - form->other_bytes;
    uint64_t unused_bits = -(8 * length) & 63;
    uint64_t digits = (start >> form->lead_bits ^ form->zeros >> unused_bits) << unused_bits;
    uint64_t faults = (((digits + form->headroom) | digits) & EACH_BYTE(0x80)) |
                      ((length - form->fewest_bytes) | (form->most_bytes - length)) >> 63 |
                      ((start & form->lead_mask) ^ form->lead) |
                      ((ending & form->ending_mask) ^ form->ending);
    digits = (digits & ~form->before_point) | (digits & form->before_point) << 8;
    uint64_t value = value_of_digits(digits) * (uint32_t)form->factor;
    return faults ? UNKNOWN : (int64_t)value;
}
