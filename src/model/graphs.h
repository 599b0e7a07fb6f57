/*
 * This file lists what was captured into CUDA or HIP graphs, lists the replays of graphs, and tells
 * whether a replay can be that of a capture. No profiler records that link, so it rests on the
 * number, order and kinds of the launches, and on kernel names and grids where calls state them.
 */
#pragma once

#include "model/profile.h"

/* A launch between StreamBeginCapture and StreamEndCapture, which becomes a node of the graph. */
struct graph_node {
    struct api_call call;
    int64_t grid[3], block[3]; /* UNKNOWN, and `kernel` 0, unless the call states them */
    string_id kernel;          /* demangled */
    enum op_kind kind;
};

struct graph_capture {
    struct graph_node *nodes;
    size_t count;
    int64_t start, end;
    int64_t pid, rank;
    bool has_waits; /* so its streams may fork */
};

/* A capture from another file; see run/graph_captures.c. */
struct copied_capture {
    struct graph_capture capture;
    const struct copied_capture *next;
};

/* The operations of one graph launch, by start. */
struct graph_replay {
    const uint32_t *ops;
    size_t count;
    uint32_t call;
};

/* A zeroed one is empty. */
struct graphs {
    VEC(struct graph_capture) captures; /* by end */
    VEC(struct graph_replay) replays;   /* by the start of their launch */
    string_id *demangled;               /* by the name of an operation in a replay */
    struct arena arena;
};

/* These need PART_LAUNCHES. The captures include those that the profile has from other files. */
gtl_error *list_captures(struct profile *profile, struct graphs *graphs);
gtl_error *list_replays(struct profile *profile, struct graphs *graphs);
void graphs_free(struct graphs *graphs);

static inline bool may_be_one_rank(int64_t a, int64_t b)
{
    return a == b || a == UNKNOWN || b == UNKNOWN;
}

/* Whether the capture names every kernel, so that a match does not rest on order alone. */
bool names_its_kernels(const struct graph_capture *capture);

/*
 * Sets `*fits`. If it does, `node_of` gets an index in the capture's nodes for each of the replay's
 * operations, or NO_INDEX for one that could be any of several.
 */
gtl_error *match_replay(const struct profile *profile, const struct graphs *graphs,
                        const struct graph_capture *capture, const struct graph_replay *replay,
                        uint32_t *node_of, bool *fits);
