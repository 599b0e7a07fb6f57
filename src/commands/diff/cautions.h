/* Sentences on what makes a comparison mean less than it seems to. */
#pragma once

#include "commands/diff/comparison.h"

gtl_error *add_cautions(gtl_table *headline, const struct comparison *comparison);

/* Whether a GPU is busy for longer with a step's work than the step lasts, on either side. */
bool steps_miss_their_work(const struct comparison *comparison);
