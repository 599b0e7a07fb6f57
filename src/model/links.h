/* Which API call launched each GPU operation. */
#pragma once

#include "model/profile.h"

/* For formats whose GPU events name no process: gives each that of its launch. */
gtl_error *give_ops_a_process(struct profile *profile);

/* Sets `call_of_op`, once the operations are in order. */
gtl_error *link_ops_to_calls(struct profile *profile);

/* From the return of the call to the start of its work, which can also come first. */
static inline int64_t launch_latency(const struct api_call *call, const struct gpu_op *op)
{
    return max_i64(op->start - call->end, 0);
}
