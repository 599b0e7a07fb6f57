#include "record/gpu/timebase.h"

#ifdef HAVE_CUPTI
#include <stdlib.h>

#define SHORTEST_BASELINE (2 * NS_PER_MS) /* over which a rate is measured */

/* Keeps the quickest try, since a slow one is off by enough to move a launch out of its range. */
static bool read_pair(const struct nvidia *nvidia, struct clock_pair *best)
{
    best->uncertainty = INT64_MAX;
    for (int attempt = 0; attempt < 8; attempt++) {
        uint64_t theirs = 0;
        int64_t before = monotonic_now();
        if (nvidia->cuptiGetTimestamp(&theirs) != CUPTI_SUCCESS || !theirs)
            return false;
        int64_t half = (monotonic_now() - before) / 2;
        if (half < best->uncertainty)
            *best = (struct clock_pair){before + half, theirs, half};
    }
    return true;
}

/* CUPTI's default is CLOCK_REALTIME, or CLOCK_MONOTONIC_RAW on WSL. */
static bool is_system_clock(struct clock_pair pair)
{
    static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC_RAW};
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        int64_t reading = read_clock(clocks[i]);
        int64_t age = monotonic_now() - pair.ours;
        if ((uint64_t)reading - pair.theirs + NS_PER_MS <= (uint64_t)(age + 2 * NS_PER_MS))
            return true;
    }
    return false;
}

static int64_t error_at_pair(const struct timebase *timebase, struct clock_pair pair)
{
    return llabs(timebase_convert(timebase, pair.theirs) - pair.ours);
}

static void follow_system_clock(struct timebase *timebase, struct clock_pair pair)
{
    /* Moving the anchor by less than the readings' own error would only add jitter. */
    if (timebase->kind != TIMEBASE_SYSTEM || pair.uncertainty < timebase->anchor.uncertainty / 2 ||
        error_at_pair(timebase, pair) > pair.uncertainty + timebase->anchor.uncertainty)
        *timebase = (struct timebase){TIMEBASE_SYSTEM, .anchor = pair};
}

static void follow_custom_clock(struct timebase *timebase, struct clock_pair pair)
{
    struct clock_pair first = timebase->first;
    if (pair.theirs <= first.theirs) {
        timebase->kind = TIMEBASE_REPLACED;
        return;
    }
    timebase->kind = TIMEBASE_CUSTOM;
    timebase->anchor = pair;
    timebase->rate = (double)(pair.ours - first.ours) / (double)(pair.theirs - first.theirs);
}

static bool fits_custom_clock(const struct timebase *timebase, struct clock_pair pair)
{
    double ns = (double)(int64_t)(pair.theirs - timebase->anchor.theirs) * timebase->rate;
    double elapsed = (double)(pair.ours - timebase->anchor.ours);
    return timebase->kind == TIMEBASE_CUSTOM &&
           __builtin_fabs(ns - elapsed) < elapsed / 100 + NS_PER_MS;
}

void timebase_update(struct timebase *timebase, const struct nvidia *nvidia)
{
    struct clock_pair pair;
    if (timebase->kind == TIMEBASE_REPLACED || !read_pair(nvidia, &pair))
        return;
    if (timebase->kind != TIMEBASE_CUSTOM && is_system_clock(pair)) {
        follow_system_clock(timebase, pair);
    } else if (timebase->kind == TIMEBASE_UNKNOWN) {
        timebase->first = pair;
        while (monotonic_now() < timebase->first.ours + SHORTEST_BASELINE)
            nanosleep(&(struct timespec){0, SHORTEST_BASELINE}, NULL);
        if (read_pair(nvidia, &pair))
            follow_custom_clock(timebase, pair);
    } else if (fits_custom_clock(timebase, pair)) {
        follow_custom_clock(timebase, pair);
    } else {
        timebase->kind = TIMEBASE_REPLACED;
    }
}

#endif
