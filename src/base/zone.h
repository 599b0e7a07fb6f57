/* This file converts the local times in monitor logs to UTC. It never changes the environment. */
#pragma once

#include "base/vec.h"

#define SECONDS_PER_DAY 86400

/* A zeroed zone stands for the process's local time zone. */
struct zone {
    VEC(struct zone_period {
        int64_t from;   /* in seconds since 1970 */
        int64_t offset; /* from UTC, in seconds */
    })
    periods;
};

/* Takes "local", "UTC", an offset such as "+05:30", or a name such as "Europe/Paris". */
gtl_error *zone_load(struct zone *zone, const char *name);
/* Adds the periods of a named zone from the system's time zone database. */
gtl_error *zone_read_file(struct zone *zone, const char *name);
void zone_free(struct zone *zone);

/*
 * The offset from UTC of a local time, in seconds. When clocks go back, an hour comes twice; the
 * first is chosen unless it lies well before `previous`, the UTC time of the log's previous row.
 */
int64_t zone_offset_of_local(const struct zone *zone, int64_t local, int64_t previous);
