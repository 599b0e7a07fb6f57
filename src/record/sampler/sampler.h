/*
 * This folder samples a host and its GPUs. Every launcher on the host has a sampler, and so has
 * every recorded process without a launcher. Whichever holds the host's lock does the work, and
 * when it ends another takes over.
 *
 * sampler.c takes the lock and writes the file. In each tick it reads the machine (machine.c), the
 * job's processes (process_tree.c) and the GPUs (gpus.c). budget.h spaces out the costly readings.
 */
#pragma once

#include <pthread.h>

#include "record/folder.h"

struct sampler;

/* SM activity needs counters that another profiler may want. Returns NULL when out of memory. */
struct sampler *sampler_create(const struct folder *folder, int64_t interval,
                               bool reads_sm_activity);
/* `is_forced` takes the costly readings too. Returns true in the tick in which it takes over. */
bool sampler_tick(struct sampler *sampler, bool is_forced);
void sampler_destroy(struct sampler *sampler);

/*
 * This is held while NVML or CUPTI starts. If CUPTI starts during nvmlInit, that call keeps a lock
 * which the driver needs, and the program hangs. That was seen with driver 580.
 */
extern pthread_mutex_t vendor_start_lock;
