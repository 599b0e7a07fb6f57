/* This file reads a process's GPU operations, API calls and devices. */
#include "read/common/copies.h"
#include "read/recording/process.h"

static gtl_error *add_op(struct process_file *file, struct chunk *chunk,
                         const struct op_record *record, struct gpu_op op)
{
    chunk->is_damaged =
        !is_valid_span(record->start, record->end) || record->device >= MOST_RECORDED_GPUS;
    if (chunk->is_damaged)
        return NULL;
    if (record->start || record->end)
        see_event(file, record->start, record->end);
    else
        file->has_untimed_work = true;
    op.start = record->start;
    op.end = record->end;
    op.correlation = file->correlation_base + record->correlation;
    op.stream = record->stream;
    op.process = file->process;
    op.device = record->device;
    CHECK_ALLOC(!(file->parts & PART_OPS) || vec_push(&file->profile->ops, op));
    return NULL;
}

static gtl_error *take_kernel(struct process_file *file, const struct recorded_stream *stream,
                              struct chunk *chunk, struct word *word)
{
    struct kernel_record record;
    const struct recorded_name *name =
        TAKE_FIXED(chunk, word, &record) ? name_in_slot(stream, chunk, record.op.name) : NULL;
    if (!name)
        return NULL;
    struct launch_config config = {{record.grid[0], record.grid[1], record.grid[2]},
                                   {record.block[0], record.block[1], record.block[2]},
                                   record.registers,
                                   .static_shared_bytes = record.static_shared_bytes,
                                   .dynamic_shared_bytes = record.dynamic_shared_bytes};
    add_up_shared_memory(&config);
    struct gpu_op op = new_gpu_op(OP_KERNEL, name->text);
    op.config = pool_add_value(&file->profile->configs, &config);
    return add_op(file, chunk, &record.op, op);
}

static gtl_error *take_transfer(struct process_file *file, struct chunk *chunk, struct word *word)
{
    struct transfer_record record;
    if (!TAKE_FIXED(chunk, word, &record))
        return NULL;
    struct gpu_op op = record.op.name == TRANSFER_FILL
                           ? cupti_fill(file->profile)
                           : cupti_copy(file->profile, record.op.name, record.is_pageable);
    op.bytes = record.bytes < 0 ? UNKNOWN : record.bytes;
    return add_op(file, chunk, &record.op, op);
}

static gtl_error *take_call(struct process_file *file, const struct recorded_stream *stream,
                            struct chunk *chunk, struct word *word)
{
    struct profile *profile = file->profile;
    struct call_record record;
    const struct recorded_name *name =
        TAKE_FIXED(chunk, word, &record) ? name_in_slot(stream, chunk, record.name) : NULL;
    if (!name || (chunk->is_damaged = !is_valid_span(record.start, record.end)))
        return NULL;
    see_event(file, record.start, record.end);
    if (!(file->parts & PART_CALLS))
        return NULL;
    struct api_call call = {record.start, record.end, file->correlation_base + record.correlation,
                            profile_add_call_name(profile, profile_slice(profile, name->text)),
                            profile_thread(profile, file->process, record.tid, record.tid)};
    CHECK_ALLOC(call.thread != NO_INDEX && vec_push(&profile->calls, call));
    return NULL;
}

static gtl_error *take_device(struct process_file *file, struct chunk *chunk, struct word *word)
{
    struct device_record record;
    if (!TAKE_FIXED(chunk, word, &record) ||
        (chunk->is_damaged =
             record.number != (int64_t)file->devices.count || record.number >= MOST_RECORDED_GPUS))
        return NULL;
    CHECK_ALLOC(vec_push(&file->devices, record) &&
                vec_push(&file->device_names, profile_add_text(file->profile, word->body)));
    return NULL;
}

gtl_error *take_gpu_record(struct process_file *file, struct recorded_stream *stream,
                           struct chunk *chunk, struct word *word)
{
    switch (word->argument) {
    case RECORD_KERNEL:
        return take_kernel(file, stream, chunk, word);
    case RECORD_TRANSFER:
        return take_transfer(file, chunk, word);
    case RECORD_CALL:
        return take_call(file, stream, chunk, word);
    case RECORD_DEVICE:
        return take_device(file, chunk, word);
    default:
        return NULL; /* a kind from a later release */
    }
}

/* Processes number their GPUs differently, so UUIDs identify them. A GPU keeps its first number. */
static uint32_t find_device(struct process_file *file, uint32_t number)
{
    struct profile *profile = file->profile;
    if (number >= file->devices.count)
        return profile_device(profile, number);
    struct device found =
        describe_recorded_device(profile, &file->devices.items[number],
                                 profile_slice(profile, file->device_names.items[number]));
    for (uint32_t i = 0; i < profile->devices.count; i++)
        if (found.uuid && profile->devices.items[i].uuid == found.uuid)
            return i;
    for (;; found.number++) {
        uint32_t index = profile_device(profile, found.number);
        if (index != NO_INDEX && profile->devices.items[index].uuid)
            continue;
        if (index != NO_INDEX)
            profile->devices.items[index] = found;
        return index;
    }
}

gtl_error *finish_gpu_ops(struct process_file *file)
{
    struct profile *profile = file->profile;
    uint32_t of_number[MOST_RECORDED_GPUS];
    memset(of_number, 0xff, sizeof of_number);
    for (size_t i = file->first_op; i < profile->ops.count; i++) {
        uint32_t *device = &profile->ops.items[i].device;
        if (of_number[*device] == NO_INDEX)
            CHECK_ALLOC((of_number[*device] = find_device(file, *device)) != NO_INDEX);
        *device = of_number[*device];
    }
    profile->visible_gpus = max_size(profile->visible_gpus, file->devices.count);
    return NULL;
}
