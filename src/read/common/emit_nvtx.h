/* This file recognises the NVTX labels that PyTorch's emit_nvtx gives to operators. */
#pragma once

#include "model/profile.h"

/* Turns the NVTX ranges that have such labels into operators. */
gtl_error *name_nvtx_operators(struct profile *profile);
