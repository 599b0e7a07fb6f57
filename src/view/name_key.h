/* What stays of a name whichever profiler spelled it. */
#pragma once

#include "base/text.h"

/* Of a demangled kernel: its words and numbers, without the parameters. */
void add_kernel_key(struct text *key, struct slice name);
/* Of an API call: without the marks of its version and its default stream. */
struct slice call_key(struct slice name);
