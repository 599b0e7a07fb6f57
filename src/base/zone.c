#include "base/zone.h"

#include <stdlib.h>
#include <time.h>

#include "base/files.h"
#include "base/number.h"
#include "base/sort.h"

#define FIRST_SECOND 1100000000 /* 2004 */
#define LAST_SECOND 3000000000  /* 2065 */
#define PROBE_STEP (7 * SECONDS_PER_DAY)

static int64_t process_offset(int64_t utc)
{
    struct tm local;
    time_t time = (time_t)utc;
    return localtime_r(&time, &local) ? local.tm_gmtoff : 0;
}

static gtl_error *record_process_zone(struct zone *zone)
{
    tzset();
    CHECK_ALLOC(
        vec_push(&zone->periods, (struct zone_period){INT64_MIN, process_offset(FIRST_SECOND)}));
    for (int64_t end = FIRST_SECOND; end < LAST_SECOND; end += PROBE_STEP) {
        int64_t offset = process_offset(end);
        if (offset == vec_last(&zone->periods)->offset)
            continue;
        int64_t from = end;
        for (int64_t step = 1 << 19; step; step /= 2)
            from -= process_offset(from - step) == offset ? step : 0;
        CHECK_ALLOC(vec_push(&zone->periods, (struct zone_period){from, offset}));
    }
    return NULL;
}

static gtl_error *load_named(struct zone *zone, const char *name, struct arena *arena)
{
    /* The C library takes a name that it does not know as UTC, so that is checked first. */
    struct stat status;
    const char *before = getenv("TZ") ? arena_printf(arena, "%s", getenv("TZ")) : NULL;
    const char *path = arena_printf(
        arena, "%s/%s", getenv("TZDIR") ? getenv("TZDIR") : "/usr/share/zoneinfo", name);
    CHECK_ALLOC(path && (before || !getenv("TZ")));
    if (strchr(name, '.') || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return error_usage("--log-timezone takes local, UTC, an offset such as +02:00, or a zone "
                           "that this machine knows, such as Europe/Paris; not '%s'",
                           name);
    CHECK_ALLOC(setenv("TZ", name, 1) == 0);
    gtl_error *error = record_process_zone(zone);
    if (before)
        setenv("TZ", before, 1);
    else
        unsetenv("TZ");
    tzset();
    return error;
}

/* +2, +02:00 or -0530, with or without UTC before it; else UNKNOWN. */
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
    struct arena arena = {0};
    gtl_error *error = load_named(zone, name, &arena);
    arena_free(&arena);
    return error;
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
