/*
 * This folder finds what cannot be true in a timeline of any format, and repairs or notes it.
 *
 * Commands load different parts of a profile, and must still agree. So durations change only in a
 * profile whose operations alone look doubtful, and such a profile is read with its launches. All
 * other repairs keep the totals of GPU work.
 */
#pragma once

#include "base/intervals.h"
#include "model/profile.h"

/* Among the parts for profile_finish, this asks for the repairs. */
#define PART_REPAIRS (1U << 31)

/* The host's and the GPU's clocks may disagree by this much in a sound profile. */
#define CLOCK_SLACK_NS 1000000

#define DAY_NS ((int64_t)86400 * 1000000000)
/* A few events that lie this far from all the rest are on another clock. */
#define OFF_CLOCK_NS (30 * DAY_NS)

/* Whether a duration may be wrong. It needs only the operations, sorted. */
gtl_error *has_doubtful_durations(const struct profile *profile, bool *is_doubtful);
/* Takes the next operation by start. False when out of memory. */
bool watch_duration(const struct profile *profile, struct duration_watch *watch,
                    const struct gpu_op *op);

/* Whether time zero rests on an operation, whose launch may show it to be misplaced. */
static inline bool begins_with_gpu_work(const struct profile *profile)
{
    return profile->ops.count && profile->first_event == profile->ops.items[0].start;
}

/* The kernel and graph launches of one process. */
struct launch_count {
    int64_t all;        /* those that should have run within the profile */
    int64_t lost;       /* those of them without work; 0 if they are too few to matter */
    int64_t incomplete; /* launches of graphs with only a part of their work; likewise */
};

/* Gives one entry for each process, in `arena`. The operations must be linked. */
gtl_error *count_lost_launches(const struct profile *profile, struct arena *arena,
                               struct launch_count **counts);

#define ANY_TIME ((struct interval){INT64_MIN, INT64_MAX})

/* The times that host events can have, judging by the calls, and by ranges if `parts` has them. */
struct interval plausible_times(const struct profile *profile, unsigned parts);
/* These leave out the events that are untimed or reach outside `plausible`, and note them. */
void drop_off_clock_calls(struct profile *profile, struct interval plausible, struct notes *notes);
void drop_off_clock_ranges(struct profile *profile, struct interval plausible, struct notes *notes);

/* Ends each profiler step that covers the next one. `steps` holds their indexes in `ranges`. */
gtl_error *end_overlong_steps(struct profile *profile, uint32_t *steps, size_t count,
                              struct notes *notes);

/* Rounding to microseconds can put a range this far outside its parent. */
#define OVERHANG_NS 2000
#define OVERHANG_SHARE 100 /* where ranges must nest, one part in this many may lie outside */

/*
 * Whether `next`, which ends after `range` on the same thread, is its child all the same. It must
 * lie mostly inside, or it is a sibling.
 */
static inline bool overhangs(const struct profile *profile, const struct range *range,
                             const struct range *next)
{
    int64_t overhang = next->end - range->end;
    int64_t inside = range->end - next->start;
    if (overhang > inside || range->is_task || next->is_task || range->ended_on_other_thread ||
        next->ended_on_other_thread)
        return false;
    if (range->kind == RANGE_OPERATOR && next->kind == RANGE_OPERATOR)
        return true;
    if (!profile->has_own_zero && !is_recorded(&profile->host))
        return overhang <= max_i64(OVERHANG_NS, inside / OVERHANG_SHARE);
    /* These formats have start/end ranges, which need not nest. */
    bool is_rounded =
        !(range->start % 1000 || range->end % 1000 || next->start % 1000 || next->end % 1000);
    return overhang <= OVERHANG_NS && (range->kind != next->kind || is_rounded);
}

/* `earlier` may be NULL, and must not start after `range`. Tasks overlap, but never nest. */
static inline bool is_nested_in(const struct profile *profile, const struct range *range,
                                const struct range *earlier)
{
    return earlier && !range->is_task && earlier->thread == range->thread &&
           (earlier->end >= range->end || overhangs(profile, earlier, range));
}

/* Starts with its parent each operator that begins just before it. Returns how many did. */
int64_t align_early_operators(struct profile *profile);
