/* This file reads from a kernel's name what its operator's inputs leave open. */
#pragma once

#include "base/slice.h"

enum kernel_hint {
    HINT_TF32 = 1,
    HINT_PLAIN_FP32 = 2,
    HINT_FEWER_FLOPS = 4, /* Winograd and FFT do less arithmetic than is counted */
    HINT_SPARSE = 8,      /* the shapes do not tell its work */
};

/* Returns a mask of enum kernel_hint. */
unsigned hints_of_kernel(struct slice name);

/* The type of the kernel's elements, as PyTorch's profiler spells it; or NULL. */
const char *type_of_kernel(struct slice name);
