/* A share of the sampler's CPU time. A reading that costs more than its share is taken less often.
 */
#pragma once

#include "record/clock.h"

/* A zeroed budget allows the next reading. */
struct budget {
    int64_t debt; /* in nanoseconds of CPU time */
    int64_t began;
};

/* Called once in each tick. If it returns true, take the reading and call budget_end. */
static inline bool budget_begin(struct budget *budget, int64_t share, bool is_forced)
{
    /* Some is saved up, so that one slow reading does not cost the next. */
    budget->debt = max_i64(budget->debt - share, -4 * share);
    if (budget->debt > 0 && !is_forced)
        return false;
    budget->began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    return true;
}

static inline void budget_end(struct budget *budget, int64_t share)
{
    enum { LONGEST_PAUSE = 600 }; /* ticks */
    budget->debt += read_clock(CLOCK_THREAD_CPUTIME_ID) - budget->began;
    budget->debt = min_i64(budget->debt, LONGEST_PAUSE * share);
}
