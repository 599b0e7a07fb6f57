/*
 * CUPTI serves one client, and tells it of no other. So that a profiler in the program does not
 * find it taken, the calls by which one would begin are led through us first.
 */
#pragma once

#include "record/gpu/libraries.h"

#ifdef HAVE_CUPTI
/* Covers what is loaded by now, and is cheap to repeat. `release` is called before each such call.
 */
void watch_for_profilers(const struct nvidia *nvidia, void (*release)(void));
#endif
