/* This module finds the functions of NVIDIA's driver and of CUPTI at run time. */
#pragma once

#include "base/system.h"

/* Tells whether the program has initialised CUDA. It neither loads nor initialises anything. */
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

#define NEWER_CUPTI_FUNCTIONS(X)     \
    X(cuptiSubscribe_v2)             \
    X(cuptiActivityEnableRuntimeApi) \
    X(cuptiActivityEnableDriverApi)  \
    X(cuptiActivityRegisterTimestampCallback) X(cuptiActivityGetEnabledKinds)

typedef CUptiResult trace_call_fn(CUpti_CallbackId id, uint8_t is_traced);

struct nvidia {
    DRIVER_FUNCTIONS(FUNCTION_MEMBER)
    CUPTI_FUNCTIONS(FUNCTION_MEMBER)
    /* These are NULL in older releases, and our headers may not declare them. */
    CUptiResult (*cuptiSubscribe_v2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *);
    trace_call_fn *cuptiActivityEnableRuntimeApi;
    trace_call_fn *cuptiActivityEnableDriverApi;
    CUptiResult (*cuptiActivityRegisterTimestampCallback)(CUpti_TimestampCallbackFunc);
    CUptiResult (*cuptiActivityGetEnabledKinds)(CUpti_SubscriberHandle, CUpti_ActivityKind *,
                                                uint32_t *, uint32_t *);
};

bool load_nvidia(struct nvidia *nvidia);
/* Loads a CUPTI of CUDA release `newest` or earlier. Returns NULL if there is none. */
void *open_cupti(int newest);
/* Returns NULL for an id that the loaded CUPTI does not know. */
const char *name_of_call(const struct nvidia *nvidia, bool is_driver, CUpti_CallbackId id);
#endif
