#include "record/gpu/activity.h"

#include <stdlib.h>

#include "record/clock.h"
#include "record/gpu/handover.h"
#include "record/gpu/records.h"
#include "record/session.h"
#include "record/worker.h"

/* The CUDA driver calls this from cuInit. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    session_record_gpu();
    return 1;
}

#ifdef HAVE_CUPTI

#define SMALLEST_BUFFER (16 * KIB)
#define LARGEST_BUFFER (4 * MIB)
#define FLUSH_INTERVAL (250 * NS_PER_MS)
#define CLOCK_TOLERANCE 2000 /* ns: reading the two clocks is itself this uneven */

static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,           CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_RUNTIME,           CUPTI_ACTIVITY_KIND_DRIVER,
};

static struct nvidia nvidia;
static struct worker flushing;
static struct record_file *recorded;
static CUpti_SubscriberHandle subscriber;
static bool is_wanted_by_other;

/* Buffers come back on CUPTI's threads as well as on ours. No call that may wait is made under it.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_writer writer;

/*
 * A buffer comes back only when all its work has ended, which on a busy GPU is some time after it
 * is full. So each should fill in about a flush's time, and a kill then costs little.
 */
static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    static size_t last_size;
    static int64_t last_time;
    int64_t now = monotonic_now();
    int64_t elapsed = now - LOAD(last_time);
    size_t wanted = LOAD(last_size);
    wanted = elapsed < FLUSH_INTERVAL / 4   ? 2 * wanted
             : elapsed > FLUSH_INTERVAL / 2 ? wanted / 2
                                            : wanted;
    wanted = min_size(max_size(wanted, SMALLEST_BUFFER), LARGEST_BUFFER);
    STORE(last_size, wanted);
    STORE(last_time, now);
    *buffer = malloc(wanted);
    *size = *buffer ? wanted : 0;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
    size_t dropped = 0;
    (void)size;
    nvidia.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    pthread_mutex_lock(&lock);
    for (CUpti_Activity *activity = NULL;
         used && writer.stream.file &&
         nvidia.cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS;)
        write_activity(&writer, activity);
    if (writer.stream.file)
        writer.stream.file->header->dropped += (int64_t)dropped;
    post_used_devices(&writer);
    pthread_mutex_unlock(&lock);
    free(buffer);
}

/* CUPTI keeps its own clock, which a later profiler expects to find unchanged. */
static void compare_clocks(void)
{
    int64_t reading = INT64_MAX;
    int64_t offset = 0;
    /* A cold or interrupted reading is off by enough to move a launch out of its range. */
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t theirs = 0;
        int64_t before = monotonic_now();
        nvidia.cuptiGetTimestamp(&theirs);
        int64_t taken = monotonic_now() - before;
        if (taken < reading) {
            reading = taken;
            offset = before + taken / 2 - (int64_t)theirs;
        }
    }
    pthread_mutex_lock(&lock);
    if (!writer.clock_offset || llabs(offset - writer.clock_offset) > CLOCK_TOLERANCE + reading)
        writer.clock_offset = offset;
    pthread_mutex_unlock(&lock);
}

static void describe_devices(void)
{
    int count = 0;
    if (writer.device_count || nvidia.cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return;
    for (CUdevice device = 0; device < count && device < MOST_RECORDED_GPUS; device++) {
        struct device_record record = {.number = device};
        char name[256] = "";
        size_t bytes = 0;
        nvidia.cuDeviceGetName(name, sizeof name, device);
        nvidia.cuDeviceGetUuid_v2((CUuuid *)record.uuid, device);
        nvidia.cuDeviceGetPCIBusId(record.bus, sizeof record.bus, device);
        nvidia.cuDeviceTotalMem_v2(&bytes, device);
        record.memory_bytes = bytes ? (int64_t)bytes : UNKNOWN;
        pthread_mutex_lock(&lock);
        STREAM_ADD(&writer.stream, RECORD_DEVICE, &record, name);
        writer.devices[writer.device_count++] = record;
        post_used_devices(&writer);
        pthread_mutex_unlock(&lock);
    }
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

/* Leaves CUPTI as another client expects to find it. */
static void leave_cupti(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        nvidia.cuptiActivityDisable(kinds[i]);
    nvidia.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    nvidia.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    nvidia.cuptiUnsubscribe(subscriber);
}

static void hand_over(void)
{
    STORE(is_wanted_by_other, true);
    session_stop_gpu();
}

static void flush(enum round round)
{
    if (round == ROUND_FIRST) {
        pthread_mutex_lock(&lock);
        writer.own_thread = thread_id();
        pthread_mutex_unlock(&lock);
        return;
    }
    if (LOAD(recorded->header->gpu_state) != GPU_RECORDING)
        return;
    describe_devices();
    CUptiResult result = nvidia.cuptiActivityFlushAll(0);
    STORE(recorded->header->last_seen, monotonic_now());
    compare_clocks();
    if (result == CUPTI_SUCCESS && round != ROUND_LAST && !LOAD(recorded->header->stopped)) {
        if (round == ROUND_TIMED)
            watch_for_profilers(&nvidia, hand_over);
        return;
    }
    leave_cupti();
    set_state(recorded,
              result != CUPTI_SUCCESS    ? GPU_REFUSED
              : LOAD(is_wanted_by_other) ? GPU_HANDED_OVER
                                         : GPU_FINISHED,
              result);
}

static CUptiResult enable_kinds(void)
{
    CUptiResult result = nvidia.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (result == CUPTI_SUCCESS)
        result = nvidia.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < COUNT_OF(kinds); i++)
        result = nvidia.cuptiActivityEnable(kinds[i]);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < quiet_call_count; i++) {
        trace_call_fn *trace = quiet_calls[i].kind == CUPTI_ACTIVITY_KIND_DRIVER
                                   ? nvidia.cuptiActivityEnableDriverApi
                                   : nvidia.cuptiActivityEnableRuntimeApi;
        if (trace)
            trace(quiet_calls[i].id, 0);
    }
    return result;
}

static void close_writer(void)
{
    pthread_mutex_lock(&lock);
    stream_close(&writer.stream);
    pthread_mutex_unlock(&lock);
    record_file_release(recorded);
    recorded = NULL;
}

void gpu_activity_start(struct record_file *file, const struct folder *folder)
{
    if (recorded)
        return;
    if (!nvidia.cuptiGetCallbackName && !load_nvidia(&nvidia)) {
        set_state(file, GPU_NO_LIBRARY, CUPTI_SUCCESS);
        return;
    }
    CUptiResult result = nvidia.cuptiSubscribe(&subscriber, ignore_callback, NULL);
    if (result != CUPTI_SUCCESS) {
        bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
        set_state(file, is_taken ? GPU_TAKEN : GPU_REFUSED, result);
        return;
    }
    recorded = record_file_hold(file);
    pthread_mutex_lock(&lock);
    writer = (struct gpu_writer){&nvidia, .folder = *folder};
    stream_open(&writer.stream, file);
    pthread_mutex_unlock(&lock);
    compare_clocks();
    STORE(file->header->last_seen, monotonic_now());
    set_state(file, GPU_RECORDING, CUPTI_SUCCESS);
    STORE(is_wanted_by_other, false);
    watch_for_profilers(&nvidia, hand_over);
    result = enable_kinds();
    if (result == CUPTI_SUCCESS && worker_start(&flushing, "gputally-cupti", flush, FLUSH_INTERVAL))
        return;
    leave_cupti();
    set_state(file, GPU_REFUSED, result);
    close_writer();
}

void gpu_activity_flush(void)
{
    if (recorded && LOAD(recorded->header->gpu_state) == GPU_RECORDING)
        nvidia.cuCtxSynchronize();
    worker_do_round(&flushing);
}

void gpu_activity_stop(void)
{
    worker_stop(&flushing);
    if (!flushing.is_running)
        close_writer();
}

void gpu_activity_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    flushing = (struct worker){0};
    writer.stream = (struct stream){0};
    recorded = NULL;
}

#else

void gpu_activity_start(struct record_file *file, const struct folder *folder)
{
    (void)folder;
    STORE(file->header->gpu_state, GPU_NOT_BUILT);
}

void gpu_activity_flush(void)
{
}

void gpu_activity_stop(void)
{
}

void gpu_activity_forget(void)
{
}

#endif
