/* This file runs the user's nsys to export a report that we cannot decode. */
#pragma once

#include "base/arena.h"

/* The absolute path of $GPUTALLY_NSYS, or of the nsys on the PATH; NULL without one. */
const char *find_nsys(struct arena *arena);

/* Gives the path of an export in a new folder. The caller removes that, if it is set, in any case.
 */
gtl_error *export_report(struct arena *arena, const char *report, const char **work_folder,
                         const char **exported);
