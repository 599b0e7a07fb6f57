/* This file demangles C++ kernel names. */
#pragma once

#include "base/text.h"

/* Adds `name` demangled. A name that is not mangled, or is too long, is added unchanged. */
void add_demangled(struct text *out, const char *name);
