/* This stand-in for the CUDA driver runs work on one stream for each GPU, by the wall clock. */
#include "stand_in.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
#include <cupti_driver_cbid.h>

void (*stand_in_observer)(struct work work, int64_t submitted, int64_t start);

static bool is_initialised;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t busy_until[2];

/* "swap" is CUDA_VISIBLE_DEVICES=1,0. */
static int physical(CUdevice device)
{
    return shows_fault("swap") ? device : 1 - device;
}

static void initialise(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*inject)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (inject)
        inject();
    __atomic_store_n(&is_initialised, true, __ATOMIC_RELEASE);
}

CUresult cuInit(unsigned Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)Flags;
    pthread_once(&once, initialise);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = 13000;
    stand_in_submit((struct work){.call = CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion});
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 2;
    return __atomic_load_n(&is_initialised, __ATOMIC_ACQUIRE) ? CUDA_SUCCESS
                                                              : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "Stand-in %d", physical(dev));
    return CUDA_SUCCESS;
}

/* Under MIG this is the UUID of the instance, while NVML lists the board. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    memset(uuid, (shows_fault("mig") ? 0xc0 : 0xa0) + physical(dev), sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    snprintf(pciBusId, (size_t)len, "0000:0%d:00.0", physical(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    (void)dev;
    *bytes = 80000000000;
    return CUDA_SUCCESS;
}

void stand_in_submit(struct work work)
{
    int64_t submitted = wall_time();
    int64_t start = submitted + 10000;
    if (work.kind != WORK_CALL) {
        pthread_mutex_lock(&lock);
        start = busy_until[work.device] > start ? busy_until[work.device] : start;
        busy_until[work.device] =
            start + 1000 * work.microseconds * (work.kind == WORK_GRAPH ? 3 : 1);
        pthread_mutex_unlock(&lock);
    }
    if (stand_in_observer)
        stand_in_observer(work, submitted, start);
}

void stand_in_synchronise(void)
{
    pthread_mutex_lock(&lock);
    int64_t end = busy_until[0] > busy_until[1] ? busy_until[0] : busy_until[1];
    pthread_mutex_unlock(&lock);
    while (wall_time() <= end)
        usleep(100);
}

CUresult cuCtxSynchronize(void)
{
    stand_in_synchronise();
    return CUDA_SUCCESS;
}
