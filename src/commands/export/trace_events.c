/* This file writes a profile's events as trace events, with PyTorch's names where it has any. */
#include "base/sort.h"
#include "commands/export/export.h"
#include "model/provenance.h"
#include "query/fields.h"
#include "view/selected_events.h"

#define MOST_EARLY_SAMPLES 4096

struct exporter {
    struct trace_file *file;
    struct view *view;
    const struct profile *profile;
    struct excerpt excerpt;
    struct rows rows;
    struct field_list arguments; /* of operations */
    int64_t *tid_of_call;
    struct sorted_syncs syncs;
};

/* Only host events that the profiler failed to time, and samples, can come before 0. */
static int64_t export_time(const struct exporter *exporter, int64_t time)
{
    return max_i64(view_time(exporter->view, time) + exporter->file->shift, 0);
}

static void begin_slice(struct exporter *exporter, const char *category, string_id name,
                        struct row row, int64_t start, int64_t end)
{
    event_begin(exporter->file, "X", category, profile_string(exporter->profile, name), row);
    event_time(exporter->file, "ts", export_time(exporter, start));
    event_time(exporter->file, "dur", end - start);
}

/* `value` is as a field's getter gives it. What is unknown or false is left out. */
static void add_argument(struct exporter *exporter, const char *key, enum gtl_type type,
                         int64_t value)
{
    bool is_text = type == GTL_TEXT;
    if (value == UNKNOWN || (!value && (is_text || type == GTL_BOOLEAN)))
        return;
    event_arg(exporter->file, key);
    add_json_value(exporter->file->out, type,
                   is_text ? (gtl_cell){.text = profile_string(exporter->profile, (string_id)value)}
                           : (gtl_cell){.integer = value});
}

static void add_attributes(struct exporter *exporter, uint32_t id)
{
    for (enum attribute i = 0; id && i < ATTRIBUTE_COUNT; i++)
        if (attribute_types[i].trace_key)
            add_argument(exporter, attribute_types[i].trace_key, attribute_types[i].type,
                         get_attribute(exporter->profile, id, i));
    if (get_attribute(exporter->profile, id, ATTRIBUTE_COLLECTIVE) != UNKNOWN)
        event_text_arg(exporter->file, "dtype", "Byte");
}

static gtl_error *add_range(struct exporter *exporter, const struct range *range)
{
    static const char *const categories[] = {[RANGE_ANNOTATION] = "user_annotation",
                                             [RANGE_OPERATOR] = "cpu_op",
                                             [RANGE_FRAME] = "python_function"};
    struct trace_file *file = exporter->file;
    bool is_step = range->kind == RANGE_ANNOTATION && range->detail;
    struct row row;
    TRY(place_on_thread(&exporter->rows, range->thread, range->start, range->end, &row));
    begin_slice(exporter, range->is_filed_as_operator ? "Operator" : categories[range->kind],
                is_step ? range->detail : range->name, row, range->start, range->end);
    event_text_arg(file, "NVTX domain", profile_string(exporter->profile, range->domain));
    if (!is_step)
        event_text_arg(file, "Input Dims", profile_string(exporter->profile, range->detail));
    if (range->sequence)
        event_integer_arg(file, "Sequence number", range->sequence - 1);
    if (range->is_backward)
        event_integer_arg(file, "Fwd thread id", range->forward_thread + 1);
    if (range->is_open) {
        event_arg(file, "finished");
        text_add(file->out, "false");
    }
    add_argument(exporter, "ended on other thread", GTL_BOOLEAN, range->ended_on_other_thread);
    add_argument(exporter, EXPORT_IS_TASK, GTL_BOOLEAN, range->is_task);
    add_attributes(exporter, range->attributes);
    return event_end(file);
}

static void add_dimensions(struct trace_file *file, const char *key, const int64_t sizes[3])
{
    if (sizes[0] == UNKNOWN)
        return;
    event_arg(file, key);
    for (int i = 0; i < 3; i++) {
        text_add(file->out, i ? "," : "[");
        add_json_value(file->out, GTL_INTEGER, (gtl_cell){.integer = sizes[i]});
    }
    text_add(file->out, "]");
}

static gtl_error *add_call(struct exporter *exporter, uint32_t index)
{
    const struct api_call *call = &exporter->profile->calls.items[index];
    struct row row;
    TRY(place_on_thread(&exporter->rows, call->thread, call->start, call->end, &row));
    exporter->tid_of_call[index] = row.tid;
    begin_slice(exporter, "cuda_runtime", call->name, row, call->start, call->end);
    event_integer_arg(exporter->file, "correlation", call->correlation);
    struct stated_launch stated = stated_launch_of(exporter->profile, call);
    event_text_arg(exporter->file, "kernel", profile_string(exporter->profile, stated.kernel));
    add_dimensions(exporter->file, "grid", profile_config(exporter->profile, stated.config)->grid);
    add_dimensions(exporter->file, "block",
                   profile_config(exporter->profile, stated.config)->block);
    add_syncs(exporter->file, &exporter->syncs, call);
    return event_end(exporter->file);
}

static bool call_before(const void *a, const void *b, const void *context)
{
    const struct api_call *left = (const struct api_call *)context + *(const uint32_t *)a;
    const struct api_call *right = (const struct api_call *)context + *(const uint32_t *)b;
    if (left->thread != right->thread)
        return left->thread < right->thread;
    return left->start != right->start ? left->start < right->start : left->end > right->end;
}

static bool comes_first(const struct range *range, const struct api_call *call)
{
    if (range->thread != call->thread)
        return range->thread < call->thread;
    return range->start != call->start ? range->start < call->start : range->end >= call->end;
}

/* Writes ranges and calls merged into one sequence, outer events before inner ones. */
static gtl_error *add_host_events(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    uint32_t *order = arena_array(&exporter->view->arena, uint32_t, profile->calls.count);
    exporter->tid_of_call = arena_array(&exporter->view->arena, int64_t, profile->calls.count);
    CHECK_ALLOC(order && exporter->tid_of_call);
    size_t count = 0;
    for (uint32_t i = 0; i < profile->calls.count; i++)
        if (excerpt_has_call(&exporter->excerpt, i))
            order[count++] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, call_before, profile->calls.items));
    size_t next = 0;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (!excerpt_has_range(&exporter->excerpt, i))
            continue;
        while (next < count && !comes_first(range, &profile->calls.items[order[next]]))
            TRY(add_call(exporter, order[next++]));
        TRY(add_range(exporter, range));
    }
    while (next < count)
        TRY(add_call(exporter, order[next++]));
    return NULL;
}

static gtl_error *add_arrow_end(struct exporter *exporter, const char *phase, struct row row,
                                int64_t time)
{
    struct trace_file *file = exporter->file;
    event_begin(file, phase, "launch", "launch", row);
    event_time(file, "ts", export_time(exporter, time));
    text_add(file->out, *phase == 'f' ? ",\"bp\":\"e\",\"id\":" : ",\"id\":");
    text_add_integer(file->out, file->last_arrow);
    return event_end(file);
}

static gtl_error *add_op(struct exporter *exporter, size_t index)
{
    static const char *const categories[] = {[OP_KERNEL] = "kernel",
                                             [OP_GRAPH] = "cuda_graph",
                                             [OP_COPY] = "gpu_memcpy",
                                             [OP_FILL] = "gpu_memset"};
    const struct profile *profile = exporter->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    const struct launch_config *config = op_config(profile, op);
    struct trace_file *file = exporter->file;
    struct row host;
    struct row row;
    TRY(process_row(&exporter->rows, op->process, &host));
    TRY(place_on_stream(&exporter->rows, op, &row));
    begin_slice(exporter, categories[op->kind], op_label(exporter->view, index)->name, row,
                op->start, op->end);
    event_integer_arg(file, EXPORT_HOST_PROCESS, host.pid);
    add_dimensions(file, "grid", config->grid);
    add_dimensions(file, "block", config->block);
    for (size_t i = 0; i < exporter->arguments.count; i++) {
        const struct field *field = &exporter->arguments.items[i];
        add_argument(exporter, field->trace_key, field->column.type,
                     get_field(field, &(struct field_source){.view = exporter->view}, index));
    }
    add_attributes(exporter, op->attributes);
    TRY(event_end(file));

    /* Clocks can disagree, and viewers refuse an arrow that points back in time. */
    const struct api_call *call = op_launch(exporter->view, index);
    if (!call || call->start > op->start)
        return NULL;
    file->last_arrow++;
    host.tid = exporter->tid_of_call[profile->call_of_op[index]];
    TRY(add_arrow_end(exporter, "s", host, call->start));
    return add_arrow_end(exporter, "f", row, op->start);
}

static gtl_error *add_memory_event(struct exporter *exporter, const struct memory_event *event)
{
    struct trace_file *file = exporter->file;
    uint32_t process = exporter->profile->threads.items[event->thread].process;
    struct row row;
    struct row owner;
    TRY(thread_row(&exporter->rows, event->thread, &row));
    TRY(event->device == NO_INDEX ? process_row(&exporter->rows, process, &owner)
                                  : device_row(&exporter->rows, event->device, process, &owner));
    event_begin(file, "i", "cpu_instant_event", event->is_failure ? "[OutOfMemory]" : "[memory]",
                row);
    event_time(file, "ts", export_time(exporter, event->time));
    text_add(file->out, ",\"s\":\"t\"");
    event_integer_arg(file, "Device Type", event->device != NO_INDEX);
    event_integer_arg(file, "Device Id", device_number(exporter->profile, event->device));
    event_integer_arg(file, "Addr", event->address);
    event_integer_arg(file, "Bytes", event->bytes);
    event_integer_arg(file, "Total Allocated", event->allocated);
    event_integer_arg(file, "Total Reserved", event->reserved);
    TRY(event_end(file));
    if (event->allocated == UNKNOWN)
        return NULL;
    event_begin(file, "C", "memory", "memory", owner);
    event_time(file, "ts", export_time(exporter, event->time));
    event_integer_arg(file, "allocated_bytes", event->allocated);
    event_integer_arg(file, "reserved_bytes", event->reserved);
    return event_end(file);
}

/* Viewers drop negative times, so an early sample is put at 0 and "dur" says how early it was. */
static gtl_error *add_samples(struct exporter *exporter, const struct track *track, size_t index,
                              struct row row)
{
    struct trace_file *file = exporter->file;
    int64_t time = view_time(exporter->view, track->times.items[index]) + file->shift;
    for (size_t k = 0; k < track->series.count; k++) {
        const struct series *series = &track->series.items[k];
        if (!isfinite(series_value(series, index)))
            continue;
        event_begin(file, "C", "sample", profile_string(exporter->profile, series->metric), row);
        event_time(file, "ts", max_i64(time, 0));
        if (time < 0)
            event_time(file, "dur", -time);
        event_arg(file, "value");
        add_json_value(file->out, GTL_REAL, (gtl_cell){.real = series_value(series, index)});
        TRY(event_end(file));
    }
    return NULL;
}

/*
 * A log may start long before the traces, so samples that end before 0 are dropped. A few are kept
 * for the host, and for an energy counter, because power is fitted from its first sample.
 */
static struct stretch rows_worth_keeping(const struct exporter *exporter, const struct track *track)
{
    struct stretch chosen = excerpt_rows(&exporter->excerpt, track);
    const int64_t *times = track->times.items;
    uint32_t first = chosen.first;
    while (first < chosen.end &&
           view_time(exporter->view, times[first]) + exporter->file->shift < 0 &&
           !export_time(exporter, times[first] + track_hold(track, first)))
        first++;
    bool keeps_early = first < chosen.end && first - chosen.first <= MOST_EARLY_SAMPLES &&
                       (track->device == NO_INDEX ||
                        find_series(track, &exporter->profile->strings, METRIC_ENERGY));
    return (struct stretch){keeps_early ? chosen.first : first, chosen.end};
}

static gtl_error *add_track(struct exporter *exporter, const struct track *track)
{
    if (!track_is_on_clock(exporter->view, track)) {
        notes_add(&exporter->view->profile->notes, NOTE_LOG_UNUSED, 1,
                  "its samples cannot be placed in time");
        return NULL;
    }
    struct stretch chosen = rows_worth_keeping(exporter, track);
    if (chosen.first >= chosen.end)
        return NULL;
    struct row row;
    TRY(track_is_logged(exporter->profile, track)
            ? logged_row(&exporter->rows, track, track->is_closed && chosen.end == track->rows,
                         &row)
            : device_row(&exporter->rows, track->device, NO_INDEX, &row));
    for (size_t i = chosen.first; i < chosen.end; i++)
        TRY(add_samples(exporter, track, i, row));
    return NULL;
}

static gtl_error *add_all(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    TRY(rows_init(&exporter->rows, exporter->file, exporter->view));
    TRY(check_names_can_be_spelled_out(exporter->view->profile));
    TRY(open_excerpt(exporter->view, &exporter->excerpt));
    TRY(list_fields(SUBJECT_OPS, IN_TRACES, &exporter->view->arena, &exporter->arguments));
    TRY(sort_syncs(exporter->view, &exporter->syncs));
    TRY(add_host_events(exporter));
    for (size_t i = 0; i < profile->ops.count; i++)
        if (op_is_selected(exporter->view, i))
            TRY(add_op(exporter, i));
    for (size_t i = 0; i < profile->memory_events.count; i++)
        if (memory_event_is_selected(exporter->view, &profile->memory_events.items[i]))
            TRY(add_memory_event(exporter, &profile->memory_events.items[i]));
    for (size_t i = 0; i < profile->tracks.count; i++)
        TRY(add_track(exporter, &profile->tracks.items[i]));
    return NULL;
}

gtl_error *add_trace_events(struct trace_file *file, struct view *view)
{
    struct exporter exporter = {.file = file, .view = view, .profile = view->profile};
    locale_t previous = uselocale(file->writer->locale);
    gtl_error *error = add_all(&exporter);
    uselocale(previous);
    rows_free(&exporter.rows);
    return error;
}
