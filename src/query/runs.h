/*
 * This file finds which of the inputs' processes belong together. A window is one stretch of
 * profiling of one job, with all its ranks. A run is one start of a program, and has a window for
 * each time that it was profiled. Commands never match or pool ranks across windows.
 */
#pragma once

#include "base/table.h"
#include "query/members.h"

struct window {
    int64_t run;    /* from 1, in order of time */
    int64_t number; /* from 1, within its run */

    int64_t processes, gpus; /* with events; a GPU counts once for each process that uses it */
    int64_t world_size;      /* or UNKNOWN */
    int64_t missing_ranks;   /* how many of those are not in the inputs */
    const int64_t *ranks;    /* the known ones, in rising order */
    size_t rank_count;
};

struct runs {
    struct window *windows; /* in order of time */
    size_t window_count;
    size_t run_count;
    const struct tally *members;
    uint32_t *first_member;     /* by the id of a file's name; the index plus one */
    uint32_t *window_of_member; /* NO_INDEX if it is in none */
};

/*
 * Groups the members, except those of the files that `is_left_out` marks by the id of their name.
 * If any file has GPU work, those without are in no window.
 */
gtl_error *group_into_runs(const struct reduction *reduction, const struct tally *members,
                           const bool *is_left_out, struct arena *arena, struct runs *runs);

static inline size_t member_index(const struct runs *runs, int64_t file, int64_t process)
{
    return runs->first_member[file] - 1 + (size_t)process;
}

/* `file` is a text cell, and the process must be one of that file's. */
static inline const struct run_member *find_member(const struct runs *runs, int64_t file,
                                                   int64_t process)
{
    return tally_row(runs->members, member_index(runs, file, process));
}

/* An index in `windows`, or NO_INDEX. */
static inline uint32_t window_index(const struct runs *runs, int64_t file, int64_t process)
{
    return runs->window_of_member[member_index(runs, file, process)];
}

/* Adds the columns `run` and `window`, and their cells. */
void add_window_columns(gtl_table *table);
void add_window_cells(gtl_table *table, const struct runs *runs, uint32_t window);

/* Adds, for instance, "run 2", "window 2" or "window 2 of run 3"; nothing if there is only one. */
void add_window_name(struct text *text, const struct runs *runs, const struct window *window);
/* Adds, for instance, "rank 1" or "ranks 0-2, 5". */
void add_rank_list(struct text *text, const int64_t *ranks, size_t count);

/* Notes several runs or windows, and ranks that are missing. */
gtl_error *note_runs(const struct runs *runs, gtl_table *notes);
