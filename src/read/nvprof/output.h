/* What nvprof prints, as CSV or as aligned text. */
#pragma once

#include "base/intmap.h"
#include "read/common/text/gpu_tables.h"

enum table_kind {
    NO_TABLE,
    SUMMARY_TABLE,
    TRACE_TABLE,
    SIGNAL_TABLE,
    METRIC_TABLE,
    LAUNCH_METRIC_TABLE,
    OTHER_TABLE
};

struct output {
    struct sheet sheet;
    struct profile *profile;
    enum table_kind table;
    uint32_t device;  /* that the last `Device "..."` line named, or NO_INDEX */
    string_id kernel; /* that the last `Kernel:` line named */

    /* Metrics wait here until it is known whether their kernels have times. */
    VEC(struct pending_metric {
        string_id kernel;
        uint32_t device;
        struct kernel_metric metric;
        uint32_t op; /* once it is placed */
    })
    metrics;
    struct pool metric_keys; /* of kernel, device and name: an id is an index plus one */
};

/* Rows of the tables that are not about time. */
gtl_error *read_signal_row(struct output *output, enum row_outcome *outcome);
gtl_error *read_metric_row(struct output *output, enum row_outcome *outcome);
gtl_error *read_launch_metric_row(struct output *output, enum row_outcome *outcome);
void note_missing_signals(struct profile *profile);
gtl_error *place_metrics(struct output *output);

extern const struct format nvprof_database_format, nvprof_output_format;
