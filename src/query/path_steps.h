/* This file has what `path` and `whatif` both keep of a profile: its collectives and its steps. */
#pragma once

#include "measure/path/graph.h"
#include "query/collectives/collectives.h"

#define PATH_SELECTORS                                                                         \
    (SELECTOR(RANK) | SELECTOR(FROM) | SELECTOR(TO) | SELECTOR(RANGE) | SELECTOR(OCCURRENCE) | \
     SELECTOR(TAG) | SELECTOR(FOLD))

/* A flag for a subquery: only the steps that means count, each with its phase as its label. */
#define BY_PHASE "by-phase"
/* A query sets this flag on itself to use find_bare_graph, which does not classify host time. */
#define BARE_GRAPH "bare-graph"

/* The first tallies of both. */
enum { PATH_STEPS = COLLECTIVE_TALLIES, PATH_STEP_NAMES, PATH_TALLIES };

/* A struct path_step, on the run's clock. A process's rows are consecutive. */
struct step_row {
    int64_t file, process;
    int64_t start, end, label, is_selected;
    int64_t has_gpu_work; /* anywhere in its file */
};

/* The steps of one process, from its first selected one to its last. */
struct stepping {
    const struct step_row *first, *end;
};

void prepare_path_steps(gtl_query *query);
/*
 * Builds the profile's graph and tallies its steps. If other ranks may take part in its
 * collectives, it sets `*is_cut` and tallies those too. With BY_PHASE and no steps, `*graph` is
 * NULL.
 */
gtl_error *reduce_path_steps(const gtl_query *query, struct view *view, struct tally *tallies,
                             const struct graph **graph, bool *is_cut);

/* Gives the next process that has selected steps. `*cursor` is a row's index. */
bool next_stepping(const struct tally *steps, size_t *cursor, struct stepping *stepping);
/*
 * Lists the processes that have a path. If any file has GPU work, the others are left out. A
 * selection without a whole step is an error, except in a subquery.
 */
gtl_error *list_steppings(gtl_query *query, const struct query_results *results,
                          struct stepping **steppings, size_t *count);

/* Finds a collective's row in COLLECTIVE_CALLS from its file and operation. */
struct call_index {
    uint32_t *by_op; /* the rows, in that order */
    const struct tally *calls;
};

gtl_error *index_calls(gtl_query *query, const struct query_results *results,
                       struct call_index *index);
/* NO_INDEX if there is none. */
uint32_t find_call(const struct call_index *index, int64_t file, int64_t op);

/* Notes that this share of a critical path is unexplained, which is too much for advice. */
gtl_error *note_unexplained_path(gtl_table *notes, double percent);
