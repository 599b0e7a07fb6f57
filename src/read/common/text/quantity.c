#include "read/common/text/quantity.h"

#include <math.h>

#include "base/number.h"

const int64_t powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

/* Returns the sheet's decimal mark, or 0 if unclear. A point is the default, as tools print it. */
static char mark_by_sheet(const struct sheet *sheet, char mark)
{
    if (sheet->has_decimal_points != sheet->has_decimal_commas)
        return sheet->has_decimal_points ? '.' : ',';
    return (char)(!sheet->has_decimal_points && mark == '.' ? '.' : 0);
}

/* Removes thousands separators. Leaves the digits empty if a group does not have three digits. */
static void rewrite_digits(const struct numeral *numeral, char decimal, struct quantity *quantity)
{
    size_t length = 0;
    quantity->digits = slice_of("");
    for (const char *at = numeral->text.start; at < slice_end(numeral->text); at++) {
        bool is_group = (*at == '.' || *at == ',') && *at != decimal;
        if (length == sizeof quantity->storage ||
            (is_group && (numeral->digits_end - at < 4 || !is_digit(at[3]) ||
                          (numeral->digits_end - at > 4 && is_digit(at[4])))))
            return;
        if (*at == decimal || is_digit(*at) || *at == '-' || at >= numeral->digits_end)
            quantity->storage[length++] = (char)(*at == decimal ? '.' : *at);
    }
    quantity->digits = (struct slice){quantity->storage, length};
}

static gtl_error *read_number(const struct sheet *sheet, size_t column, bool is_whole,
                              struct quantity *quantity)
{
    struct slice cell = sheet_cell(sheet, column);
    quantity->digits = quantity->unit = slice_of("");
    if (!starts_as_number(cell))
        return NULL;
    struct numeral numeral = find_numeral(cell);
    struct slice rest = slice_trim(slice_between(slice_end(numeral.text), slice_end(cell)));
    if (starts_in_other_script(rest))
        return NULL;
    quantity->unit = rest;
    if (!quantity->unit.length && column < sheet->headings.count)
        quantity->unit = sheet->headings.items[column].unit;
    quantity->digits = numeral.text;
    if (!numeral.commas && !numeral.has_spaces && cell.start[0] != '+' &&
        (!numeral.points || (numeral.points == 1 && !sheet->has_decimal_commas && !is_whole)))
        return NULL;

    char decimal = own_decimal_mark(&numeral);
    if (decimal == '?' && is_whole && !slice_ends_with(numeral.text, "000"))
        decimal = *numeral.last_mark == '.' ? ',' : '.';
    else if (decimal == '?' && !(decimal = mark_by_sheet(sheet, *numeral.last_mark)))
        return error_failed(
            "line %zu: '%.*s' is ambiguous: its mark may be a decimal one or stand between "
            "thousands. Save the numbers without grouping, and with decimal points",
            sheet->lines.number, SLICE_ARGS(numeral.text));
    rewrite_digits(&numeral, decimal, quantity);
    return NULL;
}

gtl_error *read_quantity(const struct sheet *sheet, size_t column, struct quantity *quantity)
{
    return read_number(sheet, column, false, quantity);
}

gtl_error *read_count(const struct sheet *sheet, size_t column, int64_t *count)
{
    struct quantity quantity;
    *count = parse_integer(sheet_cell(sheet, column));
    if (*count != UNKNOWN)
        return NULL;
    TRY(read_number(sheet, column, true, &quantity));
    *count = quantity.unit.length ? UNKNOWN : parse_scaled(quantity.digits, 0);
    return NULL;
}

gtl_error *read_real(const struct sheet *sheet, size_t column, double *value)
{
    struct plain_number plain;
    if (read_plain_number(sheet, column, &plain) && !plain.unit.length) {
        *value = (double)plain.digits / (double)powers_of_ten[plain.places];
        return NULL;
    }
    struct quantity quantity;
    TRY(read_quantity(sheet, column, &quantity));
    /* The cell may end in a percent sign. Any other text after its digits makes it no number. */
    bool has_own_unit = slice_end(quantity.unit) == slice_end(sheet_cell(sheet, column));
    *value =
        has_own_unit && !slice_ends_with(quantity.unit, "%") ? NAN : parse_real(quantity.digits);
    return NULL;
}

static gtl_error *unknown_unit(const struct sheet *sheet, size_t column, struct slice unit)
{
    struct slice heading = sheet->headings.items[column].text;
    if (!unit.length)
        return error_failed(
            "line %zu: the column %.*s has no unit; the row of units under the header is missing",
            sheet->lines.number, SLICE_ARGS(heading));
    return error_failed("line %zu: the column %.*s has the unknown unit '%.*s'",
                        sheet->lines.number, SLICE_ARGS(heading), (int)min_size(unit.length, 20),
                        unit.start);
}

/* The common case of a time in ms or us under a row of units. */
static bool read_plain_time(const struct sheet *sheet, size_t column, double *exact, int64_t *ns)
{
    struct plain_number plain;
    if (column >= sheet->headings.count || !read_plain_number(sheet, column, &plain) ||
        plain.unit.length)
        return false;
    struct slice unit = sheet->headings.items[column].unit;
    int64_t picoseconds = plain.digits * powers_of_ten[6 - plain.places];
    if (slice_is(unit, "ms"))
        picoseconds *= 1000;
    else if (!slice_is(unit, "us"))
        return false;
    if (ns)
        *ns = (picoseconds + 500) / 1000;
    if (exact)
        *exact = (double)picoseconds / 1000;
    return true;
}

int shift_of_time_unit(struct slice unit)
{
    static const struct {
        const char *name;
        int shift;
    } units[] = {{"us", 3}, {"ms", 6},   {"ns", 0},   {"s", 9},    {"µs", 3},
                 {"μs", 3}, {"nsec", 0}, {"usec", 3}, {"msec", 6}, {"sec", 9}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (slice_is_any_case(unit, units[i].name))
            return units[i].shift;
    return -1;
}

gtl_error *read_time(const struct sheet *sheet, size_t column, const char *otherwise, double *exact,
                     int64_t *ns)
{
    if (read_plain_time(sheet, column, exact, ns))
        return NULL;
    struct quantity quantity;
    TRY(read_quantity(sheet, column, &quantity));
    struct slice unit = quantity.unit.length || !otherwise ? quantity.unit : slice_of(otherwise);
    int shift = quantity.digits.length ? shift_of_time_unit(unit) : 0;
    if (shift < 0)
        return unknown_unit(sheet, column, unit);
    if (ns)
        *ns = parse_scaled(quantity.digits, shift);
    if (exact) {
        /* In thousandths, so that a value in whole nanoseconds stays whole. */
        int64_t fine = parse_scaled(quantity.digits, shift + 3);
        *exact = fine == UNKNOWN ? NAN : (double)fine / 1000;
    }
    return NULL;
}

double bytes_per_unit(struct slice unit, double kilo)
{
    unit.length -= slice_ends_with(unit, "/s") ? 2 : 0;
    if (!unit.length || unit.length > 3 || to_lower(slice_end(unit)[-1]) != 'b')
        return 0;
    static const char prefixes[] = "kmgt";
    const char *prefix = unit.length > 1 ? strchr(prefixes, to_lower(unit.start[0])) : NULL;
    if (unit.length > 1 && (!prefix || (unit.length == 3 && to_lower(unit.start[1]) != 'i')))
        return 0;
    double bytes = 1;
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        bytes *= unit.length == 3 ? 1024 : kilo;
    return bytes;
}

gtl_error *read_size(const struct sheet *sheet, size_t column, double kilo, int64_t *bytes)
{
    struct quantity quantity;
    TRY(read_quantity(sheet, column, &quantity));
    double factor = quantity.unit.length ? bytes_per_unit(quantity.unit, kilo) : 1;
    if (quantity.digits.length && factor == 0)
        return unknown_unit(sheet, column, quantity.unit);
    double size = parse_real(quantity.digits) * factor;
    *bytes = size >= 0 && size < 1e18 ? llround(size) : UNKNOWN;
    return NULL;
}
