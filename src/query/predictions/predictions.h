/*
 * This folder predicts step time after a change, for `whatif` and `findings`. Reading a file
 * replays it once for each trial, and keeps the outlines (trials.c, measure/path/replay.h). job.c
 * then joins all ranks' outlines at their collectives, and replays that.
 */
#pragma once

#include "measure/path/replay.h"
#include "query/path_steps.h"

/* A query's first tallies. For each row of TRIALS, SHIFTS has one for each link of that file. */
enum { LINKS = PATH_TALLIES, STEP_NODES, TRIALS, SHIFTS, PREDICTION_TALLIES };

/* A struct link of one file. The shift is that without any change, as the bits of a double. */
struct link_row {
    int64_t file, to, from, collective, shift;
};

/* The outline's nodes for the row of PATH_STEPS with the same number. */
struct step_nodes {
    int64_t start, end;
};

/* A trial is known by a number and a name, which may be 0. A file runs only those it needs. */
struct trial_row {
    int64_t file, number, name;
};

void prepare_predictions(gtl_query *query);

/* The trials of one file. */
struct trials {
    struct tally *tallies;
    const struct graph *graph;
    bool is_cut;
    struct outline outline; /* the caller frees it, even on failure */
};

gtl_error *start_trials(const gtl_query *query, struct view *view, struct tally *tallies,
                        struct trials *trials);
/* `is_found` is as for replay. */
gtl_error *run_trial(struct trials *trials, int64_t number, string_id name,
                     const struct change_set *changes, bool *is_found);

/* The outlines of all files as one graph. */
struct job {
    const struct query_results *results;
    struct matching matching;
    uint32_t *first_node; /* by the id of a file's name */
    struct job_node *nodes;
    uint32_t *order; /* each node after those that it depends on */
    size_t count;
    uint32_t *next_call; /* by call: another of its collective, or NO_INDEX */
    uint32_t *end_of_call;
    double *shifts;
    size_t *link_count; /* by the id of a file's name, like the next */
    /* The shifts of the file's links in the latest replay; NULL if it did not run that trial. */
    const int64_t **trial_shifts;
};

/* One replay of a job. */
struct experiment {
    int64_t number, name; /* of its trial; number 0 changes nothing */
    /* Waiting for this rank, or without one for this process, is multiplied by the factor. */
    const struct run_member *late;
    double late_factor;
};

static inline bool is_late(const struct experiment *experiment, const struct run_member *member)
{
    return experiment->late &&
           (member == experiment->late ||
            (member->rank != UNKNOWN && member->rank == experiment->late->rank));
}

gtl_error *join_outlines(gtl_query *query, const struct query_results *results, struct job *job);
void replay_job(struct job *job, const struct experiment *experiment);
/* The step's time in the latest replay. */
double replayed_time(const struct job *job, const struct step_row *step);
