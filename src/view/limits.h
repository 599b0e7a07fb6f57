/* This file tells which side limits a kernel, from the throughputs that Nsight Compute measured. */
#pragma once

#include "model/profile.h"

enum limit {
    LIMIT_UNKNOWN,
    LIMIT_COMPUTE,
    LIMIT_MEMORY,
    LIMIT_BALANCED,
    LIMIT_LATENCY,
    LIMIT_COUNT
};

/* NULL for LIMIT_UNKNOWN. */
extern const char *const limit_names[LIMIT_COUNT];

enum limit limit_of(const struct profile *profile, const struct gpu_op *op);
