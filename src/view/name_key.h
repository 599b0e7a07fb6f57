/* This file reduces names to keys that are equal whichever profiler spelled them. */
#pragma once

#include "base/text.h"

/* Adds the words and numbers of a demangled kernel name, without its parameters. */
void add_kernel_key(struct text *key, struct slice name);
/*
 * The same without namespaces and without any parameters, which Nsight Compute may leave out or
 * spell in its own way. The first word is then the function's name.
 */
void add_loose_kernel_key(struct text *key, struct slice name);
/* Removes the suffixes for the version and the per-thread default stream from an API call. */
struct slice call_key(struct slice name);
