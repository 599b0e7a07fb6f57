/* The recorder prints only through this function. */
#pragma once

#include "base/base.h"

/* Prints one line on standard error, for a loss that can be reported nowhere else. */
void warn(const char *format, ...) PRINTF_LIKE(1);
