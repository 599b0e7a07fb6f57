/* The tree holds the job's processes on this host: some roots, and all that descend from them. */
#pragma once

#include "base/vec.h"
#include "record/layout.h"
#include "record/sampler/budget.h"

struct tree_member {
    int64_t pid;
    int64_t start;
    int64_t parent;
    int64_t cpu_ns;       /* with that of the children that it has waited for */
    int64_t uss_bytes;    /* when last measured; else UNKNOWN */
    int64_t anonymous_at; /* its anonymous memory at that time */
};

/* A zeroed tree is empty. */
struct process_tree {
    VEC(struct tree_member) members;
    int64_t last_pid; /* the kernel's newest, when we last looked */
    bool had_news;
    int64_t departed_cpu_ns; /* of members that no member has waited for */
    int64_t cpu_ns;
    size_t next_to_measure;
    struct budget news_budget;
    struct budget search_budget;
    struct budget uss_budget;
};

void tree_add_root(struct process_tree *tree, int64_t pid, int64_t start);
/* Finds new members, and measures the unique memory of some. */
void tree_refresh(struct process_tree *tree, bool is_forced);
bool tree_holds(const struct process_tree *tree, int64_t pid);
/* Returns false if the sample could not be taken for lack of a descriptor. */
bool sample_tree(struct process_tree *tree, struct host_sample *sample);
void tree_free(struct process_tree *tree);
