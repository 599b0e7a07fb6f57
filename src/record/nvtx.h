/* NVTX in both directions: our ranges to another tool, and a program's ranges to us. */
#pragma once

#include "base/base.h"

/* Returns what nvtx_forward_end needs. */
uint64_t nvtx_forward_begin(const char *name, bool is_nested);
void nvtx_forward_end(uint64_t id, bool is_nested);

/* Of the domains and registered strings, around a fork. */
void nvtx_lock(void);
void nvtx_unlock(void);
