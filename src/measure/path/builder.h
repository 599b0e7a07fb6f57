/* This is the state of a graph while it is built, by a walk through the host's calls in order. */
#pragma once

#include "base/intervals.h"
#include "base/intmap.h"
#include "measure/path/graph.h"

#define MICROSECOND 1000
/* A wait is believed only if the measured times agree with it, to within this. */
#define AGREEMENT MICROSECOND
#define USUAL_SYNC_RETURN (5 * MICROSECOND)
/* Work that starts or returns this soon after an operation's end may have waited for it. */
#define HANDOVER (50 * MICROSECOND)
/* A lag this far beyond the usual one needs a reason. */
#define NOTICEABLE (20 * MICROSECOND)
/* Work that starts this much later than usual waited for something that is not in the file. */
#define UNEXPLAINED_BEYOND (500 * MICROSECOND)

/* CUDA lets a stream have this many launches outstanding, and then blocks the next. */
#define QUEUE_SIZE 1024

enum call_kind {
    OTHER_CALL = 1,
    DEVICE_SYNC,
    STREAM_SYNC,
    EVENT_SYNC,
    STREAM_WAIT,
    EVENT_RECORD,
    QUERY,
    BLOCKING_COPY,
    GRAPH_LAUNCH,
    CUDA_LAUNCH, /* of a kernel; ROCm's queue has no limit, so its launches never wait */
};

/* A call that launches or waits, or the start or end of a step's range. */
struct moment {
    int64_t time;
    uint32_t call; /* NO_INDEX for a step's */
    uint32_t step; /* twice its index in the graph's steps, plus one for its end */
    uint32_t lane;
    uint32_t start_node, end_node;
    uint32_t ops_end; /* the operations before this place in `by_launch` have been launched now */
};

struct stream {
    uint32_t process; /* that its work counts for */
    uint32_t device;
    const uint32_t *ops; /* by start */
    uint32_t count;
    struct stream *older, *newer; /* its process's streams, by their latest launches */
    uint32_t latest_node;         /* at which its last operation so far starts */
    uint32_t launched;            /* how many of them are in the graph so far */
    uint32_t ended;               /* how many of those had ended at its latest launch */
    uint32_t awaited; /* an operation that its next one waits for, in `waits`; or NO_INDEX */
    /* The rest keep an edge from being added again where it can tell nothing new. */
    uint32_t synced_lane, synced_op;
    uint32_t waiting_stream, waited_op;
    uint32_t in_step; /* its last operation that the latest step waited for */
};

/* Lower medians, for one process. */
struct usual_lags {
    int32_t call;   /* the duration of a launch */
    int32_t launch; /* from its return to the start of its work, on an idle stream */
    int32_t gap;    /* between two operations of a stream that were both queued */
};

struct process_state {
    struct stream *newest;              /* or NULL */
    uint32_t synced_node, stepped_node; /* the number of nodes at its latest device sync and step */
    uint32_t last_moment;  /* at which its whole window ends, plus one; 0 if it has steps */
    uint32_t backlog_node; /* at which unrecorded work ends and its only step starts, or 0 */
};

/*
 * Looking at all streams each time would cost operations times streams. So a loop over a process's
 * streams, newest first, goes past the first few only to those that got work since node `since`.
 */
static inline bool is_recent(const struct stream *stream, size_t place, uint32_t since)
{
    return stream && (place < 16 || stream->latest_node >= since);
}

struct thread_state {
    uint32_t tail;        /* of a lane: its latest node, or NO_INDEX */
    uint32_t call_start;  /* of a lane: the node at which its latest call began */
    uint32_t last_op;     /* of a lane: the latest that it launched, or NO_INDEX */
    uint32_t last_stream; /* that the thread launched to, or NO_INDEX */
    uint32_t bare_wait;   /* the moment of a wait that names no stream, until its next launch */
    uint32_t named_wait;  /* its next in `named_waits`, or NO_INDEX */
};

/* A lane's queries since its latest node. */
struct polling {
    int64_t count, start, end;
    int64_t last_refusal, last_start; /* the starts of its last two */
};

struct wait_link {
    uint32_t op, next;
};

struct builder {
    struct graph *graph;
    struct view *view;
    const struct profile *profile;
    const struct steps *steps;
    struct arena arena; /* of all but the graph's own arrays */
    bool has_failed;    /* out of memory */

    uint8_t *kind_of_name; /* enum call_kind, by string id; 0 until it is needed */
    uint32_t *op_of_call;  /* the first that it launched, or NO_INDEX */
    VEC(struct moment) moments;
    uint32_t *moment_of_call; /* or NO_INDEX */

    VEC(struct stream) streams; /* by process */
    uint32_t *first_stream;     /* by process; then the total */
    uint32_t *stream_of_op;
    uint32_t *moment_of_op; /* at which it enters the graph, plus one; 0 is before the first */
    uint32_t *by_launch;    /* all operations, in that order */
    struct usual_lags *usual;
    struct thread_state *threads;
    struct process_state *processes;
    struct polling *polls;    /* by lane */
    uint32_t *leading_lane;   /* by lane: a busier one that hands it its work, or NO_INDEX */
    struct lanes side_lanes;  /* only those that have such a leader, with their classes */
    struct interval *extents; /* by lane: from its first call, operator or loading to its last */

    VEC(const struct range *) named_waits; /* in which a thread waits without a call; by thread */
    VEC(struct wait_link) waits;
    struct intmap sync_of_call; /* by process and correlation id */
    struct intmap records;      /* by event: the operation that it was last recorded after */
    struct intmap stream_numbers;
};

enum call_kind kind_of_call(struct builder *builder, const struct api_call *call);

/* lanes.c and streams.c fill the builder's members, in this order. */
gtl_error *find_lanes(struct builder *builder);
gtl_error *find_streams(struct builder *builder);
gtl_error *find_usual_lags(struct builder *builder);
gtl_error *order_ops_by_launch(struct builder *builder);

/* These two fill the lanes' stretches and the builder's extents, unless that was done. */
gtl_error *classify_lanes(struct view *view, struct lanes *lanes, struct arena *arena);
gtl_error *find_lane_extents(struct builder *builder);

/* Adds an edge to the node that is being made. */
void add_edge(struct builder *builder, enum edge_kind kind, uint32_t from, uint32_t about,
              int64_t usual);

static inline uint32_t end_of_op(const struct builder *builder, uint32_t op)
{
    return builder->graph->start_of_op[op] + 1;
}

static inline uint32_t last_launched(const struct stream *stream)
{
    return stream->launched ? stream->ops[stream->launched - 1] : NO_INDEX;
}

/* Of the first `count` operations of a stream, the last that ended by `time`; or NO_INDEX. */
uint32_t last_ended_by(const struct builder *builder, const struct stream *stream, uint32_t count,
                       int64_t time);
/* The stream with this number, or NO_INDEX. */
uint32_t find_stream(const struct builder *builder, uint32_t process, uint32_t device,
                     int64_t number);

/* waits.c adds the edges of all that waits. */
gtl_error *index_syncs(struct builder *builder);

/* Notes a profile of JAX that shows its waits neither as frames nor as calls. */
void note_unseen_waits(struct builder *builder);

/* Lists the ranges in which a thread waits without a call; see names_a_wait. */
gtl_error *list_named_waits(struct builder *builder);
/* Takes the lane's next such range if it ends by `time`. Otherwise NULL. */
const struct range *take_named_wait(struct builder *builder, uint32_t lane, int64_t time);
/* Adds an edge from the last work that ended in the range. Gives the wait's end, or INT64_MIN. */
int64_t add_named_wait(struct builder *builder, const struct range *range);
/* For the end of a call. It also takes note of what later work must wait for. */
void add_waits_of_call(struct builder *builder, const struct moment *moment);
/* For the start of an operation, after its other edges. */
void add_waits_of_op(struct builder *builder, uint32_t op);
/*
 * A host can wait without a call, by polling memory or an event, as DeepEP does. It shows in a long
 * silence after a launch that ends just as that work does.
 */
void add_silent_wait(struct builder *builder, uint32_t lane, int64_t from, int64_t time);
/* Adds an edge from the work that a lane's queries waited for, if they are a loop that did. */
bool add_polled_wait(struct builder *builder, uint32_t lane);
/* Whether the call returns only once the copy that it launched has started or ended. */
bool waits_for_own_copy(struct builder *builder, uint32_t call);
/*
 * If a capture stops while the launch queue is full, the last launches have no work in the file.
 * This tells whether a call is one of those and was slow, as it is when it waits for room.
 */
bool is_cut_off_launch(struct builder *builder, uint32_t call);
