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
 * Enabling a whole kind makes every call costly, even one that is then disabled. Enabling the
 * wanted ones one by one does not, but needs CUPTI 12.5, and traces nothing once CUDA is running.
 */
enum call_tracing { CALLS_OFF, CALLS_ONE_BY_ONE, CALLS_BY_KIND };
CUptiResult trace_calls(const struct nvidia *nvidia, enum call_tracing how);
bool is_quiet_call(bool is_driver, CUpti_CallbackId id);
#endif
