/* This file defines the markers that `gputally export` writes and the trace reader looks for. */
#pragma once

#include "base/pool.h"

/* An exported trace starts with this. Its sources' fingerprints follow in hex, with spaces. */
#define EXPORT_START "{\"gputally\":{\"sources\":\""
#define MOST_EXPORT_SOURCES 256

/* Only our own traces have these JSON keys. */
#define EXPORT_IS_LOSSY "gputallyLossy"
#define EXPORT_HOST_PROCESS "host process"
#define EXPORT_IS_TASK "concurrent task"
#define EXPORT_FIRST_ROW "first_row"

/* Identifies a source file without revealing its name. */
static inline uint64_t source_fingerprint(const char *base_name, int64_t bytes)
{
    return hash_bytes(slice_of(base_name), (uint64_t)bytes);
}
