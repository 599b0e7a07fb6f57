/* CLOCK_MONOTONIC, at the price of one read of the CPU's counter where that is a sound clock. */
#pragma once

#include "base/system.h"

/* One thread's line from ticks to nanoseconds, drawn anew each millisecond. Starts zeroed. */
struct fast_clock {
    uint64_t anchor_ticks;
    int64_t anchor_time;
    uint64_t reach; /* in ticks: how far the line holds */
    uint64_t rate;  /* nanoseconds per tick, times 2^32 */
    int64_t latest;
};

/* Once, before any clock is read. */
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

/* Never less than the clock's last reading. */
static inline int64_t fast_clock_now(struct fast_clock *clock)
{
    uint64_t ticks = clock->reach ? read_ticks() - clock->anchor_ticks : 0;
    int64_t now = ticks < clock->reach ? clock->anchor_time + (int64_t)(ticks * clock->rate >> 32)
                                       : fast_clock_anchor(clock);
    return clock->latest = max_i64(now, clock->latest);
}
