/* Telling GPUs apart in a log that does not name them. Each poll prints one row for each, in order.
 */
#pragma once

#include "model/samples.h"

#define MOST_POLLED_GPUS 64

/* The number of rows in a poll, if their times show it clearly; otherwise 0. */
size_t gpus_by_timing(const struct track *rows, bool has_fractions);
