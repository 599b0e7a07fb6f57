#pragma once

#include "base/slice.h"

/* Empty for an id that is not known. */
struct slice cupti_call_name(bool is_driver, int64_t id);
