/* What profilers say about a copy, in words or in CUPTI's codes. */
#pragma once

#include "model/profile.h"

/* Sets the direction and pageability from the name. */
void describe_copy(struct gpu_op *op, struct slice name);

/* CUPTI's copy kinds. An array is device memory; those from 11 on are of unified memory. */
#define FIRST_UNIFIED_COPY 11
struct copy_kind {
    enum copy_direction direction;
    const char *brief; /* HtoD */
    const char *words; /* Host-to-Device */
};

const struct copy_kind *cupti_copy_kind(int64_t code);

/* Operations with their kind and the name that Nsight Systems gives them, and nothing else. */
struct gpu_op cupti_copy(struct profile *profile, int64_t code, bool has_pageable_end);
struct gpu_op cupti_fill(struct profile *profile);
