/* GPU operations and API calls. */
#include "read/common/copies.h"
#include "read/nsys/export.h"

enum { START, END, DEVICE, STREAM, CORRELATION, PROCESS, OWN_COLUMNS };
#define OP_COLUMNS "start!", "end!", "deviceId", "streamId", "correlationId", "globalPid"

static gtl_error *add_op(struct export *export, const char *table, const struct db_value *row,
                         struct gpu_op op)
{
    op.start = db_integer(row[START]);
    op.end = db_integer(row[END]);
    if (!accept_span(export->profile, table, op.start, op.end))
        return NULL;
    op.correlation = db_integer(row[CORRELATION]);
    op.stream = db_integer(row[STREAM]);
    op.process = export_process(export, db_integer(row[PROCESS]));
    op.device = export_device(export, db_integer(row[PROCESS]), db_integer(row[DEVICE]));
    op.collective = NO_INDEX;
    if (op.kind <= OP_GRAPH || op.bytes < 0)
        op.bytes = UNKNOWN;
    export->last_event = max_i64(export->last_event, op.end);
    NEED(op.process != NO_INDEX && op.device != NO_INDEX && vec_push(&export->profile->ops, op));
    return NULL;
}

static string_id name_of(struct export *export, const char *name)
{
    return pool_add_string(&export->profile->strings, name);
}

static gtl_error *take_kernel(void *context, const struct db_value *row)
{
    enum { NAMES = OWN_COLUMNS, CONFIG = NAMES + 3 };
    struct export *export = context;
    struct gpu_op op = {.kind = OP_KERNEL,
                        .config = add_cupti_config(export->profile, row + CONFIG)};
    for (int i = NAMES; i < CONFIG && !op.name; i++)
        op.name = export_string(export, row[i]);
    if (!op.name)
        op.name = name_of(export, "[unnamed kernel]");
    return add_op(export, CUPTI_TABLE("KERNEL"), row, op);
}

static gtl_error *take_copy(void *context, const struct db_value *row)
{
    enum { BYTES = OWN_COLUMNS, KIND, SOURCE, DESTINATION };
    enum { PAGEABLE = 0 };
    struct export *export = context;
    struct gpu_op op =
        cupti_copy(export->profile, db_integer(row[KIND]),
                   db_integer(row[SOURCE]) == PAGEABLE || db_integer(row[DESTINATION]) == PAGEABLE);
    op.bytes = db_integer(row[BYTES]);
    return add_op(export, CUPTI_TABLE("MEMCPY"), row, op);
}

static gtl_error *take_fill(void *context, const struct db_value *row)
{
    struct gpu_op op = cupti_fill(((struct export *)context)->profile);
    op.bytes = db_integer(row[OWN_COLUMNS]);
    return add_op(context, CUPTI_TABLE("MEMSET"), row, op);
}

static gtl_error *take_graph(void *context, const struct db_value *row)
{
    char name[48] = "[CUDA graph]";
    if (db_integer(row[OWN_COLUMNS]) != UNKNOWN)
        snprintf(name, sizeof name, "[CUDA graph %lld]", (long long)db_integer(row[OWN_COLUMNS]));
    struct gpu_op op = {.kind = OP_GRAPH, .name = name_of(context, name)};
    return add_op(context, CUPTI_TABLE("GRAPH_TRACE"), row, op);
}

gtl_error *read_gpu_ops(struct export *export)
{
    TRY(scan_table(export, CUPTI_TABLE("KERNEL"), take_kernel, export, OP_COLUMNS, "demangledName",
                   "mangledName", "shortName", CUPTI_CONFIG_COLUMNS));
    TRY(scan_table(export, CUPTI_TABLE("MEMCPY"), take_copy, export, OP_COLUMNS, "bytes",
                   "copyKind", "srcKind", "dstKind"));
    TRY(scan_table(export, CUPTI_TABLE("MEMSET"), take_fill, export, OP_COLUMNS, "bytes"));
    return scan_table(export, CUPTI_TABLE("GRAPH_TRACE"), take_graph, export, OP_COLUMNS,
                      "graphId");
}

static gtl_error *take_call(void *context, const struct db_value *row)
{
    enum { THREAD = END + 1, CALL_CORRELATION, NAME };
    struct export *export = context;
    struct profile *profile = export->profile;
    struct api_call call = {.start = db_integer(row[START]),
                            .end = db_integer(row[END]),
                            .correlation = db_integer(row[CALL_CORRELATION])};
    if (!accept_span(profile, CUPTI_TABLE("RUNTIME"), call.start, call.end))
        return NULL;
    struct shared_string *name = shared_string(export, row[NAME]);
    if (name && !name->call_id)
        name->call_id = profile_add_call_name(profile, name->text);
    call.name = name ? name->call_id : name_of(export, "[unnamed call]");
    call.thread = export_thread(export, db_integer(row[THREAD]));
    export->last_event = max_i64(export->last_event, call.end);
    NEED(call.thread != NO_INDEX && vec_push(&profile->calls, call));
    return NULL;
}

gtl_error *read_api_calls(struct export *export)
{
    return scan_table(export, CUPTI_TABLE("RUNTIME"), take_call, export, "start!", "end!",
                      "globalTid", "correlationId", "nameId");
}
