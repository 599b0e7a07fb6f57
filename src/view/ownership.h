/*
 * This file finds which ranges launched which GPU work.
 *
 * Each thread has a lane: the operations that it launched, in the order of their calls. A forward
 * thread's lane also holds what its autograd threads launched. What a range owns is then one
 * stretch of its thread's lane, however deeply ranges nest. The work of modules, and of operators
 * that were captured into graphs, is listed again in further lanes; see module_tree.c and
 * replays.c.
 */
#pragma once

#include "view/range_roles.h"

/*
 * A range owns a call if it holds this part of it. Profilers time calls and ranges with different
 * clocks, so a range that barely holds its launch can seem to miss it by 100 ns.
 */
static inline struct api_call inner_part(struct api_call call)
{
    int64_t margin = min_i64((call.end - call.start) / 4, 500);
    call.start += margin;
    call.end -= margin;
    return call;
}

struct launch {
    int64_t start; /* of the call's inner part */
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
/* Makes room in `launches` for one more lane, with each operation at most once. */
gtl_error *reserve_lane(const struct profile *profile, struct arena *arena,
                        struct ownership *ownership);
/*
 * Fills `innermost`, by operation. `stack` needs room for all ranges. ROLE_FRAME stands for the
 * ranges that is_caller accepts, which own only what their own thread launched.
 */
void find_innermost(const struct profile *profile, const struct range_roles *roles, enum role role,
                    const struct ownership *ownership, uint32_t *stack, uint32_t *innermost);
