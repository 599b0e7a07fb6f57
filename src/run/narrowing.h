/*
 * Options may be shared by many questions, as those of `load` are in Python. The ones that follow
 * the last gtl_run_narrow are for this question alone, and must have an effect on it.
 */
#pragma once

#include "run/run.h"

/* Fails for an option that no query uses. `run->needs` must be those of the queries alone. */
gtl_error *check_options_are_used(const gtl_run *run);
