/* This file describes memory copies and fills, from their names or from CUPTI's codes. */
#pragma once

#include "model/profile.h"

/* Sets `direction` and `is_pageable` from the name. */
void describe_copy(struct gpu_op *op, struct slice name);

/* CUPTI's codes from this one on are for unified memory. A CUDA array counts as device memory. */
#define FIRST_UNIFIED_COPY 11
struct copy_kind {
    enum copy_direction direction;
    const char *brief; /* HtoD */
    const char *words; /* Host-to-Device */
};

const struct copy_kind *cupti_copy_kind(int64_t code);

/* These make an operation with the name that Nsight Systems gives it, and no times. */
struct gpu_op cupti_copy(struct profile *profile, int64_t code, bool has_pageable_end);
struct gpu_op cupti_fill(struct profile *profile);
