/*
 * This file reads gputally's own exports back. An export renumbers the processes and threads of
 * many profiles for the viewer, and keeps their original facts in its metadata events.
 */
#include "read/trace/exported.h"

#include <json-c/json.h>
#include <stdlib.h>

#include "base/intmap.h"
#include "base/source.h"
#include "read/trace/trace.h"

#define FINGERPRINT_LENGTH 17 /* with its space */

/* This says which capture, and which device or log, a process in the export stands for. */
struct origin {
    int64_t capture;
    uint32_t device; /* plus one, so that 0 is the host */
    int64_t period;  /* of a log; else 0 */
    bool is_log;
    bool is_closed;
};

struct restoring {
    struct profile *profile;
    struct arena arena;
    int64_t *numbers;        /* the devices' numbers, by their indexes before restoring */
    struct origin *origins;  /* by process */
    uint32_t *real_threads;  /* by row */
    struct intmap processes; /* by the viewer's pid */
    struct intmap threads;   /* by the viewer's tid of their first row */
};

static int64_t integer_fact(struct json_object *facts, const char *key)
{
    struct json_object *value = json_object_object_get(facts, key);
    return json_object_is_type(value, json_type_int) ? json_object_get_int64(value) : UNKNOWN;
}

static string_id text_fact(struct profile *profile, struct json_object *facts, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(facts, key));
    return text ? profile_add_text(profile, slice_of(text)) : 0;
}

/* Each capture has its own GPU 0. */
static uint32_t device_of(struct profile *profile, int64_t capture, int64_t number)
{
    uint32_t index =
        profile_device(profile, (int64_t)(((uint64_t)capture << 32) + (uint64_t)number));
    if (index != NO_INDEX)
        profile->devices.items[index].number = number;
    return index;
}

static gtl_error *restore_device(struct profile *profile, struct origin *origin,
                                 struct json_object *facts)
{
    uint32_t index = device_of(profile, origin->capture, integer_fact(facts, "number"));
    CHECK_ALLOC(index != NO_INDEX);
    struct device *device = &profile->devices.items[index];
    origin->device = index + 1;
    device->name = text_fact(profile, facts, "name");
    device->uuid = text_fact(profile, facts, "uuid");
    device->bus = text_fact(profile, facts, "bus");
    device->memory_bytes = integer_fact(facts, "memory_bytes");
    set_device_limits(
        device, integer_fact(facts, "sm_count"), integer_fact(facts, "capability") / 10,
        integer_fact(facts, "capability") % 10, integer_fact(facts, "bytes_per_second"));
    device->is_own = integer_fact(facts, "own") > 0;
    profile->visible_gpus =
        (size_t)max_i64((int64_t)profile->visible_gpus, integer_fact(facts, "visible_gpus"));
    return NULL;
}

static gtl_error *restore_row(struct restoring *restoring, uint32_t row, struct json_object *facts)
{
    struct profile *profile = restoring->profile;
    struct thread *thread = &profile->threads.items[row];
    struct process *process = &profile->processes.items[thread->process];
    struct slice kind = profile_slice(profile, text_fact(profile, facts, "kind"));
    struct origin *origin = &restoring->origins[thread->process];
    origin->capture = max_i64(origin->capture, integer_fact(facts, "capture"));
    if (integer_fact(facts, "period") >= 0) {
        origin->is_log = true;
        origin->period = min_i64(integer_fact(facts, "period"), TIME_LIMIT >> 8);
        origin->is_closed = integer_fact(facts, "closed") > 0;
    }
    if (slice_is(kind, "device"))
        return restore_device(profile, origin, facts);
    if (slice_is(kind, "process")) {
        CHECK_ALLOC(intmap_set(&restoring->processes, process->pid, thread->process));
        process->pid = integer_fact(facts, "pid");
        process->rank = integer_fact(facts, "rank") >= 0 ? integer_fact(facts, "rank") : UNKNOWN;
        process->world_size = integer_fact(facts, "world_size");
        process->logged_gpu = text_fact(profile, facts, "logged_gpu");
        /* This row only carries the process's name, and must not be taken for its main thread. */
        thread->tid = UNKNOWN;
        thread->is_autograd = true;
    } else if (slice_is(kind, EXPORT_PATH)) {
        /* Nor must this one, whose slices are not read. */
        thread->tid = UNKNOWN;
        thread->is_autograd = true;
    } else if (slice_is(kind, "window")) {
        process->stated_run = (uint32_t)max_i64(integer_fact(facts, "run"), 0);
        process->stated_window = (uint32_t)max_i64(integer_fact(facts, "window"), 0);
    } else if (slice_is(kind, "thread")) {
        uint32_t first = intmap_get(&restoring->threads, integer_fact(facts, EXPORT_FIRST_ROW));
        CHECK_ALLOC(intmap_set(&restoring->threads, thread->tid, row));
        restoring->real_threads[row] = first == NO_INDEX ? row : first;
        thread->tid = integer_fact(facts, "tid");
        thread->name = text_fact(profile, facts, "name");
        thread->is_autograd = integer_fact(facts, "autograd") > 0;
    }
    return NULL;
}

static gtl_error *move_device(struct restoring *restoring, uint32_t process, uint32_t *device)
{
    if (*device == NO_INDEX)
        return NULL;
    *device = device_of(restoring->profile, restoring->origins[process].capture,
                        restoring->numbers[*device]);
    CHECK_ALLOC(*device != NO_INDEX);
    return NULL;
}

static gtl_error *move_events(struct restoring *restoring, uint32_t unknown_process)
{
    struct profile *profile = restoring->profile;
    for (size_t i = 0; i < profile->calls.count; i++)
        profile->calls.items[i].thread = restoring->real_threads[profile->calls.items[i].thread];
    for (size_t i = 0; i < profile->ranges.count; i++)
        profile->ranges.items[i].thread = restoring->real_threads[profile->ranges.items[i].thread];
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        struct memory_event *event = &profile->memory_events.items[i];
        TRY(move_device(restoring, profile->threads.items[event->thread].process, &event->device));
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        struct gpu_op *op = &profile->ops.items[i];
        op->process = intmap_get(&restoring->processes, op->process);
        op->process = op->process == NO_INDEX ? unknown_process : op->process;
        TRY(move_device(restoring, op->process, &op->device));
    }
    return NULL;
}

/* The counters of a log share one track. Every other counter gets a track of its own. */
static gtl_error *add_samples(struct restoring *restoring, const struct assembler *assembler)
{
    struct profile *profile = restoring->profile;
    for (size_t i = 0; i < assembler->samples.count; i++) {
        const struct loose_sample *sample = &assembler->samples.items[i];
        uint32_t process = profile->threads.items[sample->thread].process;
        const struct origin *origin = &restoring->origins[process];
        string_id key = origin->is_log ? 0 : sample->metric;
        struct track *track =
            profile_track(profile, origin->device - 1, (int64_t)((uint64_t)process << 32 | key));
        struct series *series = track ? track_series(track, sample->metric, 1) : NULL;
        CHECK_ALLOC(series);
        track->period = origin->period;
        track->is_closed = origin->is_closed;
        if (!track->rows || *vec_last(&track->times) != sample->time ||
            !isnan(stored_value(series, track->rows - 1)))
            CHECK_ALLOC(vec_push(&track->times, sample->time));
        track->rows = track->times.count;
        CHECK_ALLOC(series_store(series, track->rows - 1, sample->value));
    }
    return NULL;
}

/* An operation that starts and ends at 0 would count as untimed, so all times move by 1 ns. */
static void protect_first_op(struct profile *profile)
{
    profile->has_own_zero = true;
    for (size_t i = 0; i < profile->ops.count; i++)
        profile->has_own_zero &= profile->ops.items[i].start || profile->ops.items[i].end;
    if (profile->has_own_zero)
        return;
    for (size_t i = 0; i < profile->ops.count; i++)
        profile->ops.items[i].start++, profile->ops.items[i].end++;
    for (size_t i = 0; i < profile->calls.count; i++)
        profile->calls.items[i].start++, profile->calls.items[i].end++;
    for (size_t i = 0; i < profile->ranges.count; i++)
        profile->ranges.items[i].start++, profile->ranges.items[i].end++;
    for (size_t i = 0; i < profile->memory_events.count; i++)
        profile->memory_events.items[i].time++;
    for (size_t i = 0; i < profile->tracks.count; i++)
        for (size_t row = 0; row < profile->tracks.items[i].times.count; row++)
            profile->tracks.items[i].times.items[row]++;
    profile->origin -= profile->origin > 0;
    profile->first_event = 1;
}

static gtl_error *restore(struct restoring *restoring, const struct assembler *assembler)
{
    struct profile *profile = restoring->profile;
    uint32_t unknown_process = profile_process(profile, UNKNOWN, UNKNOWN);
    restoring->numbers = arena_array(&restoring->arena, int64_t, profile->devices.count);
    restoring->origins = arena_array(&restoring->arena, struct origin, profile->processes.count);
    restoring->real_threads = arena_array(&restoring->arena, uint32_t, profile->threads.count);
    CHECK_ALLOC(unknown_process != NO_INDEX && restoring->numbers && restoring->origins &&
                restoring->real_threads);
    for (size_t i = 0; i < profile->devices.count; i++)
        restoring->numbers[i] = profile->devices.items[i].number;
    profile->devices.count = 0;
    pool_free(&profile->device_numbers);
    for (uint32_t i = 0; i < profile->threads.count; i++)
        restoring->real_threads[i] = i;

    for (size_t i = 0; i < assembler->row_facts.count; i++) {
        const struct row_note *note = &assembler->row_facts.items[i];
        struct json_object *facts = json_tokener_parse(profile_slice(profile, note->name).start);
        gtl_error *error = restore_row(restoring, note->thread, facts);
        json_object_put(facts);
        TRY(error);
    }
    TRY(move_events(restoring, unknown_process));
    TRY(place_syncs(assembler, NULL));
    TRY(add_samples(restoring, assembler));
    protect_first_op(profile);
    return NULL;
}

gtl_error *restore_export(struct assembler *assembler)
{
    struct restoring restoring = {.profile = assembler->profile};
    assembler->profile->is_exported = true;
    gtl_error *error = restore(&restoring, assembler);
    intmap_free(&restoring.processes);
    intmap_free(&restoring.threads);
    arena_free(&restoring.arena);
    return error;
}

/* An export is skipped if all its sources are among the files. Otherwise run/repeats.c decides. */
static void find_source(struct input_file *export, const struct input_file *files,
                        const struct intmap *by_fingerprint)
{
    struct text head = {0};
    gtl_error_destroy(read_file_start(
        export->path, strlen(EXPORT_START) + MOST_EXPORT_SOURCES * FINGERPRINT_LENGTH, &head));
    export->is_export = slice_starts_with(text_slice(&head), EXPORT_START);
    for (char *at = export->is_export ? head.bytes + strlen(EXPORT_START) : NULL, *end; at;
         at = end) {
        int64_t fingerprint = (int64_t)strtoull(at, &end, 16);
        if (end == at)
            break;
        uint32_t index = intmap_get(by_fingerprint, fingerprint);
        const struct input_file *source = index == NO_INDEX ? NULL : &files[index];
        while (source && source->duplicate_of)
            source = source->duplicate_of;
        if (!(export->duplicate_of = source == export ? NULL : source))
            break;
    }
    text_free(&head);
}

gtl_error *pass_over_exports(struct file_set *set)
{
    struct input_file *files = set->items;
    struct intmap by_fingerprint = {0};
    bool has_room = true;
    for (uint32_t i = 0; has_room && i < set->count; i++)
        if (files[i].format)
            has_room = intmap_set(&by_fingerprint, (int64_t)files[i].fingerprint, i);
    for (size_t i = 0; has_room && i < set->count; i++)
        if (files[i].format == &trace_format)
            find_source(&files[i], files, &by_fingerprint);
    intmap_free(&by_fingerprint);
    CHECK_ALLOC(has_room);
    return NULL;
}
