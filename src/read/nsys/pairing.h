/* Which exports and CSV reports of Nsight Systems come from which capture. */
#pragma once

#include "read/nsys/export.h"

/* False if the file is not a whole, readable export. */
bool read_origin_of(const char *path, struct export_origin *origin);

/* Whether an export can be trusted to hold what its report does. */
bool export_matches_report(struct arena *arena, const struct stat *export,
                           const struct export_origin *origin, const struct stat *report);

/* The path of a CSV up to the name of its report, as in run_cuda_api_sum.csv; empty without one. */
/* `ending` is what follows the report's name, and may tell captures apart too. */
struct slice stem_of_stats(const char *path, const char **ending);
