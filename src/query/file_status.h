/* Whether each file of a run can be trusted, from its notes. */
#pragma once

#include "query/analysis.h"

struct verdict {
    bool is_profile; /* false for other files in a folder, and those that were not read */
    enum severity severity;
    struct text message;
};

/* One for each of the run's files. */
typedef VEC(struct verdict) verdicts;

/* Notes a profile without kernels. For the `reduce` of a query that judges files. */
void note_missing_kernels(const struct view *view);

/* The caller frees them in any case. */
gtl_error *judge_files(const struct query_results *results, verdicts *judged);
void verdicts_free(verdicts *judged);

/* The name of the folder that a file is in, which labels it. */
struct slice model_of(const struct input_file *file);
