/*
 * Which files of one side belong to one run of the program. The nth file of each rank is in the nth
 * run. A file without a rank is a run of its own, unless another process ran at the same time or
 * in the same recording.
 */
#pragma once

#include "commands/diff/series.h"

struct program_run {
    int64_t ops, gpus, steps;
    int64_t stepping; /* processes with steps */
};

struct program_runs {
    struct program_run *items;
    size_t count;
    uint32_t *of_file;       /* by the id of its name; NO_INDEX for one that is left out */
    uint32_t *first_process; /* the same; a file's processes follow each other, by process */
    int64_t ops_outside_steps;
    bool has_step_apart;
};

/* Beside runs with GPU work, those without are left out. */
gtl_error *find_runs(const struct query_results *results, struct arena *arena,
                     struct program_runs *runs);

/* Beside processes with GPU work, the steps of those without do not count. */
static inline bool steps_count(const struct process_row *process_row, const struct program_run *run)
{
    return process_row->steps && (process_row->ops || !run->ops);
}
