/* From the local times in logs to UTC. */
#pragma once

#include "base/vec.h"

#define NS_PER_SECOND ((int64_t)1000000000)
#define SECONDS_PER_DAY 86400

/* A zeroed zone is the process's own. */
struct zone {
    VEC(struct zone_period {
        int64_t from;   /* in seconds since 1970 */
        int64_t offset; /* from UTC, in seconds */
    })
    periods;
};

/*
 * Takes "local", "UTC", an offset such as "+05:30", or a name such as "Europe/Paris". For a name it
 * sets TZ for a moment, which is the only way to ask the C library; no other thread may use the
 * environment meanwhile.
 */
gtl_error *zone_load(struct zone *zone, const char *name);
void zone_free(struct zone *zone);

/* In seconds. In the hour that comes twice, the earlier reading that is not well before `previous`.
 */
int64_t zone_offset_of_local(const struct zone *zone, int64_t local, int64_t previous);
