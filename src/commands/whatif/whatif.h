/*
 * The command `whatif` (whatif.c) predicts step time after changes, which changes.c parses. Without
 * any, trials.c tries the usual ones.
 */
#pragma once

#include "commands/commands.h"
#include "query/predictions/predictions.h"

enum { CATEGORIES = PREDICTION_TALLIES, FOUND };

enum trial {
    AS_ASKED = 1,
    NO_DATA_LOADING,
    NO_LAUNCH_OVERHEAD,
    NO_OVERHEAD_OR_GAPS, /* also none between queued operations */
    FREE_COMM,
    FREE_COPIES,
    /* Each file halves its own largest categories, and names the trials after them. */
    HALF_CATEGORY,
};

/* A category is tried if it has at least 1/10 of all compute. */
#define LARGE_CATEGORY 10

struct category_row {
    int64_t name, time;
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
