/* Rules give kernels a category and a class by name. The user's come before the built-in ones. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum op_class { CLASS_COMPUTE, CLASS_COMM, CLASS_COPY, CLASS_COUNT };

extern const char *const class_names[CLASS_COUNT];

struct rule {
    const char *category;
    enum op_class op_class;
    const char *patterns; /* in lower case; word_rules.h describes those of a built-in rule */
};

/* The user's rules. A zeroed set is empty. */
struct rules {
    VEC(struct rule) list;
    struct arena arena;
};

/* The path of a file of rules, or one line of such a file. */
struct rule_source {
    const char *text;
    bool is_file;
};

gtl_error *rules_load(struct rules *rules, struct rule_source source);
void rules_free(struct rules *rules);

/* The spellings of one kernel's name. */
struct kernel_names {
    struct slice full;
    struct slice qualified; /* without template arguments and parameters */
    struct slice brief;
};

/* `names` must be in lower case. NULL when none of the user's rules matches. */
const struct rule *user_rule_for(const struct rules *rules, const struct kernel_names *names);
/* The class of a built-in category; compute for any other. */
enum op_class class_of_category(const char *category);

extern const struct rule copy_rule, fill_rule, graph_rule, other_rule;
