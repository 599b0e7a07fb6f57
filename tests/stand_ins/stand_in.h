/*
 * This folder has stand-ins for NVIDIA's driver, CUPTI and NVML, built against NVIDIA's headers.
 * They model a machine with two GPUs, which CUDA numbers the other way round from NVML. The
 * variable STAND_IN lists the faults to show, separated by spaces.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

enum work_kind {
    WORK_CALL,
    WORK_KERNEL,
    WORK_GRAPH,
    WORK_COPY,
    WORK_PEER_COPY,
    WORK_FILL,
    WORK_LOST,       /* CUPTI counts it as dropped */
    WORK_INCOMPLETE, /* CUPTI hands over a record that it has not filled in */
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
/* profiler.c lists the styles. Returns false if CUPTI was taken. */
bool stand_in_start_profiler(const char *style);
/* Returns how many kernels the profiler saw. */
int stand_in_stop_profiler(void);
/* CUPTI attaches itself to the driver through this. The times are on CLOCK_REALTIME. */
extern void (*stand_in_observer)(struct work work, int64_t submitted, int64_t start);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

static inline bool shows_fault(const char *name)
{
    const char *faults = getenv("STAND_IN");
    for (const char *at = faults; at && (at = strstr(at, name)); at++)
        if ((at == faults || at[-1] == ' ') && strcspn(at, " ") == strlen(name))
            return true;
    return false;
}

static inline int64_t wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
