/* Telling GPUs apart in a log that does not name them. Each poll prints one row for each, in order.
 */
#pragma once

#include "model/samples.h"

#define MOST_POLLED_GPUS 64

/* The number of rows in a poll, if their times show it clearly; otherwise 0. */
size_t gpus_by_timing(const struct track *rows, bool has_fractions);

/* The first row of a run of polls that each have a clear pause inside them; otherwise 0. */
size_t first_slipped_row(const struct track *rows, size_t gpus);

/* Whether rows that seem to be of one GPU, in the file's order, must be of several. */
bool covers_time_twice(const struct track *track, bool has_fractions);
