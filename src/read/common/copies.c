#include "read/common/copies.h"

#define CUPTI_COPY_KINDS 14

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
    /* These are JAX's spellings, which have no CUPTI code. */
    {COPY_HTOD, "H2D", "HostToDevice"},
    {COPY_DTOH, "D2H", "DeviceToHost"},
    {COPY_DTOD, "D2D", "DeviceToDevice"},
    {COPY_HTOH, "H2H", "HostToHost"},
    {COPY_PEER, "P2P", "PeerToPeer"},
    /* These are MTIA's. */
    {COPY_HTOD, "H2D", "HOST_TO_DEVICE"},
    {COPY_DTOH, "D2H", "DEVICE_TO_HOST"},
    {COPY_DTOD, "D2D", "DEVICE_TO_DEVICE"},
};

const struct copy_kind *cupti_copy_kind(int64_t code)
{
    return &kinds[(uint64_t)code < CUPTI_COPY_KINDS ? code : 0];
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

void describe_copy(struct gpu_op *op, struct slice name)
{
    op->direction = COPY_OTHER;
    for (size_t i = 1; i < COUNT_OF(kinds) && op->direction == COPY_OTHER; i++)
        if (slice_find(name, kinds[i].brief) || slice_find(name, kinds[i].words))
            op->direction = (uint8_t)kinds[i].direction;
    op->is_pageable = slice_find(name, "Pageable");
}
