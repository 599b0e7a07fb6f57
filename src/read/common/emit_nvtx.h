/* The labels that PyTorch's emit_nvtx gives to operators. */
#pragma once

#include "model/profile.h"

/* Makes operators of the NVTX ranges that have such labels. */
gtl_error *name_nvtx_operators(struct profile *profile);
