/*
 * CUPTI serves one client at a time, and does not tell it when another arrives. This module diverts
 * the calls with which a profiler in the program begins, so that we can leave CUPTI to it in time.
 */
#pragma once

#include "record/gpu/libraries.h"

#ifdef HAVE_CUPTI
/* Has `release` called before each such call. Repeat it to cover libraries loaded since. */
void watch_for_profilers(const struct nvidia *nvidia, void (*release)(void));
#endif
