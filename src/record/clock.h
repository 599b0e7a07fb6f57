/* The fast clock gives CLOCK_MONOTONIC from one read of the CPU's cycle counter, where it can. */
#pragma once

#include "base/system.h"

/* Each thread converts ticks by a linear fit, refreshed every millisecond. It starts zeroed. */
struct fast_clock {
    uint64_t anchor_ticks;
    int64_t anchor_time;
    uint64_t reach; /* how many ticks past the anchor the fit may be used */
    uint64_t rate;  /* nanoseconds per tick, times 2^32 */
    int64_t latest;
};

/* Call this once, before any clock is read. */
void fast_clock_set_up(void);
int64_t fast_clock_anchor(struct fast_clock *clock);

static inline uint64_t read_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/*
 * Each reading is later than the one before, even if a new fit has set the clock back or the
 * system's clock is coarse. Ranges nest by their times, so equal ones would put a range inside its
 * neighbour.
 */
static inline int64_t fast_clock_now(struct fast_clock *clock)
{
    uint64_t ticks = clock->reach ? read_ticks() - clock->anchor_ticks : 0;
    int64_t now = ticks < clock->reach ? clock->anchor_time + (int64_t)(ticks * clock->rate >> 32)
                                       : fast_clock_anchor(clock);
    return clock->latest = max_i64(now, clock->latest + 1);
}
