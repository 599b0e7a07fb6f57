/*
 * This folder matches the collectives of ranks, for `ranks` and the critical path. collectives.c
 * lists each rank's, and matching.h says how they are matched. Sends and receives have their own
 * rules, in point_to_point.h.
 */
#pragma once

#include "query/analysis.h"

enum collective_kind {
    KIND_OTHER,
    KIND_REDUCE_SCATTER,
    KIND_ALL_REDUCE,
    KIND_ALL_GATHER,
    KIND_EXPERTS,
    KIND_ALL_TO_ALL,
    KIND_BROADCAST,
    KIND_BARRIER,
    KIND_POINT_TO_POINT,
    KIND_REDUCE,
    KIND_GATHER,
    KIND_SCATTER,
    KIND_COUNT,
};

const char *collective_kind_name(enum collective_kind kind);

/*
 * In these, some ranks can finish before others start: a root only sends or only receives, and the
 * experts' kernels are halves that wait for nobody, or take as long as their rank has tokens.
 */
static inline bool is_loose(enum collective_kind kind)
{
    return kind == KIND_BROADCAST || kind == KIND_REDUCE || kind == KIND_GATHER ||
           kind == KIND_SCATTER || kind == KIND_EXPERTS;
}

/* These must be the first tallies of a query. */
enum { PARTICIPANTS, COLLECTIVE_CALLS, COLLECTIVE_TALLIES };

/* A process with GPU work; or one GPU of a process that communicates on several, as JAX's do. */
struct participant {
    int64_t file, process, device;
    int64_t span, busy, comm;
    int64_t began; /* the run time of the process's first event */
};

enum direction { SENDS, RECEIVES };
#define MOST_PEERS 2 /* in one direction of one kernel, as a pipeline's stage has */

/* One kernel of one participant in a collective. A participant's calls are in launch order. */
struct collective_call {
    int64_t file, process, device;
    int64_t op; /* its index in the file's operations */
    int64_t group, sequence, kind, group_size, bytes;
    int64_t step;  /* PyTorch's number, or UNKNOWN */
    int64_t start; /* a run time */
    int64_t duration;
    int64_t exposed;     /* the part of the duration without compute beside it */
    int64_t group_label; /* the group's description if that says anything; else its name */

    /* The rest is for sends and receives. */
    int64_t stall; /* its last stretch, after any compute and any other send or receive has ended */
    int64_t routes[2][MOST_PEERS]; /* by direction: the sender << 32 | the receiver, or 0 */
};

void prepare_collectives(gtl_query *query);
/* Lists the operations that have one of `marks` (enum op_mark), or with 0 all of them. */
gtl_error *reduce_collectives(struct view *view, unsigned marks, struct tally *tallies);

/* An unbroken stretch in which a rank makes up time. */
struct fall {
    int64_t time, collectives;
};

/* What matching found out about one participant. */
struct arrival {
    int64_t collectives;
    int64_t matched;
    int64_t judged; /* how many of those the next five count */
    int64_t last_arrivals;
    int64_t delay_caused;  /* how much later than the next latest rank it came, summed */
    int64_t others_waited; /* all the others' waits, in the collectives to which it came last */
    int64_t waited;
    int64_t exposed_waited; /* the part of that which compute cannot have hidden */
    int64_t skew_in_wait;   /* the part of that which a late start of another trace explains */
    /* The part of `delay_caused` that neither compute hid nor its trace's late start explains. */
    int64_t exposed_delay;
    /* How much less than its peers' mean it waited, counting waits as `exposed_delay` does. */
    int64_t lateness;
    int64_t peak_lateness;
    int64_t most_regained;          /* the largest fall of `lateness` from an earlier peak */
    int64_t regained;               /* all its falls, summed */
    struct fall fall, largest_fall; /* the one since `lateness` last rose, and the largest */
    int64_t exposed_outside; /* waiting, not judged, for a trace that had not begun or had ended */
    int64_t bubble;   /* stalled while waiting for a peer in a send or receive; may be UNKNOWN */
    bool lacks_peers; /* one of its groups has ranks that are not in the input */
};

struct note_count {
    int64_t count;
    const char *reason; /* of the first */
};

/* The arrays are in the query's arena. */
struct matching {
    struct arrival *arrivals; /* by participant */
    int64_t *transfer_times; /* by call: the shortest duration on any rank; if unmatched, its own */
    /*
     * By call: the call that arrived last at the same collective, which may be itself. NO_INDEX
     * unless all its ranks must wait for that one.
     */
    uint32_t *last_arrival;
    /* By call, if it arrived last: how much of its lead a late start of its trace explains. */
    int64_t *skew_in_lead;
    bool *is_paired; /* by call: a send or receive whose other end was found */
    struct note_count unmatched, not_judged, point_to_point, missing_ranks;
};

gtl_error *match_collectives(gtl_query *query, const struct query_results *results,
                             struct matching *matching);
/* Notes what was not matched or not judged. */
gtl_error *note_matching(const struct matching *matching, gtl_table *notes);
