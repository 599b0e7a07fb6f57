/* A budget is a share of the sampler's CPU time. A reading that exceeds it is taken less often. */
#pragma once

#include "record/clock.h"

/* A zeroed budget allows the next reading. */
struct budget {
    int64_t debt;  /* in nanoseconds of CPU time */
    int64_t began; /* 0 for a reading that is not charged */
};

/* Call this once in each tick. If it returns true, take the reading and call budget_end. */
static inline bool budget_begin(struct budget *budget, int64_t share, bool is_forced)
{
    enum { MOST_SAVED = 30 }; /* ticks' worth, so that one slow reading does not cost the next */
    budget->debt = max_i64(budget->debt - share, -MOST_SAVED * share);
    budget->began = is_forced || budget->debt > 0 ? 0 : read_clock(CLOCK_THREAD_CPUTIME_ID);
    return is_forced || budget->began;
}

static inline void budget_end(struct budget *budget, int64_t share)
{
    enum { LONGEST_PAUSE = 600 }; /* ticks */
    if (budget->began)
        budget->debt = min_i64(budget->debt + read_clock(CLOCK_THREAD_CPUTIME_ID) - budget->began,
                               LONGEST_PAUSE * share);
}

/* A budget may start with all that it can save, because much changes at the start of a run. */
#define SAVED_UP ((struct budget){INT32_MIN, 0})
