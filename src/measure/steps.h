/* The steps of a program: its profiler steps, or the ranges that --per names. */
#pragma once

#include "view/view.h"

struct step {
    int64_t start;
    int64_t end;      /* a thread's last step runs on until its GPU work ends */
    int64_t work_end; /* the same, for any step */
    uint32_t range;
    uint32_t process;
    uint32_t number; /* on its thread, selected or not */
    bool is_selected;
    bool has_work;
    bool runs_on;
};

struct steps {
    const struct profile *profile;
    struct step *items; /* by thread, then start; only tasks lie inside another of their thread */
    size_t count;
    uint32_t *first;   /* by thread, and one more */
    uint32_t *leader;  /* by process: the thread with the most steps, or NO_INDEX */
    uint32_t *host_of; /* by process: itself, or the only one with steps if the file names none */
    uint32_t *of_op;   /* or NO_INDEX */
    int64_t *earlier_work_end; /* by process: of what it launched before its steps; else UNKNOWN */
};

/* In the view's arena. `pattern` may be NULL. Needs launches and ranges. */
gtl_error *find_steps(struct view *view, const char *pattern, struct steps *steps);

/* The selected step in which something starts, or NO_INDEX. A thread without any has its leader's.
 */
uint32_t step_at(const struct steps *steps, uint32_t thread, int64_t time);
