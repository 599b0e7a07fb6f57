/* A job may run several profilers, and they all print into its output. Only one of them is read. */
#pragma once

#include "base/slice.h"
#include "model/notes.h"

enum profiler { NO_PROFILER, NVPROF, NSYS_STATS, NSIGHT_COMPUTE };

/* The profiler that starts a table of results with this line. */
enum profiler profiler_of_header(struct slice line);
/* Takes a line that the reader of `own` cannot use, and notes if it starts another's table. */
void note_second_profiler(struct notes *notes, struct slice line, enum profiler own);
