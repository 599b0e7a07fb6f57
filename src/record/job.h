/* This module tells which rank of which job this process is, and on which host it runs. */
#pragma once

#include "base/base.h"

#define RECORD_LIBRARY_STEM "libgputally-record"

/* `gputally record` instructs its processes through these. Users may set the first three. */
#define OUTPUT_VARIABLE "GPUTALLY_OUTPUT"
#define SIZE_VARIABLE "GPUTALLY_MAX_BYTES"
#define INTERVAL_VARIABLE "GPUTALLY_INTERVAL_MS"
#define RUN_VARIABLE "GPUTALLY_RUN"
#define LAUNCHER_VARIABLE "GPUTALLY_LAUNCHER" /* its host in hexadecimal, a space, and its pid */
#define SAMPLED_HOST_VARIABLE "GPUTALLY_SAMPLED_HOST"
#define ANY_HOST "*" /* its value if no process is to sample */
#define NO_CUPTI_VARIABLE "GPUTALLY_NO_CUPTI"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define CUDA_VARIABLE "CUDA_INJECTION64_PATH"

#define DEFAULT_SIZE_CAP ((int64_t)4000000000)
#define DEFAULT_INTERVAL_MS 100

struct job {
    int64_t rank; /* UNKNOWN outside a job of several processes */
    int64_t world_size;
    uint64_t key; /* the same for all ranks of a job, and mostly not for the next job */
};

struct job this_job(void);
/* Returns a hash that tells hosts apart without giving their names away. */
uint64_t this_host(void);
/* Returns a variable's value if that is a whole number of at least `least`. */
int64_t number_in_variable(const char *name, int64_t least, int64_t otherwise);
/* Tells whether an injection variable names some other tool's library. */
bool is_injected_by_other(const char *name);

/* Tells whether this may be a pool's worker: a plain fork, or what Python's pools start. */
bool is_worker_process(void);
