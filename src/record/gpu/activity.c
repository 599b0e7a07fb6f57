#include "record/gpu/activity.h"

#include <stdlib.h>

#include "record/endings.h"
#include "record/gpu/buffers.h"
#include "record/gpu/handover.h"
#include "record/gpu/quiet_calls.h"
#include "record/gpu/records.h"
#include "record/session.h"
#include "record/warn.h"
#include "record/worker.h"

/* The CUDA driver calls this from cuInit. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    session_record_gpu();
    return 1;
}

#ifdef HAVE_CUPTI

/* The wait is in vain if a signal has stopped a thread that holds one of CUPTI's locks. */
#define DRAIN_PATIENCE (2 * NS_PER_S)

static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
};

static struct nvidia nvidia;
static struct worker flushing;
static struct record_file *recorded;
static CUpti_SubscriberHandle subscriber;
static bool is_wanted_by_other;
static bool is_draining;

/* It guards the writer, because buffers come back on CUPTI's threads as well as on ours. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_writer writer;

static void count_dropped(size_t count)
{
    __atomic_add_fetch(&recorded->header->dropped, (int64_t)count, __ATOMIC_RELAXED);
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
    size_t dropped = 0;
    (void)size;
    nvidia.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    pthread_mutex_lock(&lock);
    bool is_open = writer.stream.file;
    if (is_open)
        count_dropped(dropped + write_buffer(&writer, buffer, used));
    post_used_devices(&writer);
    pthread_mutex_unlock(&lock);
    /* While draining, a thread that a signal has stopped may hold the allocator's lock. */
    if (!buffers_take_back(buffer, !LOAD(is_draining)) && is_open && used)
        warn("another profiler in this process was using CUPTI, and misses GPU work from now on");
}

static void describe_devices(void)
{
    int count = 0;
    if (writer.has_all_devices || nvidia.cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return;
    for (CUdevice device = writer.device_count; device < count && device < MOST_RECORDED_GPUS;
         device++) {
        struct device_record record = {.number = device};
        char name[256] = "";
        size_t bytes = 0;
        nvidia.cuDeviceGetName(name, sizeof name, device);
        nvidia.cuDeviceGetUuid_v2((CUuuid *)record.uuid, device);
        nvidia.cuDeviceGetPCIBusId(record.bus, sizeof record.bus, device);
        nvidia.cuDeviceTotalMem_v2(&bytes, device);
        record.memory_bytes = bytes ? (int64_t)bytes : UNKNOWN;
        pthread_mutex_lock(&lock);
        stream_resume(&writer.stream);
        STREAM_ADD(&writer.stream, RECORD_DEVICE, &record, name);
        bool is_written = !writer.stream.is_interrupted;
        if (is_written)
            writer.devices[writer.device_count++] = record;
        pthread_mutex_unlock(&lock);
        if (!is_written)
            return;
    }
    writer.has_all_devices = true;
}

static void ignore_callback(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
    (void)context, (void)domain, (void)id, (void)data;
}

static void set_state(struct record_file *file, enum gpu_state state, CUptiResult result)
{
    STORE(file->header->gpu_error, (int32_t)result);
    STORE(file->header->gpu_state, state);
}

/* Has CUPTI hand over all its buffers, some of which may arrive after its call has returned. */
static CUptiResult flush_all(void)
{
    int64_t now = monotonic_now();
    CUptiResult result = nvidia.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (result != CUPTI_SUCCESS)
        result = nvidia.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_dropped(buffers_await(now));
    return result;
}

/* Leaves CUPTI as another client expects to find it. Returns the result of the last flush. */
static CUptiResult leave_cupti(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        nvidia.cuptiActivityDisable(kinds[i]);
    trace_calls(&nvidia, CALLS_OFF);
    CUptiResult result = flush_all();
    nvidia.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    nvidia.cuptiUnsubscribe(subscriber);
    return result;
}

static void hand_over(void)
{
    STORE(is_wanted_by_other, true);
    session_stop_gpu();
}

static bool has_clock_been_replaced(void)
{
    pthread_mutex_lock(&lock);
    timebase_update(&writer.timebase, &nvidia);
    bool is_replaced = writer.timebase.kind == TIMEBASE_REPLACED;
    pthread_mutex_unlock(&lock);
    return is_replaced;
}

static void flush(enum round round)
{
    static bool is_drained;
    if (round == ROUND_FIRST) {
        pthread_mutex_lock(&lock);
        writer.own_thread = thread_id();
        pthread_mutex_unlock(&lock);
        is_drained = false;
        return;
    }
    if (is_drained && !LOAD(is_draining))
        set_state(recorded, GPU_RECORDING, CUPTI_SUCCESS);
    is_drained &= LOAD(is_draining);
    if (LOAD(recorded->header->gpu_state) != GPU_RECORDING)
        return;
    /* A profiler has come without our noticing. Disabling anything now would blind it. */
    if (has_clock_been_replaced()) {
        nvidia.cuptiUnsubscribe(subscriber);
        set_state(recorded, GPU_HANDED_OVER, CUPTI_SUCCESS);
        return;
    }
    describe_devices();
    bool is_last = round == ROUND_LAST || LOAD(recorded->header->stopped);
    is_drained = !is_last && LOAD(is_draining);
    /* If a plain flush fails, CUPTI keeps the records for the next one. */
    CUptiResult result = is_drained ? flush_all() : nvidia.cuptiActivityFlushAll(0);
    result = is_last ? leave_cupti() : result;
    pthread_mutex_lock(&lock);
    post_used_devices(&writer);
    /* Work without any call shows a CUPTI that does not enable calls one by one as it should. */
    bool lacks_calls = writer.used_devices && !writer.expects_calls;
    writer.expects_calls |= lacks_calls;
    pthread_mutex_unlock(&lock);
    if (lacks_calls && !is_last)
        trace_calls(&nvidia, CALLS_BY_KIND);
    STORE(recorded->header->last_seen, monotonic_now());
    if (is_last || is_drained) {
        set_state(recorded,
                  result != CUPTI_SUCCESS    ? GPU_REFUSED
                  : LOAD(is_wanted_by_other) ? GPU_HANDED_OVER
                                             : GPU_FINISHED,
                  result);
    } else if (round == ROUND_TIMED) {
        watch_for_profilers(&nvidia, hand_over);
        watch_endings();
    }
}

static CUptiResult enable_kinds(enum call_tracing how)
{
    CUptiResult result = nvidia.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (result == CUPTI_SUCCESS)
        result = nvidia.cuptiActivityRegisterCallbacks(buffers_lend, take_buffer);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < COUNT_OF(kinds); i++)
        result = nvidia.cuptiActivityEnable(kinds[i]);
    return result == CUPTI_SUCCESS ? trace_calls(&nvidia, how) : result;
}

/*
 * Tells whether a profiler that did not subscribe is collecting GPU work. Before release 13.2 CUPTI
 * cannot say, and a clock that is not its own is then the only sign that one may be.
 */
static bool is_collecting_for_other(const struct timebase *timebase)
{
    CUpti_ActivityKind enabled[256] = {0};
    uint32_t count = 0;
    if (!nvidia.cuptiActivityGetEnabledKinds ||
        nvidia.cuptiActivityGetEnabledKinds(NULL, enabled, &(uint32_t){COUNT_OF(enabled)},
                                            &count) != CUPTI_SUCCESS)
        return timebase->kind == TIMEBASE_CUSTOM;
    for (size_t i = 0; i < min_size(count, COUNT_OF(enabled)); i++)
        if (enabled[i] == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
            enabled[i] == CUPTI_ACTIVITY_KIND_KERNEL)
            return true;
    return false;
}

static CUptiResult claim_cupti(struct timebase *timebase, bool is_inside_init)
{
    CUptiResult result = nvidia.cuptiSubscribe(&subscriber, ignore_callback, NULL);
    if (result != CUPTI_SUCCESS)
        return result;
    timebase_update(timebase, &nvidia);
    /* Inside cuInit, CUPTI may not have set up its clock, so an odd reading means nothing yet. */
    if (is_inside_init && timebase->kind != TIMEBASE_SYSTEM)
        *timebase = (struct timebase){0};
    if (!is_collecting_for_other(timebase))
        return CUPTI_SUCCESS;
    nvidia.cuptiUnsubscribe(subscriber);
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static void close_writer(void)
{
    pthread_mutex_lock(&lock);
    stream_close(&writer.stream);
    pthread_mutex_unlock(&lock);
    record_file_release(recorded);
    recorded = NULL;
}

static bool load_libraries(void)
{
    static bool is_loaded;
    if (!is_loaded && (is_loaded = load_nvidia(&nvidia)))
        find_quiet_calls(&nvidia);
    return is_loaded;
}

bool gpu_activity_start(struct record_file *file, const struct folder *folder, bool is_inside_init)
{
    struct timebase timebase = {0};
    if (recorded)
        return false;
    if (!load_libraries()) {
        set_state(file, GPU_NO_LIBRARY, CUPTI_SUCCESS);
        return false;
    }
    CUptiResult result = claim_cupti(&timebase, is_inside_init);
    if (result != CUPTI_SUCCESS) {
        bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
        set_state(file, is_taken ? GPU_TAKEN : GPU_REFUSED, result);
        return false;
    }
    recorded = record_file_hold(file);
    pthread_mutex_lock(&lock);
    writer = (struct gpu_writer){&nvidia, *folder, .timebase = timebase};
    stream_open(&writer.stream, file);
    pthread_mutex_unlock(&lock);
    STORE(file->header->last_seen, monotonic_now());
    set_state(file, GPU_RECORDING, CUPTI_SUCCESS);
    STORE(is_wanted_by_other, false);
    watch_for_profilers(&nvidia, hand_over);
    result = enable_kinds(is_inside_init ? CALLS_ONE_BY_ONE : CALLS_BY_KIND);
    if (result == CUPTI_SUCCESS && worker_start(&flushing, "gputally-cupti", flush, FLUSH_INTERVAL))
        return true;
    leave_cupti();
    set_state(file, GPU_REFUSED, result);
    close_writer();
    return false;
}

void gpu_activity_flush(void)
{
    if (!recorded || LOAD(recorded->header->gpu_state) != GPU_RECORDING)
        return;
    nvidia.cuCtxSynchronize();
    worker_do_round(&flushing, WORKER_PATIENCE);
}

void gpu_activity_stop(void)
{
    worker_stop(&flushing);
    if (!flushing.is_running)
        close_writer();
}

void gpu_activity_drain(void)
{
    STORE(is_draining, true);
    worker_do_round(&flushing, DRAIN_PATIENCE);
}

void gpu_activity_resume(void)
{
    STORE(is_draining, false);
    worker_do_round(&flushing, DRAIN_PATIENCE);
}

void gpu_activity_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    flushing = (struct worker){0};
    writer.stream = (struct stream){0};
    recorded = NULL;
    is_draining = false;
    buffers_forget();
}

#else

bool gpu_activity_start(struct record_file *file, const struct folder *folder, bool is_inside_init)
{
    (void)folder, (void)is_inside_init;
    STORE(file->header->gpu_state, GPU_NOT_BUILT);
    return false;
}

void gpu_activity_flush(void)
{
}

void gpu_activity_stop(void)
{
}

void gpu_activity_drain(void)
{
}

void gpu_activity_resume(void)
{
}

void gpu_activity_forget(void)
{
}

#endif
