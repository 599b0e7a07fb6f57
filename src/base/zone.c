#include "base/zone.h"

#include <time.h>

#include "base/number.h"
#include "base/sort.h"

static int64_t process_offset(int64_t utc)
{
    struct tm local;
    time_t time = (time_t)utc;
    return localtime_r(&time, &local) ? local.tm_gmtoff : 0;
}

/* Parses +2, +02:00 or -0530, with or without "UTC" before it, into seconds; else UNKNOWN. */
static int64_t parse_offset(struct slice text)
{
    if (text.length >= 3 && slice_is_any_case((struct slice){text.start, 3}, "utc"))
        text = slice_between(text.start + 3, slice_end(text));
    if (!text.length || slice_is(text, "Z"))
        return 0;
    struct slice minutes = slice_between(text.start + 1, slice_end(text));
    struct slice hours = {0};
    slice_split(&minutes, ':', &hours);
    int64_t hour = parse_integer(hours);
    int64_t minute = minutes.start ? parse_integer(minutes) : 0;
    if (hours.length == 4 && !minutes.start) {
        minute = hour % 100;
        hour /= 100;
    }
    if (!strchr("+-", text.start[0]) || hour < 0 || hour > 14 || minute < 0 || minute > 59)
        return UNKNOWN;
    return (text.start[0] == '-' ? -60 : 60) * (60 * hour + minute);
}

gtl_error *zone_load(struct zone *zone, const char *name)
{
    int64_t offset = parse_offset(slice_of(name));
    zone->periods.count = 0;
    if (same_string(name, "local"))
        return NULL;
    if (offset != UNKNOWN) {
        CHECK_ALLOC(vec_push(&zone->periods, (struct zone_period){INT64_MIN, offset}));
        return NULL;
    }
    return zone_read_file(zone, name);
}

void zone_free(struct zone *zone)
{
    vec_free(&zone->periods);
}

static int64_t offset_at(const struct zone *zone, int64_t utc)
{
    size_t begun = items_below(zone->periods.items, zone->periods.count, from, utc + 1);
    return begun ? zone->periods.items[begun - 1].offset : process_offset(utc);
}

int64_t zone_offset_of_local(const struct zone *zone, int64_t local, int64_t previous)
{
    enum { LATE_ROW_SECONDS = 600 };
    int64_t before = offset_at(zone, local - SECONDS_PER_DAY);
    int64_t after = offset_at(zone, local + SECONDS_PER_DAY);
    bool could_be_before = offset_at(zone, local - before) == before;
    bool could_be_after = offset_at(zone, local - after) == after;
    return could_be_before && (!could_be_after || local - before + LATE_ROW_SECONDS >= previous)
               ? before
               : after;
}
