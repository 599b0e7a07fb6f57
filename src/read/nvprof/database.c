/* This file reads .nvvp, .nvprof and .prof files: CUPTI's records in SQLite, timed from 1970. */
#include <endian.h>

#include "model/demangle.h"
#include "model/faults/unread_calls.h"
#include "read/common/copies.h"
#include "read/common/cupti.h"
#include "read/common/emit_nvtx.h"
#include "read/nvprof/nvprof.h"

struct reader {
    struct database *database;
    struct profile *profile;
    struct intmap strings;     /* by the file's id */
    struct intmap call_names;  /* by callback id, negated for the driver */
    struct intmap open_ranges; /* from marker id to an index in the profile's `ranges` */
    struct intmap devices;     /* by context */
    struct text scratch;
    uint32_t process; /* a file holds only one */
    bool is_driver;
    int64_t last_event;
};

#define scan(reader, table, take_row, ...) \
    scan_table((reader)->database, table, take_row, reader, __VA_ARGS__)

static string_id string_of(struct reader *reader, struct db_value id, const char *otherwise)
{
    uint32_t string = intmap_get(&reader->strings, db_integer(id));
    return string == NO_INDEX ? pool_add_string(&reader->profile->strings, otherwise) : string;
}

static gtl_error *take_string(void *context, const struct db_value *row)
{
    struct reader *reader = context;
    struct profile *profile = reader->profile;
    text_truncate(&reader->scratch, 0);
    add_demangled(&reader->scratch,
                  profile_slice(profile, profile_add_text(profile, db_text(row[1]))).start);
    CHECK_ALLOC(!reader->scratch.failed);
    CHECK_ALLOC(!reader->scratch.length ||
                intmap_set(&reader->strings, db_integer(row[0]),
                           profile_add_text(profile, text_slice(&reader->scratch))));
    return NULL;
}

static gtl_error *take_device(void *context, const struct db_value *row)
{
    enum { ID, NAME, UUID, MEMORY, SMS, MAJOR, MINOR };
    struct reader *reader = context;
    uint32_t index = profile_device(reader->profile, db_integer(row[ID]));
    CHECK_ALLOC(index != NO_INDEX);
    struct device *device = &reader->profile->devices.items[index];
    text_truncate(&reader->scratch, 0);
    for (size_t i = 0; i < db_text(row[UUID]).length; i++)
        text_printf(&reader->scratch, "%02x", (unsigned char)row[UUID].text[i]);
    device->name = string_of(reader, row[NAME], NULL);
    device->uuid = pool_add_string(&reader->profile->strings,
                                   reader->scratch.length ? reader->scratch.bytes : NULL);
    device->memory_bytes = db_integer(row[MEMORY]);
    set_device_limits(device, db_integer(row[SMS]), db_integer(row[MAJOR]), db_integer(row[MINOR]),
                      UNKNOWN);
    reader->profile->visible_gpus++;
    return NULL;
}

enum { START, END, DEVICE, STREAM, CORRELATION, OWN_COLUMNS };
#define OP_COLUMNS "start!", "end!", "deviceId", "streamId", "correlationId"

static gtl_error *add_op(struct reader *reader, const struct db_value *row, struct gpu_op op)
{
    op.start = db_integer(row[START]);
    op.end = db_integer(row[END]);
    if (!accept_span(reader->profile, "GPU activities", op.start, op.end))
        return NULL;
    op.correlation = db_integer(row[CORRELATION]);
    op.stream = db_integer(row[STREAM]);
    op.process = reader->process;
    op.device = profile_device(reader->profile, db_integer(row[DEVICE]));
    op.bytes = op.kind == OP_KERNEL || db_integer(row[OWN_COLUMNS]) < 0
                   ? UNKNOWN
                   : db_integer(row[OWN_COLUMNS]);
    reader->last_event = max_i64(reader->last_event, op.end);
    CHECK_ALLOC(op.device != NO_INDEX && vec_push(&reader->profile->ops, op));
    return NULL;
}

static gtl_error *take_kernel(void *context, const struct db_value *row)
{
    struct reader *reader = context;
    struct gpu_op op =
        new_gpu_op(OP_KERNEL, string_of(reader, row[OWN_COLUMNS], "[unnamed kernel]"));
    op.config = add_cupti_config(reader->profile, row + OWN_COLUMNS + 1);
    return add_op(reader, row, op);
}

static gtl_error *take_copy(void *context, const struct db_value *row)
{
    enum { KIND = OWN_COLUMNS + 1, SOURCE, DESTINATION };
    enum { PAGEABLE = 1 };
    struct reader *reader = context;
    const struct copy_kind *kind = cupti_copy_kind(db_integer(row[KIND]));
    char name[48];
    snprintf(name, sizeof name, "[CUDA memcpy %s]", kind->brief);
    struct gpu_op op = new_gpu_op(OP_COPY, pool_add_string(&reader->profile->strings, name));
    op.direction = (uint8_t)kind->direction;
    op.is_pageable =
        db_integer(row[SOURCE]) == PAGEABLE || db_integer(row[DESTINATION]) == PAGEABLE;
    return add_op(reader, row, op);
}

static gtl_error *take_fill(void *context, const struct db_value *row)
{
    struct reader *reader = context;
    return add_op(reader, row, cupti_fill(reader->profile));
}

/* Thread ids are unsigned, but stored with a sign. */
static uint32_t thread_of(struct reader *reader, int64_t pid, int64_t tid)
{
    reader->profile->processes.items[reader->process].pid = pid;
    return profile_thread(reader->profile, reader->process, (uint32_t)tid, (uint32_t)tid);
}

static gtl_error *take_call(void *context, const struct db_value *row)
{
    enum { CALLBACK = END + 1, PID, TID, CALL_CORRELATION, RESULT };
    struct reader *reader = context;
    struct profile *profile = reader->profile;
    int64_t callback = max_i64(db_integer(row[CALLBACK]), 0);
    int64_t key = reader->is_driver ? -callback : callback;
    struct api_call call = {db_integer(row[START]), db_integer(row[END]),
                            db_integer(row[CALL_CORRELATION]), intmap_get(&reader->call_names, key),
                            thread_of(reader, db_integer(row[PID]), db_integer(row[TID]))};
    if (call.name == NO_INDEX) {
        char unknown[48];
        struct slice name = cupti_call_name(reader->is_driver, callback);
        snprintf(unknown, sizeof unknown, "[%s call %lld]",
                 reader->is_driver ? "driver" : "runtime", (long long)callback);
        call.name = pool_add(&profile->strings, name.length ? name : slice_of(unknown));
        CHECK_ALLOC(intmap_set(&reader->call_names, key, call.name));
    }
    if (!accept_span(profile, "API calls", call.start, call.end))
        return NULL;
    if (db_integer(row[RESULT]) > 0)
        unlink_failed_call(profile, &call);
    reader->last_event = max_i64(reader->last_event, call.end);
    CHECK_ALLOC(call.thread != NO_INDEX && vec_push(&profile->calls, call));
    return NULL;
}

static gtl_error *take_sampled_call(void *context, const struct db_value *row)
{
    enum { CALLBACK, CALL_CORRELATION, RESULT };
    struct reader *reader = context;
    struct slice name = cupti_call_name(reader->is_driver, max_i64(db_integer(row[CALLBACK]), 0));
    CHECK_ALLOC(db_integer(row[RESULT]) > 0 ||
                add_unread_call(reader->profile, name, db_integer(row[CALL_CORRELATION]), UNKNOWN));
    return NULL;
}

static gtl_error *take_context(void *context, const struct db_value *row)
{
    struct reader *reader = context;
    uint32_t device = profile_device(reader->profile, db_integer(row[1]));
    CHECK_ALLOC(device != NO_INDEX && intmap_set(&reader->devices, db_integer(row[0]), device));
    return NULL;
}

static gtl_error *add_sync(struct reader *reader, const struct db_value *row, bool is_record)
{
    enum { CALL, CONTEXT, SYNC_STREAM, EVENT };
    /* A missing stream or event is stored as -1. */
    struct sync sync = {db_integer(row[CALL]),
                        db_integer(row[SYNC_STREAM]) < 0 ? UNKNOWN : db_integer(row[SYNC_STREAM]),
                        db_integer(row[EVENT]) < 0 ? UNKNOWN : db_integer(row[EVENT]),
                        UNKNOWN,
                        reader->process,
                        intmap_get(&reader->devices, db_integer(row[CONTEXT])),
                        is_record};
    CHECK_ALLOC(sync.device == NO_INDEX || vec_push(&reader->profile->syncs, sync));
    return NULL;
}

static gtl_error *take_sync(void *context, const struct db_value *row)
{
    return add_sync(context, row, false);
}

static gtl_error *take_record(void *context, const struct db_value *row)
{
    return add_sync(context, row, true);
}

static gtl_error *read_syncs(struct reader *reader)
{
    TRY(scan(reader, CUPTI_TABLE("CONTEXT"), take_context, "contextId", "deviceId"));
    TRY(scan(reader, CUPTI_TABLE("SYNCHRONIZATION"), take_sync, "correlationId", "contextId",
             "streamId", "cudaEventId"));
    return scan(reader, CUPTI_TABLE("CUDA_EVENT"), take_record, "correlationId", "contextId",
                "streamId", "eventId");
}

static uint32_t word_at(struct slice blob, size_t index)
{
    uint32_t word = 0;
    if (blob.length >= 4 * (index + 1))
        memcpy(&word, blob.start + 4 * index, sizeof word);
    return le32toh(word);
}

enum { FLAGS, TIME, MARKER, OBJECT, NAME, DOMAIN };
enum { STARTS_RANGE = 2, ENDS_RANGE = 4 };

static gtl_error *take_range_start(void *context, const struct db_value *row)
{
    struct reader *reader = context;
    struct profile *profile = reader->profile;
    int64_t time = db_integer(row[TIME]);
    if (!(db_integer(row[FLAGS]) & STARTS_RANGE) || !accept_span(profile, "markers", time, time))
        return NULL;
    struct range range = {.start = time,
                          .end = time,
                          .name = string_of(reader, row[NAME], "[unnamed range]"),
                          .domain = string_of(reader, row[DOMAIN], NULL),
                          .thread = thread_of(reader, word_at(db_text(row[OBJECT]), 0),
                                              word_at(db_text(row[OBJECT]), 1)),
                          .is_open = true};
    reader->last_event = max_i64(reader->last_event, time);
    CHECK_ALLOC(range.thread != NO_INDEX &&
                intmap_set(&reader->open_ranges, db_integer(row[MARKER]),
                           (uint32_t)profile->ranges.count) &&
                vec_push(&profile->ranges, range));
    return NULL;
}

static gtl_error *take_range_end(void *context, const struct db_value *row)
{
    struct reader *reader = context;
    struct profile *profile = reader->profile;
    uint32_t index = intmap_get(&reader->open_ranges, db_integer(row[MARKER]));
    if (!(db_integer(row[FLAGS]) & ENDS_RANGE) || index == NO_INDEX)
        return NULL;
    struct range *range = &profile->ranges.items[index];
    if (!accept_span(profile, "markers", range->start, db_integer(row[TIME])))
        return NULL;
    range->end = db_integer(row[TIME]);
    range->is_open = false;
    range->ended_on_other_thread =
        profile->threads.items[range->thread].tid != word_at(db_text(row[OBJECT]), 1);
    reader->last_event = max_i64(reader->last_event, range->end);
    return NULL;
}

/* Threads flush their records at different times, so an end may be stored before its start. */
static gtl_error *read_ranges(struct reader *reader)
{
    struct profile *profile = reader->profile;
    TRY(scan(reader, CUPTI_TABLE("MARKER"), take_range_start, "flags!", "timestamp!", "id!",
             "objectId", "name", "domain"));
    TRY(scan(reader, CUPTI_TABLE("MARKER"), take_range_end, "flags!", "timestamp!", "id!",
             "objectId"));
    for (struct range *range = profile->ranges.items;
         range < profile->ranges.items + profile->ranges.count; range++) {
        notes_count(&profile->notes, NOTE_OPEN_RANGE, range->is_open);
        range->end = range->is_open ? reader->last_event : range->end;
    }
    return name_nvtx_operators(profile);
}

/* Reads a sample of --system-profiling. Each kind of record holds one or two values. */
static gtl_error *take_reading(void *context, const struct db_value *row)
{
    enum { READING_DEVICE, READING_TIME, KIND, DATA };
    static const struct {
        const char *metrics[2];
        double scale;
    } kinds[] = {{{NULL}, 0},
                 {{METRIC_SM_CLOCK, METRIC_MEMORY_CLOCK}, 1},
                 {{METRIC_TEMPERATURE}, 1},
                 {{METRIC_POWER}, 0.001},
                 {{METRIC_FAN}, 1}};
    struct reader *reader = context;
    struct profile *profile = reader->profile;
    int64_t kind = db_integer(row[KIND]);
    int64_t time = db_integer(row[READING_TIME]);
    if (kind < 1 || kind >= (int64_t)COUNT_OF(kinds) || !is_valid_span(time, time) ||
        db_text(row[DATA]).length < 8)
        return NULL;
    struct track *track =
        profile_track(profile, profile_device(profile, db_integer(row[READING_DEVICE])), kind);
    CHECK_ALLOC(track && track->device != NO_INDEX && vec_push(&track->times, time));
    for (size_t i = 0; i < 2 && kinds[kind].metrics[i]; i++) {
        struct series *series = track_series(
            track, pool_add_string(&profile->strings, kinds[kind].metrics[i]), kinds[kind].scale);
        CHECK_ALLOC(series && series_store(series, track->rows, word_at(db_text(row[DATA]), i)));
    }
    track->rows++;
    return NULL;
}

static gtl_error *take_migration(void *context, const struct db_value *row)
{
    (void)row;
    notes_count(&((struct reader *)context)->profile->notes, NOTE_UNIFIED_MEMORY, 1);
    return NULL;
}

static gtl_error *read_tables(struct reader *reader, unsigned parts)
{
    static const char *const kernel_tables[] = {CUPTI_TABLE("CONCURRENT_KERNEL"),
                                                CUPTI_TABLE("KERNEL"), CUPTI_TABLE("CDP_KERNEL")};
    static const char *const copy_tables[] = {CUPTI_TABLE("MEMCPY"), CUPTI_TABLE("MEMCPY2")};
    static const char *const call_tables[] = {CUPTI_TABLE("RUNTIME"), CUPTI_TABLE("DRIVER")};
    CHECK_ALLOC(reader->process != NO_INDEX);
    TRY(scan(reader, "StringTable", take_string, "_id_!", "value!"));
    TRY(scan(reader, CUPTI_TABLE("DEVICE"), take_device, "id", "name", "uuid", "globalMemorySize",
             "numMultiprocessors", "computeCapabilityMajor", "computeCapabilityMinor"));
    for (size_t i = 0; i < COUNT_OF(kernel_tables); i++)
        TRY(scan(reader, kernel_tables[i], take_kernel, OP_COLUMNS, "name", CUPTI_CONFIG_COLUMNS));
    for (size_t i = 0; i < COUNT_OF(copy_tables); i++)
        TRY(scan(reader, copy_tables[i], take_copy, OP_COLUMNS, "bytes", "copyKind", "srcKind",
                 "dstKind"));
    TRY(scan(reader, CUPTI_TABLE("MEMSET"), take_fill, OP_COLUMNS, "bytes"));
    TRY(scan(reader, CUPTI_TABLE("UNIFIED_MEMORY_COUNTER"), take_migration, "counterKind"));
    bool needs_host = parts & (PART_CALLS | PART_RANGES | PART_FIRST_EVENT);
    for (size_t i = 0; i < COUNT_OF(call_tables); i++) {
        reader->is_driver = i;
        if (needs_unread_calls(parts))
            TRY(database_scan(reader->database,
                              &(struct scan){call_tables[i],
                                             DB_COLUMNS("cbid", "correlationId", "returnValue"),
                                             take_sampled_call, reader, true}));
        if (needs_host)
            TRY(scan(reader, call_tables[i], take_call, "start!", "end!", "cbid", "processId",
                     "threadId", "correlationId", "returnValue"));
    }
    if (parts & PART_SYNCS)
        TRY(read_syncs(reader));
    if (parts & (PART_RANGES | PART_FIRST_EVENT))
        TRY(read_ranges(reader));
    TRY(scan(reader, CUPTI_TABLE("ENVIRONMENT"), take_reading, "deviceId", "timestamp",
             "environmentKind", "data"));
    note_database_damage(&reader->profile->notes, reader->database);
    return NULL;
}

static gtl_error *read_database(const struct read_request *request, struct profile *profile)
{
    struct reader reader = {.profile = profile, .process = profile_process(profile, 0, UNKNOWN)};
    TRY(open_for_request(request, &reader.database));
    gtl_error *error = read_tables(&reader, request->parts);
    database_close(reader.database);
    intmap_free(&reader.strings);
    intmap_free(&reader.call_names);
    intmap_free(&reader.open_ranges);
    intmap_free(&reader.devices);
    text_free(&reader.scratch);
    return error;
}

static bool is_database(const struct probe *probe)
{
    return probe->database && database_has_table(probe->database, "StringTable") &&
           database_has_table(probe->database, CUPTI_TABLE("*"));
}

const struct format nvprof_database_format = {"nvprof_database", is_database, .read = read_database,
                                              .title = "nvprof",
                                              .extensions = ".nvvp, .nvprof, .prof"};
