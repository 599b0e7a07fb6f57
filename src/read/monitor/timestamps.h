/* The times in a log, as nvidia-smi writes them and as spreadsheets spell them again. */
#pragma once

#include "base/slice.h"
#include "base/zone.h"

enum date_order { ORDER_UNKNOWN, MONTH_FIRST, DAY_FIRST };

/* Turns a log's stamps, in order, into nanoseconds from its first midnight. */
struct log_clock {
    const struct zone *zone;
    enum date_order order; /* of dates that end in the year */
    bool has_stamps;
    bool has_dates;
    bool has_seconds;
    bool has_fractions;
    int first_date[3]; /* as it is written */
    int64_t first_offset;
    int64_t previous; /* the last result */

    /* What the last stamp shared with the next, most likely. */
    char spelling[24];
    size_t spelling_length;
    int spelled_date[3];
    int date[3];
    int64_t day; /* since the first */
    int64_t quarter_hour;
    int64_t offset;
};

/* Either part may hold both. `*time` is UNKNOWN if they are not a time; a zeroed clock is ready. */
void log_clock_read(struct log_clock *clock, struct slice date, struct slice time_of_day,
                    int64_t *time);

/* The first midnight, in nanoseconds since 1970; 0 if the stamps do not settle it. */
int64_t log_clock_origin(const struct log_clock *clock);
