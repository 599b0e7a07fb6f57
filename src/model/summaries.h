/* What formats without a timeline state instead. Times are nanoseconds. */
#pragma once

#include <math.h>

#include "base/pool.h"

struct summary_row {
    string_id name;
    string_id domain;
    int64_t count;
    int64_t time; /* UNKNOWN, like the next three, where kernels were only counted */
    int64_t min;
    int64_t max;
    double mean; /* these are NaN where the file does not state them */
    double median;
    double stddev;
    double percent;
};

#define UNKNOWN_SUMMARY_ROW \
    ((struct summary_row){0, 0, 0, UNKNOWN, UNKNOWN, UNKNOWN, NAN, NAN, NAN, NAN})

/* A device's sampled metric, summed up by the profiler. */
struct metric_summary {
    uint32_t device;
    string_id label; /* the profiler's own, with the unit that the values are in */
    string_id metric;
    double scale; /* from that unit to the metric's */
    int64_t count;
    double mean;
    double min;
    double max;
};

/* A hardware counter, or what derives from some, over the launches of one kernel. */
struct kernel_metric {
    int64_t next; /* the index of the kernel's next metric, or UNKNOWN */
    string_id name;
    string_id unit;
    string_id description;
    int64_t count;
    double mean;
    double min;
    double max;
};
