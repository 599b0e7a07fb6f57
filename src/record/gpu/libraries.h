/* NVIDIA's driver and CUPTI, found at run time. */
#pragma once

#include "base/system.h"

/* Whether the program has initialised CUDA. It neither loads nor initialises anything. */
bool is_cuda_running(void);

#ifdef HAVE_CUPTI
#include <cupti_activity.h>
#include <cupti_callbacks.h>

#define DRIVER_FUNCTIONS(X) \
    X(cuDriverGetVersion)   \
    X(cuDeviceGetCount)     \
    X(cuCtxSynchronize)     \
    X(cuDeviceGetName) X(cuDeviceGetUuid_v2) X(cuDeviceGetPCIBusId) X(cuDeviceTotalMem_v2)

#define CUPTI_FUNCTIONS(X)            \
    X(cuptiSubscribe)                 \
    X(cuptiUnsubscribe)               \
    X(cuptiSetThreadIdType)           \
    X(cuptiGetTimestamp)              \
    X(cuptiActivityRegisterCallbacks) \
    X(cuptiActivityEnable)            \
    X(cuptiActivityDisable)           \
    X(cuptiActivityFlushAll)          \
    X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords) X(cuptiGetCallbackName)

typedef CUptiResult trace_call_fn(CUpti_CallbackId id, uint8_t is_traced);

struct nvidia {
    DRIVER_FUNCTIONS(FUNCTION_MEMBER)
    CUPTI_FUNCTIONS(FUNCTION_MEMBER)
    /* NULL in older releases. */
    CUptiResult (*cuptiSubscribe_v2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *);
    trace_call_fn *cuptiActivityEnableRuntimeApi;
    trace_call_fn *cuptiActivityEnableDriverApi;
};

bool load_nvidia(struct nvidia *nvidia);
#endif
