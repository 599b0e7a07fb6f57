/*
 * This stand-in for CUPTI has one subscriber, one client's callbacks and one clock for the whole
 * process. Each thread fills its own buffers, and a plain flush withholds those with running work.
 * It has every function that PyTorch's profiler calls.
 */
#include "stand_in.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

/* CUPTI 13.2 added this. */
CUptiResult cuptiActivityGetEnabledKinds(CUpti_SubscriberHandle subscriber,
                                         CUpti_ActivityKind *buffer, const uint32_t *bufferSize,
                                         uint32_t *enabledKindsCount);
#pragma GCC visibility pop
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

/* Every record takes this much, so that a client which steps by sizeof goes wrong. */
#define STRIDE 320

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool is_subscribed, has_system_ids, is_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static bool is_call_enabled[2][2048]; /* the runtime's, then the driver's */
static struct buffer {
    uint8_t *bytes;
    size_t size, used;
    pthread_t thread;
} buffers[256];
static size_t buffer_count, dropped;
static uint32_t correlation;

/* A client's clock, and a reading of it at a known wall time. */
static CUpti_TimestampCallbackFunc client_clock;
static uint64_t clock_reading;
static int64_t clock_read_at;

static int64_t read_client_clock(CUpti_TimestampCallbackFunc clock, uint64_t *reading)
{
    for (;;) {
        int64_t before = wall_time();
        *reading = clock();
        if (wall_time() - before < 2000)
            return before;
    }
}

/* Converts a wall time to the clock that is in force now. */
static uint64_t stamp(uint64_t time)
{
    uint64_t reading;
    if (!client_clock || !time)
        return time;
    int64_t now = read_client_clock(client_clock, &reading);
    double rate = (double)(reading - clock_reading) / (double)(now - clock_read_at);
    return reading + (uint64_t)(int64_t)(rate * (double)((int64_t)time - now));
}

static bool is_call(const void *record)
{
    return *(const CUpti_ActivityKind *)record == CUPTI_ACTIVITY_KIND_RUNTIME ||
           *(const CUpti_ActivityKind *)record == CUPTI_ACTIVITY_KIND_DRIVER;
}

static uint64_t *times_of(void *record)
{
    return (uint64_t *)record + (is_call(record) ? 1 : 2);
}

static bool is_running(void *record)
{
    return !is_call(record) && times_of(record)[1] > (uint64_t)wall_time();
}

static bool has_running_work(struct buffer buffer)
{
    for (size_t at = 0; at < buffer.used; at += STRIDE)
        if (is_running(buffer.bytes + at))
            return true;
    return false;
}

/* API calls are stamped when they are made, but GPU work only now. */
static void stamp_gpu_work(struct buffer buffer)
{
    for (uint8_t *record = buffer.bytes; record < buffer.bytes + buffer.used; record += STRIDE) {
        bool is_timed = !is_running(record);
        for (int i = 0; i < 2 && !is_call(record); i++)
            times_of(record)[i] = is_timed ? stamp(times_of(record)[i]) : 0;
    }
}

static void *deliver_late(void *argument)
{
    struct buffer buffer = *(struct buffer *)argument;
    free(argument);
    usleep(30000);
    pthread_mutex_lock(&lock);
    complete(NULL, 0, buffer.bytes, buffer.size, buffer.used);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* Buffers go to the client that registered last, whichever client lent them. */
static void deliver(struct buffer buffer)
{
    pthread_t thread;
    stamp_gpu_work(buffer);
    if (!shows_fault("late")) {
        complete(NULL, 0, buffer.bytes, buffer.size, buffer.used);
        return;
    }
    pthread_create(&thread, NULL, deliver_late,
                   memcpy(malloc(sizeof buffer), &buffer, sizeof buffer));
    pthread_detach(thread);
}

static bool is_full(struct buffer buffer)
{
    return buffer.used + STRIDE > buffer.size;
}

enum flush { FULL_BUFFERS, FINISHED_BUFFERS, ALL_BUFFERS };

static void flush(enum flush which)
{
    size_t kept = 0;
    for (size_t i = 0; i < buffer_count; i++) {
        bool is_due = which == ALL_BUFFERS || ((which == FINISHED_BUFFERS || is_full(buffers[i])) &&
                                               !has_running_work(buffers[i]));
        if (is_due && !shows_fault("withhold"))
            deliver(buffers[i]);
        else
            buffers[kept++] = buffers[i];
    }
    buffer_count = kept;
}

static struct buffer *own_buffer(void)
{
    for (struct buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++)
        if (pthread_equal(buffer->thread, pthread_self()) && !is_full(*buffer))
            return buffer;
    flush(FULL_BUFFERS);
    if (buffer_count == sizeof buffers / sizeof *buffers)
        abort();
    struct buffer *buffer = &buffers[buffer_count++];
    *buffer = (struct buffer){.thread = pthread_self()};
    request(&buffer->bytes, &buffer->size, &(size_t){0});
    return buffer;
}

static void add(void *record, size_t record_size, int64_t start, int64_t end)
{
    const CUpti_ActivityAPI *call = record;
    if (is_call(record) ? !is_call_enabled[call->kind == CUPTI_ACTIVITY_KIND_DRIVER][call->cbid]
                        : !is_enabled[*(CUpti_ActivityKind *)record])
        return;
    struct buffer *buffer = own_buffer();
    times_of(record)[0] = is_call(record) ? stamp((uint64_t)start) : (uint64_t)start;
    times_of(record)[1] = is_call(record) ? stamp((uint64_t)end) : (uint64_t)end;
    memcpy(buffer->bytes + buffer->used, record, record_size);
    buffer->used += STRIDE;
}

static void add_call(CUpti_ActivityKind kind, CUpti_CallbackId id, int64_t entered)
{
    CUpti_ActivityAPI call = {kind, id, .correlationId = ++correlation,
                              .threadId = has_system_ids ? (uint32_t)syscall(SYS_gettid)
                                                         : (uint32_t)pthread_self()};
    /* Real calls take microseconds, far more than the error between the two clocks. */
    int64_t start = entered + 1000;
    while (wall_time() < start + 1000)
        ;
    add(&call, sizeof call, start, wall_time());
}

static void add_incomplete_record(void)
{
    struct buffer *buffer = own_buffer();
    memset(buffer->bytes + buffer->used, 0, STRIDE);
    buffer->used += STRIDE;
}

/* The stand-in can name these. A launch also makes the fourth, or with "chatty" all from there. */
#define RUNTIME(name) CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name
#define DRIVER(name) CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name
static const struct call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char *name;
} calls[] = {
    {RUNTIME(cudaLaunchKernel_v7000)},
    {RUNTIME(cudaGraphLaunch_v10000)},
    {DRIVER(cuDriverGetVersion)},
    {RUNTIME(cudaGetDevice_v3020)},
    {DRIVER(cuKernelGetName)},
    {DRIVER(cuStreamGetCaptureInfo_v2)},
    /* A call that is newer than the headers, as cuCtxGetDevice_v2 is for a build with CUDA 12. */
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE + 3, "cuCtxGetDevice_v9"},
};
#define CALLS_END (calls + sizeof calls / sizeof *calls)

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

static void observe(struct work work, int64_t submitted, int64_t start)
{
    int64_t length = 1000 * work.microseconds;
    pthread_mutex_lock(&lock);
    if (work.kind == WORK_CALL) {
        add_call(CUPTI_ACTIVITY_KIND_DRIVER, work.call, submitted);
    } else if (work.kind == WORK_LOST) {
        dropped++;
    } else if (work.kind == WORK_INCOMPLETE) {
        add_incomplete_record();
    } else {
        for (const struct call *call = calls + 3; call < CALLS_END; call++)
            if (call == calls + 3 || shows_fault("chatty"))
                add_call(call->domain == CUPTI_CB_DOMAIN_DRIVER_API ? CUPTI_ACTIVITY_KIND_DRIVER
                                                                    : CUPTI_ACTIVITY_KIND_RUNTIME,
                         call->id, submitted);
        add_call(CUPTI_ACTIVITY_KIND_RUNTIME,
                 work.kind == WORK_GRAPH ? CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000
                                         : CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                 submitted);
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
    /* The real driver would hang in its next cuInit. */
    if (shows_fault("racing") && usleep(50000) == 0 && access("nvml-is-starting", F_OK) == 0)
        abort();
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

/* Inside cuInit, "unready" has no clock yet, and "unset" has one that is seconds off. */
CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    bool is_early = cuDeviceGetCount(&(int){0}) != CUDA_SUCCESS;
    CUpti_TimestampCallbackFunc clock = __atomic_load_n(&client_clock, __ATOMIC_ACQUIRE);
    if (shows_fault("no-clock") || (is_early && shows_fault("unready")))
        return CUPTI_ERROR_NOT_INITIALIZED;
    *timestamp = clock ? clock() : (uint64_t)wall_time();
    *timestamp += is_early && shows_fault("unset") ? 5000000000 : 0;
    return CUPTI_SUCCESS;
}

/* The default clock cannot be put back. */
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    clock_read_at = read_client_clock(funcTimestamp, &clock_reading);
    __atomic_store_n(&client_clock, funcTimestamp, __ATOMIC_RELEASE);
    usleep(5000); /* so that its rate is known well */
    pthread_mutex_unlock(&lock);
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
    if (is_call(&kind))
        memset(is_call_enabled[kind == CUPTI_ACTIVITY_KIND_DRIVER], is_on, sizeof *is_call_enabled);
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

/*
 * "before-12.5" is a release that enables only whole kinds. Once CUDA runs, or always with "deaf",
 * enabling one call succeeds and does nothing.
 */
static CUptiResult enable_call(bool is_driver, CUpti_CallbackId id, bool is_on)
{
    if (shows_fault("before-12.5"))
        return CUPTI_ERROR_NOT_SUPPORTED;
    bool is_too_late = shows_fault("deaf") || cuDeviceGetCount(&(int){0}) == CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    is_call_enabled[is_driver][id] = is_on && !is_too_late;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable)
{
    return enable_call(true, cbid, enable);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable)
{
    return enable_call(false, cbid, enable);
}

/* "before-13.2" is a release that cannot tell. */
CUptiResult cuptiActivityGetEnabledKinds(CUpti_SubscriberHandle subscriber,
                                         CUpti_ActivityKind *buffer, const uint32_t *bufferSize,
                                         uint32_t *enabledKindsCount)
{
    (void)subscriber;
    *enabledKindsCount = 0;
    pthread_mutex_lock(&lock);
    for (CUpti_ActivityKind kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        if (is_enabled[kind] && ++*enabledKindsCount <= (buffer ? *bufferSize / sizeof kind : 0))
            buffer[*enabledKindsCount - 1] = kind;
    pthread_mutex_unlock(&lock);
    return shows_fault("before-13.2") ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    static int count;
    pthread_mutex_lock(&lock);
    CUptiResult result = !complete ? CUPTI_ERROR_INVALID_OPERATION
                         : shows_fault("flush") || (shows_fault("flush-once") && !count++)
                             ? CUPTI_ERROR_UNKNOWN
                             : CUPTI_SUCCESS;
    if (result == CUPTI_SUCCESS)
        flush(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? ALL_BUFFERS : FINISHED_BUFFERS);
    pthread_mutex_unlock(&lock);
    return result;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + STRIDE : records;
    if (next >= records + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (((CUpti_Activity *)next)->kind == CUPTI_ACTIVITY_KIND_INVALID)
        return CUPTI_ERROR_INVALID_KIND;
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
    for (const struct call *call = calls; call < CALLS_END; call++) {
        if (call->domain != domain || call->id != cbid)
            continue;
        *name = call->name;
        return CUPTI_SUCCESS;
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_SUCCESS ? "CUPTI_SUCCESS" : "an error of the stand-in";
    return CUPTI_SUCCESS;
}

/* These accept any arguments and do nothing, so their symbols need not have the true types. */
#define IGNORED(name)                                                               \
    __attribute__((visibility("default"))) int ignored_##name(void) __asm__(#name); \
    int ignored_##name(void)                                                        \
    {                                                                               \
        return CUPTI_SUCCESS;                                                       \
    }

IGNORED(cuptiActivityEnableCudaEventDeviceTimestamps)
IGNORED(cuptiActivityPopExternalCorrelationId)
IGNORED(cuptiActivityPushExternalCorrelationId)
IGNORED(cuptiActivitySetAttribute)
IGNORED(cuptiEnableCallback)
IGNORED(cuptiEnableDomain)
IGNORED(cuptiFinalize)
