/*
 * This file follows binding edges back in time, which gives the critical path.
 *
 * At the end of a collective the path goes on in the rank that arrived last, and that is known only
 * once all ranks are read. So with `is_cut`, a walk stops there, and gives one piece of a path.
 */
#pragma once

#include "measure/path/graph.h"

struct path_segment {
    int64_t start, end;
    const struct edge *edge;
};

typedef VEC(struct path_segment) path_segments;

/* Where the walk from a node stops. */
struct piece {
    int64_t length;      /* from there to the node */
    int64_t covered;     /* by its segments; more than `length` if the first two overlap */
    uint32_t collective; /* the operation that ends there, or NO_INDEX if the path runs out */
};

/* Gives the piece of every node, in the view's arena. */
gtl_error *find_pieces(const struct graph *graph, const struct piece **pieces);
/* Replaces `segments` by those that cover the piece, latest first. It stops before `earliest`. */
gtl_error *walk_back(const struct graph *graph, bool is_cut, uint32_t node, int64_t earliest,
                     path_segments *segments, struct piece *piece);
