#include "model/links.h"

#define FILTER_BITS_PER_OP 32
#define RUN_BITS 10

/*
 * Operations are indexed by process and correlation id, since there are fewer of them than calls.
 * Most calls launch nothing, so a bitmap of the ids' low bits rejects those without a search.
 */
struct index {
    const struct gpu_op *ops;
    uint32_t *slots; /* a hash table: the index plus one of the first operation with an id, or 0 */
    uint64_t slot_mask;
    uint8_t *filter;
    uint64_t filter_mask;
    uint32_t *first_of_op; /* by operation: the first with its id, which a graph's kernels share */
};

/* Ids mostly come in order, so each run of them is kept together, to be read in order too. */
static ALWAYS_INLINE uint32_t *find_slot(const struct index *index, uint32_t process, int64_t id)
{
    uint64_t hash = (((uint64_t)id >> RUN_BITS) + ((uint64_t)process << 40)) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    for (uint64_t at = (hash >> 31) + (uint64_t)id;; at += hash >> 8 | 1) {
        uint32_t *slot = &index->slots[at & index->slot_mask];
        if (!*slot ||
            (index->ops[*slot - 1].correlation == id && index->ops[*slot - 1].process == process))
            return slot;
    }
}

static void index_ops(const struct profile *profile, struct index *index)
{
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        index->first_of_op[i] = i;
        if (op->correlation == UNKNOWN)
            continue;
        uint64_t bit = (uint64_t)op->correlation & index->filter_mask;
        uint32_t *slot = find_slot(index, op->process, op->correlation);
        index->filter[bit / 8] |= (uint8_t)(1 << bit % 8);
        if (*slot)
            index->first_of_op[i] = *slot - 1;
        else
            *slot = i + 1;
    }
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
        uint32_t found =
            *find_slot(index, profile->threads.items[call->thread].process, call->correlation);
        if (found)
            call_of_op[found - 1] = choose_launch(profile, call_of_op[found - 1], i);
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
    struct arena arena = {0};
    size_t count = profile->ops.count;
    size_t slots = 8;
    while (slots < 2 * count)
        slots *= 2;
    size_t bits = slots / 2 * FILTER_BITS_PER_OP;
    struct index index = {profile->ops.items, arena_array(&arena, uint32_t, slots),
                          slots - 1,          arena_alloc(&arena, bits / 8),
                          bits - 1,           arena_array(&arena, uint32_t, count)};
    profile->call_of_op = arena_array(&profile->arena, uint32_t, count);
    bool has_room = index.slots && index.filter && index.first_of_op && profile->call_of_op;
    if (has_room) {
        index_ops(profile, &index);
        link_calls(profile, &index);
    }
    arena_free(&arena);
    CHECK_ALLOC(has_room);
    return NULL;
}
