/* This file turns parsed events into the model's records, for one chunk of a trace. */
#include "read/trace/trace.h"

#include "base/pattern.h"
#include "model/faults/unread_calls.h"
#include "model/provenance.h"
#include "read/common/copies.h"

#define MICROSECONDS 3 /* the power of ten from microseconds to nanoseconds */

enum event_kind {
    EVENT_UNKNOWN = 1,
    EVENT_NOT_WORK,
    EVENT_WAIT,
    EVENT_RECORD,
    EVENT_COUNTER_RANGE,
    EVENT_OPERATOR,
    EVENT_OLD_OPERATOR,
    EVENT_ANNOTATION,
    EVENT_FRAME,
    EVENT_ONNX_NODE,
    EVENT_CALL,
    EVENT_MTIA_CALL,
    EVENT_KERNEL,
    EVENT_GRAPH,
    EVENT_COPY,
    EVENT_FILL,
    EVENT_MTIA,
};

static const struct {
    const char *name;
    enum event_kind kind;
} categories[] = {
    {"cpu_op", EVENT_OPERATOR},
    {"Operator", EVENT_OLD_OPERATOR},
    {"user_annotation", EVENT_ANNOTATION},
    {"python_function", EVENT_FRAME},
    {"Runtime", EVENT_CALL},
    {"kernel", EVENT_KERNEL},
    {"cuda_graph", EVENT_GRAPH},
    {"gpu_memcpy", EVENT_COPY},
    {"Memcpy", EVENT_COPY},
    {"gpu_memset", EVENT_FILL},
    {"Memset", EVENT_FILL},
    {"mtia_runtime", EVENT_MTIA_CALL},
    {"mtia_ccp_events", EVENT_MTIA},
    {"cuda_profiler_range", EVENT_COUNTER_RANGE},
    {"gpu_user_annotation", EVENT_NOT_WORK},
    {"cuda_event", EVENT_RECORD},
    {"graph_event_node", EVENT_NOT_WORK},
    {"graph_host_node", EVENT_NOT_WORK},
    {"overhead", EVENT_NOT_WORK},
    {EXPORT_PATH, EVENT_NOT_WORK},
    {"Trace", EVENT_NOT_WORK},
    {"external_correlation", EVENT_NOT_WORK},
    {"cpu_instant_event", EVENT_NOT_WORK},
};

static enum event_kind kind_of_category(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (slice_is_any_case(name, categories[i].name))
            return categories[i].kind;
    /* Other programs' traces have these two words of ONNX Runtime in lower case. */
    if (slice_is(name, "Session") || slice_is(name, "Node"))
        return slice_is(name, "Node") ? EVENT_ONNX_NODE : EVENT_ANNOTATION;
    if (slice_ends_with(name, "_runtime") || slice_ends_with(name, "_driver"))
        return EVENT_CALL;
    return slice_ends_with(name, "_sync") ? EVENT_WAIT : EVENT_UNKNOWN;
}

void batch_init(struct batch *batch, unsigned parts)
{
    *batch = (struct batch){.parts = parts};
    profile_init(&batch->records);
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        unsigned needs = i >= ATTRIBUTE_TYPES        ? PART_SHAPES
                         : i == ATTRIBUTE_STACK      ? PART_FRAMES
                         : attribute_types[i].column ? PART_ATTRIBUTES
                                                     : 0;
        batch->wanted_attributes |= (uint64_t) !(needs & ~parts) << i;
    }
}

void batch_clear(struct batch *batch)
{
    struct profile *records = &batch->records;
    records->ops.count = records->calls.count = records->ranges.count = 0;
    records->unread_calls.launches.count = 0;
    records->unread_calls.copies = 0;
    records->memory_events.count = records->stated_launches.count = 0;
    records->has_unread_frames = false;
    records->first_event = INT64_MAX;
    notes_free(&records->notes);
    batch->loose_events.count = batch->row_notes.count = batch->recognised = 0;
    batch->samples.count = batch->syncs.count = batch->marks.count = 0;
    batch->has_shapes = false;
    batch->backward_row = 0;
}

void batch_free(struct batch *batch)
{
    profile_free(&batch->records);
    vec_free(&batch->loose_events);
    vec_free(&batch->samples);
    vec_free(&batch->syncs);
    vec_free(&batch->row_notes);
    text_free(&batch->scratch);
    text_free(&batch->host_row.text);
    text_free(&batch->gpu_row.text);
    vec_free(&batch->marks);
    vec_free(&batch->by_string);
    vec_free(&batch->by_config);
    vec_free(&batch->by_attributes);
}

string_id batch_string(struct batch *batch, const struct event *event, enum field field)
{
    if (!event_has(event, field))
        return 0;
    const struct json_value *value = &event->values[field];
    bool is_number = value->form == JSON_BARE && parse_whole_number(value->text) != UNKNOWN;
    struct slice text = value->form == JSON_COMPOSITE || is_number
                            ? json_respell(value->text, &batch->scratch)
                            : json_text(value, &batch->scratch);
    batch->records.strings.failed |= batch->scratch.failed;
    return pool_add(&batch->records.strings, text);
}

static ALWAYS_INLINE string_id find_row(struct batch *batch, struct recent_row *recent,
                                        const struct event *event, enum field second)
{
    struct slice pid = event_raw(event, FIELD_PID);
    struct slice tid = event_raw(event, second);
    struct text *row = &recent->text;
    if (row->length == pid.length + 1 + tid.length && !row->bytes[pid.length] && pid.length &&
        starts_with_literal(pid.start, row->bytes, pid.length) &&
        (!tid.length || starts_with_literal(tid.start, row->bytes + pid.length + 1, tid.length)))
        return recent->id;
    text_truncate(row, 0);
    text_add_slice(row, pid);
    text_add_char(row, '\0');
    text_add_slice(row, tid);
    batch->records.strings.failed |= row->failed;
    return recent->id = pool_add(&batch->records.strings, text_slice(row));
}

static string_id row_of(struct batch *batch, const struct event *event)
{
    return find_row(batch, &batch->host_row, event, FIELD_TID);
}

static gtl_error *mark_edge(struct batch *batch)
{
    struct mark mark = {MARK_EDGE, .next_call = INT64_MAX, .at = position_in(&batch->records)};
    CHECK_ALLOC(vec_push(&batch->marks, mark));
    return NULL;
}

static gtl_error *add_row_note(struct batch *batch, const struct event *event, enum row_fact fact)
{
    struct row_note note = {
        fact, row_of(batch, event),
        batch_string(batch, event, fact == ROW_OF_EXPORT ? ARG_ROW_FACTS : ARG_NAME)};
    CHECK_ALLOC(vec_push(&batch->row_notes, note));
    return NULL;
}

static void read_dimensions(struct slice list, int64_t dimensions[3])
{
    struct slice item;
    if (list.length < 2 || list.start[0] != '[')
        return;
    list = slice_between(list.start + 1, slice_end(list) - 1);
    for (int i = 0; i < 3 && slice_split(&list, ',', &item); i++)
        dimensions[i] = parse_whole_number(slice_trim(item));
}

static uint32_t config_of(struct batch *batch, const struct event *event)
{
    struct launch_config config = unknown_config;
    read_dimensions(event_raw(event, ARG_GRID), config.grid);
    read_dimensions(event_raw(event, ARG_BLOCK), config.block);
    config.registers = event_integer(event, ARG_REGISTERS);
    config.shared_bytes = event_integer(event, ARG_SHARED_MEMORY);
    config.static_shared_bytes = event_integer(event, ARG_STATIC_SHARED);
    config.dynamic_shared_bytes = event_integer(event, ARG_DYNAMIC_SHARED);
    return pool_add_value(&batch->records.configs, &config);
}

/* Reads a stream or device from its argument, or else from a tid or pid such as "stream 7". */
static int64_t gpu_coordinate(const struct event *event, enum field argument, enum field row)
{
    int64_t value = event_integer(event, argument);
    if (value != UNKNOWN || event_has(event, ARG_HOST_PROCESS))
        return value;
    struct slice name = slice_trim(event_raw(event, row));
    const char *space = memrchr(name.start, ' ', name.length);
    return parse_whole_number(space ? slice_between(space + 1, slice_end(name)) : name);
}

struct span {
    int64_t start;
    int64_t end;
};

/*
 * PyTorch's newer profiler, Cuspy, calls every copy "Memcpy" and gives the details as arguments.
 * This makes the name that Kineto gives the same copy, such as "Memcpy HtoD (Pageable -> Device)".
 */
static string_id name_copy(struct batch *batch, const struct event *event)
{
    struct text *name = &batch->scratch;
    /* Cuspy gives CUPTI's code where it has no word for the kind. */
    int64_t code = event_integer(event, ARG_COPY_KIND);
    text_truncate(name, 0);
    text_add(name, "Memcpy ");
    text_add_slice(name, code == UNKNOWN ? event_raw(event, ARG_COPY_KIND)
                                         : slice_of(cupti_copy_kind(code)->brief));
    for (enum field end = ARG_SOURCE_KIND; end <= ARG_DESTINATION_KIND; end++) {
        text_add(name, end == ARG_SOURCE_KIND ? " (" : " -> ");
        size_t first = name->length;
        text_add_slice(name,
                       event_raw(event, end).length ? event_raw(event, end) : slice_of("unknown"));
        if (!name->failed && name->bytes[first] >= 'a' && name->bytes[first] <= 'z')
            name->bytes[first] -= 'a' - 'A';
    }
    text_add(name, ")");
    batch->records.strings.failed |= name->failed;
    return pool_add(&batch->records.strings, text_slice(name));
}

static gtl_error *add_op(struct batch *batch, const struct event *event, enum op_kind kind,
                         struct span span)
{
    bool has_copy_kind = kind == OP_COPY && event_has(event, ARG_COPY_KIND);
    struct gpu_op op = new_gpu_op(kind, has_copy_kind ? name_copy(batch, event)
                                                      : batch_string(batch, event, FIELD_NAME));
    op.start = span.start;
    op.end = span.end;
    op.correlation = event_integer(event, ARG_CORRELATION);
    op.stream = gpu_coordinate(event, ARG_STREAM, FIELD_TID);
    op.process = find_row(batch, &batch->gpu_row, event,
                          event_has(event, ARG_HOST_PROCESS) ? ARG_HOST_PROCESS : ARG_RANK);
    int64_t device = gpu_coordinate(event, ARG_DEVICE, FIELD_PID);
    op.device = profile_device(&batch->records, device < 0 ? UNKNOWN : device);
    if (kind == OP_KERNEL)
        op.config = config_of(batch, event);
    else if (event_integer(event, ARG_BYTES) >= 0)
        op.bytes = event_integer(event, ARG_BYTES);
    if (kind == OP_COPY)
        describe_copy(&op, event_has(event, ARG_DIRECTION)
                               ? event_raw(event, ARG_DIRECTION)
                               : profile_slice(&batch->records, op.name));
    op.is_pageable |= slice_is(event_raw(event, ARG_PAGEABLE), "true");
    op.attributes = batch_attributes(batch, event);
    CHECK_ALLOC(op.device != NO_INDEX && vec_push(&batch->records.ops, op));
    return NULL;
}

static gtl_error *add_call(struct batch *batch, const struct event *event, struct span span)
{
    string_id row = row_of(batch, event);
    int64_t rank = event_integer(event, ARG_RANK);
    if (!batch->marks.count || vec_last(&batch->marks)->caller != row ||
        vec_last(&batch->marks)->rank != rank)
        CHECK_ALLOC(vec_push(&batch->marks, (struct mark){MARK_CALLER, row, rank, span.start,
                                                          position_in(&batch->records)}));
    if (needs_unread_calls(batch->parts))
        CHECK_ALLOC(add_unread_call(&batch->records, event_raw(event, FIELD_NAME),
                                    event_integer(event, ARG_CORRELATION), UNKNOWN));
    if (!(batch->parts & PART_CALLS))
        return NULL;
    struct api_call call = {span.start, span.end, event_integer(event, ARG_CORRELATION),
                            batch_string(batch, event, FIELD_NAME), row};
    CHECK_ALLOC(vec_push(&batch->records.calls, call));
    if (event_has(event, ARG_KERNEL) && batch->parts & PART_RANGES)
        CHECK_ALLOC(vec_push(&batch->records.stated_launches,
                             (struct stated_launch){call.correlation, call.end - call.start,
                                                    batch_string(batch, event, ARG_KERNEL),
                                                    config_of(batch, event)}));
    return event_has(event, ARG_SYNCS) && batch->parts & PART_SYNCS
               ? batch_add_exported_syncs(batch, event_raw(event, ARG_SYNCS))
               : NULL;
}

static gtl_error *add_range(struct batch *batch, const struct event *event, unsigned kind,
                            struct span span)
{
    int64_t forward_thread = event_integer(event, ARG_FORWARD_THREAD);
    struct range range = {
        .start = span.start,
        .end = span.end,
        .name = batch_string(batch, event, FIELD_NAME),
        .domain = batch_string(batch, event, ARG_DOMAIN),
        .thread = row_of(batch, event),
        .sequence = sequence_of(event_integer(event, ARG_SEQUENCE)),
        .kind = (uint8_t)kind,
        .is_backward = forward_thread > 0,
        .forward_thread = (uint8_t)(forward_thread > 0 ? forward_thread - 1 : 0),
        .is_open = slice_is(event_raw(event, ARG_FINISHED), "false"),
        .ended_on_other_thread = event_has(event, ARG_OTHER_THREAD),
        .is_task = event_has(event, ARG_TASK),
        .is_filed_as_operator = kind == RANGE_ANNOTATION &&
                                slice_is(event_raw(event, FIELD_CATEGORY), "Operator") &&
                                !slice_starts_with(event_raw(event, FIELD_NAME), STEP_NAME),
    };
    if (kind == RANGE_OPERATOR && batch->parts & PART_SHAPES)
        range.detail = batch_string(batch, event, ARG_SHAPES);
    notes_count(&batch->records.notes, NOTE_OPEN_RANGE, range.is_open);
    range.attributes = batch_attributes(batch, event);
    range.has_stack = kind != RANGE_ANNOTATION &&
                      get_attribute(&batch->records, range.attributes, ATTRIBUTE_STACK) > 0;
    CHECK_ALLOC(vec_push(&batch->records.ranges, range));
    if (range.thread == batch->backward_row || !range.is_backward)
        return NULL;
    batch->backward_row = range.thread;
    return add_row_note(batch, event, ROW_RUNS_BACKWARD);
}

/* In 2021, record_function ranges had the category of operators. */
static unsigned old_operator_kind(struct batch *batch, const struct event *event)
{
    struct slice name = event_raw(event, FIELD_NAME);
    bool has_shapes =
        json_respell(event_raw(event, ARG_SHAPES), &batch->scratch).length > strlen("[]");
    batch->has_shapes |= has_shapes;
    if (memchr(name.start, '#', name.length))
        return RANGE_ANNOTATION;
    bool is_builtin = slice_starts_with(name, "aten::") || slice_starts_with(name, "autograd::") ||
                      event_integer(event, ARG_FORWARD_THREAD) > 0;
    return has_shapes || is_builtin ? RANGE_OPERATOR : RANGE_UNDECIDED;
}

static gtl_error *add_loose_event(struct batch *batch, const struct event *event,
                                  enum loose_kind kind, struct span span)
{
    bool is_onnx = kind != LOOSE_BY_ROW;
    struct loose_event loose = {
        .start = span.start,
        .end = span.end,
        .correlation = event_integer(event, ARG_CORRELATION),
        .stream = event_integer(event, ARG_STREAM),
        .step = event_integer(event, ARG_ATTRIBUTES + ATTRIBUTE_STEP),
        .name = batch_string(batch, event, FIELD_NAME),
        .details = batch_string(batch, event, is_onnx ? ARG_NODE_TYPE : ARG_XLA_DETAILS),
        .owner = batch_string(batch, event, is_onnx ? ARG_NODE : ARG_XLA_OP),
        .thread = row_of(batch, event),
        .kind = (uint8_t)kind,
    };
    CHECK_ALLOC(vec_push(&batch->loose_events, loose));
    return NULL;
}

/* ONNX Runtime gives its kernels and copies one category, and the pid -1 in place of a GPU. */
static bool is_onnx_work(const struct event *event)
{
    return !event_has(event, ARG_DEVICE) && slice_is(event_raw(event, FIELD_CATEGORY), "Kernel") &&
           (event_has(event, ARG_NODE_TYPE) || event_integer(event, FIELD_PID) == -1);
}

static gtl_error *add_by_kind(struct batch *batch, const struct event *event, enum event_kind kind,
                              struct span span)
{
    bool wants_ranges = batch->parts & PART_RANGES;
    struct slice name = event_raw(event, FIELD_NAME);
    switch (kind) {
    case EVENT_OPERATOR:
        return wants_ranges ? add_range(batch, event, RANGE_OPERATOR, span) : NULL;
    case EVENT_OLD_OPERATOR:
        return wants_ranges ? add_range(batch, event, old_operator_kind(batch, event), span) : NULL;
    case EVENT_ANNOTATION:
        return wants_ranges ? add_range(batch, event, RANGE_ANNOTATION, span) : NULL;
    case EVENT_FRAME:
        batch->records.has_unread_frames = !(batch->parts & PART_FRAMES);
        return batch->parts & PART_FRAMES ? add_range(batch, event, RANGE_FRAME, span) : NULL;
    case EVENT_ONNX_NODE:
        if (!event_has(event, ARG_NODE_TYPE) ||
            any_pattern_matches("*_fence_before|*_fence_after", name))
            return NULL;
        return add_loose_event(batch, event, LOOSE_ONNX_NODE, span);
    case EVENT_MTIA_CALL:
        /* This one is on the device's row, and repeats the host's synchronizeStream. */
        return slice_is(name, "synchronize") ? NULL : add_call(batch, event, span);
    case EVENT_CALL:
        return add_call(batch, event, span);
    case EVENT_GRAPH:
        return add_op(batch, event, OP_GRAPH, span);
    case EVENT_COPY:
        return add_op(batch, event, OP_COPY, span);
    case EVENT_FILL:
        return add_op(batch, event, OP_FILL, span);
    case EVENT_MTIA:
        if (slice_is(name, "event_wait") || slice_is(name, "event_record"))
            return NULL;
        return add_op(batch, event, slice_starts_with(name, "dma") ? OP_COPY : OP_KERNEL, span);
    default:
        return is_onnx_work(event) ? add_loose_event(batch, event, LOOSE_ONNX_WORK, span)
                                   : add_op(batch, event, OP_KERNEL, span);
    }
}

static gtl_error *note_damage(struct batch *batch, const struct event *event, const char *fault)
{
    struct slice name = event_raw(event, FIELD_NAME);
    notes_add(&batch->records.notes, NOTE_DAMAGED_EVENT, 1, "'%.*s' has %s",
              (int)min_size(name.length, 60), name.start, fault);
    return NULL;
}

static enum event_kind find_kind(struct batch *batch, struct slice category)
{
    if (!category.length || category.length > LONGEST_KNOWN_CATEGORY)
        return kind_of_category(category);
    size_t hash = 3 * category.length + (uint8_t)slice_end(category)[-1];
    struct known_category *known = &batch->categories[hash % COUNT_OF(batch->categories)];
    if (known->length != category.length ||
        !starts_with_literal(category.start, known->name, category.length)) {
        memcpy(known->name, category.start, category.length);
        known->length = (uint8_t)category.length;
        known->kind = (uint8_t)kind_of_category(category);
    }
    return known->kind;
}

static gtl_error *add_slice(struct batch *batch, const struct event *event)
{
    struct notes *notes = &batch->records.notes;
    struct slice category = event_raw(event, FIELD_CATEGORY);
    enum event_kind kind = find_kind(batch, category);
    /* pandas writes null for a category that is absent. */
    if (kind == EVENT_UNKNOWN && slice_is(category, "null"))
        category.length = 0;
    if (kind == EVENT_UNKNOWN && category.length) {
        if (!event_has(event, FIELD_START))
            return note_damage(batch, event, "no time");
        notes_add(notes, NOTE_UNKNOWN_EVENT, 1, "category '%.*s'",
                  (int)min_size(category.length, 60), category.start);
        return NULL;
    }
    batch->recognised++;
    if (kind == EVENT_WAIT || kind == EVENT_RECORD)
        return batch->parts & PART_SYNCS ? batch_add_sync(batch, event, kind == EVENT_RECORD)
                                         : NULL;
    if (kind == EVENT_COUNTER_RANGE)
        notes_add(notes, NOTE_NOT_KERNEL_TIME, 1, "hardware counters were recorded instead");
    if (kind == EVENT_COUNTER_RANGE || kind == EVENT_NOT_WORK)
        return NULL;

    struct span span = {parse_scaled(event_raw(event, FIELD_START), MICROSECONDS), 0};
    int64_t duration = parse_scaled(event_raw(event, FIELD_DURATION), MICROSECONDS);
    if (duration < 0 || __builtin_add_overflow(span.start, duration, &span.end) ||
        !is_valid_span(span.start, span.end))
        return note_damage(batch, event, "no valid time or duration");
    if (!event_has(event, FIELD_NAME))
        return note_damage(batch, event, "no name");
    if (!category.length)
        return add_loose_event(batch, event, LOOSE_BY_ROW, span);
    /* GPU operations are always loaded, so profile_finish takes their start into account. */
    if (kind < EVENT_KERNEL && (span.start || duration))
        batch->records.first_event = min_i64(batch->records.first_event, span.start);
    return add_by_kind(batch, event, kind, span);
}

static int64_t size_or_unknown(const struct event *event, enum field field)
{
    int64_t size = event_integer(event, field);
    return size < -TIME_LIMIT || size > TIME_LIMIT ? UNKNOWN : size;
}

static gtl_error *add_instant(struct batch *batch, const struct event *event)
{
    struct slice name = event_raw(event, FIELD_NAME);
    struct memory_event memory = {.is_failure = slice_is(name, "[OutOfMemory]"),
                                  .device = NO_INDEX};
    if (!memory.is_failure && !slice_is(name, "[memory]"))
        return slice_is(name, "Record Window End") ? mark_edge(batch) : NULL;
    batch->recognised++;
    memory.time = parse_scaled(event_raw(event, FIELD_START), MICROSECONDS);
    memory.bytes = size_or_unknown(event, ARG_BYTES);
    if (!is_valid_span(memory.time, memory.time) || (memory.bytes == UNKNOWN && !memory.is_failure))
        return note_damage(batch, event, "no valid time or size");
    batch->records.first_event = min_i64(batch->records.first_event, memory.time);
    if (!(batch->parts & PART_MEMORY))
        return NULL;
    memory.address = event_integer(event, ARG_ADDRESS);
    memory.allocated = size_or_unknown(event, ARG_ALLOCATED);
    memory.reserved = size_or_unknown(event, ARG_RESERVED);
    memory.thread = row_of(batch, event);
    if (event_integer(event, ARG_DEVICE_TYPE) > 0) {
        memory.device = profile_device(&batch->records, event_integer(event, ARG_DEVICE));
        CHECK_ALLOC(memory.device != NO_INDEX);
    }
    CHECK_ALLOC(vec_push(&batch->records.memory_events, memory));
    return NULL;
}

static gtl_error *add_counter(struct batch *batch, const struct event *event)
{
    if (!(batch->parts & PART_SAMPLES) || !slice_is(event_raw(event, FIELD_CATEGORY), "sample"))
        return NULL;
    struct loose_sample sample = {parse_scaled(event_raw(event, FIELD_START), MICROSECONDS),
                                  parse_real(event_raw(event, ARG_VALUE)),
                                  batch_string(batch, event, FIELD_NAME), row_of(batch, event)};
    /* A sample from before time zero is exported at 0, with how early it was as its duration. */
    if (!sample.time && event_has(event, FIELD_DURATION))
        sample.time = -max_i64(parse_scaled(event_raw(event, FIELD_DURATION), MICROSECONDS), 0);
    if (sample.metric && is_valid_span(sample.time, sample.time))
        CHECK_ALLOC(vec_push(&batch->samples, sample));
    return NULL;
}

gtl_error *batch_add_event(struct batch *batch, const struct event *event)
{
    struct slice phase = event_raw(event, FIELD_PHASE);
    struct slice name = event_raw(event, FIELD_NAME);
    switch (phase.length == 1 ? phase.start[0] : '?') {
    case 'X':
        return add_slice(batch, event);
    case 'i':
    case 'I':
        return add_instant(batch, event);
    case 'C':
        return add_counter(batch, event);
    case 'M':
        if (event_has(event, ARG_ROW_FACTS))
            return add_row_note(batch, event, ROW_OF_EXPORT);
        if (slice_is(name, "thread_name"))
            return add_row_note(batch, event, ROW_THREAD_NAME);
        if (!slice_is(name, "process_name"))
            return NULL;
        TRY(mark_edge(batch));
        return add_row_note(batch, event, ROW_PROCESS_NAME);
    case 'B':
    case 'b':
        notes_add(&batch->records.notes, NOTE_UNKNOWN_EVENT, 1, "begin and end pairs");
        return NULL;
    case '?':
        return event->present[0] ? note_damage(batch, event, "no phase") : NULL;
    default:
        return NULL; /* flows repeat what correlation ids say */
    }
}
