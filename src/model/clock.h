/* This file finds a run's time zero, from which all the times in its results are counted. */
#pragma once

#include "model/profile.h"

/*
 * A run time is a profile's time plus its origin. Profiles without a wall clock cannot be aligned
 * with those that have one, so each of the two groups counts from its own earliest event. A run
 * time at or above this constant is taken to be on the wall clock.
 */
#define EARLIEST_WALL_CLOCK ((int64_t)1000000000000000000) /* September 2001 */

struct run_clock {
    int64_t profiles; /* how many have events or a time zero of their own */
    int64_t first_wall;
    int64_t first_relative;
    int64_t own_zero;     /* the profiler's own time zero, for a single profile; else UNKNOWN */
    int64_t first_sample; /* the earliest of any log; it is time zero if there are no events */
};

static inline struct run_clock empty_clock(void)
{
    return (struct run_clock){0, INT64_MAX, INT64_MAX, UNKNOWN, INT64_MAX};
}

static inline struct run_clock profile_clock(const struct profile *profile)
{
    struct run_clock clock = empty_clock();
    int64_t first =
        profile->first_event == INT64_MAX ? INT64_MAX : profile->origin + profile->first_event;
    if (profile->is_log) {
        clock.first_sample = first;
    } else if (first != INT64_MAX || profile->has_own_zero) {
        clock.profiles = 1;
        clock.own_zero = profile->has_own_zero ? profile->origin : UNKNOWN;
        *(first >= EARLIEST_WALL_CLOCK ? &clock.first_wall : &clock.first_relative) = first;
    }
    return clock;
}

static inline void clock_merge(struct run_clock *clock, const struct run_clock *other)
{
    if (other->profiles)
        clock->own_zero = clock->profiles ? UNKNOWN : other->own_zero;
    clock->profiles += other->profiles;
    clock->first_sample = min_i64(clock->first_sample, other->first_sample);
    clock->first_wall = min_i64(clock->first_wall, other->first_wall);
    clock->first_relative = min_i64(clock->first_relative, other->first_relative);
}

/* Nanoseconds from time zero to a run time. Passes UNKNOWN through. */
static inline int64_t since_zero(const struct run_clock *clock, int64_t run_time)
{
    if (run_time == UNKNOWN)
        return UNKNOWN;
    if (clock->own_zero != UNKNOWN)
        return run_time - clock->own_zero;
    bool is_wall = clock->first_relative == INT64_MAX ||
                   (run_time >= EARLIEST_WALL_CLOCK && clock->first_wall != INT64_MAX);
    int64_t zero = is_wall ? clock->first_wall : clock->first_relative;
    zero = clock->profiles ? zero : clock->first_sample;
    return zero == INT64_MAX ? run_time : run_time - zero;
}
