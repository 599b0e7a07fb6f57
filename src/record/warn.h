#pragma once

#include "base/base.h"

/* One line on standard error, for a loss that can be reported nowhere else. */
void warn(const char *format, ...) PRINTF_LIKE(1);
