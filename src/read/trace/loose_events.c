/* This file classifies events without a category: those of JAX and PyTorch's legacy profiler. */
#include "base/pattern.h"
#include "read/common/copies.h"
#include "read/trace/trace.h"

static int64_t labelled(struct slice text, const char *label)
{
    return parse_integer(take_digits_after(&text, label));
}

static void read_triple(struct slice text, const char *label, int64_t values[3])
{
    for (int i = 0; i < 3 && (!i || values[0] != UNKNOWN); i++)
        values[i] = parse_integer(take_digits_after(&text, i ? "," : label));
}

/* Parses text such as "regs:16 static_shared:0 dynamic_shared:0 grid:1,1,1 block:32,1,1". */
static uint32_t config_of(struct profile *profile, struct slice details)
{
    struct launch_config config = unknown_config;
    read_triple(details, "grid:", config.grid);
    read_triple(details, "block:", config.block);
    config.registers = labelled(details, "regs:");
    config.static_shared_bytes = labelled(details, "static_shared:");
    config.dynamic_shared_bytes = labelled(details, "dynamic_shared:");
    add_up_shared_memory(&config);
    return pool_add_value(&profile->configs, &config);
}

gtl_error *add_loose_op(struct assembler *assembler, const struct loose_event *event,
                        struct gpu_op op, int64_t device)
{
    struct profile *profile = assembler->profile;
    struct gpu_row row = {pid_text(profile, profile->threads.items[event->thread].process),
                          UNKNOWN};
    op.start = event->start;
    op.end = event->end;
    op.process = pool_add_value(&assembler->gpu_rows, &row) - 1;
    op.device = profile_device(profile, device);
    CHECK_ALLOC(op.device != NO_INDEX && vec_push(&profile->ops, op));
    return NULL;
}

static gtl_error *add_xla_op(struct assembler *assembler, const struct loose_event *event,
                             int64_t device, int64_t stream)
{
    struct profile *profile = assembler->profile;
    struct slice name = profile_slice(profile, event->name);
    struct slice details = profile_slice(profile, event->details);
    struct gpu_op op = new_gpu_op(OP_KERNEL, event->name);
    op.correlation = event->correlation;
    op.stream = stream;
    if (slice_starts_with(name, "Memcpy")) {
        op.kind = OP_COPY;
        op.bytes = labelled(details, "size:");
        describe_copy(&op, name);
        op.is_pageable = slice_find(details, ":pageable");
    } else if (slice_starts_with(name, "Memset")) {
        op.kind = OP_FILL;
        op.bytes = labelled(details, "num_bytes:");
    } else {
        op.config = config_of(profile, details);
    }
    return add_loose_op(assembler, event, op, device);
}

static enum range_kind range_kind_of(const struct loose_event *event, struct slice name)
{
    if (event->step != UNKNOWN)
        return RANGE_ANNOTATION;
    if (slice_starts_with(name, "$"))
        return RANGE_FRAME;
    bool is_operator =
        event->owner || any_pattern_matches("*::*|*Backward|*Backward0|*Backward1", name);
    return is_operator ? RANGE_OPERATOR : RANGE_ANNOTATION;
}

static gtl_error *add_host_event(struct assembler *assembler, const struct loose_event *event)
{
    struct profile *profile = assembler->profile;
    profile->first_event = min_i64(profile->first_event, event->start);
    if (event->correlation != UNKNOWN) {
        struct api_call call = {event->start, event->end, event->correlation, event->name,
                                event->thread};
        CHECK_ALLOC(vec_push(&profile->calls, call));
        assembler->pids.items[profile->threads.items[event->thread].process].makes_calls = true;
        return NULL;
    }
    struct range range = {event->start, event->end, event->name, .thread = event->thread};
    range.kind = (uint8_t)range_kind_of(event, profile_slice(profile, event->name));
    set_attribute(profile, &range.attributes, ATTRIBUTE_STEP, event->step);
    if (assembler->parts & (range.kind == RANGE_FRAME ? PART_FRAMES : PART_RANGES))
        CHECK_ALLOC(vec_push(&profile->ranges, range));
    return NULL;
}

/* Only JAX and the legacy profiler say which rows are the host's. */
static void note_unknown_rows(const struct assembler *assembler)
{
    struct profile *profile = assembler->profile;
    for (size_t i = 0; i < assembler->loose_events.count; i++) {
        const struct loose_event *event = &assembler->loose_events.items[i];
        uint32_t process = profile->threads.items[event->thread].process;
        string_id name = assembler->pids.items[process].name;
        struct slice row = profile_slice(profile, name ? name : pid_text(profile, process));
        if (event->kind == LOOSE_BY_ROW &&
            !any_pattern_matches("*/host:*|*/device:*|CPU functions|CUDA functions", row))
            notes_add(&profile->notes, NOTE_UNKNOWN_ROWS, 1, "process '%.*s'",
                      (int)min_size(row.length, 60), row.start);
    }
}

static gtl_error *place_by_row(struct assembler *assembler)
{
    struct profile *profile = assembler->profile;
    int64_t legacy_key = pool_find(&profile->strings, slice_of("CUDA functions"));
    uint32_t legacy_gpu = pool_find_value(&profile->process_keys, &legacy_key) - 1;
    int64_t beside_streams = 0;
    for (size_t i = 0; i < assembler->loose_events.count; i++) {
        const struct loose_event *event = &assembler->loose_events.items[i];
        if (event->kind != LOOSE_BY_ROW)
            continue;
        const struct thread *thread = &profile->threads.items[event->thread];
        struct slice process = profile_slice(profile, assembler->pids.items[thread->process].name);
        int64_t device = labelled(process, "/device:GPU:");
        int64_t stream = labelled(profile_slice(profile, thread->name), "Stream #");
        if (thread->process == legacy_gpu)
            notes_add(&profile->notes, NOTE_NOT_KERNEL_TIME, 1,
                      "the legacy profiler times whole operators, idle time included");
        else if (device != UNKNOWN && stream != UNKNOWN)
            TRY(add_xla_op(assembler, event, device, stream));
        else if (device != UNKNOWN)
            beside_streams++;
        else if (slice_find(process, "/device:"))
            notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, 1, "%s is not a GPU", process.start);
        else
            TRY(add_host_event(assembler, event));
    }
    /* A GPU's other rows ("XLA Ops", "Steps") only repeat the work of its streams, if it has any.
     */
    notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, profile->ops.count ? 0 : beside_streams,
              "no row of the GPU is named Stream #N");
    if (!profile->ops.count)
        note_unknown_rows(assembler);
    return NULL;
}

/* With several GPUs, XLA launches from a thread for each, while the user's thread waits for them.
 */
static void find_launching_threads(struct profile *profile)
{
    for (size_t i = 0; i < profile->threads.count; i++)
        profile->threads.items[i].is_autograd |= slice_starts_with(
            profile_slice(profile, profile->threads.items[i].name), "py_xla_execute/");
}

gtl_error *place_loose_events(struct assembler *assembler)
{
    struct profile *profile = assembler->profile;
    CHECK_ALLOC(vec_extend_to(&assembler->pids, profile->processes.count));
    if (!assembler->loose_events.count)
        return NULL;
    for (size_t i = 0; i < assembler->pids.count; i++)
        if (slice_find(profile_slice(profile, assembler->pids.items[i].name), "Ascend Hardware"))
            return error_new(GTL_ERROR_FORMAT,
                             "this is a trace of Ascend NPUs, which gputally does not read");
    find_launching_threads(profile);
    struct arena arena = {0};
    gtl_error *error = join_call_rows(assembler, &arena);
    if (!error)
        error = place_onnx_events(assembler, &arena);
    arena_free(&arena);
    return error ? error : place_by_row(assembler);
}
