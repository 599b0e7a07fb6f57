/*
 * This folder interprets the events of XLA's profiler, which JAX and TensorFlow use. They come as
 * XPlane, or as the trace JSON that is made from it, and mean the same in both.
 */
#pragma once

#include "base/intmap.h"
#include "model/profile.h"

struct xla {
    struct profile *profile;
    unsigned parts;
    struct intmap owners; /* from a correlation id to the hlo_op of its work; 0 if it has several */
    bool has_hlo_ranges;  /* the host has a range for each hlo_op that it ran */
};

/* An event of a host thread. With a correlation id it is an API call, and otherwise a range. */
struct xla_event {
    int64_t start;
    int64_t end;
    int64_t correlation;
    int64_t step; /* its number, if it marks a step; else UNKNOWN */
    string_id name;
    string_id hlo_op;
    uint32_t thread;
    enum range_kind kind; /* as far as its name tells */
};

/* The number in the name of a GPU's plane, or of a stream's line. Otherwise UNKNOWN. */
int64_t xla_device(struct slice name);
int64_t xla_stream(struct slice name);

/* Makes an operation without times from its name and its kernel_details or memcpy_details. */
struct gpu_op xla_op(struct profile *profile, string_id name, struct slice details);
/* Records the hlo_op, if any, that GPU work names. */
gtl_error *xla_set_owner(struct xla *xla, int64_t correlation, string_id hlo_op);

enum range_kind xla_range_kind(struct slice name);
gtl_error *xla_add_host_event(struct xla *xla, const struct xla_event *event);

/* Gives calls their threads and operators, unless there is an `error` to return. Frees `xla`. */
gtl_error *xla_finish(struct xla *xla, gtl_error *error);
/* A part of xla_finish: moves the calls that JAX keeps on separate rows to their threads. */
gtl_error *join_call_rows(struct profile *profile, const struct intmap *owners);
