/* This file knows the types of tensors' elements, as PyTorch's profiler spells them. */
#pragma once

#include "base/slice.h"

/* In bytes. Takes the spellings of both c10::ScalarType and C++. UNKNOWN for any other text. */
int64_t element_size(struct slice type);
