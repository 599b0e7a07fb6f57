/* Which API call launched each GPU operation. */
#pragma once

#include "model/profile.h"

/* Gives an index in `calls` for each operation, or NO_INDEX where the file has no launch. */
gtl_error *link_ops_to_calls(const struct profile *profile, struct arena *arena,
                             uint32_t **call_of_op);

/* From the return of the call to the start of its work, which can also come first. */
static inline int64_t launch_latency(const struct api_call *call, const struct gpu_op *op)
{
    return max_i64(op->start - call->end, 0);
}
