#include "model/faults/evidence.h"

#include "base/pattern.h"
#include "base/sort.h"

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
};

static uint8_t role_of(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(call_names); i++)
        if (any_pattern_matches(call_names[i].names, name))
            return (uint8_t)call_names[i].role;
    return CALL_OTHER;
}

static bool sync_before(const void *a, const void *b, const void *context)
{
    const struct profile *profile = context;
    const struct api_call *left = &profile->calls.items[*(const uint32_t *)a];
    const struct api_call *right = &profile->calls.items[*(const uint32_t *)b];
    int order = compare_i64(process_of_call(profile, left), process_of_call(profile, right));
    return order ? order < 0 : left->start < right->start;
}

static gtl_error *find_single_gpus(struct host_evidence *host)
{
    const struct profile *profile = host->profile;
    uint32_t *first_gpu = arena_array(&host->arena, uint32_t, profile->processes.count);
    host->has_one_gpu = arena_array(&host->arena, bool, profile->processes.count);
    CHECK_ALLOC(first_gpu && host->has_one_gpu);
    memset(host->has_one_gpu, true, profile->processes.count);
    for (size_t i = 0; host->syncs.count && profile->devices.count > 1 && i < profile->ops.count;
         i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!first_gpu[op->process])
            first_gpu[op->process] = op->device + 1;
        host->has_one_gpu[op->process] &= first_gpu[op->process] == op->device + 1;
    }
    return NULL;
}

gtl_error *gather_evidence(const struct profile *profile, struct host_evidence *host)
{
    *host = (struct host_evidence){.profile = profile};
    uint8_t *roles = arena_array(&host->arena, uint8_t, pool_id_limit(&profile->strings));
    struct interval span = {TIME_LIMIT, -TIME_LIMIT};
    int128 call_time = 0;
    CHECK_ALLOC(host->roles = roles);
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        if (!is_timed(call))
            continue;
        widen(&span, call->start, call->end);
        call_time += call->end - call->start;
        if (!roles[call->name])
            roles[call->name] = role_of(profile_slice(profile, call->name));
        if (roles[call->name] != CALL_OTHER)
            CHECK_ALLOC(roles[call->name] == CALL_DEVICE_SYNC ? vec_push(&host->syncs, i)
                                                              : vec_push(&host->launches, i));
    }
    host->span = span;
    host->call_time = call_time;
    CHECK_ALLOC(sort_vec(&host->syncs, sync_before, profile));
    return find_single_gpus(host);
}

void free_evidence(struct host_evidence *host)
{
    vec_free(&host->launches);
    vec_free(&host->syncs);
    arena_free(&host->arena);
}

int64_t finished_by(const struct host_evidence *host, const struct api_call *launch)
{
    const struct profile *profile = host->profile;
    uint32_t process = process_of_call(profile, launch);
    size_t low = 0;
    for (size_t high = host->syncs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct api_call *sync = &profile->calls.items[host->syncs.items[middle]];
        int order = compare_i64(process_of_call(profile, sync), process);
        if (order ? order < 0 : sync->start < launch->end)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == host->syncs.count || !host->has_one_gpu[process])
        return INT64_MAX;
    const struct api_call *sync = &profile->calls.items[host->syncs.items[low]];
    return process_of_call(profile, sync) == process ? sync->end : INT64_MAX;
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
    if (stream_key(left) != stream_key(right))
        return stream_key(left) < stream_key(right);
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
