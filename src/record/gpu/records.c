#include "record/gpu/records.h"

#ifdef HAVE_CUPTI
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#define RUNTIME(name)                                                \
    {                                                                \
        CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_RUNTIME_TRACE_CBID_##name \
    }
#define DRIVER(name)                                               \
    {                                                              \
        CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_##name \
    }

const struct quiet_call quiet_calls[] = {
    RUNTIME(cudaGetDevice_v3020),
    RUNTIME(cudaSetDevice_v3020),
    RUNTIME(cudaGetLastError_v3020),
    RUNTIME(cudaPeekAtLastError_v3020),
    RUNTIME(cudaDeviceGetAttribute_v5000),
    RUNTIME(cudaStreamIsCapturing_v10000),
    DRIVER(cuCtxGetCurrent),
    DRIVER(cuCtxGetDevice),
    DRIVER(cuDevicePrimaryCtxGetState),
    DRIVER(cuDeviceGetAttribute),
    DRIVER(cuFuncGetAttribute),
    DRIVER(cuKernelGetAttribute),
    DRIVER(cuKernelGetFunction),
    DRIVER(cuPointerGetAttribute),
    DRIVER(cuPointerGetAttributes),
    DRIVER(cuStreamIsCapturing),
    DRIVER(cuGetProcAddress),
    DRIVER(cuGetProcAddress_v2),
};
const size_t quiet_call_count = COUNT_OF(quiet_calls);

static struct op_record make_op(struct gpu_writer *writer, uint64_t start, uint64_t end,
                                uint32_t device)
{
    writer->used_devices |= device < MOST_RECORDED_GPUS ? (uint64_t)1 << device : 0;
    bool is_timed = start && end >= start;
    return (struct op_record){is_timed ? (int64_t)start + writer->clock_offset : 0,
                              is_timed ? (int64_t)end + writer->clock_offset : 0, .device = device};
}

/* The loaded CUPTI decides each record's version. All since CUDA 11 agree on the members used here.
 */

static void write_kernel(struct gpu_writer *writer, const CUpti_ActivityKernel9 *kernel)
{
    struct kernel_record record = {
        make_op(writer, kernel->start, kernel->end, kernel->deviceId),
        {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        {(uint16_t)kernel->blockX, (uint16_t)kernel->blockY, (uint16_t)kernel->blockZ},
        kernel->registersPerThread,
        (uint32_t)kernel->staticSharedMemory,
        (uint32_t)kernel->dynamicSharedMemory,
        kernel->graphId,
    };
    record.op.stream = kernel->streamId;
    record.op.correlation = kernel->correlationId;
    record.op.name = stream_name(&writer->stream, name_of(kernel->name), 0);
    STREAM_ADD(&writer->stream, RECORD_KERNEL, &record, NULL);
}

static void write_copy(struct gpu_writer *writer, const CUpti_ActivityMemcpy5 *copy,
                       uint32_t correlation)
{
    struct transfer_record record = {make_op(writer, copy->start, copy->end, copy->deviceId),
                                     (int64_t)copy->bytes,
                                     copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                                         copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE};
    record.op.stream = copy->streamId;
    record.op.correlation = correlation;
    record.op.name = copy->copyKind;
    STREAM_ADD(&writer->stream, RECORD_TRANSFER, &record, NULL);
}

static void write_fill(struct gpu_writer *writer, const CUpti_ActivityMemset4 *fill)
{
    struct transfer_record record = {make_op(writer, fill->start, fill->end, fill->deviceId),
                                     (int64_t)fill->bytes, false};
    record.op.stream = fill->streamId;
    record.op.correlation = fill->correlationId;
    record.op.name = TRANSFER_FILL;
    STREAM_ADD(&writer->stream, RECORD_TRANSFER, &record, NULL);
}

/* PyTorch's backward threads are known by their names. */
static void name_thread(struct gpu_writer *writer, uint32_t tid)
{
    char path[48];
    char name[32];
    if (writer->named_threads[tid % REMEMBERED_THREADS] == tid)
        return;
    writer->named_threads[tid % REMEMBERED_THREADS] = tid;
    snprintf(path, sizeof path, "/proc/self/task/%u/comm", tid);
    read_small_file(path, name, sizeof name);
    name[strcspn(name, "\n")] = '\0';
    STREAM_ADD(&writer->stream, RECORD_THREAD_NAME, &(struct thread_record){tid}, name);
}

static void write_call(struct gpu_writer *writer, const CUpti_ActivityAPI *call)
{
    bool is_driver = call->kind == CUPTI_ACTIVITY_KIND_DRIVER;
    const char *name = NULL;
    for (size_t i = 0; i < quiet_call_count; i++)
        if (quiet_calls[i].id == call->cbid && quiet_calls[i].kind == call->kind)
            return;
    if (call->threadId == writer->own_thread || !call->start || call->end < call->start)
        return;
    writer->nvidia->cuptiGetCallbackName(
        is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, call->cbid, &name);
    name_thread(writer, call->threadId);
    struct call_record record = {(int64_t)call->start + writer->clock_offset,
                                 (int64_t)call->end + writer->clock_offset,
                                 call->threadId,
                                 call->correlationId,
                                 stream_name(&writer->stream, name_of(name), 0),
                                 is_driver};
    STREAM_ADD(&writer->stream, RECORD_CALL, &record, NULL);
}

void write_activity(struct gpu_writer *writer, const CUpti_Activity *activity)
{
    const void *record = activity;
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        write_kernel(writer, record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        write_copy(writer, record, ((const CUpti_ActivityMemcpy5 *)record)->correlationId);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        write_copy(writer, record, ((const CUpti_ActivityMemcpyPtoP4 *)record)->correlationId);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        write_fill(writer, record);
        break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        write_call(writer, record);
        break;
    default:
        break;
    }
}

void post_used_devices(struct gpu_writer *writer)
{
    for (int device = 0; writer->stream.file && device < writer->device_count; device++) {
        if (!((writer->used_devices & ~writer->posted_devices) >> device & 1))
            continue;
        struct file_header *header = writer->stream.file->header;
        struct notice notice = {0};
        writer->posted_devices |= (uint64_t)1 << device;
        memcpy(notice.gpu, writer->devices[device].uuid, UUID_SIZE);
        memcpy(header->gpus[header->gpu_count], notice.gpu, UUID_SIZE);
        __atomic_add_fetch(&header->gpu_count, 1, __ATOMIC_RELEASE);
        folder_post(&writer->folder, &notice);
    }
}

#endif
