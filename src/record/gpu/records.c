#include "record/gpu/records.h"

#ifdef HAVE_CUPTI
#include <errno.h>

#include "record/gpu/quiet_calls.h"

static struct op_record make_op(struct gpu_writer *writer, uint64_t start, uint64_t end,
                                uint32_t device)
{
    writer->used_devices |= device < MOST_RECORDED_GPUS ? (uint64_t)1 << device : 0;
    bool is_timed = start && end >= start;
    return (struct op_record){is_timed ? timebase_convert(&writer->timebase, start) : 0,
                              is_timed ? timebase_convert(&writer->timebase, end) : 0,
                              .device = device};
}

/* The loaded CUPTI decides each record's version. All since CUDA 11 agree on the members we use. */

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

/* The analysis needs the names of threads to recognise those of PyTorch's backward pass. */
static void name_thread(struct gpu_writer *writer, uint32_t tid)
{
    char path[48];
    char name[32];
    if (writer->named_threads[tid % REMEMBERED_THREADS] == tid)
        return;
    snprintf(path, sizeof path, "/proc/self/task/%u/comm", tid);
    if (!read_small_file(path, name, sizeof name) && lacks_descriptors(errno))
        return;
    writer->named_threads[tid % REMEMBERED_THREADS] = tid;
    name[strcspn(name, "\n")] = '\0';
    STREAM_ADD(&writer->stream, RECORD_THREAD_NAME, &(struct thread_record){tid}, name);
}

static void write_call(struct gpu_writer *writer, const CUpti_ActivityAPI *call)
{
    bool is_driver = call->kind == CUPTI_ACTIVITY_KIND_DRIVER;
    writer->expects_calls |= call->threadId != writer->own_thread;
    if (is_quiet_call(is_driver, call->cbid) || call->threadId == writer->own_thread ||
        !call->start || call->end < call->start)
        return;
    const char *name = name_of_call(writer->nvidia, is_driver, call->cbid);
    name_thread(writer, call->threadId);
    struct call_record record = {timebase_convert(&writer->timebase, call->start),
                                 timebase_convert(&writer->timebase, call->end),
                                 call->threadId,
                                 call->correlationId,
                                 stream_name(&writer->stream, name_of(name), 0),
                                 is_driver};
    STREAM_ADD(&writer->stream, RECORD_CALL, &record, NULL);
}

static void write_activity(struct gpu_writer *writer, const CUpti_Activity *activity)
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

size_t write_buffer(struct gpu_writer *writer, uint8_t *buffer, size_t used)
{
    size_t lost = 0;
    CUpti_Activity *activity = NULL;
    CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (stream_resume(&writer->stream))
        memset(writer->named_threads, 0, sizeof writer->named_threads);
    timebase_update(&writer->timebase, writer->nvidia);
    while (used && (result = writer->nvidia->cuptiActivityGetNextRecord(buffer, used, &activity)) ==
                       CUPTI_SUCCESS) {
        if (timebase_is_usable(&writer->timebase))
            write_activity(writer, activity);
        else
            lost++;
    }
    /* Any other result means an incomplete record, and what follows it cannot be reached. */
    return lost + (result != CUPTI_ERROR_MAX_LIMIT_REACHED);
}

void post_used_devices(struct gpu_writer *writer)
{
    for (int device = 0; writer->stream.file && device < writer->device_count; device++) {
        if (!((writer->used_devices & ~writer->posted_devices) >> device & 1))
            continue;
        struct file_header *header = writer->stream.file->header;
        struct notice notice = {0};
        memcpy(notice.gpu, writer->devices[device].uuid, UUID_SIZE);
        if (!folder_post(&writer->folder, &notice) && lacks_descriptors(errno))
            return;
        writer->posted_devices |= (uint64_t)1 << device;
        if (header->gpu_count == MOST_RECORDED_GPUS)
            return;
        memcpy(header->gpus[header->gpu_count], notice.gpu, UUID_SIZE);
        __atomic_add_fetch(&header->gpu_count, 1, __ATOMIC_RELEASE);
    }
}

#endif
