/* What the writer and the reader of our own exported traces agree on. */
#pragma once

#include "base/pool.h"

/* An export starts so. The fingerprints of its sources follow in hex, each with a space. */
#define EXPORT_START "{\"gputally\":{\"sources\":\""
#define MOST_EXPORT_SOURCES 256

/* Keys that no other writer has. */
#define EXPORT_IS_LOSSY "gputallyLossy"
#define EXPORT_HOST_PROCESS "host process"
#define EXPORT_IS_TASK "concurrent task"
#define EXPORT_FIRST_ROW "first_row"

/* Tells a source from other files, without giving away its name. */
static inline uint64_t source_fingerprint(const char *base_name, int64_t bytes)
{
    return hash_bytes(slice_of(base_name), (uint64_t)bytes);
}
