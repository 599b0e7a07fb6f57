/* This file declares the trace format, and finds gputally's own exports among a run's files. */
#pragma once

#include "read/duplicates.h"

extern const struct format trace_format;

/* Sets `is_export`, and makes an export a duplicate of its source if that is among the files. */
gtl_error *pass_over_exports(struct file_set *files);
