/*
 * A long trace has the same few operations again and again, and totals need only their durations.
 * With PART_OP_TIMES, a reader that adds its operations through this file keeps one that is like an
 * earlier one as a repeat of it, in an eighth of the memory.
 *
 * A repeat has no start, so this works only while the operations come in order. The reader must
 * also stop it on meeting what needs their times, as samples do, or moves them in `ops`, as summary
 * rows do.
 */
#pragma once

#include "model/faults/faults.h"

static inline void start_condensing_ops(struct profile *profile, unsigned parts)
{
    profile->condensed_ops.is_on = parts & PART_OP_TIMES;
}

/* Later operations are kept whole. If there are repeats already, the file is read again. */
static inline void stop_condensing_ops(struct profile *profile)
{
    profile->condensed_ops.is_on = false;
}

/*
 * `like` is the index of an operation that differs only in its times and correlation id, or else
 * NO_INDEX. False when out of memory.
 */
static ALWAYS_INLINE bool profile_add_op(struct profile *profile, const struct gpu_op *op,
                                         uint32_t like)
{
    struct condensed_ops *condensed = &profile->condensed_ops;
    int64_t duration = op->end - op->start;
    if (is_untimed(op->start, op->end) ||
        (profile->ops.count && op->start < condensed->watch.last_start))
        stop_condensing_ops(profile);
    if (condensed->is_on && !watch_duration(profile, &condensed->watch, op))
        return false;
    if (!condensed->is_on || like == NO_INDEX || duration > UINT32_MAX)
        return vec_push(&profile->ops, *op);
    condensed->last_end = max_i64(condensed->last_end, op->end);
    condensed->weight += (int128)duration + max_i64(op->bytes, 0);
    return vec_push(&condensed->repeats, (struct op_repeat){like, (uint32_t)duration});
}

/* Whether the file must be read again without repeats, to give the same answers as that would. */
static inline bool needs_whole_ops(const struct profile *profile)
{
    return profile->condensed_ops.repeats.count && !profile->condensed_ops.is_on;
}
