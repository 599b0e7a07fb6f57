/*
 * The command `ranks` finds the ranks that others wait for. collectives.c lists each rank's
 * collectives, matching.c matches them across ranks, and ranks.c makes the tables.
 */
#pragma once

#include "commands/commands.h"

enum collective_kind {
    KIND_OTHER,
    KIND_ALL_REDUCE,
    KIND_REDUCE_SCATTER,
    KIND_ALL_GATHER,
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

/* The tallies. prepare_collectives adds the first two; KINDS is filled by `finish`. */
enum { PARTICIPANTS, COLLECTIVE_CALLS, KINDS };

/* A process with GPU work. */
struct participant {
    int64_t file, process, rank, span, busy, comm;
};

/* One rank's part in one collective. A process's calls are in launch order. */
struct collective_call {
    int64_t file, process;
    int64_t group, sequence, kind, group_size, bytes, duration;
    int64_t exposed; /* the part of the duration without compute beside it */
};

void prepare_collectives(gtl_query *query);

/* What matching found out about one participant. */
struct arrival {
    int64_t collectives;
    int64_t matched;
    int64_t last_arrivals;
    int64_t delay_caused;  /* how much later than the next latest rank it came, summed */
    int64_t others_waited; /* all the others' waits, in the collectives to which it came last */
    int64_t waited;
    int64_t exposed_waited; /* the part of that which compute cannot have hidden */
};

/* Both arrays are in the query's arena. */
struct matching {
    struct arrival *arrivals; /* by participant */
    int64_t *transfer_times; /* by call: the shortest duration on any rank; if unmatched, its own */
};

/* Notes what stays unmatched, unless the query has the flag NO_NOTES. */
gtl_error *match_collectives(gtl_query *query, const struct query_results *results,
                             struct matching *matching);
