/* Uses CUPTI as torch.profiler does: it subscribes once, and ignores buffers that it did not lend.
 */
#include "stand_in.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>

static uint8_t *lent;
static int kernels;

static void lend(uint8_t **buffer, size_t *size, size_t *most)
{
    *buffer = lent = malloc(*size = 1 << 20);
    *most = 0;
}

static void count_kernels(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used)
{
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL;
         buffer == lent && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    free(buffer);
}

int stand_in_profile_one_kernel(void)
{
    CUpti_SubscriberHandle subscriber;
    if (cuptiSubscribe(&subscriber, NULL, NULL) != CUPTI_SUCCESS)
        return -1;
    cuptiActivityRegisterCallbacks(lend, count_kernels);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuInit(0);
    stand_in_submit((struct work){.kind = WORK_KERNEL, .name = "profiled", .microseconds = 1});
    stand_in_synchronise();
    cuptiActivityFlushAll(0);
    return kernels;
}
