/* This file passes our own ranges to NVTX, for a tool such as nsys. */
#include "record/nvtx.h"

#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>

uint64_t nvtx_forward_begin(const char *name, bool is_nested)
{
    return is_nested ? (uint64_t)nvtxRangePushA(name) : nvtxRangeStartA(name);
}

void nvtx_forward_end(uint64_t id, bool is_nested)
{
    if (is_nested)
        nvtxRangePop();
    else
        nvtxRangeEnd(id);
}

#else

uint64_t nvtx_forward_begin(const char *name, bool is_nested)
{
    (void)name, (void)is_nested;
    return 0;
}

void nvtx_forward_end(uint64_t id, bool is_nested)
{
    (void)id, (void)is_nested;
}

#endif
