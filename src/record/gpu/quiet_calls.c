#include "record/gpu/quiet_calls.h"

#ifdef HAVE_CUPTI
#include <string.h>

#define CALL_ID_LIMIT 2048 /* CUDA 13 has fewer than half as many */

/*
 * Each stands for the runtime's `cudaNAME` and the driver's `cuNAME`, with any suffix such as _v2
 * or _ptsz. Going by name also finds the versions that are newer than our headers.
 */
static const char *const quiet_names[] = {
    "CtxGetCurrent",
    "CtxGetDevice",
    "CtxGetId",
    "CtxGetLimit",
    "CtxPopCurrent",
    "CtxPushCurrent",
    "CtxSetCurrent",
    "DeviceGet",
    "DeviceGetAttribute",
    "DevicePrimaryCtxGetState",
    "DriverGetVersion",
    "FuncGetAttribute",
    "FuncGetName",
    "GetDevice",
    "GetDeviceCount",
    "GetDriverEntryPoint",
    "GetDriverEntryPointByVersion",
    "GetErrorName",
    "GetErrorString",
    "GetFuncBySymbol",
    "GetLastError",
    "GetProcAddress",
    "KernelGetAttribute",
    "KernelGetFunction",
    "KernelGetName",
    "PeekAtLastError",
    "PointerGetAttribute",
    "PointerGetAttributes",
    "SetDevice",
    "StreamGetCaptureInfo",
    "StreamGetCtx",
    "StreamGetDevice",
    "StreamGetFlags",
    "StreamGetGreenCtx",
    "StreamGetId",
    "StreamGetPriority",
    "StreamIsCapturing",
    "TensorMapEncodeTiled",
    "ThreadExchangeStreamCaptureMode",
};

/* By call id: the runtime's, then the driver's. */
static enum call_use { NO_CALL, QUIET, WANTED } known_calls[2][CALL_ID_LIMIT];

static bool is_quiet_name(const char *name)
{
    name += strncmp(name, "cuda", 4) == 0 ? 4 : strnlen(name, 2);
    size_t length = strcspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(quiet_names); i++)
        if (strncmp(name, quiet_names[i], length) == 0 && !quiet_names[i][length])
            return true;
    return false;
}

void find_quiet_calls(const struct nvidia *nvidia)
{
    for (int is_driver = 0; is_driver < 2; is_driver++)
        for (CUpti_CallbackId id = 1; id < CALL_ID_LIMIT; id++) {
            const char *name = name_of_call(nvidia, is_driver, id);
            known_calls[is_driver][id] = !name ? NO_CALL : is_quiet_name(name) ? QUIET : WANTED;
        }
}

/* Returns whether CUPTI did so for any of the calls. */
static bool switch_each(const struct nvidia *nvidia, bool is_driver, enum call_use use, bool is_on)
{
    trace_call_fn *trace =
        is_driver ? nvidia->cuptiActivityEnableDriverApi : nvidia->cuptiActivityEnableRuntimeApi;
    bool is_done = false;
    for (CUpti_CallbackId id = 1; trace && id < CALL_ID_LIMIT; id++)
        is_done |= known_calls[is_driver][id] == use && trace(id, is_on) == CUPTI_SUCCESS;
    return is_done;
}

CUptiResult trace_calls(const struct nvidia *nvidia, enum call_tracing how)
{
    CUptiResult result = CUPTI_SUCCESS;
    for (int is_driver = 0; result == CUPTI_SUCCESS && is_driver < 2; is_driver++) {
        CUpti_ActivityKind kind =
            is_driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
        if (how == CALLS_OFF) {
            switch_each(nvidia, is_driver, WANTED, false);
            nvidia->cuptiActivityDisable(kind);
        } else if (how == CALLS_BY_KIND || !switch_each(nvidia, is_driver, WANTED, true)) {
            result = nvidia->cuptiActivityEnable(kind);
            switch_each(nvidia, is_driver, QUIET, false);
        }
    }
    return result;
}

bool is_quiet_call(bool is_driver, CUpti_CallbackId id)
{
    return id < CALL_ID_LIMIT && known_calls[is_driver][id] == QUIET;
}

#endif
