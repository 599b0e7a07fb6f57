/* Refusing an input before the kernel kills the process for it. */
#pragma once

#include "base/base.h"

struct memory_limit {
    int64_t most;     /* by which the process may grow; 0 for the default */
    int64_t at_start; /* resident bytes */
    int64_t next_look;
};

void memory_limit_start(struct memory_limit *limit);
/* From any thread. It looks only now and then, so it is cheap to call often. */
gtl_error *memory_limit_check(struct memory_limit *limit);
