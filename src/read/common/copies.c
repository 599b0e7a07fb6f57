#include "read/common/copies.h"

static const struct copy_kind kinds[] = {
    {COPY_OTHER, "Unknown", "Unknown"},
    {COPY_HTOD, "HtoD", "Host-to-Device"},
    {COPY_DTOH, "DtoH", "Device-to-Host"},
    {COPY_HTOD, "HtoA", "Host-to-Array"},
    {COPY_DTOH, "AtoH", "Array-to-Host"},
    {COPY_DTOD, "AtoA", "Array-to-Array"},
    {COPY_DTOD, "AtoD", "Array-to-Device"},
    {COPY_DTOD, "DtoA", "Device-to-Array"},
    {COPY_DTOD, "DtoD", "Device-to-Device"},
    {COPY_HTOH, "HtoH", "Host-to-Host"},
    {COPY_PEER, "PtoP", "Peer-to-Peer"},
    {COPY_HTOD, "Unified HtoD", "Unified Host-to-Device"},
    {COPY_DTOH, "Unified DtoH", "Unified Device-to-Host"},
    {COPY_DTOD, "Unified DtoD", "Unified Device-to-Device"},
};

/* As JAX spells them. */
static const struct copy_kind other_spellings[] = {
    {COPY_HTOD, "H2D", "HostToDevice"},   {COPY_DTOH, "D2H", "DeviceToHost"},
    {COPY_DTOD, "D2D", "DeviceToDevice"}, {COPY_HTOH, "H2H", "HostToHost"},
    {COPY_PEER, "P2P", "PeerToPeer"},
};

const struct copy_kind *cupti_copy_kind(int64_t code)
{
    return &kinds[(uint64_t)code < COUNT_OF(kinds) ? code : 0];
}

struct gpu_op cupti_copy(struct profile *profile, int64_t code, bool has_pageable_end)
{
    char name[64];
    snprintf(name, sizeof name, "[CUDA memcpy %s]", cupti_copy_kind(code)->words);
    struct gpu_op op = new_gpu_op(OP_COPY, pool_add_string(&profile->strings, name));
    op.direction = (uint8_t)cupti_copy_kind(code)->direction;
    op.is_pageable = code < FIRST_UNIFIED_COPY && has_pageable_end;
    return op;
}

struct gpu_op cupti_fill(struct profile *profile)
{
    return new_gpu_op(OP_FILL, pool_add_string(&profile->strings, "[CUDA memset]"));
}

static enum copy_direction direction_in(struct slice name, const struct copy_kind *spellings,
                                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_find(name, spellings[i].brief) || slice_find(name, spellings[i].words))
            return spellings[i].direction;
    return COPY_OTHER;
}

void describe_copy(struct gpu_op *op, struct slice name)
{
    op->direction = (uint8_t)direction_in(name, kinds + 1, FIRST_UNIFIED_COPY - 1);
    if (op->direction == COPY_OTHER)
        op->direction = (uint8_t)direction_in(name, other_spellings, COUNT_OF(other_spellings));
    op->is_pageable = slice_find(name, "Pageable");
}
