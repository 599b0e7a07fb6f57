/* A profile's events as Trace Event JSON, in PyTorch's spelling wherever it has one. */
#pragma once

#include "commands/export/trace_file.h"

#define TRACE_EVENT_NEEDS                                                                      \
    (PART_LAUNCHES | PART_ATTRIBUTES | PART_RANGES | PART_FRAMES | PART_SHAPES | PART_MEMORY | \
     PART_SAMPLES | NEED_LOG_UNITS | NEED_LOGS | NEED_ONLY_LOGS_THAT_FIT | NEED_TIME_ZERO)

gtl_error *add_trace_events(struct trace_file *file, struct view *view);
