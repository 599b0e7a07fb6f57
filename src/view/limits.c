#include "view/limits.h"

#include <math.h>

/* These percentages of the peak are those of Nsight Compute's own rule, SOLBottleneck. */
#define UNDERUSED 60
#define SATURATED 80
#define CLEAR_LEAD 10

const char *const limit_names[LIMIT_COUNT] = {NULL, "compute", "memory", "balanced", "latency"};

enum limit limit_of(const struct profile *profile, const struct gpu_op *op)
{
    int64_t compute_cell = get_attribute(profile, op->attributes, ATTRIBUTE_COMPUTE_THROUGHPUT);
    int64_t memory_cell = get_attribute(profile, op->attributes, ATTRIBUTE_MEMORY_THROUGHPUT);
    if (compute_cell == UNKNOWN || memory_cell == UNKNOWN)
        return LIMIT_UNKNOWN;
    double compute = cell_to_real(compute_cell);
    double memory = cell_to_real(memory_cell);
    if (fmax(compute, memory) < UNDERUSED)
        return LIMIT_LATENCY;
    if (compute == memory ||
        (fmax(compute, memory) < SATURATED && fabs(compute - memory) < CLEAR_LEAD))
        return LIMIT_BALANCED;
    return compute > memory ? LIMIT_COMPUTE : LIMIT_MEMORY;
}
