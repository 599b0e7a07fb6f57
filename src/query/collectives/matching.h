/*
 * matching.c matches collectives across ranks, aligning.c pairs up those of two ranks for it, and
 * judging.c then finds who came last to each.
 */
#pragma once

#include <stdlib.h>

#include "query/collectives/collectives.h"

/* Within this, times from two processes are taken to be the same moment. */
#define CLOCK_TOLERANCE 100000

/* A turn is one rank's part in one collective, which may be several kernels, in run time. */
struct turn {
    int64_t start, end;
    int64_t duration, exposed; /* summed over its kernels */
    int64_t step, sequence;
    const struct collective_call *call; /* the first */
    int64_t kernels;
};

/* A rank's turns in one group's collectives of one kind, or of any kind if they are numbered. */
struct turns {
    struct turn *turns; /* in launch order */
    size_t count;
    uint32_t participant;
};

/* What to add to another rank's times, as measured at our time `at`. */
struct clock_error {
    int64_t offset, at;
};

/* How far two ranks' times may differ at `time`. Clocks that needed correcting may also drift. */
static inline int64_t clock_slack(struct clock_error error, int64_t time)
{
    enum { DRIFT_PARTS = 10000 }; /* they drift apart by at most one part in this many */
    return CLOCK_TOLERANCE + (error.offset ? llabs(time - error.at) / DRIFT_PARTS : 0);
}

/* Which of our turns pairs with their first; it may be negative. UNKNOWN if that cannot be told. */
int64_t choose_shift(const struct turns *ours, const struct turns *theirs);
/* Whether the ends keep their distance clearly better than under any other shift. */
bool rhythm_proves(const struct turns *ours, const struct turns *theirs, int64_t shift);
/*
 * The clocks are trusted unless the pairs contradict them. False if no offset makes the pairs run
 * together. `scratch` has room for a number for each turn.
 */
bool find_clock_error(const struct turns *ours, const struct turns *theirs, int64_t shift,
                      int64_t *scratch, struct clock_error *error);
/* Whether the two overlap, as they must in a collective that all ranks must reach. */
bool turns_meet(const struct turn *ours, const struct turn *theirs, struct clock_error error);

/* A rank's series, as it lies against the first rank's. */
struct aligned {
    struct turns series;
    int64_t shift;
    struct clock_error error;
};

static inline const struct turn *turn_at(const struct aligned *rank, int64_t index)
{
    return &rank->series.turns[index - rank->shift];
}

/* One collective that was found on all its ranks: the turn at `index` of each. */
struct meeting {
    const struct aligned *ranks;
    size_t count;
    int64_t index;
    int64_t end; /* judging.c sorts by it */
};

static inline void count_for_note(struct note_count *note, int64_t count, const char *reason)
{
    note->reason = note->count ? note->reason : reason;
    note->count += count;
}

/* `is_aligned` tells, by call, which belong to a series that was laid against the others'. */
gtl_error *judge_meetings(const struct query_results *results, struct meeting *meetings,
                          size_t count, const bool *is_aligned, struct arena *arena,
                          struct matching *matching);
