/*
 * Stand-ins for the driver, CUPTI and NVML, built against NVIDIA's headers. The machine has two
 * GPUs, which CUDA numbers the other way round from NVML. STAND_IN lists the faults to show.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma GCC visibility push(default)

enum work_kind {
    WORK_CALL,
    WORK_KERNEL,
    WORK_GRAPH,
    WORK_COPY,
    WORK_PEER_COPY,
    WORK_FILL,
    WORK_LOST
};

struct work {
    enum work_kind kind;
    const char *name;
    int64_t microseconds;
    uint32_t device;
    uint32_t call; /* with WORK_CALL, the id of a driver call */
};

/* Queues work on the device's one stream, and returns at once. */
void stand_in_submit(struct work work);
void stand_in_synchronise(void);
/* Returns how many kernels the profiler saw, or -1 if CUPTI was taken. */
int stand_in_profile_one_kernel(void);
/* How CUPTI attaches itself to the driver. `start` is on CLOCK_REALTIME. */
extern void (*stand_in_observer)(struct work work, int64_t start);

#pragma GCC visibility pop

static inline bool shows_fault(const char *name)
{
    const char *faults = getenv("STAND_IN");
    return faults && strstr(faults, name);
}

static inline int64_t wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
