/* This file classifies events without a category: those of JAX and PyTorch's legacy profiler. */
#include "base/pattern.h"
#include "read/common/xla/xla.h"
#include "read/trace/trace.h"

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

static gtl_error *add_xla_op(struct assembler *assembler, struct xla *xla,
                             const struct loose_event *event, int64_t device, int64_t stream)
{
    struct profile *profile = assembler->profile;
    struct gpu_op op = xla_op(profile, event->name, profile_slice(profile, event->details));
    op.correlation = event->correlation;
    op.stream = stream;
    TRY(xla_set_owner(xla, event->correlation, event->owner));
    return add_loose_op(assembler, event, op, device);
}

static gtl_error *add_host_event(struct assembler *assembler, struct xla *xla,
                                 const struct loose_event *event)
{
    struct profile *profile = assembler->profile;
    assembler->pids.items[profile->threads.items[event->thread].process].makes_calls |=
        event->correlation != UNKNOWN;
    return xla_add_host_event(
        xla, &(struct xla_event){event->start, event->end, event->correlation, event->step,
                                 event->name, event->owner, event->thread,
                                 xla_range_kind(profile_slice(profile, event->name))});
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

static gtl_error *place_by_row(struct assembler *assembler, struct xla *xla)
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
        int64_t device = xla_device(process);
        int64_t stream = xla_stream(profile_slice(profile, thread->name));
        if (thread->process == legacy_gpu)
            notes_add(&profile->notes, NOTE_NOT_KERNEL_TIME, 1,
                      "the legacy profiler times whole operators, idle time included");
        else if (device != UNKNOWN && stream != UNKNOWN)
            TRY(add_xla_op(assembler, xla, event, device, stream));
        else if (device != UNKNOWN)
            beside_streams++;
        else if (slice_find(process, "/device:"))
            notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, 1, "%s is not a GPU", process.start);
        else
            TRY(add_host_event(assembler, xla, event));
    }
    /* A GPU's other rows, such as "XLA Ops" and "Steps", only repeat the work of its streams. */
    notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, profile->ops.count ? 0 : beside_streams,
              "no row of the GPU is named Stream #N");
    if (!profile->ops.count)
        note_unknown_rows(assembler);
    return NULL;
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
    struct arena arena = {0};
    gtl_error *error = place_onnx_events(assembler, &arena);
    arena_free(&arena);
    struct xla xla = {profile, .parts = assembler->parts};
    return xla_finish(&xla, error ? error : place_by_row(assembler, &xla));
}
