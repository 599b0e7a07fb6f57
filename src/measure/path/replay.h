/*
 * This file replays a graph with changed weights. A node's shift is how much later it then comes.
 *
 * The end of a collective depends on other ranks. So a replay gives no shifts, but an outline: a
 * much smaller graph with the same shifts at the steps and collectives, which can be joined with
 * those of other ranks. Its node 0 has the shift 0.
 */
#pragma once

#include "measure/path/graph.h"

enum target_kind {
    TARGET_KERNEL,
    TARGET_CATEGORY,
    TARGET_OPERATOR,
    TARGET_RANGE,
    TARGET_MODULE,
    TARGET_CALL
};

struct target {
    enum target_kind kind;
    const char *pattern;
    double factor;
};

/* Every factor multiplies a time. */
struct change_set {
    double of_class[PATH_CLASS_COUNT];
    double launch_overhead;
    const struct target *targets;
    size_t target_count;
    /*
     * If set, this gives each edge's new weight in place of all the above: the edge leads to
     * `node`, and -INFINITY removes it. A node must keep at least one.
     */
    double (*reweigh)(const void *context, const struct edge *edge, uint32_t node);
    const void *context;
};

struct change_set no_change(void);

/* The shift of `to` is at least that of `from` plus `shift`. */
struct link {
    uint32_t to, from;
    uint32_t collective; /* the operation, if the link leads from its start to its end */
    double shift;
};

/* A node of the outline, plus an amount. */
struct term {
    uint32_t node;
    double shift;
};

/* Outlines of one graph differ only in their links' shifts. */
struct outline {
    VEC(struct link) links; /* by `to`, which is above `from` */
    uint32_t *of_steps;     /* two nodes for each of the graph's steps: its start and its end */

    /* The rest is working memory, which replays of one graph share. */
    VEC(struct term) terms;
    double *shifts;       /* by node of the graph, in place of the terms if it is not cut */
    uint32_t *first_term; /* by node of the graph; then the total */
    uint32_t *place_of;   /* by node of the outline: the index of its latest term */
};

/*
 * `changes` may be NULL for none. Without `is_cut`, collectives are replayed as any other
 * operation. `is_found` gets a flag for each target: whether the profile has it. The outline starts
 * zeroed, and may be reused.
 */
gtl_error *replay(const struct graph *graph, bool is_cut, const struct change_set *changes,
                  bool *is_found, struct outline *outline);
void outline_free(struct outline *outline);
