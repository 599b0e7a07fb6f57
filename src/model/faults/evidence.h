/* The checks of GPU work share what the host's calls prove, and the order of each stream. */
#pragma once

#include "model/faults/faults.h"

#define LEAST_LOST_SHARE 1000 /* a loss matters from one launch in this many */
#define FEWEST_MISSING_COPIES 3

enum call_role {
    CALL_OTHER = 1,
    CALL_KERNEL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_BEGIN_CAPTURE,
    CALL_END_CAPTURE,
    CALL_INSTANTIATE,
    CALL_DEVICE_SYNC,
    CALL_STREAM_SYNC,
};

enum call_role role_of_call(struct slice name);

/* ROCm's calls do not count, as its profilers trace copies only on request. */
static inline bool asks_for_copy(struct slice name)
{
    return slice_starts_with(name, "cudaMemcpy") || slice_starts_with(name, "cuMemcpy");
}

typedef VEC(uint32_t) index_list;

struct host_evidence {
    const struct profile *profile;
    struct arena arena;
    uint8_t *roles;      /* by name: enum call_role, or 0 if no call has the name */
    index_list launches; /* the calls that launch kernels or build graphs, in the file's order */
    /* Calls do not say what they waited for, so these lists hold only those that had no choice. */
    index_list device_syncs; /* of processes with one GPU, by process and start */
    index_list stream_syncs; /* likewise, of processes with one stream */
    struct interval span;    /* of all calls; it ends before it starts if there are none */
    int128 call_time;
    bool has_untimed;
};

/* The caller always frees `host`. */
gtl_error *gather_evidence(const struct profile *profile, struct host_evidence *host);
void free_evidence(struct host_evidence *host);

static inline uint32_t process_of_call(const struct profile *profile, const struct api_call *call)
{
    return profile->threads.items[call->thread].process;
}

/* Sorts indexes of calls by process and start, longer first. False when out of memory. */
bool sort_calls(const struct profile *profile, index_list *calls);

/* The first of `syncs` after `launch` in its process, or NULL. */
const struct api_call *next_sync(const struct profile *profile, const index_list *syncs,
                                 const struct api_call *launch);
/* The return of that sync, by which the launch's work had ended; or INT64_MAX. */
int64_t finished_by(const struct profile *profile, const index_list *syncs,
                    const struct api_call *launch);

static inline bool share_stream(const struct gpu_op *a, const struct gpu_op *b)
{
    return a->stream == b->stream && a->device == b->device && a->process == b->process;
}

enum stream_order { BY_START, BY_LAUNCH };

/* The indexes of all operations, stream after stream. NULL when out of memory. */
uint32_t *order_by_stream(struct host_evidence *host, enum stream_order order);

/* Repairs the operations, which must be sorted and linked, and notes what is lost. */
gtl_error *mend_gpu_work(struct profile *profile, struct host_evidence *host);

/* The checks, in the order in which mend_gpu_work runs them. */
gtl_error *move_misplaced_ops(struct profile *profile, struct host_evidence *host,
                              bool may_shorten);
gtl_error *end_overlong_ops(struct profile *profile, struct host_evidence *host);
gtl_error *find_lost_launches(struct host_evidence *host, struct launch_count *counts);
/* find_lost_launches ends with this, which sets `incomplete`. */
gtl_error *find_lost_nodes(struct host_evidence *host, struct launch_count *counts);
