/* How the ranges of each thread lie inside each other. Files do not store this. */
#pragma once

#include "view/range_roles.h"

struct nest {
    uint32_t parent; /* the nearest range around it with the same role, or NO_INDEX */
    uint32_t depth;  /* how many such there are */
    int64_t self;    /* its duration, less the time in which those inside it with its role run */
    int64_t operator_time; /* of a block: the time in the outermost operators inside it */
};

/* One for each range. Frames get none. */
gtl_error *nest_ranges(const struct profile *profile, const struct range_roles *roles,
                       struct arena *arena, struct nest **nests);
