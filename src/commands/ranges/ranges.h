/*
 * The command `ranges` totals the user's ranges, operators or modules by name (grouping.c and
 * ranges.c), as a tree (ordered by tree.c), or one by one (each.c).
 */
#pragma once

#include "commands/commands.h"
#include "query/columns/columns.h"

gtl_error *prepare_each_range(gtl_query *query);

/* The cells that tell groups apart. Only the rows of a tree have the last two. */
struct range_key {
    int64_t name, domain;
    int64_t path; /* a hash of the names from the root, so that rows stay small at any depth */
    int64_t parent_path; /* 0 for a root */
};

/* These follow the key in a row of RANGE_GROUPS. */
struct range_sums {
    int64_t ranks;     /* processes without a rank; `finish` adds the ranks */
    int64_t low_ranks; /* a bit for each of the first RANKS_PER_SET */
    int64_t total, self, operator_time, gpu_ops, gpu_total, gpu_busy;
};

/* What only some inputs give, and so is kept apart. The cells of the metrics follow it. */
struct range_extras {
    struct range_key key;
    struct summary_stats summary;
    struct usage usage;
};

/* A bit for each rank that has a range, so that a rank with several files counts once. */
struct rank_set {
    struct range_key key;
    int64_t first_rank, bits;
};

#define RANKS_PER_SET 63

enum { RANGE_EXTRAS, RANGE_GROUPS, RANK_SETS, METRIC_NAMES };

static inline struct range_sums *sums_of(const struct tally *groups, size_t group)
{
    return (struct range_sums *)((int64_t *)tally_row(groups, group) + groups->shape->key_count);
}

static inline struct range_key key_of_group(const struct tally *groups, size_t group)
{
    struct range_key key = {0};
    memcpy(&key, tally_row(groups, group), groups->shape->key_count * sizeof(int64_t));
    return key;
}

/* Adds the profile's ranges to the tallies. */
gtl_error *group_ranges(const gtl_query *query, struct view *view, const struct metrics *metrics,
                        struct tally *tallies);

/* A group's place in the tree. */
struct tree_node {
    uint32_t group;
    uint32_t parent; /* a group, or NO_INDEX */
    uint32_t depth;
};

/*
 * Lists `*count` groups depth first. Among the first `wanted`, the heaviest sibling comes first.
 * `nodes` has room for all.
 */
gtl_error *order_tree(const struct query_results *results, size_t wanted, struct tree_node *nodes,
                      size_t *count);
