/* This file judges from a run's notes whether each input file can be trusted. */
#pragma once

#include "query/analysis.h"

struct verdict {
    bool is_profile; /* false for companions, duplicates and unrelated files in a folder */
    enum severity severity;
    const char *message; /* its warnings and errors, joined; or "" */
};

/* Notes that a profile has no kernels. A query that judges files calls it from `reduce`. */
void note_missing_kernels(const struct view *view);

/* Gives a verdict for each of the run's files, in `arena`. */
gtl_error *judge_files(const struct query_results *results, struct arena *arena,
                       struct verdict **verdicts);

/* The name of the file's folder, which is taken as the name of the profiled model. */
struct slice model_of(const struct input_file *file);
