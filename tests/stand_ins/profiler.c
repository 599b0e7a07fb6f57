/*
 * This stand-in uses CUPTI as torch.profiler does, in one of four styles. "old" subscribes first.
 * "new" does not subscribe, and replaces CUPTI's clock before it registers its buffers. "by-hand"
 * does the same through dlsym, where the recorder cannot see it coming. "plain" only registers its
 * buffers.
 */
#include "stand_in.h"

#include <dlfcn.h>

#include <cupti_activity.h>
#include <cupti_callbacks.h>

/* It is not from malloc, so a client that frees it crashes. */
static uint64_t lent[4][1 << 14];
static int lent_count;
static int kernels;

static void lend(uint8_t **buffer, size_t *size, size_t *most)
{
    *buffer = (uint8_t *)lent[lent_count++ % 4];
    *size = sizeof *lent;
    *most = 0;
}

static void count_kernels(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used)
{
    bool is_ours = (uintptr_t)buffer - (uintptr_t)lent < sizeof lent;
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL;
         is_ours && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
}

/* This counts as the cycle counter of a 2.6 GHz CPU does. */
static uint64_t count_cycles(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 2600000000 + (uint64_t)now.tv_nsec * 13 / 5;
}

#define BY_HAND(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

bool stand_in_start_profiler(const char *style)
{
    CUpti_SubscriberHandle subscriber;
    if (strcmp(style, "old") == 0 && cuptiSubscribe(&subscriber, NULL, NULL) != CUPTI_SUCCESS)
        return false;
    if (strcmp(style, "new") == 0)
        cuptiActivityRegisterTimestampCallback(count_cycles);
    if (strcmp(style, "by-hand") == 0) {
        BY_HAND(cuptiActivityRegisterTimestampCallback)(count_cycles);
        BY_HAND(cuptiActivityRegisterCallbacks)(lend, count_kernels);
    } else {
        cuptiActivityRegisterCallbacks(lend, count_kernels);
    }
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    kernels = 0;
    return true;
}

int stand_in_stop_profiler(void)
{
    stand_in_synchronise();
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return kernels;
}
