/* From the paths that the user gave to the units that are read. */
#pragma once

#include "read/duplicates.h"

struct plan {
    VEC(struct input_file) files; /* by path */
    VEC(const struct input_file *) units;
    VEC(int) spools;            /* descriptors of the temporary files that hold pipes */
    uint64_t total_bytes;       /* of the units */
    struct stat standard_input; /* if it is an input */
    struct pool names;
    struct arena arena;
};

struct plan_request {
    const char *const *inputs;
    size_t input_count;
    size_t threads;
    const struct read_options *options;
    bool judges_files;     /* a file that cannot be read is then an answer, and not a failure */
    bool reads_every_file; /* even one that holds the same capture as another */
    bool reads_logs;       /* as units, even beside other profiles */
};

/* Fails if a named file is not a profile, or if there is none at all. */
gtl_error *plan_make(struct plan *plan, const struct plan_request *request);
void plan_free(struct plan *plan);

/* Whether the file with this status is a profile in the plan, read or not. */
bool plan_holds(const struct plan *plan, const struct stat *status, bool makes_export);
