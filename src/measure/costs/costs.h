/*
 * This folder counts the FLOPs and bytes of operators from their inputs, and sets them against the
 * GPU's peaks. GPU work belongs to the innermost matrix operator around its launch, or else to the
 * innermost operator. docs/efficiency.md has the rules of counting.
 *
 * calls.c finds the calls, and inputs.c parses their arguments. matrix.c counts products,
 * convolutions and attention, and traffic.c the bytes of other operators. kernel_hints.c reads what
 * the names of kernels tell, and costs.c puts it all together.
 */
#pragma once

#include "view/view.h"

#define COSTS_NEEDS (PART_RANGES | PART_LAUNCHES | PART_SHAPES)

/* All but the last are matrix operators. */
enum cost_kind { COST_PRODUCT, COST_CONVOLUTION, COST_ATTENTION, COST_OTHER };

/* One call of an operator. Each replay of an operator that a CUDA graph captured is a call. */
struct operator_cost {
    uint32_t range;
    uint32_t longest_op; /* of its GPU operations */
    string_id shapes;    /* 0 if unknown, also for a replay that fits captures of several shapes */
    enum cost_kind kind;
    enum precision precision; /* may be NO_PRECISION */
    const char *dtype;        /* as PyTorch's profiler spells it; NULL if unknown */
    int64_t flops, bytes;     /* either may be UNKNOWN */
    /* Of all the call's work if it has a count, as that covers all. Else of its selected work. */
    int64_t gpu_time;
    /* These are the nanoseconds that the FLOPs and the bytes take at the GPU's peaks, and the
       larger of the two. Each is NaN without a count or a peak. */
    double compute_floor, memory_floor, floor;
    bool is_compute_bound;
    bool is_upper_bound; /* the call may have done less than was counted */
    bool has_odd_size;   /* a size or channel count misaligns its rows for 16-byte loads */
};

struct costs {
    struct operator_cost *items; /* the calls that have selected GPU work */
    size_t count;
    uint32_t *of_op; /* by operation: an index in `items`, or NO_INDEX; NULL without items */
};

/*
 * With `only_matrix`, other operators are left out, and a file without shapes has no items. `given`
 * may be NULL; its rates that are not 0 replace those of every GPU. The view owns the result.
 */
gtl_error *find_costs(struct view *view, bool only_matrix, const struct peak_rates *given,
                      const struct costs **costs);

/* Whether any operator has its shapes. */
bool has_shapes(const struct profile *profile);

/* NULL if the operation belongs to none of the calls. */
static inline const struct operator_cost *cost_of_op(const struct costs *costs, size_t op)
{
    return costs->count && costs->of_op[op] != NO_INDEX ? &costs->items[costs->of_op[op]] : NULL;
}

static inline bool is_counted(const struct operator_cost *cost)
{
    return cost->flops != UNKNOWN || cost->bytes != UNKNOWN;
}

/* Writes "[[640], [888, 2880], []]" as "640 888x2880", up to the tensor numbered `most`. */
void add_short_shapes(struct text *text, struct slice shapes, size_t most);
