/*
 * The command `ranges` totals the user's ranges, operators or modules by name (ranges.c),
 * as a tree (ordered by tree.c), or one by one (each.c).
 */
#pragma once

#include "commands/commands.h"

gtl_error *prepare_each_range(gtl_query *query);

struct tree_node {
    int64_t id;
    int64_t parent; /* 0 for a root */
    int64_t weight;
    const char *name;
    const void *item;
    /* Set by order_tree. */
    int64_t depth;
    const char *parent_name;
};

/* Orders the nodes depth first, with the heaviest sibling first. */
gtl_error *order_tree(struct tree_node *nodes, size_t count, struct arena *arena);
