/* This file finds a process's rank in the variables that torchrun, MPI or Slurm have set. */
#pragma once

#include "base/intmap.h"
#include "model/profile.h"

/* These are the rank and world size that each kind of launcher has set, or -1. */
struct launcher_variables {
    int64_t values[4][2];
};

struct launcher_variables no_launcher_variables(void);
/* Any other variable than a launcher's is passed over, so that no secret is ever kept. */
void add_launcher_variable(struct launcher_variables *variables, struct slice name,
                           struct slice value);
/* Takes a list of NAME=VALUE. */
void add_environment(struct launcher_variables *variables, struct slice environment,
                     char separator);
/* A process that has a rank keeps it. */
void apply_launcher_variables(struct launcher_variables variables, struct process *process);

/*
 * Children inherit the variables, so a rank means nothing if several processes with GPU work have
 * it. These two count such processes by rank, and ask. The first is false when out of memory.
 */
bool claim_rank(struct intmap *claims, int64_t rank);
bool is_shared_rank(const struct intmap *claims, int64_t rank);
