#pragma once

#include "base/text.h"

/* Adds the C++ spelling of a mangled name. Any other name, or one past the limits, is added as is.
 */
void add_demangled(struct text *out, const char *name);
