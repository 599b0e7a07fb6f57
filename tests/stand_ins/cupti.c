/* One client's callbacks at a time, one subscriber, and buffers that wait for their GPU work. */
#include "stand_in.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#pragma GCC visibility pop
#include <cupti_runtime_cbid.h>

/* Every record takes this much, so that a client which steps by sizeof goes wrong. */
#define STRIDE 320

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool is_subscribed, has_system_ids, is_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static struct buffer {
    uint8_t *bytes;
    size_t size, used;
} buffers[256]; /* the last in use is being filled */
static size_t buffer_count, dropped;
static uint32_t correlation;

static uint64_t *times_of(void *record)
{
    bool is_call = *(CUpti_ActivityKind *)record == CUPTI_ACTIVITY_KIND_RUNTIME ||
                   *(CUpti_ActivityKind *)record == CUPTI_ACTIVITY_KIND_DRIVER;
    return (uint64_t *)record + (is_call ? 1 : 2);
}

static bool is_ready(struct buffer buffer, bool is_forced)
{
    for (size_t at = 0; at < buffer.used; at += STRIDE) {
        uint64_t *times = times_of(buffer.bytes + at);
        if (times[1] <= (uint64_t)wall_time())
            continue;
        if (!is_forced)
            return false;
        times[0] = times[1] = 0;
    }
    return true;
}

/* To whoever is the client by now. */
static void deliver(bool is_forced)
{
    while (complete && buffer_count && is_ready(buffers[0], is_forced)) {
        complete(NULL, 0, buffers->bytes, buffers->size, buffers->used);
        memmove(buffers, buffers + 1, --buffer_count * sizeof *buffers);
    }
}

static void add(void *record, size_t record_size, int64_t start, int64_t end)
{
    if (!is_enabled[*(CUpti_ActivityKind *)record])
        return;
    if (!buffer_count || buffers[buffer_count - 1].used + STRIDE > buffers[buffer_count - 1].size) {
        deliver(false);
        buffers[buffer_count].used = 0;
        request(&buffers[buffer_count].bytes, &buffers[buffer_count].size, &(size_t){0});
        buffer_count++;
    }
    struct buffer *last = &buffers[buffer_count - 1];
    times_of(record)[0] = (uint64_t)start;
    times_of(record)[1] = (uint64_t)end;
    memcpy(last->bytes + last->used, record, record_size);
    last->used += STRIDE;
}

static void add_call(CUpti_ActivityKind kind, CUpti_CallbackId id)
{
    CUpti_ActivityAPI call = {kind, id, .correlationId = ++correlation,
                              .threadId = has_system_ids ? (uint32_t)syscall(SYS_gettid)
                                                         : (uint32_t)pthread_self()};
    int64_t start = wall_time();
    add(&call, sizeof call, start, wall_time());
}

static void add_work(struct work work, int64_t start, int64_t end)
{
    CUpti_ActivityKernel9 kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                    .registersPerThread = 32,
                                    .deviceId = work.device,
                                    .streamId = 7,
                                    .gridX = 100000,
                                    .gridY = 2,
                                    .gridZ = 3,
                                    .blockX = 128,
                                    .blockY = 4,
                                    .blockZ = 2,
                                    .staticSharedMemory = 16,
                                    .dynamicSharedMemory = 32,
                                    .correlationId = correlation,
                                    .name = work.name,
                                    .graphId = work.kind == WORK_GRAPH};
    CUpti_ActivityMemcpy5 copy = {CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                  CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
                                  CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                  .bytes = 4096,
                                  .deviceId = work.device,
                                  .correlationId = correlation};
    CUpti_ActivityMemcpyPtoP4 peer = {CUPTI_ACTIVITY_KIND_MEMCPY2,
                                      CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                                      CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                      CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                      .bytes = 2048,
                                      .deviceId = work.device,
                                      .correlationId = correlation};
    CUpti_ActivityMemset4 fill = {CUPTI_ACTIVITY_KIND_MEMSET, .bytes = 1024,
                                  .deviceId = work.device, .correlationId = correlation};
    if (work.kind == WORK_COPY)
        add(&copy, sizeof copy, start, end);
    else if (work.kind == WORK_PEER_COPY)
        add(&peer, sizeof peer, start, end);
    else if (work.kind == WORK_FILL)
        add(&fill, sizeof fill, start, end);
    else
        add(&kernel, sizeof kernel, start, end);
}

static void observe(struct work work, int64_t start)
{
    int64_t length = 1000 * work.microseconds;
    pthread_mutex_lock(&lock);
    if (work.kind == WORK_CALL) {
        add_call(CUPTI_ACTIVITY_KIND_DRIVER, work.call);
    } else if (work.kind == WORK_LOST) {
        dropped++;
    } else {
        add_call(CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020);
        add_call(CUPTI_ACTIVITY_KIND_RUNTIME,
                 work.kind == WORK_GRAPH ? CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000
                                         : CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
        for (int64_t node = 0; node < (work.kind == WORK_GRAPH ? 3 : 1); node++)
            add_work(work, start + node * length, start + (node + 1) * length);
    }
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    (void)callback;
    *subscriber = userdata;
    if (shows_fault("refuse"))
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    return __atomic_exchange_n(&is_subscribed, true, __ATOMIC_SEQ_CST)
               ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
               : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    __atomic_store_n(&is_subscribed, false, __ATOMIC_SEQ_CST);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    has_system_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = (uint64_t)wall_time();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    pthread_mutex_lock(&lock);
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    if (!stand_in_observer)
        stand_in_observer = observe;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static CUptiResult enable(CUpti_ActivityKind kind, bool is_on)
{
    pthread_mutex_lock(&lock);
    is_enabled[kind] = is_on;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL)
        abort(); /* it would run kernels one at a time */
    return shows_fault("old-gpu") ? CUPTI_ERROR_NOT_COMPATIBLE : enable(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return enable(kind, false);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    CUptiResult result = complete ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
    deliver(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&lock);
    return shows_fault("flush") ? CUPTI_ERROR_UNKNOWN : result;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + STRIDE : records;
    if (next >= records + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count)
{
    (void)context, (void)streamId;
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    *name = domain == CUPTI_CB_DOMAIN_DRIVER_API                      ? "cuDriverGetVersion"
            : cbid == CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020    ? "cudaGetDevice_v3020"
            : cbid == CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000 ? "cudaGraphLaunch_v10000"
                                                                      : "cudaLaunchKernel_v7000";
    return CUPTI_SUCCESS;
}
