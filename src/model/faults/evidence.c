#include "model/faults/evidence.h"

#include "base/pattern.h"
#include "base/sort.h"

#define SHORTEST_WAIT_NS 50000 /* a sync of a stream without work returns sooner */

/* Copies and fills are absent on purpose: those of no bytes, or within the host, have no work. */
static const struct {
    const char *names;
    enum call_role role;
} call_names[] = {
    {"cu*GraphLaunch*|hipGraphLaunch*", CALL_GRAPH_LAUNCH},
    {"cu*Launch*Kernel*|hip*Launch*Kernel*|cudaLaunch|cudaLaunch_ptsz", CALL_KERNEL_LAUNCH},
    {"*StreamBeginCapture*", CALL_BEGIN_CAPTURE},
    {"*StreamEndCapture*", CALL_END_CAPTURE},
    {"*GraphInstantiate*", CALL_INSTANTIATE},
    {"cudaDeviceSynchronize|cudaThreadSynchronize|cuCtxSynchronize|hipDeviceSynchronize",
     CALL_DEVICE_SYNC},
    {"cu*StreamSynchronize*|hipStreamSynchronize*", CALL_STREAM_SYNC},
};

enum call_role role_of_call(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(call_names); i++)
        if (any_pattern_matches(call_names[i].names, name))
            return call_names[i].role;
    return CALL_OTHER;
}

static bool call_before(const void *a, const void *b, const void *context)
{
    const struct profile *profile = context;
    const struct api_call *left = &profile->calls.items[*(const uint32_t *)a];
    const struct api_call *right = &profile->calls.items[*(const uint32_t *)b];
    int order = compare_i64(process_of_call(profile, left), process_of_call(profile, right));
    order = order ? order : compare_i64(left->start, right->start);
    return order ? order < 0 : left->end > right->end;
}

bool sort_calls(const struct profile *profile, index_list *calls)
{
    return sort_vec(calls, call_before, profile);
}

/* Leaves out the syncs of the processes that `is_unclear` marks, and sorts the rest. */
static bool keep_syncs(const struct profile *profile, index_list *syncs, const bool *is_unclear)
{
    size_t kept = 0;
    for (size_t i = 0; i < syncs->count; i++)
        if (!is_unclear[process_of_call(profile, &profile->calls.items[syncs->items[i]])])
            syncs->items[kept++] = syncs->items[i];
    syncs->count = kept;
    return sort_calls(profile, syncs);
}

static gtl_error *keep_clear_syncs(struct host_evidence *host)
{
    const struct profile *profile = host->profile;
    if (!host->stream_syncs.count && !host->device_syncs.count)
        return NULL;
    uint32_t *last_op = arena_array(&host->arena, uint32_t, profile->processes.count); /* plus 1 */
    bool *several_gpus = arena_array(&host->arena, bool, profile->processes.count);
    bool *several_streams = arena_array(&host->arena, bool, profile->processes.count);
    CHECK_ALLOC(last_op && several_gpus && several_streams);
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct gpu_op *last =
            last_op[op->process] ? &profile->ops.items[last_op[op->process] - 1] : op;
        several_gpus[op->process] |= op->device != last->device;
        several_streams[op->process] |= op->stream == UNKNOWN || !share_stream(op, last);
        last_op[op->process] = i + 1;
    }
    CHECK_ALLOC(keep_syncs(profile, &host->device_syncs, several_gpus) &&
                keep_syncs(profile, &host->stream_syncs, several_streams));
    return NULL;
}

gtl_error *gather_evidence(const struct profile *profile, struct host_evidence *host)
{
    *host = (struct host_evidence){.profile = profile};
    uint8_t *roles = arena_array(&host->arena, uint8_t, pool_id_limit(&profile->strings));
    struct interval span = {TIME_LIMIT, -TIME_LIMIT};
    int128 call_time = 0;
    bool has_untimed = false;
    CHECK_ALLOC(host->roles = roles);
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        has_untimed |= is_untimed(call->start, call->end);
        widen_interval(&span, call->start, call->end);
        call_time += call->end - call->start;
        if (!roles[call->name])
            roles[call->name] = (uint8_t)role_of_call(profile_slice(profile, call->name));
        if (roles[call->name] == CALL_DEVICE_SYNC)
            CHECK_ALLOC(vec_push(&host->device_syncs, i));
        else if (roles[call->name] == CALL_STREAM_SYNC)
            CHECK_ALLOC(call->end - call->start < SHORTEST_WAIT_NS ||
                        vec_push(&host->stream_syncs, i));
        else if (roles[call->name] != CALL_OTHER)
            CHECK_ALLOC(vec_push(&host->launches, i));
    }
    host->span = span;
    host->call_time = call_time;
    host->has_untimed = has_untimed;
    return keep_clear_syncs(host);
}

void free_evidence(struct host_evidence *host)
{
    vec_free(&host->launches);
    vec_free(&host->device_syncs);
    vec_free(&host->stream_syncs);
    arena_free(&host->arena);
}

const struct api_call *next_sync(const struct profile *profile, const index_list *syncs,
                                 const struct api_call *launch)
{
    uint32_t process = process_of_call(profile, launch);
    size_t low = 0;
    for (size_t high = syncs->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct api_call *sync = &profile->calls.items[syncs->items[middle]];
        int order = compare_i64(process_of_call(profile, sync), process);
        if (order ? order < 0 : sync->start < launch->end)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == syncs->count)
        return NULL;
    const struct api_call *sync = &profile->calls.items[syncs->items[low]];
    return process_of_call(profile, sync) == process ? sync : NULL;
}

int64_t finished_by(const struct profile *profile, const index_list *syncs,
                    const struct api_call *launch)
{
    const struct api_call *sync = next_sync(profile, syncs, launch);
    return sync ? sync->end : INT64_MAX;
}

struct ordering {
    const struct gpu_op *ops;
    enum stream_order order;
};

static bool op_before(const void *a, const void *b, const void *context)
{
    const struct ordering *ordering = context;
    const struct gpu_op *left = &ordering->ops[*(const uint32_t *)a];
    const struct gpu_op *right = &ordering->ops[*(const uint32_t *)b];
    if (stream_of(left) != stream_of(right))
        return stream_of(left) < stream_of(right);
    return ordering->order == BY_LAUNCH && left->correlation < right->correlation;
}

uint32_t *order_by_stream(struct host_evidence *host, enum stream_order order)
{
    const struct profile *profile = host->profile;
    uint32_t *indexes = arena_array(&host->arena, uint32_t, profile->ops.count);
    for (uint32_t i = 0; indexes && i < profile->ops.count; i++)
        indexes[i] = i;
    return indexes && sort_items(indexes, profile->ops.count, sizeof *indexes, op_before,
                                 &(struct ordering){profile->ops.items, order})
               ? indexes
               : NULL;
}
