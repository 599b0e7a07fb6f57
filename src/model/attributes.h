/*
 * Attributes are the optional values of GPU operations and ranges: what only some files give, or
 * only for some events. An event holds one id of a set of them, and equal sets are stored once, so
 * a new attribute costs nothing where it is absent. Absent means unknown.
 *
 * A new one needs its name here and its row in attributes.c. It is then read from traces, written
 * by `export`, and, if it has a column, shown by `events`, `kernels` and SQL.
 */
#pragma once

#include "base/number.h"

enum attribute {
    /* The first nine describe a collective, a send or a receive. */
    ATTRIBUTE_COLLECTIVE, /* which collective it is */
    ATTRIBUTE_GROUP,
    ATTRIBUTE_GROUP_DESCRIPTION,
    ATTRIBUTE_GROUP_SIZE,
    ATTRIBUTE_SEQUENCE,
    ATTRIBUTE_IN_BYTES,
    ATTRIBUTE_OUT_BYTES,
    ATTRIBUTE_SOURCE_RANK, /* these two are ranks of the job, not places in the group */
    ATTRIBUTE_DESTINATION_RANK,
    ATTRIBUTE_BLOCKS_PER_SM,
    /* The next five are what Nsight Compute measured, or worked out, for a kernel. */
    ATTRIBUTE_COMPUTE_THROUGHPUT,
    ATTRIBUTE_MEMORY_THROUGHPUT,
    ATTRIBUTE_ACHIEVED_OCCUPANCY,
    ATTRIBUTE_OCCUPANCY,
    ATTRIBUTE_WAVES,
    ATTRIBUTE_STEP,         /* the number that JAX or TensorFlow gives a step's range */
    ATTRIBUTE_FIRST_METRIC, /* an index in the profile's `kernel_metrics` */
    ATTRIBUTE_STACK, /* an old trace's frames around an operator, from the inside, split by ; */
    /* The rest describe an operator. The first three are JSON lists with an item for each input. */
    ATTRIBUTE_TYPES,
    ATTRIBUTE_SCALARS,
    ATTRIBUTE_STRIDES,
    ATTRIBUTE_BACKEND, /* "triton" for a kernel that Inductor made */
    ATTRIBUTE_FLOPS,   /* these two are Inductor's own counts */
    ATTRIBUTE_GIGABYTES,
    ATTRIBUTE_COUNT
};

/* This says how the values of several events combine in one row. Unknown values are left out. */
enum aggregate {
    AGGREGATE_NONE,
    AGGREGATE_SAME_TEXT, /* the text if all agree; else null */
    AGGREGATE_SUM,
    AGGREGATE_MEAN, /* weighted by duration */
};

struct attribute_type {
    /* The key in a trace event's "args", in PyTorch's spelling if it has one; or NULL. */
    const char *trace_key;
    enum gtl_type type;
    const char *column; /* for GPU operations; NULL if only analyses use it */
    enum gtl_unit unit;
    enum aggregate aggregate; /* in `kernels` */
    const char *counter;      /* the metric of Nsight Compute that gives it; or NULL */
};

#define COUNTER_COMPUTE "sm__throughput.avg.pct_of_peak_sustained_elapsed"
#define COUNTER_MEMORY "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"
#define COUNTER_ACHIEVED_OCCUPANCY "sm__warps_active.avg.pct_of_peak_sustained_active"
#define COUNTER_OCCUPANCY "sm__maximum_warps_per_active_cycle_pct"
#define COUNTER_WAVES "launch__waves_per_multiprocessor"
#define COUNTER_BLOCKS "launch__grid_size"
#define COUNTER_THREADS "launch__block_size"

extern const struct attribute_type attribute_types[ATTRIBUTE_COUNT];

/* Text is stored as a string id, and a real number as its bits. An absent value is UNKNOWN. */
struct attributes {
    int64_t values[ATTRIBUTE_COUNT];
};

/* -0.0 has the same bits as UNKNOWN, so 0.0 is added to turn it into +0.0. */
static inline int64_t real_attribute(double value)
{
    return __builtin_isfinite(value) ? real_to_cell(value + 0.0) : UNKNOWN;
}
