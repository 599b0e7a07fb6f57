/* --fail-above: whether a measure grew by more than a limit, beyond its noise. */
#pragma once

#include "commands/diff/comparison.h"

/* In the order of enum measure, and then again by the names of their metrics. */
#define GATED_MEASURES                                                                             \
    "step, span, busy, idle, other, compute, comm, copy, total, memory, "                          \
    "step_ns, span_ns, busy_ns, idle_ns, other_ns, compute_ns, exposed_comm_ns, exposed_copy_ns, " \
    "gpu_total_ns, peak_memory_bytes"

struct gate {
    double limit; /* in percent; NaN without a gate */
    enum measure measure;
};

/* Reads the options, and adds the table "gate". */
gtl_error *prepare_gate(gtl_query *query, struct gate *gate);
/* Fails if the inputs cannot be judged. */
gtl_error *apply_gate(gtl_query *query, struct gate gate, const struct comparison *comparison,
                      const gtl_table *notes);
