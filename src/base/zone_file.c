/*
 * This file reads the time zone database's files (TZif, RFC 8536). glibc can only be asked about
 * the zone in TZ, and changing that would give the program's other threads wrong times.
 */
#include <endian.h>
#include <limits.h>
#include <stdlib.h>

#include "base/source.h"
#include "base/system.h"
#include "base/zone.h"

#define LARGEST_FILE (64 * KIB)
#define HEADER_SIZE 44
#define TYPE_SIZE 6
#define LAST_YEAR 2116 /* no profile can be later */

static uint32_t word_at(const char *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return be32toh(word);
}

/* The size of a TZif header and its data, whose times have `time_size` bytes; 0 if invalid. */
static size_t block_size(struct slice bytes, size_t time_size)
{
    const size_t item_sizes[] = {1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1};
    size_t size = HEADER_SIZE;
    if (bytes.length < HEADER_SIZE || !slice_starts_with(bytes, "TZif"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(item_sizes); i++)
        size += item_sizes[i] * word_at(bytes.start + 20 + 4 * i);
    return size <= bytes.length ? size : 0;
}

/* Reads [+-]hh[:mm[:ss]] as seconds. */
static int64_t take_clock_time(char **at)
{
    int64_t sign = **at == '-' ? -1 : 1;
    int64_t seconds = 3600 * labs(strtol(*at, at, 10) % 1000);
    for (int64_t unit = 60; **at == ':'; unit /= 60)
        seconds += unit * (strtol(*at + 1, at, 10) % 100);
    return sign * seconds;
}

/* Steps over an abbreviation such as CET or <+03>. */
static char *skip_abbreviation(char *at)
{
    return *at == '<' ? at + strcspn(at, ">") + (strchr(at, '>') != NULL)
                      : at + strcspn(at, "+-,0123456789\n");
}

/* Reads ",Mmonth.week.weekday[/time]" as a local time in `year`. UNKNOWN for any other form. */
static int64_t take_change(char **at, int year)
{
    int numbers[3];
    if (!starts_with(*at, ",M"))
        return UNKNOWN;
    ++*at;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = **at ? (int)(strtol(*at + 1, at, 10) % 100) : 0;
    /* Week 5 is the last of the month, so it is counted back from the next month. */
    bool is_last = numbers[1] == 5;
    struct tm day = {.tm_year = year - 1900,
                     .tm_mon = numbers[0] - 1 + is_last,
                     .tm_mday = is_last ? -6 : 7 * numbers[1] - 6};
    int64_t midnight = timegm(&day);
    midnight += SECONDS_PER_DAY * ((numbers[2] - day.tm_wday + 7) % 7);
    return midnight + (**at == '/' ? (++*at, take_clock_time(at)) : 2 * 3600);
}

/* A file ends in the rule for all later years, such as CET-1CEST,M3.5.0,M10.5.0/3. */
static gtl_error *add_rule(struct zone *zone, char *rule)
{
    rule = skip_abbreviation(rule);
    int64_t standard = -take_clock_time(&rule);
    rule = skip_abbreviation(rule);
    int64_t summer = *rule == ',' ? standard + 3600 : -take_clock_time(&rule);
    for (int year = 1970; year <= LAST_YEAR; year++) {
        char *at = rule;
        int64_t start = take_change(&at, year);
        int64_t end = take_change(&at, year);
        if (start == UNKNOWN || end == UNKNOWN)
            break;
        struct zone_period periods[] = {{start - standard, summer}, {end - summer, standard}};
        /* In the southern hemisphere, a year's first change is the end of summer time. */
        for (size_t i = 0; i < 2; i++)
            if (periods[i ^ (end < start)].from > vec_last(&zone->periods)->from)
                CHECK_ALLOC(vec_push(&zone->periods, periods[i ^ (end < start)]));
    }
    return NULL;
}

/* Skips the first data block, which has 32-bit times. Adds nothing if `file` is not TZif. */
static gtl_error *add_periods(struct zone *zone, const struct text *file)
{
    size_t skipped = block_size(text_slice(file), 4);
    size_t size =
        skipped ? block_size((struct slice){file->bytes + skipped, file->length - skipped}, 8) : 0;
    char *header = size ? file->bytes + skipped : NULL;
    size_t type_count = header ? word_at(header + 36) : 0;
    if (!type_count)
        return NULL;
    size_t count = word_at(header + 32);
    const char *times = header + HEADER_SIZE;
    const char *types = times + 9 * count;
    CHECK_ALLOC(vec_push(&zone->periods, (struct zone_period){INT64_MIN, (int32_t)word_at(types)}));
    for (size_t i = 0; i < count; i++) {
        uint64_t from = (uint64_t)word_at(times + 8 * i) << 32 | word_at(times + 8 * i + 4);
        size_t type = min_size((uint8_t)times[8 * count + i], type_count - 1);
        CHECK_ALLOC(vec_push(
            &zone->periods,
            (struct zone_period){(int64_t)from, (int32_t)word_at(types + TYPE_SIZE * type)}));
    }
    return header[size] == '\n' ? add_rule(zone, header + size + 1) : NULL;
}

gtl_error *zone_read_file(struct zone *zone, const char *name)
{
    char path[PATH_MAX];
    struct text file = {0};
    snprintf(path, sizeof path, "%s/%s",
             variable("TZDIR") ? variable("TZDIR") : "/usr/share/zoneinfo", name);
    if (!strchr(name, '.'))
        gtl_error_destroy(read_file_start(path, LARGEST_FILE, &file));
    gtl_error *error = add_periods(zone, &file);
    text_free(&file);
    if (error || zone->periods.count)
        return error;
    return error_usage("--log-timezone takes local, UTC, an offset such as +02:00, or a zone that "
                       "this machine knows, such as Europe/Paris; not '%s'",
                       name);
}
