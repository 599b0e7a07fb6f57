/*
 * Which ranges launched which GPU work.
 *
 * Each thread has a lane: the operations that it launched, in the order of their calls. A forward
 * thread's lane also holds what its autograd threads launched. What a range owns is then one
 * stretch of its thread's lane, however deeply ranges nest.
 */
#pragma once

#include "view/range_roles.h"

/*
 * A range owns a call that it holds, but for this many nanoseconds at either end. Profilers time
 * calls and ranges with different clocks, so a tight range can seem to miss its launch by 100 ns.
 */
static inline int64_t call_margin(const struct api_call *call)
{
    return min_i64((call->end - call->start) / 4, 500);
}

struct launch {
    int64_t start; /* of the call, without its margins */
    int64_t end;
    uint32_t op;
    uint32_t lane;
};

/* Indexes in `launches`. */
struct stretch {
    uint32_t first;
    uint32_t end;
};

struct ownership {
    struct launch *launches; /* lane after lane */
    size_t launch_count;
    struct stretch *of_range;
    /* By role, then operation: the innermost range that owns it, or NO_INDEX. Not for frames. */
    uint32_t *innermost[ROLE_FRAME];
};

gtl_error *find_ownership(const struct profile *profile, const struct range_roles *roles,
                          bool same_thread, struct arena *arena, struct ownership *ownership);
