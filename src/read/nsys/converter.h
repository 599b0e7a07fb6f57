/* This file runs the user's nsys to export a report that we cannot decode. */
#pragma once

#include "base/arena.h"

/* The absolute path of $GPUTALLY_NSYS, or of the nsys on the PATH; NULL without one. */
const char *find_nsys(struct arena *arena);

/* Exports into a new folder. The caller removes `*work_folder` if it is set, even on failure. */
gtl_error *export_report(struct arena *arena, const char *report, const char **work_folder,
                         const char **exported);
