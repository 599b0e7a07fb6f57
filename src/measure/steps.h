/*
 * This file defines a program's steps and their time, for every command.
 *
 * A step is marked by a range, which step_marks.h chooses. It ends when that range, and all GPU
 * work launched before the range's end, have ended. Its time runs from the end of the step before
 * it, so a thread's steps follow each other without gaps, however far the host runs ahead of the
 * GPU. The first step starts with its range, and so does one that a server waited for. An only step
 * whose work first waited for work from before the capture starts when that wait ends.
 *
 * An optimiser step marks only the end of a step. Here its range counts as opening at the end of
 * the one before, or with the thread's first event.
 */
#pragma once

#include "measure/step_marks.h"

struct step {
    int64_t start;
    int64_t end;
    int64_t opened; /* when its range opened */
    uint32_t range;
    uint32_t process;
    uint32_t number; /* on its thread, selected or not */
    int64_t label;   /* the number that results show: the profiler's own, or else `number` */
    string_id name;  /* the same for all steps of one kind: a range's name, or a pattern */
    enum phase phase;
    int64_t batch; /* this and `tokens` are UNKNOWN unless an inference engine states them */
    int64_t tokens;
    bool is_selected;
    /*
     * Means leave out a first step that is not timed like the others: it also waited for work from
     * before the capture, is shorter because they each include a pause between ranges, or has no
     * marked start.
     */
    bool is_apart;
    uint32_t first_op; /* if it starts with this operation instead of its range; else NO_INDEX */
    bool has_work;     /* its range launched GPU work */
    /* These two serve to find `start`, `end` and `is_apart`. */
    int64_t ready;   /* when its range had begun, and the work from before that had ended */
    int64_t own_end; /* of its range and all work launched in it */
};

struct steps {
    const struct profile *profile;
    enum step_source source; /* how they were found; see `step_sources` for the words */
    struct step *items;      /* by thread, then start */
    size_t count;
    uint32_t *first;   /* by thread: the index of its first step; then the total */
    uint32_t *leader;  /* by process: the thread with the most steps, or NO_INDEX */
    uint32_t *host_of; /* by process: itself, or if its pid is unknown, the only one with steps */
    uint32_t *of_op;   /* by operation: the selected step that launched it, or NO_INDEX */
};

/* `pattern` is the value of --per, or NULL. The view needs launches and ranges. */
gtl_error *find_steps(struct view *view, const char *pattern, const struct steps **steps);

/*
 * The selected step that a thread is in at `time`, or NO_INDEX. A thread without steps of its own
 * has those of its process's leader. The pause between two of the profiler's steps, or two that
 * --per names, is in neither; other pauses are in the later step.
 */
uint32_t step_at(const struct steps *steps, uint32_t thread, int64_t time);
