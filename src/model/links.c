#include "model/links.h"

#include "base/intmap.h"

#define FILTER_BITS_PER_OP 32

/*
 * Operations are indexed by correlation id, since there are fewer of them than calls. Most calls
 * launch nothing, so a bitmap of the ids' low bits rejects those without a map lookup.
 */
struct index {
    struct intmap *first_op; /* by process: from a correlation id to an operation that has it */
    uint8_t *filter;
    uint64_t filter_mask;
    uint32_t *first_of_op; /* by operation: the first with its id, which a graph's kernels share */
};

static gtl_error *index_ops(const struct profile *profile, struct index *index)
{
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        uint64_t bit = (uint64_t)op->correlation & index->filter_mask;
        uint32_t first = intmap_get(&index->first_op[op->process], op->correlation);
        index->first_of_op[i] = first == NO_INDEX ? i : first;
        index->filter[bit / 8] |= (uint8_t)(1 << bit % 8);
        if (first == NO_INDEX && op->correlation != UNKNOWN)
            CHECK_ALLOC(intmap_set(&index->first_op[op->process], op->correlation, i));
    }
    return NULL;
}

static void link_calls(const struct profile *profile, const struct index *index)
{
    uint32_t *call_of_op = profile->call_of_op;
    memset(call_of_op, 0xff, profile->ops.count * sizeof *call_of_op);
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        uint64_t bit = (uint64_t)call->correlation & index->filter_mask;
        if (!(index->filter[bit / 8] >> bit % 8 & 1))
            continue;
        uint32_t op = intmap_get(&index->first_op[profile->threads.items[call->thread].process],
                                 call->correlation);
        /* A runtime call and the driver call inside it share an id. The outer one is the launch. */
        if (op != NO_INDEX && (call_of_op[op] == NO_INDEX ||
                               call->start < profile->calls.items[call_of_op[op]].start))
            call_of_op[op] = i;
    }
    for (size_t i = 0; i < profile->ops.count; i++)
        call_of_op[i] = call_of_op[index->first_of_op[i]];
}

gtl_error *link_ops_to_calls(struct profile *profile)
{
    struct arena *arena = &profile->arena;
    size_t bits = 8;
    while (bits < FILTER_BITS_PER_OP * profile->ops.count)
        bits *= 2;
    struct index index = {arena_array(arena, struct intmap, profile->processes.count),
                          arena_alloc(arena, bits / 8), bits - 1,
                          arena_array(arena, uint32_t, profile->ops.count)};
    profile->call_of_op = arena_array(arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(index.first_op && index.filter && index.first_of_op && profile->call_of_op);
    gtl_error *error = index_ops(profile, &index);
    if (!error)
        link_calls(profile, &index);
    for (size_t i = 0; i < profile->processes.count; i++)
        intmap_free(&index.first_op[i]);
    return error;
}

/* In a file that joins several processes, an id that two of them use belongs to neither. */
static gtl_error *find_launching_processes(struct profile *profile, struct intmap *owners)
{
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        uint32_t process = profile->threads.items[call->thread].process;
        const struct intmap_slot *slot =
            owners->count ? intmap_slot(owners, call->correlation) : NULL;
        bool is_shared = slot && slot->used && slot->value != process;
        CHECK_ALLOC(intmap_set(owners, call->correlation, is_shared ? NO_INDEX : process));
    }
    for (size_t i = 0; i < profile->ops.count; i++)
        profile->ops.items[i].process = intmap_get(owners, profile->ops.items[i].correlation);
    return NULL;
}

gtl_error *give_ops_a_process(struct profile *profile)
{
    uint32_t process = NO_INDEX;
    bool several = false;
    for (size_t i = 0; i < profile->calls.count && !several; i++) {
        uint32_t caller = profile->threads.items[profile->calls.items[i].thread].process;
        several = i && caller != process;
        process = caller;
    }
    if (several) {
        struct intmap owners = {0};
        gtl_error *error = find_launching_processes(profile, &owners);
        intmap_free(&owners);
        TRY(error);
    }
    if (several || process == NO_INDEX)
        process = profile_process(profile, UNKNOWN, UNKNOWN);
    CHECK_ALLOC(process != NO_INDEX);
    for (size_t i = 0; i < profile->ops.count; i++)
        if (profile->ops.items[i].process == NO_INDEX)
            profile->ops.items[i].process = process;
    return NULL;
}
