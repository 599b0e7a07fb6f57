/*
 * Quiet calls are those CUDA calls that only read or set the caller's own state. Frameworks make
 * several for each launch, so they are not recorded.
 */
#pragma once

#include "record/gpu/libraries.h"

#ifdef HAVE_CUPTI
/* Looks up their ids in the loaded CUPTI. Call it before any record can arrive. */
void find_quiet_calls(const struct nvidia *nvidia);
/*
 * Turns the tracing of all other calls on or off, one by one. Enabling a whole kind makes every
 * call costly, even one that is then disabled; but CUPTI 12.4 and earlier have no other way.
 */
CUptiResult trace_calls(const struct nvidia *nvidia, bool is_driver, bool is_on);
bool is_quiet_call(bool is_driver, CUpti_CallbackId id);
#endif
