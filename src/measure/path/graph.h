/*
 * This folder models what waited for what in one profile, as a graph. A node is an instant: the
 * start or end of a GPU operation, of a call that launches or waits, or of a step. An edge says
 * that its node cannot come before another. docs/critical-path.md has the rules.
 *
 * lanes.c describes the host's time, streams.c the order of GPU work, and graph.c and waits.c build
 * the graph from those. walk.c follows the critical path, and replay.c predicts a change.
 */
#pragma once

#include "measure/steps.h"
#include "view/thread_timeline.h"

/* The first three are those of enum op_class. */
enum path_class {
    PATH_COMPUTE,
    PATH_COMM,
    PATH_COPY,
    PATH_GPU_GAP,
    PATH_LAUNCH_LATENCY,
    PATH_SYNC_RETURN,
    PATH_DATA_LOADING,
    PATH_HOST_OP,
    PATH_HOST_CALL,
    PATH_HOST_OTHER,
    PATH_UNEXPLAINED,
    PATH_BEFORE_CAPTURE,
    PATH_CLASS_COUNT,
};

extern const char *const path_class_names[PATH_CLASS_COUNT];
/* `name` must be one of those. */
enum path_class path_class_named(const char *name);

/* From `start` until the next one, a lane's time has this class. */
struct lane_stretch {
    int64_t start;
    enum path_class path_class;
};

/* A lane is a thread and those that take turns with it. It has that thread's index. */
struct lanes {
    uint32_t *of_thread;     /* NO_INDEX for a thread that has no part in GPU work or steps */
    struct timeline loading; /* by lane: its waits for data */
    /* These are NULL in a bare graph. */
    struct lane_stretch *stretches; /* by lane, then time; each lane's first starts at INT64_MIN */
    uint32_t *first;                /* by lane: the index of its first stretch; then the total */
    size_t *latest;                 /* by lane: where the last search ended, and the next begins */
};

/* The stretch that holds `time`, and the end of the lane's stretches. */
const struct lane_stretch *stretch_at(const struct lanes *lanes, uint32_t lane, int64_t time,
                                      const struct lane_stretch **end);

enum edge_kind {
    EDGE_OP,     /* from an operation's start to its end */
    EDGE_HOST,   /* along a lane */
    EDGE_ORDER,  /* to an operation, from one before it on its stream or one that it waits for */
    EDGE_LAUNCH, /* to an operation, from its call */
    EDGE_SYNC,   /* to the end of a call, from the work that it waits for */
    EDGE_QUEUE,  /* to the end of a launch, from the work that makes room in a full queue */
    EDGE_STAGE,  /* between a pageable copy's start and either end of the call that feeds it */
    EDGE_POLL,   /* to a node of a lane, from the work that it waited for without a call */
    EDGE_STEP,   /* to the end of a step */
};

struct edge {
    /* Of a binding edge, the whole time between its nodes. Any other leaves some slack. */
    int64_t weight;
    uint32_t from;
    uint32_t about; /* the lane of EDGE_HOST, the call of EDGE_SYNC and EDGE_QUEUE; else the op */
    int32_t usual;  /* the lag when nothing else is in the way */
    uint8_t kind;   /* enum edge_kind */
};

struct node {
    int64_t time;
    uint32_t first_edge; /* its edges end where the next node's begin */
    uint32_t binding;    /* the edge that held it up, or NO_INDEX if it has none */
};

/* A step, or the whole window of a process without steps. */
struct path_step {
    int64_t start, end;
    int64_t label; /* UNKNOWN for a whole window */
    uint32_t process;
    uint32_t start_node, end_node;
    enum phase phase;
    bool is_selected, is_apart;
};

/* How many operations of a stream had been launched and had not ended, at each launch. */
struct queue_depth {
    int64_t median, most; /* UNKNOWN without launches */
};

struct graph {
    struct view *view;
    struct lanes lanes;
    VEC(struct node) nodes; /* every edge leads to a later node; the last only ends the edges */
    VEC(struct edge) edges;
    uint32_t *start_of_op;       /* its end is the next node */
    VEC(struct path_step) steps; /* by process, then time */
    struct queue_depth *queues;  /* by process */
    struct arena arena;          /* of the lanes' stretches */
};

#define GRAPH_NEEDS (PART_LAUNCHES | PART_RANGES | PART_SYNCS | PART_FIRST_EVENT | NEED_GRAPH)

/* `per` is as for find_steps. The selection chooses steps, and leaves all work in the graph. */
gtl_error *find_graph(struct view *view, const char *per, const struct graph **graph);
/* Likewise, but without the classes of the host's time, which cost more than all the rest. */
gtl_error *find_bare_graph(struct view *view, const char *per, const struct graph **graph);

/* Whether the edge's time is that of its operation. */
static inline bool is_of_work(const struct edge *edge)
{
    return edge->kind == EDGE_OP || edge->kind == EDGE_STAGE;
}

/* Not for EDGE_HOST, whose classes are those of its stretches. */
enum path_class class_of_edge(const struct graph *graph, const struct edge *edge);
/* The part of a launch edge that is the host's own: its time in the call, beyond the usual. */
int64_t time_in_launch(const struct graph *graph, const struct edge *edge);

/* The operation must have a launch. */
static inline uint32_t lane_of_launch(const struct graph *graph, uint32_t op)
{
    return graph->lanes.of_thread[op_launch(graph->view, op)->thread];
}

/* The operation that ends at a node, if that communicates; else NO_INDEX. */
static inline uint32_t collective_ending_at(const struct graph *graph, const struct node *node)
{
    const struct edge *edge = node->binding == NO_INDEX ? NULL : &graph->edges.items[node->binding];
    return edge && edge->kind == EDGE_OP &&
                   op_label(graph->view, edge->about)->op_class == CLASS_COMM
               ? edge->about
               : NO_INDEX;
}
