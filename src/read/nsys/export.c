/* This file reads an SQLite export. It finds tables and columns by name, never by version. */
#include "read/nsys/nsys.h"

#define OP_COLUMNS "deviceId", "streamId", "correlationId", "globalPid"
#define CALL_COLUMNS "globalTid", "correlationId", "nameId", "returnValue"
#define SPAN_COLUMNS "start!", "end!"

static gtl_error *take_string(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    struct shared_string string = {db_text(row[1]), .is_in_place = db_integer(row[0]) ==
                                                                   (int64_t)nsys->strings.count};
    string.text.start = arena_copy(&nsys->arena, string.text);
    CHECK_ALLOC(string.text.start &&
                (string.is_in_place || intmap_set(&nsys->string_index, db_integer(row[0]),
                                                  (uint32_t)nsys->strings.count)) &&
                vec_push(&nsys->strings, string));
    return NULL;
}

static gtl_error *take_mpi_rank(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    uint32_t process = nsys_process(nsys, db_integer(row[0]));
    CHECK_ALLOC(process != NO_INDEX);
    nsys->profile->processes.items[process].rank = db_integer(row[1]);
    return NULL;
}

static gtl_error *take_variable(void *context, const struct db_value *row)
{
    struct slice value = db_text(row[1]);
    struct slice name = {0};
    if (!slice_ends_with(db_text(row[0]), "ENVIRONMENT_VARIABLE"))
        return NULL;
    slice_split(&value, '=', &name);
    if (value.length > 2 && value.start[0] == '"')
        value = (struct slice){value.start + 1, value.length - 2};
    add_launcher_variable(context, name, value);
    return NULL;
}

static gtl_error *take_host_name(void *context, const struct db_value *row)
{
    if (slice_is(db_text(row[0]), "Hostname"))
        set_host_name(context, db_text(row[1]));
    return NULL;
}

/* Variables are separated by NULs or, if the text has none, by semicolons. */
static gtl_error *take_environment(void *context, const struct db_value *row)
{
    struct slice list = db_text(row[1]);
    if (slice_is(db_text(row[0]), "DeviceEnvironment"))
        add_environment(context, list, is_name(list) ? ';' : '\0');
    return NULL;
}

/*
 * The environments are those of nsys and of the command under it, so they apply only to a single
 * process. Some exports have only the first.
 */
static gtl_error *read_launcher_rank(struct nsys_reader *nsys)
{
    struct launcher_variables variables = no_launcher_variables();
    if (nsys->profile->processes.count != 1)
        return NULL;
    TRY(scan_table(nsys->database, "TARGET_INFO_SYSTEM_ENV", take_environment, &variables, "name",
                   "value"));
    TRY(scan_table(nsys->database, "META_DATA_CAPTURE", take_variable, &variables, "name",
                   "value"));
    apply_launcher_variables(variables, nsys->profile->processes.items);
    return NULL;
}

static gtl_error *take_export_parameter(void *context, const struct db_value *row)
{
    struct export_origin *origin = context;
    struct slice name = db_text(row[0]);
    struct slice value = db_text(row[1]);
    if (slice_is(name, "EXPORT_PARAM_INPUT_FILE"))
        snprintf(origin->report, sizeof origin->report, "%.*s", SLICE_ARGS(value));
    origin->lacks_times |= value.length && slice_is(name, "EXPORT_PARAM_TIMES_TO_EXPORT");
    return NULL;
}

static gtl_error *take_time(void *context, const struct db_value *row)
{
    *(int64_t *)context = max_i64(db_integer(row[0]), 0);
    return NULL;
}

gtl_error *read_export_origin(struct database *database, struct export_origin *origin)
{
    struct capture_identity *identity = &origin->identity;
    *origin = (struct export_origin){0};
    TRY(scan_table(database, "TARGET_INFO_SESSION_START_TIME", take_time, &identity->start,
                   "utcEpochNs"));
    TRY(scan_table(database, "ANALYSIS_DETAILS", take_time, &identity->stop, "stopTime"));
    TRY(scan_table(database, "ThreadNames", add_thread_to_identity, identity, "globalTid"));
    TRY(scan_table(database, "EXPORT_META_DATA", take_export_parameter, origin, "name", "value"));
    return scan_table(database, "META_DATA_EXPORT", take_export_parameter, origin, "name", "value");
}

/* They are read in this order. Those without a part are always read. */
static const struct table {
    unsigned part;
    const char *name;
    row_fn *take_row;
    const char *const *columns;
} tables[] = {
    {0, "StringIds", take_string, DB_COLUMNS("id!", "value!")},
    {0, "TARGET_INFO_GPU", take_gpu,
     DB_COLUMNS("id", "deviceId", "cuDevice", "name", "uuid", "busLocation", "totalMemory",
                "smCount", "computeMajor", "computeMinor", "memoryBandwidth")},
    {0, "TARGET_INFO_CUDA_GPU", take_cuda_device, DB_COLUMNS("pid", "deviceId", "pciBusId")},
    {0, "TARGET_INFO_CUDA_DEVICE", take_cuda_device, DB_COLUMNS("pid", "cudaId", "gpuId")},
    {PART_OPS, CUPTI_TABLE("KERNEL"), take_kernel,
     DB_COLUMNS(SPAN_COLUMNS, OP_COLUMNS, "demangledName", "mangledName", "shortName",
                CUPTI_CONFIG_COLUMNS)},
    {PART_OPS, CUPTI_TABLE("MEMCPY"), take_copy,
     DB_COLUMNS(SPAN_COLUMNS, OP_COLUMNS, "bytes", "copyKind", "srcKind", "dstKind")},
    {PART_OPS, CUPTI_TABLE("MEMSET"), take_fill, DB_COLUMNS(SPAN_COLUMNS, OP_COLUMNS, "bytes")},
    {PART_OPS, CUPTI_TABLE("GRAPH_TRACE"), take_graph,
     DB_COLUMNS(SPAN_COLUMNS, OP_COLUMNS, "graphId")},
    {PART_CALLS, CUPTI_TABLE("RUNTIME"), take_call, DB_COLUMNS(SPAN_COLUMNS, CALL_COLUMNS)},
    {PART_SYNCS, CUPTI_TABLE("SYNCHRONIZATION"), take_wait,
     DB_COLUMNS("start", "end", OP_COLUMNS, "eventId", "eventSyncId")},
    {PART_SYNCS, CUPTI_TABLE("CUDA_EVENT"), take_event_record,
     DB_COLUMNS("start", "end", OP_COLUMNS, "eventId", "eventSyncId")},
    {PART_RANGES, "NVTX_EVENTS", take_nvtx_event,
     DB_COLUMNS("start!", "end", "eventType!", "text", "textId", "globalTid", "endGlobalTid",
                "domainId")},
    {0, "ThreadNames", take_thread_name, DB_COLUMNS("globalTid", "nameId")},
    {0, "MPI_RANKS", take_mpi_rank, DB_COLUMNS("globalTid", "rank")},
    {0, "DIAGNOSTIC_EVENT", take_diagnostic, DB_COLUMNS("severity", "text")},
};

static gtl_error *read_tables(struct nsys_reader *nsys, unsigned parts)
{
    struct export_origin origin;
    int64_t raw_start = 0;
    for (const struct table *table = tables; table < tables + COUNT_OF(tables); table++)
        if (!table->part || parts & table->part)
            TRY(database_scan(nsys->database, &(struct scan){table->name, table->columns,
                                                             table->take_row, nsys, false}));
    if (needs_unread_calls(nsys->parts))
        TRY(database_scan(nsys->database, &(struct scan){CUPTI_TABLE("RUNTIME"),
                                                         DB_COLUMNS("start", "end", CALL_COLUMNS),
                                                         take_sampled_call, nsys, true}));
    TRY(scan_table(nsys->database, "ANALYSIS_DETAILS", take_time, &raw_start, "startTime"));
    TRY(read_export_origin(nsys->database, &origin));
    TRY(settle_ranges(nsys, raw_start, origin.identity.stop));
    if (parts & PART_SAMPLES)
        TRY(read_exported_metrics(nsys));
    TRY(read_launcher_rank(nsys));
    TRY(scan_table(nsys->database, "TARGET_INFO_SYSTEM_ENV", take_host_name, nsys->profile, "name",
                   "value"));
    nsys->profile->origin = origin.identity.start;
    notes_count(&nsys->profile->notes, NOTE_PARTIAL_EXPORT, origin.lacks_times);
    note_database_damage(&nsys->profile->notes, nsys->database);
    return NULL;
}

gtl_error *read_nsys_export(const struct read_request *request, struct profile *profile)
{
    struct nsys_reader nsys = new_nsys_reader(profile, request->parts);
    TRY(open_for_request(request, &nsys.database));
    gtl_error *error = read_tables(&nsys, parts_to_read(request->parts));
    database_close(nsys.database);
    free_nsys_reader(&nsys);
    return error;
}

static bool is_export(const struct probe *probe)
{
    struct database *database = probe->database;
    /* nvprof's databases have tables of the same names, beside a StringTable. */
    return database && !database_has_table(database, "StringTable") &&
           (database_has_table(database, "StringIds") ||
            database_has_table(database, "NVTX_EVENTS") ||
            database_has_table(database, CUPTI_TABLE("*")));
}

const struct format nsys_export_format = {"nsys_export",
                                          is_export,
                                          .read = read_nsys_export,
                                          .title = "Nsight Systems",
                                          .extensions = ".sqlite",
                                          .group = pair_exports_with_reports,
                                          .is_derived = true};
