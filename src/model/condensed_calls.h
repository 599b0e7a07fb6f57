/*
 * Calls are most of many captures, and some queries need little of them. A reader that adds its
 * calls through this file keeps only what the parts ask for:
 *
 * - With PART_CALL_TIMES, `calls` has only the first call of each name on each thread. It stands
 *   for all of those, whose durations are in `condensed_calls.durations` at the same index.
 * - Without PART_CALLS or PART_RANGES, the calls count only towards the profile's first and last
 *   event.
 */
#pragma once

#include "model/profile.h"

/* Finds or adds the call that stands for this one. Gives its index plus one; 0 if out of memory. */
uint32_t find_call_group(struct profile *profile, struct api_call call);

/* False when out of memory. */
static ALWAYS_INLINE bool profile_add_call(struct profile *profile, unsigned parts,
                                           struct api_call call)
{
    if (parts & (PART_CALLS | PART_RANGES) && !(parts & PART_CALL_TIMES))
        return vec_push(&profile->calls, call);
    struct condensed_calls *condensed = &profile->condensed_calls;
    condensed->has_untimed |= is_untimed(call.start, call.end);
    condensed->first = min_i64(condensed->first, call.start);
    condensed->last = max_i64(condensed->last, call.end);
    condensed->time += call.end - call.start;
    condensed->count++;
    if (!(parts & PART_CALL_TIMES))
        return true;
    uint32_t group = call.name < condensed->latest.count ? condensed->latest.items[call.name] : 0;
    if (!group || profile->calls.items[group - 1].thread != call.thread)
        group = find_call_group(profile, call);
    return group && distribution_add(&condensed->durations.items[group - 1], call.end - call.start);
}

/* Whether the file must be read again with all its calls, to give the same answers as with them. */
bool needs_whole_calls(const struct profile *profile, unsigned parts);
