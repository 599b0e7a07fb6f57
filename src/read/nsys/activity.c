/* This file reads GPU operations and API calls from an export. */
#include "read/common/copies.h"
#include "read/nsys/nsys.h"

enum { START, END, DEVICE, STREAM, CORRELATION, PROCESS, OWN_COLUMNS };
#define OP_COLUMNS "start!", "end!", "deviceId", "streamId", "correlationId", "globalPid"

static gtl_error *add_op(struct nsys_reader *nsys, const char *table, const struct db_value *row,
                         struct gpu_op op)
{
    op.start = db_integer(row[START]);
    op.end = db_integer(row[END]);
    if (!accept_span(nsys->profile, table, op.start, op.end))
        return NULL;
    op.correlation = db_integer(row[CORRELATION]);
    op.stream = db_integer(row[STREAM]);
    op.process = nsys_process(nsys, db_integer(row[PROCESS]));
    op.device = nsys_device(nsys, db_integer(row[PROCESS]), db_integer(row[DEVICE]));
    if (op.bytes < 0)
        op.bytes = UNKNOWN;
    nsys->last_event = max_i64(nsys->last_event, op.end);
    CHECK_ALLOC(op.process != NO_INDEX && op.device != NO_INDEX &&
                vec_push(&nsys->profile->ops, op));
    return NULL;
}

static gtl_error *take_kernel(void *context, const struct db_value *row)
{
    enum { NAMES = OWN_COLUMNS, CONFIG = NAMES + 3 };
    struct nsys_reader *nsys = context;
    struct gpu_op op = new_gpu_op(OP_KERNEL, 0);
    op.config = add_cupti_config(nsys->profile, row + CONFIG);
    for (int i = NAMES; i < CONFIG && !op.name; i++)
        op.name = nsys_string(nsys, row[i]);
    if (!op.name)
        op.name = pool_add_string(&nsys->profile->strings, "[unnamed kernel]");
    return add_op(nsys, CUPTI_TABLE("KERNEL"), row, op);
}

static gtl_error *take_copy(void *context, const struct db_value *row)
{
    enum { BYTES = OWN_COLUMNS, KIND, SOURCE, DESTINATION };
    enum { PAGEABLE = 0 };
    struct nsys_reader *nsys = context;
    struct gpu_op op =
        cupti_copy(nsys->profile, db_integer(row[KIND]),
                   db_integer(row[SOURCE]) == PAGEABLE || db_integer(row[DESTINATION]) == PAGEABLE);
    op.bytes = db_integer(row[BYTES]);
    return add_op(nsys, CUPTI_TABLE("MEMCPY"), row, op);
}

static gtl_error *take_fill(void *context, const struct db_value *row)
{
    struct gpu_op op = cupti_fill(((struct nsys_reader *)context)->profile);
    op.bytes = db_integer(row[OWN_COLUMNS]);
    return add_op(context, CUPTI_TABLE("MEMSET"), row, op);
}

static gtl_error *take_graph(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    char name[48] = "[CUDA graph]";
    if (db_integer(row[OWN_COLUMNS]) != UNKNOWN)
        snprintf(name, sizeof name, "[CUDA graph %lld]", (long long)db_integer(row[OWN_COLUMNS]));
    struct gpu_op op = new_gpu_op(OP_GRAPH, pool_add_string(&nsys->profile->strings, name));
    return add_op(context, CUPTI_TABLE("GRAPH_TRACE"), row, op);
}

gtl_error *read_gpu_ops(struct nsys_reader *nsys)
{
    TRY(scan_table(nsys->database, CUPTI_TABLE("KERNEL"), take_kernel, nsys, OP_COLUMNS,
                   "demangledName", "mangledName", "shortName", CUPTI_CONFIG_COLUMNS));
    TRY(scan_table(nsys->database, CUPTI_TABLE("MEMCPY"), take_copy, nsys, OP_COLUMNS, "bytes",
                   "copyKind", "srcKind", "dstKind"));
    TRY(scan_table(nsys->database, CUPTI_TABLE("MEMSET"), take_fill, nsys, OP_COLUMNS, "bytes"));
    return scan_table(nsys->database, CUPTI_TABLE("GRAPH_TRACE"), take_graph, nsys, OP_COLUMNS,
                      "graphId");
}

static gtl_error *take_call(void *context, const struct db_value *row)
{
    enum { THREAD = END + 1, CALL_CORRELATION, NAME };
    struct nsys_reader *nsys = context;
    struct profile *profile = nsys->profile;
    struct api_call call = {.start = db_integer(row[START]),
                            .end = db_integer(row[END]),
                            .correlation = db_integer(row[CALL_CORRELATION])};
    if (!accept_span(profile, CUPTI_TABLE("RUNTIME"), call.start, call.end))
        return NULL;
    struct shared_string *name = shared_string(nsys, row[NAME]);
    if (name && !name->call_id)
        name->call_id = profile_add_call_name(profile, name->text);
    call.name = name ? name->call_id : pool_add_string(&nsys->profile->strings, "[unnamed call]");
    call.thread = nsys_thread(nsys, db_integer(row[THREAD]));
    nsys->last_event = max_i64(nsys->last_event, call.end);
    CHECK_ALLOC(call.thread != NO_INDEX && vec_push(&profile->calls, call));
    return NULL;
}

gtl_error *read_api_calls(struct nsys_reader *nsys)
{
    return scan_table(nsys->database, CUPTI_TABLE("RUNTIME"), take_call, nsys, "start!", "end!",
                      "globalTid", "correlationId", "nameId");
}
