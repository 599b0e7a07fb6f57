/*
 * This module converts CUPTI's timestamps to CLOCK_MONOTONIC. By default they are nanoseconds on a
 * system clock, but any client may replace that clock for the whole process, and for good. PyTorch
 * puts the CPU's cycle counter there.
 */
#pragma once

#include "record/gpu/libraries.h"

#ifdef HAVE_CUPTI

enum timebase_kind {
    TIMEBASE_UNKNOWN, /* CUPTI has not yet told the time */
    TIMEBASE_SYSTEM,
    TIMEBASE_CUSTOM,   /* a client's clock, whose rate we measure */
    TIMEBASE_REPLACED, /* it changed under us, so no timestamp can be trusted any more */
};

/* Both clocks at one moment. */
struct clock_pair {
    int64_t ours;
    uint64_t theirs;
    int64_t uncertainty; /* in nanoseconds */
};

/* A zeroed timebase is unknown. */
struct timebase {
    enum timebase_kind kind;
    struct clock_pair anchor;
    struct clock_pair first; /* with the anchor, it gives a custom clock's rate */
    double rate;             /* nanoseconds for each tick */
};

/* Compares the clocks again. If CUPTI does not tell the time, the timebase stays as it was. */
void timebase_update(struct timebase *timebase, const struct nvidia *nvidia);

static inline bool timebase_is_usable(const struct timebase *timebase)
{
    return timebase->kind == TIMEBASE_SYSTEM || timebase->kind == TIMEBASE_CUSTOM;
}

static inline int64_t timebase_convert(const struct timebase *timebase, uint64_t timestamp)
{
    int64_t ticks = (int64_t)(timestamp - timebase->anchor.theirs);
    return timebase->anchor.ours +
           (timebase->kind == TIMEBASE_CUSTOM ? (int64_t)((double)ticks * timebase->rate) : ticks);
}

#endif
