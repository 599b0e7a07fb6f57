/* One side of a comparison: an aggregate that ends in estimates instead of tables. */
#pragma once

#include "commands/diff/loops.h"
#include "commands/diff/series.h"
#include "commands/diff/welch.h"

enum basis { PER_RUN, PER_STEP, BASIS_COUNT };

struct amount {
    bool is_there;
    double count;
    double gpu;
    struct estimate time;
};

/* A name or a measure. */
struct entry {
    enum measure kind;
    const char *key;
    const char *name;
    const char *short_name;
    struct amount per[BASIS_COUNT];
};

struct side {
    enum grouping grouping;
    size_t runs;
    int64_t steps; /* of one process, over all runs; 0 unless every run has some */
    bool has_step_apart;
    double gpus; /* of one run */
    struct loop loop;
    int64_t ops_outside_steps;
    bool has_gpu_work;
    const char *format;
    struct entry measures[MEASURE_COUNT];
    struct entry *entries; /* of names, by kind and key */
    size_t entry_count;
    const gtl_table *gaps; /* the longest few */
};

#define MOST_STALLS 10

/* It takes the options "by" and "per". Once finished, its state is a struct side. */
extern const struct analysis side_analysis;

/* Orders entries as a side holds them. */
int compare_entries(const struct entry *a, const struct entry *b);
