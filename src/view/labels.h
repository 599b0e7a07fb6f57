/* The names, class and category under which GPU operations are shown. */
#pragma once

#include "model/profile.h"
#include "view/rules.h"

struct label {
    string_id name; /* demangled */
    string_id short_name;
    string_id category;
    string_id class_name;
    enum op_class op_class;
};

struct labels {
    VEC(struct label) distinct;
    uint32_t *of_op; /* an index in `distinct` for each operation */
};

/* Adds the strings to the profile. `of_op` lives in `arena`; the caller frees `distinct`. */
gtl_error *label_ops(struct profile *profile, const struct rules *rules, struct arena *arena,
                     struct labels *labels);

const char *op_kind_name(enum op_kind kind);
/* NULL for COPY_OTHER. */
const char *direction_name(enum copy_direction direction);
