/* This file reads numbers from cells, with or without units, and with either decimal mark. */
#pragma once

#include "read/common/text/numeral.h"
#include "read/common/text/sheet.h"

struct quantity {
    struct slice digits; /* in the form that number.h takes; empty if the cell holds no number */
    struct slice unit;   /* the cell's own, or else its column's */
    char storage[48];
};

/* Fails for an ambiguous number such as 1,234, unless other rows show the decimal mark. */
gtl_error *read_quantity(const struct sheet *sheet, size_t column, struct quantity *quantity);

/* These give UNKNOWN or NaN for a cell that holds no number. An unknown unit is an error. */
gtl_error *read_count(const struct sheet *sheet, size_t column, int64_t *count);
gtl_error *read_real(const struct sheet *sheet, size_t column, double *value);
/* `otherwise` is the default unit, or NULL to require one. `exact` and `ns` may be NULL. */
gtl_error *read_time(const struct sheet *sheet, size_t column, const char *otherwise, double *exact,
                     int64_t *ns);
/* `kilo` is 1000 or 1024, for units such as KB that tools use for either. */
gtl_error *read_size(const struct sheet *sheet, size_t column, double kilo, int64_t *bytes);

/* The power of ten that turns `unit` into nanoseconds; -1 if it is not a time. */
int shift_of_time_unit(struct slice unit);
/* Bytes in one of `unit`, which may end in "/s"; 0 if it is not a size. */
double bytes_per_unit(struct slice unit, double kilo);

/* What nearly every cell holds: a few digits, perhaps with a decimal point, and perhaps a unit. */
struct plain_number {
    int64_t digits;
    int places;        /* at most 6 */
    struct slice unit; /* the cell's own */
};

extern const int64_t powers_of_ten[];

/* A fast path. If it returns false, use the functions above. */
static ALWAYS_INLINE bool read_plain_number(const struct sheet *sheet, size_t column,
                                            struct plain_number *number)
{
    struct slice cell = sheet_cell(sheet, column);
    const char *at = cell.start;
    const char *end = slice_end(cell);
    const char *limit = at + min_size(cell.length, 9);
    int64_t digits = 0;
    for (; at < limit && is_digit(*at); at++)
        digits = 10 * digits + (*at - '0');
    if (at == cell.start)
        return false;
    number->places = 0;
    if (at < end && *at == '.' && !sheet->has_decimal_commas)
        for (at++; at < end && is_digit(*at) && number->places < 6; at++, number->places++)
            digits = 10 * digits + (*at - '0');
    at += at < end && *at == ' ';
    number->digits = digits;
    number->unit = slice_between(at, end);
    return at == end || *at == '%' || (to_lower(*at) > 'e' && to_lower(*at) <= 'z');
}
