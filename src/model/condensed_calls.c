#include "model/condensed_calls.h"

#include "model/faults/faults.h"

uint32_t find_call_group(struct profile *profile, struct api_call call)
{
    struct condensed_calls *condensed = &profile->condensed_calls;
    uint32_t key[] = {call.thread, call.name};
    uint32_t group = pool_add_value(&condensed->groups, &key);
    if ((group > profile->calls.count && !vec_push(&profile->calls, call)) ||
        !vec_extend_to(&condensed->durations, profile->calls.count) ||
        !vec_extend_to(&condensed->latest, (size_t)call.name + 1))
        return 0;
    return condensed->latest.items[call.name] = group;
}

bool needs_whole_calls(const struct profile *profile, unsigned parts)
{
    const struct condensed_calls *condensed = &profile->condensed_calls;
    /* Calls within a day of each other are all on one clock; see plausible_times. */
    bool may_be_off_clock = (int128)condensed->last - condensed->first > DAY_NS;
    /* Without GPU work, only the calls can tell which times are plausible. */
    return condensed->count && (may_be_off_clock || condensed->has_untimed ||
                                (parts & PART_FIRST_EVENT && !profile->ops.count));
}
