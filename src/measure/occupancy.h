/*
 * This file works out how much of a GPU a kernel's launch can fill. PyTorch's own estimate is not
 * used, because it is 0 for every kernel with more than 48 KiB of shared memory.
 */
#pragma once

#include "view/gpu_models.h"

/* Each is NaN if the file lacks what it needs. */
struct occupancy {
    double blocks;   /* in the grid */
    double resident; /* how many of them one SM can hold at a time */
    double percent;  /* of an SM's warps that those use */
    double waves;    /* how many times the grid fills all SMs */
};

struct occupancy occupancy_of(const struct launch_config *config, const struct gpu_model *gpu);
