/* This file links each GPU operation to the API call that launched it. */
#pragma once

#include "model/profile.h"

/* Gives each operation the process of its launch, for formats whose GPU events name no process. */
gtl_error *give_ops_a_process(struct profile *profile);
/*
 * Does that for a file with several processes. It looks only at operations without a process, and
 * processes without operations. Where no launch fits, it leaves NO_INDEX; where several do, it also
 * adds a note.
 */
gtl_error *find_launching_processes(struct profile *profile);

/* Sets `call_of_op`. The operations must be sorted already. */
gtl_error *link_ops_to_calls(struct profile *profile);

/* The time from the return of the call to the start of its work; 0 if the work starts earlier. */
static inline int64_t launch_latency(const struct api_call *call, const struct gpu_op *op)
{
    return max_i64(op->start - call->end, 0);
}
