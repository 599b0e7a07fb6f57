/* This file takes rows of GPU operations, waits and API calls into the profile. */
#include "model/condensed_calls.h"
#include "read/common/copies.h"
#include "read/nsys/nsys.h"

static ALWAYS_INLINE gtl_error *add_op(struct nsys_reader *nsys, const char *table,
                                       const struct db_value *row, struct gpu_op op)
{
    op.start = db_integer(row[OP_START]);
    op.end = db_integer(row[OP_END]);
    if (!accept_span(nsys->profile, table, op.start, op.end))
        return NULL;
    op.correlation = db_integer(row[OP_CORRELATION]);
    op.stream = db_integer(row[OP_STREAM]);
    op.process = nsys_process(nsys, db_integer(row[OP_PROCESS]));
    op.device = nsys_device(nsys, db_integer(row[OP_PROCESS]), db_integer(row[OP_DEVICE]));
    if (op.bytes < 0)
        op.bytes = UNKNOWN;
    nsys->last_event = max_i64(nsys->last_event, op.end);
    CHECK_ALLOC(op.process != NO_INDEX && op.device != NO_INDEX &&
                vec_push(&nsys->profile->ops, op));
    return NULL;
}

gtl_error *take_kernel(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    struct gpu_op op = new_gpu_op(OP_KERNEL, 0);
    op.config = add_cupti_config(nsys->profile, row + KERNEL_CONFIG);
    for (int i = KERNEL_NAMES; i < KERNEL_CONFIG && !op.name; i++)
        op.name = nsys_string(nsys, row[i]);
    if (!op.name)
        op.name = pool_add_string(&nsys->profile->strings, "[unnamed kernel]");
    return add_op(nsys, CUPTI_TABLE("KERNEL"), row, op);
}

gtl_error *take_copy(void *context, const struct db_value *row)
{
    enum { PAGEABLE = 0 };
    struct nsys_reader *nsys = context;
    struct gpu_op op = cupti_copy(nsys->profile, db_integer(row[COPY_KIND]),
                                  db_integer(row[COPY_SOURCE]) == PAGEABLE ||
                                      db_integer(row[COPY_DESTINATION]) == PAGEABLE);
    op.bytes = db_integer(row[OP_BYTES]);
    return add_op(nsys, CUPTI_TABLE("MEMCPY"), row, op);
}

gtl_error *take_fill(void *context, const struct db_value *row)
{
    struct gpu_op op = cupti_fill(((struct nsys_reader *)context)->profile);
    op.bytes = db_integer(row[OP_BYTES]);
    return add_op(context, CUPTI_TABLE("MEMSET"), row, op);
}

gtl_error *take_graph(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    char name[48] = "[CUDA graph]";
    if (db_integer(row[GRAPH_ID]) != UNKNOWN)
        snprintf(name, sizeof name, "[CUDA graph %lld]", (long long)db_integer(row[GRAPH_ID]));
    struct gpu_op op = new_gpu_op(OP_GRAPH, pool_add_string(&nsys->profile->strings, name));
    return add_op(context, CUPTI_TABLE("GRAPH_TRACE"), row, op);
}

/* nsys stores a missing stream or event as the largest number. */
static int64_t if_given(struct db_value value)
{
    return db_integer(value) == UINT32_MAX ? UNKNOWN : db_integer(value);
}

static gtl_error *add_sync(struct nsys_reader *nsys, const struct db_value *row, bool is_record)
{
    struct sync sync = {db_integer(row[OP_CORRELATION]),
                        if_given(row[OP_STREAM]),
                        if_given(row[SYNC_EVENT]),
                        if_given(row[SYNC_USE]),
                        nsys_process(nsys, db_integer(row[OP_PROCESS])),
                        nsys_device(nsys, db_integer(row[OP_PROCESS]), db_integer(row[OP_DEVICE])),
                        is_record};
    CHECK_ALLOC(sync.process != NO_INDEX && sync.device != NO_INDEX &&
                vec_push(&nsys->profile->syncs, sync));
    return NULL;
}

gtl_error *take_wait(void *context, const struct db_value *row)
{
    return add_sync(context, row, false);
}

gtl_error *take_event_record(void *context, const struct db_value *row)
{
    return add_sync(context, row, true);
}

gtl_error *take_call(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;
    struct profile *profile = nsys->profile;
    struct api_call call = {.start = db_integer(row[CALL_START]),
                            .end = db_integer(row[CALL_END]),
                            .correlation = db_integer(row[CALL_CORRELATION])};
    if (!accept_span(profile, CUPTI_TABLE("RUNTIME"), call.start, call.end))
        return NULL;
    struct shared_string *name = shared_string(nsys, row[CALL_NAME]);
    if (name && !name->call_id && is_name(name->text))
        name->call_id = profile_add_call_name(profile, name->text);
    call.name = name && name->call_id ? name->call_id
                                      : pool_add_string(&nsys->profile->strings, "[unnamed call]");
    if (db_integer(row[CALL_RESULT]) > 0)
        unlink_failed_call(profile, &call);
    call.thread = nsys_thread(nsys, db_integer(row[CALL_THREAD]));
    nsys->last_event = max_i64(nsys->last_event, call.end);
    CHECK_ALLOC(call.thread != NO_INDEX && profile_add_call(profile, nsys->parts, call));
    return NULL;
}

static bool captures_graphs(const struct nsys_reader *nsys)
{
    for (size_t i = 0; i < nsys->strings.count; i++)
        if (slice_starts_with(nsys->strings.items[i].text, "cudaStreamEndCapture") ||
            slice_starts_with(nsys->strings.items[i].text, "cuStreamEndCapture"))
            return true;
    return false;
}

gtl_error *take_sampled_call(void *context, const struct db_value *row)
{
    struct nsys_reader *nsys = context;

    const struct shared_string *name = shared_string(nsys, row[CALL_NAME]);
    if (!name || db_integer(row[CALL_RESULT]) > 0)
        return NULL;
    if (!nsys->has_sampled_call)
        nsys->profile->unread_calls.captures_graphs = captures_graphs(nsys);
    nsys->has_sampled_call = true;
    CHECK_ALLOC(add_unread_call(nsys->profile, name->text, db_integer(row[CALL_CORRELATION]),
                                pid_of(db_integer(row[CALL_THREAD]))));
    return NULL;
}
