#include "model/links.h"

#include "base/intmap.h"

/*
 * Operations are fewer than calls, so they are what is indexed: for each process, from a
 * correlation id to the first operation that has it. A graph launch shares one id among many.
 */
static gtl_error *link(const struct profile *profile, struct intmap *first_op, uint32_t *call_of_op)
{
    for (uint32_t i = (uint32_t)profile->ops.count; i--;) {
        const struct gpu_op *op = &profile->ops.items[i];
        call_of_op[i] = NO_INDEX;
        if (op->correlation != UNKNOWN)
            NEED(intmap_set(&first_op[op->process], op->correlation, i));
    }
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        uint32_t process = profile->threads.items[call->thread].process;
        uint32_t op = intmap_get(&first_op[process], call->correlation);
        /* A runtime call shares its id with the driver call inside it; the outer one launches. */
        if (op != NO_INDEX && (call_of_op[op] == NO_INDEX ||
                               call->start < profile->calls.items[call_of_op[op]].start))
            call_of_op[op] = i;
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op->correlation != UNKNOWN)
            call_of_op[i] = call_of_op[intmap_get(&first_op[op->process], op->correlation)];
    }
    return NULL;
}

gtl_error *link_ops_to_calls(const struct profile *profile, struct arena *arena,
                             uint32_t **call_of_op)
{
    struct intmap *first_op = arena_array(arena, struct intmap, profile->processes.count);
    *call_of_op = arena_array(arena, uint32_t, profile->ops.count);
    NEED(first_op && *call_of_op);
    gtl_error *error = link(profile, first_op, *call_of_op);
    for (size_t i = 0; i < profile->processes.count; i++)
        intmap_free(&first_op[i]);
    return error;
}
