/* This file tells how much of the machine the process may use in a container or a batch job. */
#pragma once

#include "base/base.h"

/* Respects the process's CPU affinity and the CPU quotas of its control groups. */
size_t usable_cpus(void);
/* The bytes that the process has in RAM. */
int64_t resident_memory(void);
/* The bytes by which it can grow: what the machine has available, or its control group allows. */
int64_t usable_memory(void);

/*
 * The lowest limit that `file` sets in the control group which the file `membership` names, or in
 * any group above it; INT64_MAX without one. A quota in cpu.max is divided by its period.
 * `controller` is empty for version 2 of control groups. Version 1 has a tree for each controller.
 */
int64_t cgroup_limit(const char *membership, const char *controller, const char *root,
                     const char *file);
