/* The members of a trace other than its events. Only those named here are ever looked at. */
#pragma once

#include "read/trace/assembler.h"

gtl_error *read_header_member(struct assembler *assembler, struct slice key,
                              const struct json_value *value);

/* The opening quote of the next key in [from, end) that matters, "traceEvents" too; or NULL. */
const char *find_header_key(const char *from, const char *end);
