/*
 * This file chooses the ranges that mark a program's steps. steps.c then times them.
 * engine_steps.c, optimizer_steps.c and loop_steps.c each know one way.
 */
#pragma once

#include "view/view.h"

/* The ways that need no option are tried in this order. */
enum step_source {
    STEPS_NONE,
    STEPS_NAMED, /* by --per */
    STEPS_PROFILER,
    STEPS_ENGINE,
    STEPS_JAX,
    STEPS_OPTIMIZER,
    STEPS_LOOP,
    STEP_SOURCE_COUNT
};

/* The one that is tried first. Where the processes of a job differ, its steps are the job's. */
static inline enum step_source surer_source(enum step_source a, enum step_source b)
{
    return !a || (b && b < a) ? b : a;
}

struct step_source_type {
    const char *name;  /* in tables; NULL for STEPS_NONE */
    const char *words; /* follows "steps are" in a sentence */
};

extern const struct step_source_type step_sources[STEP_SOURCE_COUNT];

/* Indexes of ranges, in rising order. None is nested in another. */
struct range_list {
    uint32_t *items;
    size_t count;
};

struct step_marks {
    enum step_source source;
    struct range_list ranges;
    struct range_list engine_steps; /* whatever the source, as they describe the steps */
};

/* `pattern` is the value of --per, or NULL. The lists are in the view's arena. */
gtl_error *find_step_marks(struct view *view, const char *pattern, struct step_marks *marks);

/* The values can be joined with `|`, and both together are mixed. */
enum phase { NO_PHASE, PHASE_PREFILL, PHASE_DECODE, PHASE_MIXED, PHASE_COUNT };

/* NULL for NO_PHASE. */
const char *phase_name(enum phase phase);

/* What an inference engine says of one of its steps. */
struct engine_step {
    const char *pattern; /* matches all of this engine's steps; NULL if the name is of none */
    enum phase phase;
    int64_t batch; /* requests; this and `tokens` may be UNKNOWN */
    int64_t tokens;
};

/* Reads the name of a range of vLLM or SGLang. */
struct engine_step parse_engine_step(struct slice name);

/* Tells what ranges launched, at far less cost than ownership when few ranges are asked about. */
struct launch_cursor {
    const struct launch *launches; /* as in struct ownership */
    size_t count;
    size_t next;
};

gtl_error *open_launch_cursor(struct view *view, struct launch_cursor *cursor);
/* Ranges must be given in the profile's order. */
struct stretch launches_of(struct launch_cursor *cursor, const struct range *range);

/* Keeps the last optimiser step of each iteration, on the threads with several iterations. */
gtl_error *keep_iteration_ends(struct view *view, struct range_list *ranges);

/* Ranges may be millions, so one pass keeps this for the searches. Frames are left out. */
struct range_names {
    const string_id *of_range; /* 0 for a frame */
    size_t limit;              /* of string ids, which index the next two arrays */
    const uint32_t *uses;
    bool *is_wanted;
    int64_t start, end; /* of all ranges */
};

/* Sets `is_wanted` for the names of the range that is the program's loop, if there is one. */
gtl_error *find_loop_names(struct view *view, const struct range_names *names);
