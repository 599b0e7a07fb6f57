/* This file finds a date and time among other words, as `date` prints them in many languages. */
#include "read/monitor/monitor.h"

#include "base/number.h"
#include "base/pattern.h"

/* In English, German, French, Spanish, Italian, Portuguese and Dutch. */
static const char *const months[] = {"jan*|ene*|gen*",
                                     "feb*|fév*|fev*",
                                     "mar*|mär*|mrz|mrt|maart",
                                     "apr*|avr*|abr*",
                                     "may*|mai*|mag*|mei",
                                     "jun*|juin|giu*",
                                     "jul*|juil*|lug*",
                                     "aug*|aoû*|ago*",
                                     "sep*|set*",
                                     "oct*|okt*|ott*|out*",
                                     "nov*",
                                     "dec*|déc*|dez*|dic*"};

#define MOST_PARTS 24

/* The numbers and words of a text, without the time of day. */
struct parts {
    struct slice items[MOST_PARTS];
    size_t count;
    struct slice time;
    const char *half; /* of the day */
};

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* The end of a time such as 9:05:01 or 09:05:01.25 that starts at `at`; NULL if none does. */
static const char *end_of_time(const char *at, const char *end)
{
    const char *colon = skip_digits(at, end);
    if (colon - at > 2 || end - colon < 6 || colon[0] != ':' || colon[3] != ':' ||
        skip_digits(colon + 1, end) != colon + 3 || skip_digits(colon + 4, end) != colon + 6)
        return NULL;
    at = colon + 6;
    return end - at > 1 && (*at == '.' || *at == ',') && is_digit(at[1]) ? skip_digits(at + 1, end)
                                                                         : at;
}

static bool is_in_word(char c)
{
    return is_letter(c) || c & 0x80;
}

static void split_parts(struct slice text, struct parts *parts)
{
    const char *end = slice_end(text);
    for (const char *at = text.start, *next; at < end && parts->count < MOST_PARTS; at = next) {
        next = at + 1;
        if (*at == '\x1b') { /* as `clear` prints */
            while (next < end && !is_letter(*next++))
                continue;
        } else if (is_digit(*at) && end_of_time(at, end)) {
            next = end_of_time(at, end);
            parts->time = slice_between(at, next);
        } else if (is_digit(*at) || is_in_word(*at)) {
            while (next < end && (is_digit(*at) ? is_digit(*next) : is_in_word(*next)))
                next++;
            struct slice part = slice_between(at, next);
            if (slice_is_any_case(part, "am") || slice_is_any_case(part, "pm"))
                parts->half = to_lower(*at) == 'a' ? "AM" : "PM";
            else
                parts->items[parts->count++] = part;
        }
    }
}

static int month_named(struct slice word)
{
    char lower[12];
    if (word.length < 3 || word.length > sizeof lower)
        return 0;
    for (size_t i = 0; i < word.length; i++)
        lower[i] = to_lower(word.start[i]);
    for (size_t i = 0; i < COUNT_OF(months); i++)
        if (any_pattern_matches(months[i], (struct slice){lower, word.length}))
            return (int)i + 1;
    return 0;
}

static int64_t number_at(const struct parts *parts, size_t index)
{
    return index < parts->count ? parse_integer(parts->items[index]) : UNKNOWN;
}

/* Leaves `date` empty if the parts hold none, as with a month in another language. */
static void spell_date(const struct parts *parts, char *date, size_t size)
{
    int64_t numbers[3] = {0}; /* the last three */
    int64_t year = 0;
    for (size_t i = 0; i < parts->count; i++) {
        int64_t number = number_at(parts, i);
        if (number == UNKNOWN)
            continue;
        numbers[0] = numbers[1], numbers[1] = numbers[2], numbers[2] = number;
        year = parts->items[i].length == 4 ? number : year;
    }
    /* Tuesday starts like March in several languages, but the weekday comes first. */
    for (size_t i = parts->count; year && i--;) {
        int64_t day = number_at(parts, i + 1);
        day = day > 0 && day <= 31 ? day : number_at(parts, i - 1);
        day = day > 0 && day <= 31 ? day : number_at(parts, i - 2); /* as in "3 de mayo" */
        int month = day > 0 && day <= 31 ? month_named(parts->items[i]) : 0;
        if (month) {
            snprintf(date, size, "%d/%d/%d", (int)year, month, (int)day);
            return;
        }
    }
    if (year && (numbers[0] == year || numbers[2] == year) && min_i64(numbers[0], numbers[2]) > 0 &&
        max_i64(numbers[0], max_i64(numbers[1], numbers[2])) == year)
        snprintf(date, size, "%d/%d/%d", (int)numbers[0], (int)numbers[1], (int)numbers[2]);
}

bool has_time_of_day(struct slice text)
{
    const char *end = slice_end(text);
    for (const char *at = text.start; (at = memchr(at, ':', (size_t)(end - at))); at++)
        if (at > text.start && is_digit(at[-1]) && end_of_time(at - 1, end))
            return true;
    return false;
}

int64_t log_clock_find(struct log_clock *clock, struct slice text)
{
    struct parts parts = {.half = ""};
    char date[40] = "";
    char time[40];
    split_parts(text, &parts);
    if (!parts.time.length || parts.time.length > sizeof time / 2)
        return UNKNOWN;
    spell_date(&parts, date, sizeof date);
    snprintf(time, sizeof time, "%.*s %s", SLICE_ARGS(parts.time), parts.half);
    return log_clock_read(clock, slice_of(date), slice_of(time));
}
