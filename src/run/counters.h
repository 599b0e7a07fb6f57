/*
 * Nsight Compute and rocprof measure counters in a separate run of the program, so their durations
 * must not be added to a trace's. counters.c takes such files out of the plan and reads them once.
 * counter_join.c then adds their counters to the kernels of each unit.
 */
#pragma once

#include "query/analysis.h"

/* The launches that a profiler measured with one name, configuration and GPU. */
struct counted_kernel {
    const struct input_file *file;
    uint32_t profile;
    uint32_t op;            /* the first of them */
    uint32_t earlier;       /* another with the same key, or NO_INDEX */
    uint64_t launches;      /* a hash of all those in its file */
    double blocks, threads; /* the products of the dimensions, if the metrics give them; or NaN */
};

/* The files of counters that lie beside traces, or beside another pass. All units share them. */
struct counters {
    VEC(struct profile) profiles;
    VEC(struct counted_kernel) kernels;
    struct pool keys;     /* of their names */
    VEC(uint32_t) latest; /* for each key: its last kernel */
    bool are_passes;      /* there is no trace, and they join the units with the same launches */
};

/* Reads the units whose counters join the kernels of others, and takes them out of the plan. */
gtl_error *load_counters(gtl_run *run);
void counters_free(struct counters *counters);
/* Adds counters to a profile that is not borrowed, and tallies which of them were used. */
gtl_error *join_counters(const gtl_run *run, struct profile *profile, struct tally *joined);
struct tally_shape joined_counters_shape(void);
gtl_error *note_unjoined_counters(gtl_run *run, const struct tally *joined);

/* Equal for two profiles that launch each kernel equally often with each size, on each GPU. */
uint64_t hash_launches(const struct profile *profile);
/* Sets `key` to a form of a kernel's name that is the same however a profiler spells it. */
void make_counter_key(struct text *key, const char *name);
