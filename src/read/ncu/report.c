/*
 * This file reads Nsight Compute's reports. After "NVR" and a zero byte, each item is a 32-bit
 * length and a protobuf message. The first is the file's header. Blocks follow, each a header and a
 * payload of sources and results. Sessions and sources, which are private, are never decoded.
 */
#include <endian.h>

#include "read/common/protobuf.h"
#include "read/ncu/ncu.h"

#define NEWEST_VERSION 7
#define LARGEST_ITEM (256 * MIB)
#define CHUNK (256 * KIB)
#define MOST_STRINGS (1 << 20)

/* The numbers of the fields, as in NVIDIA's ProfilerReport.proto. */
enum { SOURCES = 1, RESULTS, STRINGS = 4, PAYLOAD, PROCESS, RANGES, COMMAND_LISTS, GRAPHS };
enum { MANGLED = 5, FUNCTION, DEMANGLED, GRID = 10, BLOCK, METRIC = 13, STREAM = 23 };
enum { METRIC_NAME = 1, METRIC_VALUE };
enum { STRING_VALUE = 1, FLOAT_VALUE, DOUBLE_VALUE, UINT32_VALUE, UINT64_VALUE };

/* A string is a counter's index once a result has used it, or one of these. */
enum { UNUSED = -1, UNWANTED = -2, GPU_NAME = -3 };

struct string {
    string_id text;
    int32_t counter;
};

struct held_result {
    int64_t pid;
    struct slice bytes;
};

struct report {
    struct launches launches;
    const struct read_request *request;
    struct source *source;
    struct text buffer;
    size_t used;     /* bytes of the buffer */
    uint64_t offset; /* of the next byte, in the unpacked report */
    uint64_t reported;
    bool is_cut;
    struct pool texts;
    VEC(struct string) strings;   /* of all blocks so far */
    VEC(struct held_result) held; /* these use strings of a later block */
    struct arena arena;
    int64_t other_results;
};

/* Gives the next `size` bytes, which are valid until the next call; or fewer at the end. */
static gtl_error *take_bytes(struct report *report, size_t size, struct slice *bytes)
{
    struct text *buffer = &report->buffer;
    for (bool has_more = true; has_more && buffer->length - report->used < size;) {
        text_drop(buffer, report->used);
        report->used = 0;
        size_t before = buffer->length;
        TRY(source_read(report->source, buffer, CHUNK));
        has_more = buffer->length > before;
        TRY(request_advance_to(report->request, source_position(report->source),
                               &report->reported));
    }
    *bytes = (struct slice){text_string(buffer) + report->used,
                            min_size(size, buffer->length - report->used)};
    report->used += bytes->length;
    report->offset += bytes->length;
    report->is_cut |= bytes->length < size;
    return NULL;
}

static gtl_error *skip_bytes(struct report *report, uint64_t size)
{
    struct slice bytes = slice_of("");
    for (; size && !report->is_cut; size -= bytes.length)
        TRY(take_bytes(report, min_size(size, CHUNK), &bytes));
    return NULL;
}

static gtl_error *take_length(struct report *report, uint32_t *length)
{
    struct slice bytes = slice_of("");
    TRY(take_bytes(report, sizeof *length, &bytes));
    *length = 0;
    memcpy(length, bytes.start, report->is_cut ? 0 : sizeof *length);
    *length = le32toh(*length);
    return NULL;
}

static gtl_error *take_item(struct report *report, struct slice *item)
{
    uint32_t length;
    TRY(take_length(report, &length));
    if (length > LARGEST_ITEM)
        return error_failed("byte %llu: the report is damaged, or has an item larger than the "
                            "limit of %zu MiB",
                            (unsigned long long)report->offset, LARGEST_ITEM / MIB);
    return take_bytes(report, length, item);
}

/* NaN for text. */
static double number_in(struct message value)
{
    struct wire_field field;
    float single;
    double real = NAN;
    if (!next_field(&value, &field))
        return NAN;
    if (field.type == WIRE_VARINT && (field.number == UINT32_VALUE || field.number == UINT64_VALUE))
        return (double)field.integer;
    if (field.number == FLOAT_VALUE && field.type == WIRE_FIXED32) {
        memcpy(&single, field.content.at, sizeof single);
        return single;
    }
    if (field.number == DOUBLE_VALUE && field.type == WIRE_FIXED64)
        memcpy(&real, field.content.at, sizeof real);
    return real;
}

static gtl_error *name_counter(struct report *report, struct string *string)
{
    struct slice name = pool_slice(&report->texts, string->text);
    uint32_t index;
    string->counter = slice_is(name, "device__attribute_display_name") ? GPU_NAME : UNWANTED;
    /* Like ncu, this leaves out the entries that only list other metrics. */
    if (string->counter == GPU_NAME || slice_starts_with(name, "breakdown:") ||
        slice_starts_with(name, "group:"))
        return NULL;
    TRY(find_counter(&report->launches, name, &index));
    struct counter *counter = &report->launches.counters.items[index];
    if (!counter->is_wanted)
        return NULL;
    counter->unit = pool_add_string(&report->launches.profile->strings, unit_of_metric(name));
    string->counter = (int32_t)index;
    return NULL;
}

static ALWAYS_INLINE gtl_error *read_metric(struct report *report, struct message metric,
                                            bool *lacks_string)
{
    struct launches *launches = &report->launches;
    struct wire_field name;
    struct message rest = metric;
    if (!find_field(&rest, METRIC_NAME, WIRE_VARINT, &name))
        name.integer = 0;
    if (name.integer >= report->strings.count) {
        *lacks_string = true;
        return NULL;
    }
    struct string *string = &report->strings.items[name.integer];
    if (string->counter == UNUSED)
        TRY(name_counter(report, string));
    if (string->counter == UNWANTED)
        return NULL;
    struct message value = child_at(metric, METRIC_VALUE);
    if (string->counter == GPU_NAME) {
        launches->current.gpu_name =
            profile_add_text(launches->profile, text_at(value, STRING_VALUE));
        return NULL;
    }
    double number = number_in(value);
    CHECK_ALLOC(give_value(launches, (uint32_t)string->counter, number, number, number));
    return NULL;
}

static void read_sizes(struct message message, int64_t sizes[3])
{
    for (uint64_t i = 0; i < 3; i++)
        sizes[i] = integer_at(message, i + 1, UNKNOWN);
}

/* With `may_hold`, a result that uses a string that has not come yet is kept for the end. */
static gtl_error *read_result(struct report *report, struct held_result result, bool may_hold)
{
    struct launches *launches = &report->launches;
    struct launch *launch = &launches->current;
    bool is_damaged = false;
    bool lacks_string = false;
    struct slice names[DEMANGLED + 1] = {{0}};
    struct wire_field field;
    TRY(start_launch(launches, slice_of("")));
    for (struct message message = message_of(result.bytes, &is_damaged);
         next_field(&message, &field);) {
        if (field.type == WIRE_VARINT && field.number == STREAM)
            launch->stream = (int64_t)field.integer;
        else if (field.type != WIRE_BYTES)
            continue;
        else if (field.number == METRIC)
            TRY(read_metric(report, field.content, &lacks_string));
        else if (field.number == GRID || field.number == BLOCK)
            read_sizes(field.content, field.number == GRID ? launch->grid : launch->block);
        else if (field.number >= MANGLED && field.number <= DEMANGLED)
            names[field.number] = message_bytes(field.content);
    }
    struct slice name = names[names[DEMANGLED].length  ? DEMANGLED
                              : names[FUNCTION].length ? FUNCTION
                                                       : MANGLED];
    bool is_whole = name.length && !is_damaged && !lacks_string;
    launch->name = is_whole ? profile_add_text(launches->profile, name) : 0;
    launch->pid = result.pid;
    if (lacks_string && !is_damaged && may_hold) {
        char *copy = arena_alloc(&report->arena, result.bytes.length);
        CHECK_ALLOC(copy);
        result.bytes.start = memcpy(copy, result.bytes.start, result.bytes.length);
        CHECK_ALLOC(vec_push(&report->held, result));
    } else if (!is_whole && !report->is_cut) {
        notes_count(&launches->profile->notes, NOTE_DAMAGED_EVENT, 1);
    }
    return finish_launch(launches);
}

static gtl_error *add_strings(struct report *report, struct message table)
{
    for (struct message text; next_child(&table, 1, &text);) {
        if (report->strings.count == MOST_STRINGS)
            return error_failed("it has more than the limit of %d strings", MOST_STRINGS);
        struct string string = {pool_add(&report->texts, message_bytes(text)), UNUSED};
        CHECK_ALLOC(string.text && vec_push(&report->strings, string));
    }
    return NULL;
}

/* Sets `*is_damaged` if the block does not fit its header, as no later one can then be found. */
static gtl_error *read_block(struct report *report, struct slice bytes, bool *is_damaged)
{
    struct message header = message_of(bytes, is_damaged);
    uint64_t sources = (uint64_t)integer_at(header, SOURCES, 0);
    uint64_t results = (uint64_t)integer_at(header, RESULTS, 0);
    uint64_t end = report->offset + (uint32_t)integer_at(header, PAYLOAD, 0);
    struct held_result result = {.pid = integer_at(child_at(header, PROCESS), 1, UNKNOWN)};
    for (uint64_t kind = RANGES; kind <= GRAPHS; kind++)
        report->other_results += (uint16_t)integer_at(header, kind, 0);
    TRY(add_strings(report, child_at(header, STRINGS)));
    *is_damaged |= !bytes.length;
    for (; !*is_damaged && !report->is_cut && (sources || results);
         *(sources ? &sources : &results) -= 1) {
        uint32_t length = 0;
        if (sources)
            TRY(take_length(report, &length));
        else
            TRY(take_item(report, &result.bytes));
        *is_damaged |= report->offset + length > end;
        if (!*is_damaged && !report->is_cut)
            TRY(sources ? skip_bytes(report, length) : read_result(report, result, true));
    }
    return *is_damaged ? NULL : skip_bytes(report, end - report->offset);
}

static gtl_error *read_blocks(struct report *report)
{
    struct notes *notes = &report->launches.profile->notes;
    struct slice item = slice_of("");
    bool is_damaged = false;
    TRY(skip_bytes(report, sizeof "NVR"));
    TRY(take_item(report, &item));
    int64_t version = integer_at(message_of(item, &is_damaged), 1, 0);
    if (version > NEWEST_VERSION)
        notes_add(notes, NOTE_NEWER_CAPTURE, 1, "its format has version %lld", (long long)version);
    uint64_t start = 0;
    while (!report->is_cut && !is_damaged) {
        start = report->offset;
        TRY(take_item(report, &item));
        if (!report->is_cut)
            TRY(read_block(report, item, &is_damaged));
    }
    report->is_cut &= report->offset != start || source_was_cut(report->source);
    notes->counts[NOTE_CUT] = report->is_cut;
    if (is_damaged && !report->is_cut)
        notes_add(notes, NOTE_DAMAGED_EVENT, 1, "the block at byte %llu, and all after it",
                  (unsigned long long)start);
    for (size_t i = 0; i < report->held.count; i++)
        TRY(read_result(report, report->held.items[i], false));
    if (report->other_results)
        notes_add(notes, NOTE_UNKNOWN_EVENT, report->other_results,
                  "results of whole ranges or graphs, which name no kernel");
    if (report->launches.count)
        return NULL;
    if (report->is_cut || notes->counts[NOTE_DAMAGED_EVENT])
        return error_failed("this Nsight Compute report is %s before its first kernel ends",
                            report->is_cut ? "cut short" : "damaged");
    return error_failed(report->other_results
                            ? "this Nsight Compute report measures only whole ranges or graphs; "
                              "ncu --replay-mode kernel measures kernels"
                            : "this Nsight Compute report holds no kernel");
}

gtl_error *read_ncu_report(const struct read_request *request, struct profile *profile)
{
    struct report report = {.request = request};
    gtl_error *error = launches_open(&report.launches, request, profile);
    if (!error)
        error = source_open(request->path, &report.source);
    if (!error)
        error = read_blocks(&report);
    launches_close(&report.launches);
    source_close(report.source);
    text_free(&report.buffer);
    pool_free(&report.texts);
    vec_free(&report.strings);
    vec_free(&report.held);
    arena_free(&report.arena);
    return error;
}
