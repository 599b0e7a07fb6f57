/* These checks hold for samples from any source. The tracks must be finished. */
#pragma once

#include "model/profile.h"

/* Leaves out readings that cannot be true, and mends energy counters. Both are noted. */
gtl_error *drop_impossible_readings(struct profile *profile);

/* Notes the pauses, changes of period, and the GPUs whose samples stop while others go on. */
gtl_error *note_missing_samples(struct profile *profile);
