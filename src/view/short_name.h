/* This file shortens C++ kernel names to what an engineer would call them. */
#pragma once

#include "base/text.h"

/*
 * Adds the short form of a demangled name to `short_name`. Returns the function's name with its
 * namespaces, as a part of `name`.
 */
struct slice add_short_name(struct text *short_name, struct slice name);
