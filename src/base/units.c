#include "base/units.h"

#include <math.h>
#include <string.h>

static struct readable joined(struct readable number, const char *suffix)
{
    size_t length = strlen(number.text);
    size_t added = min_size(strlen(suffix), sizeof number.text - 1 - length);
    memcpy(number.text + length, suffix, added);
    number.text[length + added] = 0;
    return number;
}

/* Writes a whole number with at least `width` digits. Most fit an integer, which is much faster. */
static int write_digits(char *text, size_t size, double number, int width)
{
    if (!(number < 1e18))
        return snprintf(text, size, "%0*.0f", width, number);
    char digits[24];
    char *first = digits + sizeof digits;
    for (int64_t rest = (int64_t)number; rest || width > 0; rest /= 10, width--)
        *--first = (char)('0' + rest % 10);
    size_t length = (size_t)(digits + sizeof digits - first);
    memcpy(text, first, length);
    text[length] = 0;
    return (int)length;
}

struct readable readable_fixed(double value, int decimals)
{
    struct readable result = {"-"};
    double scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    /* The decimal point is inserted by hand, because printf's depends on the locale. */
    double digits = round(fabs(value) * scale);
    int length = value < 0 && digits > 0;
    length += write_digits(result.text + length, sizeof result.text - 1 - (size_t)length, digits,
                           decimals + 1);
    if (decimals && length < (int)sizeof result.text - 1) {
        char *point = result.text + length - decimals;
        memmove(point + 1, point, (size_t)decimals + 1);
        *point = '.';
    }
    return result;
}

struct readable readable_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lld", (long long)count);
    struct readable result = {{0}};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i && is_digit(digits[i - 1]) && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

/* Gives three significant digits in the largest unit that fits. Units go up in steps of 1,000. */
static struct readable scaled(double value, const char *const *units, size_t count)
{
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < count; unit++)
        value /= 1000;
    int decimals = unit ? (fabs(value) < 99.95) + (fabs(value) < 9.995) : 0;
    return joined(readable_fixed(value, decimals), units[unit]);
}

struct readable readable_ns(double ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    return scaled(ns, units, COUNT_OF(units));
}

struct readable readable_time(int64_t ns)
{
    return joined(readable_fixed((double)ns / 1e6, 3), " ms");
}

struct readable readable_bytes(double bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB", " PB"};
    return scaled(bytes, units, COUNT_OF(units));
}

struct readable readable_joules(double joules)
{
    static const char *const units[] = {" uJ", " mJ", " J", " kJ", " MJ", " GJ"};
    return scaled(joules * 1e6, units, COUNT_OF(units));
}

struct readable readable_with_unit(double value, int decimals, const char *unit)
{
    return joined(readable_fixed(value, decimals), unit);
}

struct readable readable_percent(double value)
{
    return joined(readable_fixed(value, 1), "%");
}

struct readable readable_change(struct readable amount, double value)
{
    return value > 0 ? joined((struct readable){"+"}, amount.text) : amount;
}
