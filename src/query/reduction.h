/* This file defines a reduction: all that a run keeps of one profile, or of many merged. */
#pragma once

#include "base/text.h"
#include "model/clock.h"
#include "query/tally.h"

struct reduction {
    struct pool strings; /* what text cells refer to */
    VEC(struct tally) tallies;
    struct run_clock clock;
    int64_t files_read;
    int64_t total_weight; /* of the profiles; it bounds every sum */
};

/* The shapes are borrowed. The caller frees the reduction in any case. */
gtl_error *reduction_init(struct reduction *reduction, const struct tally_shape *shapes,
                          size_t count);
void reduction_free(struct reduction *reduction);

/* Sorts and compacts the distributions. Merging, serialising and `finish` require that. */
gtl_error *reduction_settle(struct reduction *reduction);
/* This uses up `other`, which may then only be freed. */
gtl_error *reduction_merge(struct reduction *reduction, struct reduction *other);

/* Writes the format that serialise.c describes. */
gtl_error *reduction_serialise(const struct reduction *reduction, uint64_t signature,
                               struct text *bytes);
/* `reduction` must be freshly initialised. Bytes with another signature are refused. */
gtl_error *reduction_deserialise(struct reduction *reduction, uint64_t signature,
                                 struct slice bytes);

/* NULL for no text. */
static inline const char *reduction_text(const struct reduction *reduction, int64_t cell)
{
    return cell > 0 ? pool_string(&reduction->strings, (string_id)cell) : NULL;
}
