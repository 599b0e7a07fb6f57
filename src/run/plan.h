/* From the paths that the user gave to the units that are read. */
#pragma once

#include "read/derived.h"

struct plan {
    VEC(struct input_file) files; /* by path */
    VEC(const struct input_file *) units;
    VEC(int) spools;      /* descriptors of the temporary files that hold pipes */
    uint64_t total_bytes; /* of the units */
    struct arena arena;
};

/* Fails if a named file is not a profile, or if there is none at all. */
gtl_error *plan_make(struct plan *plan, const char *const *inputs, size_t count, size_t threads);
void plan_free(struct plan *plan);

/* Whether the file with this status is a profile in the plan, read or not. */
bool plan_holds(const struct plan *plan, const struct stat *status);
