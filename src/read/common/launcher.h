/* This file finds a process's rank in the variables that torchrun, MPI or Slurm have set. */
#pragma once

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
