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

#define AMBIGUOUS (NO_INDEX - 1)

/*
 * A runtime call and the driver call inside it share an id, and the outer one is the launch. The
 * same call twice comes from two processes with one pid, whose traces were merged.
 */
static uint32_t choose_launch(const struct profile *profile, uint32_t known, uint32_t other)
{
    if (known >= AMBIGUOUS)
        return known == NO_INDEX ? other : known;
    const struct api_call *calls = profile->calls.items;
    if (calls[known].name == calls[other].name &&
        (calls[known].end < calls[other].start || calls[other].end < calls[known].start))
        return AMBIGUOUS;
    return calls[other].start < calls[known].start ? other : known;
}

static void link_calls(struct profile *profile, const struct index *index)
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
        if (op != NO_INDEX)
            call_of_op[op] = choose_launch(profile, call_of_op[op], i);
    }
    for (size_t i = 0; i < profile->ops.count; i++)
        call_of_op[i] = call_of_op[index->first_of_op[i]];
    for (size_t i = 0; i < profile->ops.count; i++) {
        if (call_of_op[i] != AMBIGUOUS)
            continue;
        call_of_op[i] = NO_INDEX;
        notes_count(&profile->notes, NOTE_AMBIGUOUS_LAUNCH, 1);
    }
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
