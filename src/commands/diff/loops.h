/* The range that a program without profiler steps most likely has for its steps. */
#pragma once

#include "query/analysis.h"

struct loop {
    const char *name; /* NULL without one. It is safe between backticks in Markdown. */
    int64_t count;    /* the most on one thread */
};

struct tally_shape loops_shape(void);
gtl_error *tally_loops(struct view *view, struct tally *loops);
/* Of the ranges that repeat, the one that takes longest in all. */
struct loop find_loop(const struct query_results *results, const struct tally *loops);
