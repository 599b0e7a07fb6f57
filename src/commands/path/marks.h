/*
 * This file marks the critical path for a timeline, in the tables PATH_MARKED and PATH_MARKS.
 *
 * A segment is marked in the process where its time was spent, and only once however many ranks'
 * paths it lies on. Where a file has more marks than its share of the budget, short neighbours are
 * merged, so memory does not grow with the number of ranks or of segments.
 */
#pragma once

#include "measure/path/graph.h"
#include "query/analysis.h"

struct mark {
    int64_t start, end;
    string_id name, category;
    uint32_t process;
    uint32_t path_class : 4; /* enum path_class */
    uint32_t merged : 28;    /* how many more segments it stands for */
};

/* It marks nothing while `budget` is 0. */
struct marker {
    size_t budget; /* the most marks that this file may give */
    const struct graph *graph;
    struct timeline calls, operators, ranges; /* by lane; built on first use */
    VEC(struct mark) marks;                   /* latest first within a piece */
    size_t coarse_count;                      /* how many were left by the latest merging */
    VEC(int64_t) time_of_name;                /* by string id; all zero between uses */
    uint32_t process;                         /* of the piece that is being marked */
    int64_t reached;                          /* how far back that piece is marked */
};

/* How many marks all files may give in one reading; 0 if the query asks for none. */
size_t mark_budget(const gtl_query *query);

/* A file's budget, which is at least 1 if the query asks for marks. */
static inline size_t share_of_marks(const gtl_query *query, size_t part, size_t whole)
{
    return (mark_budget(query) * part + whole - 1) / whole;
}

/* Adds the tally of marks and the two tables. */
void prepare_marks(gtl_query *query);

/* Selects all steps that end after --from, so that a window inside a step has a path too. */
void select_cut_steps(const struct view *view, struct tally *steps);

static inline void start_marking_piece(struct marker *marker, uint32_t process)
{
    marker->process = process;
    marker->reached = INT64_MAX;
}

/* Marks an edge's time from `start` to `end`. A piece's segments must come latest first. */
gtl_error *mark_segment(struct marker *marker, const struct edge *edge, int64_t start, int64_t end);
/* Moves the marks to the tally, unless `error` is set, and frees them. Returns any error. */
gtl_error *finish_marker(struct marker *marker, struct tally *tally, gtl_error *error);

gtl_error *add_marks(gtl_query *query, const struct query_results *results, struct tally *tally);
