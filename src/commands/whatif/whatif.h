/*
 * The command `whatif` (whatif.c) predicts step time after changes, which changes.c parses. Reading
 * a file replays it once for each trial (trials.c), and keeps the outlines (measure/path/replay.h).
 * job.c then joins all ranks' outlines at their collectives, and replays that.
 */
#pragma once

#include "commands/commands.h"
#include "measure/path/replay.h"
#include "query/path_steps.h"

enum { LINKS = PATH_TALLIES, STEP_NODES, CATEGORIES, FOUND };

/* With --change there is only the first trial. Otherwise that changes nothing. */
enum trial {
    FIRST_TRIAL,
    NO_DATA_LOADING,
    NO_LAUNCH_OVERHEAD,
    NOR_GAPS,
    FREE_COMM,
    FREE_COPIES,
    FIRST_CATEGORY, /* each file halves its own largest categories */
    TRIAL_COUNT = FIRST_CATEGORY + 6,
};

/* A category is tried if it has this part of all compute. */
#define LARGE_CATEGORY 10

/* A struct link of one file. The bits of a double follow it for each trial: its shift. */
struct link_row {
    int64_t file, to, from, collective;
    int64_t shifts[];
};

/* The outline's nodes for the row of PATH_STEPS with the same number. */
struct step_nodes {
    int64_t start, end;
};

struct category_row {
    int64_t file, name, trial, time;
};

/* What --change asks for. */
struct changes {
    struct change_set set;
    const char **spellings; /* by target */
    int64_t late_rank;      /* of wait_for_rank; or UNKNOWN */
    double late_factor;
};

gtl_error *parse_changes(gtl_query *query, struct changes *changes);

gtl_error *reduce_trials(const gtl_query *query, struct view *view, struct tally *tallies);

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
};

/* One replay of a job. */
struct experiment {
    const uint8_t *trial_of_file; /* by the id of its name; NULL if all have `trial` */
    enum trial trial;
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
