/*
 * Sampling a host and its GPUs. Every launcher on the host has a sampler, and so has every process
 * without one. Whichever holds the host's lock does the work; when it ends, another takes over.
 */
#pragma once

#include "record/folder.h"

struct sampler;

/* `reads_sm_activity` takes counters that a profiler may want. NULL when out of memory. */
struct sampler *sampler_create(const struct folder *folder, int64_t interval,
                               bool reads_sm_activity);
/* `is_forced` takes the costly readings too. Returns true in the tick in which it takes over. */
bool sampler_tick(struct sampler *sampler, bool is_forced);
void sampler_destroy(struct sampler *sampler);
