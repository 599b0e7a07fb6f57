/* This file turns an option for logs that can have no effect into an error. */
#pragma once

#include "run/run.h"

/* Call this once the run and its base are planned, and its logs are loaded. */
gtl_error *check_log_options(const gtl_run *run);

/* The traces are read one by one, so a tally collects their GPUs for --log-device. */
struct tally_shape traced_gpus_shape(void);
gtl_error *tally_traced_gpus(const gtl_run *run, const struct profile *profile, struct tally *gpus);
gtl_error *check_traced_gpus(const gtl_run *run, const struct tally *gpus);
