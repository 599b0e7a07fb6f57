/*
 * This folder reads what nvprof writes: its SQLite files (database.c) and the tables that it prints
 * as CSV or aligned text (output.c, with counters.c for those of signals, metrics and events).
 */
#pragma once

#include "base/intmap.h"
#include "read/common/text/gpu_tables.h"

extern const struct format nvprof_database_format, nvprof_output_format;

/* Returns the API function with this CUPTI callback id; empty if it is not known. */
struct slice cupti_call_name(bool is_driver, int64_t id);

enum table_kind {
    NO_TABLE,
    SUMMARY_TABLE,
    TRACE_TABLE,
    SIGNAL_TABLE,
    METRIC_TABLE,
    LAUNCH_METRIC_TABLE,
    OTHER_TABLE
};

enum group { GPU_ROWS, API_ROWS, RANGE_ROWS };

/* The state of reading printed output. */
struct output {
    struct gpu_tables tables;
    enum table_kind table;
    uint32_t device;  /* from the last `Device "..."` line, or NO_INDEX */
    string_id kernel; /* from the last `Kernel:` line */
    size_t type_column;
    bool expects_units;
    enum group group;
    bool in_nvtx; /* the NVTX section repeats work that the main table has */
    string_id domain;
    size_t gpu_tables; /* these count the summary tables so far */
    size_t api_tables;
    bool expects_table;   /* a result was announced, but no row has followed yet */
    bool ends_on_heading; /* the last line so far announces something that always follows */
    bool has_result;
    bool has_cpu_result;

    /* Each run's clock starts at zero, so runs that share a file are laid end to end. */
    bool starts_trace;
    int64_t shift;
    int64_t last_end;
    int64_t last_start; /* of the latest row of GPU work; 0 for a summary row */

    /* The rows of the latest kernel in a table of metrics. Each kernel of a GPU has the same. */
    struct metric_rows {
        string_id kernel;
        uint32_t device;
        size_t count;
        size_t fewest; /* of any earlier kernel of that GPU; 0 if there is none */
    } metric_rows;

    /* Metrics wait here until it is known whether their kernels have times. */
    VEC(struct pending_metric {
        string_id kernel;
        uint32_t device;
        struct kernel_metric metric;
        uint32_t op; /* set by place_metrics */
    })
    metrics;
    struct pool metric_keys;  /* kernel, device and name; an id is an index in `metrics` plus one */
    struct intmap metric_ops; /* from kernel and device to an index in the profile's `ops` */
};

/* These read a row of --system-profiling, of --metrics or --events, and of those per launch. */
gtl_error *read_signal_row(struct output *output);
gtl_error *read_metric_row(struct output *output);
gtl_error *read_launch_metric_row(struct output *output);
/* These note a last table that stops short. */
void note_missing_signals(struct profile *profile);
void note_missing_metrics(struct output *output);
/* Attaches the pending metrics to their kernels, and adds the kernels that have no summary row. */
gtl_error *place_metrics(struct output *output);
