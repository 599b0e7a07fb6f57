/*
 * This file decodes a report's batches of events and samples. Several threads unpack a batch each,
 * and turn its events into rows with the columns of an export. One thread at a time then gives the
 * rows to the functions that take an export's.
 */
#include <stdlib.h>

#include "base/pipeline.h"
#include "read/nsys/report.h"

#define LARGEST_BATCH (64 * MIB) /* real ones have under 2 MB */
#define MOST_ITEMS 100000        /* real ones have 7,000 */
#define LAST_KNOWN_TYPE 154
#define CALL_SAMPLING 61 /* a prime, so that it keeps in step with no loop */
#define MAPPED_FIELDS 24
#define WIDEST_ROW (KERNEL_CONFIG + 9)

enum body { NVTX_BODY = 102, GPU_BODY = 107, CALL_BODY, DIAGNOSTIC_BODY = 110, PROCESS_BODY = 113 };

enum row_kind {
    KERNEL,
    COPY,
    FILL,
    GRAPH,
    WAIT,
    EVENT_RECORD,
    CALL,
    SAMPLED_CALL,
    NVTX,
    DIAGNOSTIC,
    PROCESS,
    SAMPLE,
    ROW_KINDS
};

/* A map gives the column of each field, by its number. Fields that it lacks are passed over. */
typedef struct column_of_field {
    uint8_t column;
    enum __attribute__((packed)) { UNMAPPED, NUMBER, STRING_ID, TEXT } type;
} field_map[MAPPED_FIELDS];

/* The class of a record is needed only here, so it goes into a spare cell after the row. */
enum { OP_CLASS = WIDEST_ROW, CALL_CLASS = WIDEST_ROW };

static const field_map op_fields = {
    [1] = {OP_START, NUMBER},  [2] = {OP_END, NUMBER},    [3] = {OP_CORRELATION, NUMBER},
    [4] = {OP_DEVICE, NUMBER}, [6] = {OP_STREAM, NUMBER}, [7] = {OP_CLASS, NUMBER},
    [8] = {OP_PROCESS, NUMBER}};

/* clang-format off */
#define CALL_FIELDS \
    {[1] = {CALL_START, NUMBER}, [2] = {CALL_END, NUMBER}, [3] = {CALL_CORRELATION, NUMBER}, \
     [6] = {CALL_CLASS, NUMBER}, [7] = {CALL_NAME, STRING_ID}, [8] = {CALL_RESULT, NUMBER}, \
     [13] = {CALL_THREAD, NUMBER}}
/* clang-format on */

static gtl_error *take_process(void *context, const struct db_value *row);
static gtl_error *take_sample(void *context, const struct db_value *row);

static const struct row_type {
    row_fn *take;  /* its context is the report's reader, which starts with the export's */
    unsigned part; /* 0 if it is always read */
    size_t width;
    int64_t gpu_class;
    uint64_t details; /* the field of a GPU record that holds them */
    field_map fields; /* of the details, or else of the body */
} row_types[ROW_KINDS] = {
    [KERNEL] = {take_kernel,
                PART_OPS,
                WIDEST_ROW,
                3,
                101,
                {[1] = {KERNEL_NAMES, STRING_ID},
                 [3] = {KERNEL_NAMES + 1, STRING_ID},
                 [2] = {KERNEL_NAMES + 2, STRING_ID},
                 [10] = {KERNEL_CONFIG, NUMBER},
                 [11] = {KERNEL_CONFIG + 1, NUMBER},
                 [12] = {KERNEL_CONFIG + 2, NUMBER},
                 [13] = {KERNEL_CONFIG + 3, NUMBER},
                 [14] = {KERNEL_CONFIG + 4, NUMBER},
                 [15] = {KERNEL_CONFIG + 5, NUMBER},
                 [21] = {KERNEL_CONFIG + 6, NUMBER},
                 [16] = {KERNEL_CONFIG + 7, NUMBER},
                 [17] = {KERNEL_CONFIG + 8, NUMBER}}},
    [COPY] = {take_copy,
              PART_OPS,
              COPY_DESTINATION + 1,
              1,
              102,
              {[1] = {OP_BYTES, NUMBER},
               [2] = {COPY_KIND, NUMBER},
               [4] = {COPY_SOURCE, NUMBER},
               [5] = {COPY_DESTINATION, NUMBER}}},
    [FILL] = {take_fill, PART_OPS, OP_BYTES + 1, 2, 103, {[1] = {OP_BYTES, NUMBER}}},
    [GRAPH] = {take_graph, PART_OPS, GRAPH_ID + 1, 7, 107, {[1] = {GRAPH_ID, NUMBER}}},
    [WAIT] = {take_wait,
              PART_SYNCS,
              SYNC_USE + 1,
              5,
              105,
              {[1] = {SYNC_EVENT, NUMBER}, [3] = {SYNC_USE, NUMBER}}},
    [EVENT_RECORD] = {take_event_record,
                      PART_SYNCS,
                      SYNC_USE + 1,
                      6,
                      106,
                      {[1] = {SYNC_EVENT, NUMBER}, [2] = {SYNC_USE, NUMBER}}},
    [CALL] = {take_call, PART_CALLS, CALL_RESULT + 1, .fields = CALL_FIELDS},
    [SAMPLED_CALL] = {take_sampled_call, 0, CALL_RESULT + 1, .fields = CALL_FIELDS},
    [NVTX] = {take_nvtx_event, PART_RANGES, NVTX_DOMAIN + 1,
              .fields = {[1] = {NVTX_TYPE, NUMBER},
                         [2] = {NVTX_START, NUMBER},
                         [10] = {NVTX_END, NUMBER},
                         [9] = {NVTX_THREAD, NUMBER},
                         [11] = {NVTX_END_THREAD, NUMBER},
                         [13] = {NVTX_DOMAIN, NUMBER},
                         [7] = {NVTX_TEXT, TEXT},
                         [12] = {NVTX_TEXT_ID, STRING_ID}}},
    [DIAGNOSTIC] = {take_diagnostic, 0, 2, .fields = {[3] = {0, NUMBER}, [4] = {1, TEXT}}},
    [PROCESS] = {take_process, 0, 2, .fields = {[2] = {0, NUMBER}, [13] = {1, STRING_ID}}},
    [SAMPLE] = {take_sample, PART_SAMPLES, 3,
                .fields = {[1] = {0, NUMBER}, [2] = {1, NUMBER}, [3] = {2, TEXT}}},
};

struct batch {
    const struct report_reader *reader;
    struct packed_frame frame;
    VEC(char) room;             /* the rows' text points into it */
    VEC(struct db_value) cells; /* the rows, one after another */
    VEC(uint8_t) kinds;         /* by row */
    VEC(int64_t) gpu_users;     /* global pids, with repeats */
    int64_t events, samples, unknown;
    int64_t next_sampled, sampling; /* a call is sampled once in `sampling` events */
    bool is_damaged;
};

struct decoder {
    struct report_reader *reader;
    struct frames left;
    struct batch *batches;
    size_t window;
    int64_t events, samples;
};

static gtl_error *take_process(void *context, const struct db_value *row)
{
    struct report_reader *reader = context;
    CHECK_ALLOC(
        row[1].type == DB_NULL ||
        intmap_set(&reader->environments, pid_of(db_integer(row[0])), (uint32_t)row[1].integer));
    return NULL;
}

/* Values are little-endian, as are the machines that we run on. */
static double value_of(const struct sampled_field *field, const char *sample)
{
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {0};
    unsigned unused_bits = 64 - 8 * field->size;
    memcpy(&value, sample + field->offset, field->size);
    return field->type == UNSIGNED_FIELD ? (double)value.bits
           : field->type == SIGNED_FIELD
               ? (double)((int64_t)(value.bits << unused_bits) >> unused_bits)
           : field->type == FLOAT_FIELD ? value.single
                                        : value.real;
}

static gtl_error *take_sample(void *context, const struct db_value *row)
{
    struct report_reader *reader = context;
    struct slice bytes = db_text(row[2]);
    uint32_t first = intmap_get(&reader->first_field, db_integer(row[0]));
    if (first == NO_INDEX)
        return NULL;
    for (const struct sampled_field *field = &reader->fields.items[first]; field->track != NO_INDEX;
         field++) {
        if ((size_t)field->offset + field->size > bytes.length)
            return not_understood("a sample is shorter than its type");
        /* Fields may overlap, so one batch can hold far more values than bytes. */
        if (++reader->values % (1 << 20) == 0)
            TRY(request_advance(reader->request, 0));
        TRY(add_metric_sample(&reader->nsys, field->track, db_integer(row[1]),
                              value_of(field, bytes.start)));
    }
    return NULL;
}

static ALWAYS_INLINE void put_field(struct batch *batch, const field_map map,
                                    const struct wire_field *field, struct db_value *row)
{
    if (field->number >= MAPPED_FIELDS || map[field->number].type == UNMAPPED)
        return;
    struct column_of_field place = map[field->number];
    if (field->type == WIRE_VARINT &&
        (place.type == NUMBER ||
         (place.type == STRING_ID && field->integer < batch->reader->nsys.strings.count))) {
        row[place.column].integer = (int64_t)field->integer;
        row[place.column].type = DB_INTEGER;
    } else if (place.type == TEXT && field->type == WIRE_BYTES) {
        row[place.column] = db_text_of(message_bytes(field->content));
    } else {
        batch->is_damaged = true;
    }
}

static ALWAYS_INLINE void put_fields(struct batch *batch, const field_map map,
                                     struct message message, struct db_value *row)
{
    for (struct wire_field field; next_field(&message, &field);)
        put_field(batch, map, &field, row);
}

static bool is_wanted(const struct batch *batch, enum row_kind kind)
{
    return !row_types[kind].part || batch->reader->parts & row_types[kind].part;
}

/* Returns an empty row after the last one, which keep_row makes part of the batch. */
static ALWAYS_INLINE struct db_value *begin_row(struct batch *batch, size_t width)
{
    struct db_value *row = batch->cells.items + batch->cells.count;
    for (size_t i = 0; i < width; i++)
        row[i].type = DB_NULL;
    row[WIDEST_ROW].type = DB_NULL;
    return row;
}

static void keep_row(struct batch *batch, enum row_kind kind)
{
    batch->kinds.items[batch->kinds.count++] = (uint8_t)kind;
    batch->cells.count += row_types[kind].width;
}

static ALWAYS_INLINE void decode_plainly(struct batch *batch, enum row_kind kind,
                                         struct message body)
{
    if (!is_wanted(batch, kind))
        return;
    struct db_value *row = begin_row(batch, row_types[kind].width);
    put_fields(batch, row_types[kind].fields, body, row);
    /* The other classes of call are those of the system, and the profiler's overhead. */
    int64_t class = db_integer(row[CALL_CLASS]);
    if ((kind != CALL && kind != SAMPLED_CALL) || class == 0 || class == 1 || class == 13 ||
        class == 67)
        keep_row(batch, kind);
}

/* Returns false when out of memory. */
static bool decode_gpu_record(struct batch *batch, uint64_t type, struct message body)
{
    enum { NEEDED_FIELDS = 0x1fe };
    struct db_value *row = begin_row(batch, WIDEST_ROW);
    struct wire_field details = {0};
    unsigned seen = 0;
    for (struct wire_field field; next_field(&body, &field);) {
        seen |= field.number < 32 ? 1U << field.number : 0;
        put_field(batch, op_fields, &field, row);
        if (field.number > 100 && field.number <= 107 && field.type == WIRE_BYTES)
            details = field;
    }
    enum row_kind kind = KERNEL;
    while (kind <= EVENT_RECORD && row_types[kind].gpu_class != db_integer(row[OP_CLASS]))
        kind++;
    /* Memory use, page faults and pools come in this body too, and are no work. */
    batch->unknown +=
        kind > EVENT_RECORD && type != 117 && type != 119 && type != 120 && type != 129;
    if (kind > EVENT_RECORD)
        return true;
    if ((seen & NEEDED_FIELDS) != NEEDED_FIELDS || details.number != row_types[kind].details) {
        batch->is_damaged = true;
    } else if (is_wanted(batch, kind)) {
        put_fields(batch, row_types[kind].fields, details.content, row);
        keep_row(batch, kind);
    }
    int64_t process = db_integer(row[OP_PROCESS]);
    return kind > GRAPH || (batch->gpu_users.count && *vec_last(&batch->gpu_users) == process) ||
           vec_push(&batch->gpu_users, process);
}

/* The body decides what an event is, as in the export. Its type only has to agree. */
static gtl_error *decode_event(struct batch *batch, struct message event)
{
    struct wire_field head = {0};
    struct wire_field body = {0};
    size_t bodies = 0;
    for (struct wire_field field; next_field(&event, &field);) {
        bodies += field.number != 1;
        if (field.number == 1)
            head = field;
        else
            body = field;
    }
    uint64_t type = head.integer;
    bool is_gpu_work = type == 79 || type == 80 || type == 130 || type == 142;
    if (!head.number || head.type != WIRE_VARINT || bodies != 1 || body.type != WIRE_BYTES ||
        (is_gpu_work && body.number != GPU_BODY) ||
        ((type == 59 || type == 60) && body.number != NVTX_BODY))
        return not_understood("an event has an unknown form");
    if (body.number == GPU_BODY) {
        CHECK_ALLOC(decode_gpu_record(batch, type, body.content));
    } else if (body.number == CALL_BODY) {
        decode_plainly(batch, CALL, body.content);
        if (batch->events >= batch->next_sampled) {
            batch->next_sampled = batch->events + batch->sampling;
            decode_plainly(batch, SAMPLED_CALL, body.content);
        }
    } else if (body.number == NVTX_BODY) {
        decode_plainly(batch, NVTX, body.content);
    } else if (body.number == DIAGNOSTIC_BODY || body.number == PROCESS_BODY) {
        decode_plainly(batch, body.number == PROCESS_BODY ? PROCESS : DIAGNOSTIC, body.content);
    } else {
        batch->unknown += type > LAST_KNOWN_TYPE;
    }
    return NULL;
}

static gtl_error *claim_batch(void *context, size_t item, bool *is_last)
{
    struct decoder *decoder = context;
    TRY(next_packed_frame(&decoder->reader->file, &decoder->left, LARGEST_BATCH,
                          &decoder->batches[item % decoder->window].frame));
    *is_last = decoder->left.at == decoder->left.end;
    return NULL;
}

static gtl_error *decode_batch(void *context, size_t item)
{
    const struct decoder *decoder = context;
    struct batch *batch = &decoder->batches[item % decoder->window];
    struct slice content;
    batch->reader = decoder->reader;
    batch->cells.count = batch->kinds.count = batch->gpu_users.count = 0;
    batch->events = batch->samples = batch->unknown = 0;
    batch->next_sampled = needs_unread_calls(decoder->reader->nsys.parts) ? 0 : INT64_MAX;
    batch->sampling = item < 2 ? 1 : CALL_SAMPLING;
    CHECK_ALLOC(vec_reserve(&batch->room, batch->frame.size + batch->frame.unpacked_size));
    /* 2 MiB is one huge page, which costs far less than growing through many small ones. */
    CHECK_ALLOC(batch->frame.unpacked_size < 128 * KIB ||
                vec_reserve(&batch->cells, 2 * MIB / sizeof *batch->cells.items));
    TRY(unpack_frame(&decoder->reader->file, batch->frame, batch->room.items, &content));
    struct message items = message_of(content, &batch->is_damaged);
    for (struct wire_field field; next_field(&items, &field);) {
        if (field.number > 2 || field.type != WIRE_BYTES ||
            batch->events + batch->samples == MOST_ITEMS)
            return not_understood("a batch has an unknown form");
        CHECK_ALLOC(vec_reserve(&batch->cells, 2 * WIDEST_ROW) && vec_reserve(&batch->kinds, 2));
        ++*(field.number == 1 ? &batch->events : &batch->samples);
        if (field.number == 1)
            TRY(decode_event(batch, field.content));
        else
            decode_plainly(batch, SAMPLE, field.content);
    }
    return batch->is_damaged ? not_understood("an event is damaged, or has an unknown form") : NULL;
}

static gtl_error *take_batch(void *context, size_t item)
{
    struct decoder *decoder = context;
    struct report_reader *reader = decoder->reader;
    const struct batch *batch = &decoder->batches[item % decoder->window];
    const struct db_value *row = batch->cells.items;
    for (size_t i = 0; !reader->only_checks && i < batch->kinds.count; i++) {
        const struct row_type *type = &row_types[batch->kinds.items[i]];
        TRY(type->take(reader, row));
        row += type->width;
    }
    for (size_t i = 0; i < batch->gpu_users.count; i++) {
        int64_t pid = pid_of(batch->gpu_users.items[i]);
        CHECK_ALLOC(
            intmap_get(&reader->gpu_pid_index, pid) != NO_INDEX ||
            (intmap_set(&reader->gpu_pid_index, pid, 0) && vec_push(&reader->gpu_pids, pid)));
    }
    notes_count(&reader->nsys.profile->notes, NOTE_UNKNOWN_EVENT, batch->unknown);
    decoder->events += batch->events;
    decoder->samples += batch->samples;
    return request_advance(reader->request, batch->frame.size);
}

gtl_error *read_batches(struct report_reader *reader)
{
    size_t threads = max_size(reader->request->threads, 1);
    struct decoder decoder = {reader, reader->file.batches, .window = 2 * threads - 1};
    CHECK_ALLOC(decoder.batches = calloc(decoder.window, sizeof *decoder.batches));
    gtl_error *error =
        decoder.left.at == decoder.left.end
            ? NULL
            : pipeline_run(&(struct pipeline){&decoder, SIZE_MAX, threads, decoder.window,
                                              claim_batch, decode_batch, take_batch});
    for (struct batch *batch = decoder.batches; batch < decoder.batches + decoder.window; batch++) {
        vec_free(&batch->room);
        vec_free(&batch->cells);
        vec_free(&batch->kinds);
        vec_free(&batch->gpu_users);
    }
    free(decoder.batches);
    TRY(error);
    if (decoder.events != integer_at(reader->file.index, 1, 0) ||
        decoder.samples != integer_at(reader->file.index, 15, 0))
        return not_understood("it does not hold as many events as its index says");
    return NULL;
}
