/* This file measures the GPU work that groups of ranges launched, however deeply they nest. */
#pragma once

#include "measure/sampled.h"

/* A run of `ownership.launches` that a group owns. The claims of one group do not overlap. */
struct claim {
    struct stretch stretch;
    uint32_t group;
};

struct work {
    int64_t ops;
    int64_t total; /* the sum of their durations */
    int64_t busy;  /* the union of their times on each device, summed over devices */
    int64_t first; /* the first start and last end on the GPU; only if there are operations */
    int64_t last;
};

struct work_request {
    const struct claim *claims; /* by group */
    size_t claim_count;
    size_t group_count;
    const struct metrics *metrics;
};

/* Both arrays are indexed by group, and live in the arena that the caller gives. */
struct group_work {
    struct work *work;
    int64_t *metric_cells; /* metric_cells() for each group; NULL without samples */
};

gtl_error *measure_work(struct view *view, struct work_request request, struct arena *arena,
                        struct group_work *result);

/* A meter does the same for one batch of groups after another, so that few claims exist at once. */
struct work_meter {
    const struct view *view;
    struct sampler sampler;
    bool *is_used;        /* by device */
    int64_t *launch_keys; /* only with many devices: the chosen launches, by device */
    size_t key_count;
    struct device_lanes *lanes; /* of the latest device */
};

/* The caller closes the meter in any case. */
gtl_error *open_meter(struct view *view, const struct metrics *metrics, struct work_meter *meter);
void close_meter(struct work_meter *meter);
/* The result lives in `arena`. */
gtl_error *meter_work(struct work_meter *meter, struct work_request request, struct arena *arena,
                      struct group_work *result);

static inline const int64_t *group_metric_cells(const struct group_work *result,
                                                const struct metrics *metrics, size_t group)
{
    return result->metric_cells ? result->metric_cells + group * metric_cells(metrics) : NULL;
}
