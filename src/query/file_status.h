/* Whether each file of a run can be trusted, from its notes. */
#pragma once

#include "query/analysis.h"

struct verdict {
    bool is_profile; /* false for other files in a folder, and those that were not read */
    enum severity severity;
    const char *message; /* its warnings and errors, joined; or "" */
};

/* Notes a profile without kernels. For the `reduce` of a query that judges files. */
void note_missing_kernels(const struct view *view);

/* Gives a verdict for each of the run's files, in `arena`. */
gtl_error *judge_files(const struct query_results *results, struct arena *arena,
                       struct verdict **verdicts);

/* The name of the folder that a file is in, which labels it. */
struct slice model_of(const struct input_file *file);
