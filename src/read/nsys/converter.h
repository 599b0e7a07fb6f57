/* This file runs the user's nsys to export a report. */
#pragma once

#include "base/arena.h"

/* The absolute path of $GPUTALLY_NSYS, or of the nsys on the PATH; NULL without one. */
const char *find_nsys(struct arena *arena);

/* Exports `report` to a new file in the empty private folder `folder`, and gives its path. */
gtl_error *export_report(struct arena *arena, const char *report, const char *folder,
                         const char **exported);
