/*
 * This file matches the built-in rules against kernel names. Libraries spell the same words as
 * all_reduce, AllReduce or allreduce, and "small_reduce" is none of them, so these patterns know
 * where words begin and end. Spaces separate the patterns of a rule, and letter case is ignored.
 *
 *     all_reduce   starts at the start of a word; each inner _ is optional
 *     rope_        also ends at the end of a word, and so is not in "properties" or "ropes"
 *     *gemm        starts anywhere, as in "sgemm"
 *     moe*sort     has anything between two such patterns; moe**sort lets "sort" start anywhere
 *     ^dot_kernel$ is the whole name, but for leading underscores
 *
 * A kernel's short name counts for more than its namespaces: those are searched only by patterns
 * that hold "::", unless no rule matches otherwise. Parameters count only for patterns that hold
 * ">(", as a reduction that takes a cublasGemvTensor is no matrix product.
 */
#pragma once

#include "view/rules.h"

extern const struct rule builtin_rules[]; /* ends in one without a category */

/* The patterns of all built-in rules, prepared so that most are rejected without a search. */
struct word_rules {
    struct word_pattern *patterns;
    size_t count;
};

gtl_error *prepare_word_rules(struct arena *arena, struct word_rules *rules);
/* `names` must still have their letter case, which shows where words begin. */
const struct rule *builtin_rule_for(const struct word_rules *rules,
                                    const struct kernel_names *names);
