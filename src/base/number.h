/* These functions parse decimals exactly, because a double cannot hold a 19-digit timestamp. */
#pragma once

#include "base/slice.h"

/*
 * The value of `text` times 10^shift, rounded to the nearest integer. Takes a sign, a fraction
 * and an exponent. UNKNOWN when `text` is not a number or the result does not fit.
 */
int64_t parse_scaled(struct slice text, int shift);

/* Digits with an optional minus sign; otherwise UNKNOWN. */
int64_t parse_integer(struct slice text);

/* The digits after the first `label`, or none. Moves `*text` past them if it has the label. */
struct slice take_digits_after(struct slice *text, const char *label);

/* NaN when `text` is not a number. Exact to 15 digits, and the same in every locale. */
double parse_real(struct slice text);

/* A number with a unit (ns, us, ms, s, min, h) in nanoseconds; otherwise UNKNOWN. */
int64_t parse_duration(struct slice text);
/* A number with B, kB, MB, GB or TB, in powers of ten, or without a unit; otherwise UNKNOWN. */
int64_t parse_bytes(struct slice text);

/* Tallies and attributes hold 64-bit integers, and keep a real number as its bits. */
static inline int64_t real_to_cell(double real)
{
    int64_t cell;
    memcpy(&cell, &real, sizeof cell);
    return cell;
}

static inline double cell_to_real(int64_t cell)
{
    double real;
    memcpy(&real, &cell, sizeof real);
    return real;
}

static inline void add_to_real_cell(int64_t *cell, double amount)
{
    *cell = real_to_cell(cell_to_real(*cell) + amount);
}

/* Joins eight digits, one in each byte from the lowest: first in pairs, then fours, then all. */
static ALWAYS_INLINE uint64_t value_of_digits(uint64_t digits)
{
    digits = (digits * (1 + (10 << 8))) >> 8 & 0x00ff00ff00ff00ffU;
    digits = (digits * (1 + (100 << 16))) >> 16 & 0x0000ffff0000ffffU;
    return (digits * (1 + ((uint64_t)10000 << 32))) >> 32;
}
