/*
 * This folder defines the profile, which holds one capture or monitor log in a form that does not
 * depend on its format: GPU operations, API calls, ranges, memory events and samples. Readers fill
 * a profile and profile_finish sorts and links it; after that only its strings and notes grow.
 *
 * Times are nanoseconds on the file's own clock. Numbers that the file does not give are UNKNOWN,
 * strings 0, and indexes NO_INDEX.
 */
#pragma once

#include "base/distribution.h"
#include "base/intmap.h"
#include "model/attributes.h"
#include "model/notes.h"
#include "model/samples.h"

/* Times stay within this of zero (146 years), so their sums and differences cannot overflow. */
#define TIME_LIMIT (((int64_t)1 << 62) - 1)

/* These are the parts of a profile that a reader is asked for. It may load more. */
enum part {
    PART_OPS = 1 << 0,
    PART_CALLS = 1 << 1,
    PART_RANGES = 1 << 2, /* annotations and operators */
    PART_FRAMES = 1 << 3,
    PART_SHAPES = 1 << 4, /* the inputs of operators: shapes, and attributes such as types */
    PART_MEMORY = 1 << 5,
    PART_SAMPLES = 1 << 6,
    PART_FIRST_EVENT = 1 << 7, /* `first_event` over all parts, loaded or not */
    PART_LAUNCHES = 1 << 8, /* `call_of_op`, which profile_finish makes from operations and calls */
    PART_ALL_METRICS = 1 << 9, /* a log's metrics beyond those that `devices` shows by default */
    PART_ATTRIBUTES = 1 << 10, /* attributes with a column */
    PART_SYNCS = 1 << 11,
    PART_OP_TIMES = 1 << 14,   /* with PART_OPS: their starts and correlation ids are not needed */
    PART_CALL_TIMES = 1 << 15, /* with PART_CALLS: their threads, names and durations are enough */
};

/* A profile in a cache has all of these, whichever query it was read for. */
#define CACHED_PARTS                                                                       \
    (PART_OPS | PART_CALLS | PART_RANGES | PART_MEMORY | PART_SAMPLES | PART_FIRST_EVENT | \
     PART_LAUNCHES | PART_ATTRIBUTES)

struct process {
    int64_t pid;
    int64_t rank;
    int64_t world_size;
    uint32_t forward_thread; /* the one that runs the user's code */
    uint32_t stated_run;     /* these two are 0 unless an export holds several windows */
    uint32_t stated_window;  /* counted over all its runs */
    string_id logged_gpu; /* in an export, if its source had no GPU work: see add_overlaid_uuid */
};

struct thread {
    int64_t tid;
    uint32_t process;
    string_id name;
    bool is_autograd; /* works for the forward thread, as in PyTorch's backward pass */
    bool is_copy;     /* its ranges are another file's, as those of `copied_captures` are */
};

struct device {
    int64_t number;
    string_id name;
    string_id uuid;
    string_id bus;
    int64_t memory_bytes;
    /* These three are 0 where the file does not give them. */
    int64_t bytes_per_second; /* of its memory */
    int32_t sm_count;
    int32_t capability; /* 86 for 8.6. AMD's GPUs have one too, which means something else. */
    bool is_own;        /* in a log: the job is known to use it */
};

/* Takes the figures as a file gives them, and ignores those that no GPU could have. */
void set_device_limits(struct device *device, int64_t sm_count, int64_t major, int64_t minor,
                       int64_t bytes_per_second);

/* Only recordings have the ids, and only their sample files describe the host. */
struct machine {
    uint64_t name_hash; /* of the hostname that the file states; else 0 */
    uint64_t recording; /* the same in all files of one */
    uint64_t id;
    string_id cpu_name;
    string_id architecture;
    string_id driver;
    int64_t cpu_count;
    int64_t memory_bytes;
};

static inline bool is_recorded(const struct machine *host)
{
    return host->id != 0;
}

enum op_kind { OP_KERNEL, OP_GRAPH, OP_COPY, OP_FILL };
enum copy_direction { COPY_OTHER, COPY_HTOD, COPY_DTOH, COPY_DTOD, COPY_HTOH, COPY_PEER };

struct launch_config {
    int64_t grid[3];
    int64_t block[3];
    int64_t registers;
    int64_t shared_bytes; /* static and dynamic together */
    int64_t static_shared_bytes;
    int64_t dynamic_shared_bytes;
};

/* Of a grid or a block. NaN if it is unknown. */
static inline double product_of(const int64_t sizes[3])
{
    return sizes[0] == UNKNOWN ? __builtin_nan("")
                               : (double)sizes[0] * (double)sizes[1] * (double)sizes[2];
}

struct gpu_op {
    int64_t start;
    int64_t end;
    int64_t correlation;
    int64_t stream;
    int64_t bytes;
    string_id name;
    uint32_t process;
    uint32_t device;
    uint32_t config;     /* an id in `configs`, or 0 */
    uint32_t attributes; /* an id in the profile's `attributes`, or 0 */
    uint8_t kind;        /* enum op_kind */
    uint8_t direction;   /* enum copy_direction */
    bool is_pageable;    /* a copy to or from pageable host memory */
    bool is_summary;     /* stands for a row of `op_summaries`, and has no times */
};

/* Readers start from this, so that whatever their format lacks is unknown rather than 0. */
static inline struct gpu_op new_gpu_op(enum op_kind kind, string_id name)
{
    return (struct gpu_op){.correlation = UNKNOWN,
                           .stream = UNKNOWN,
                           .bytes = UNKNOWN,
                           .name = name,
                           .process = NO_INDEX,
                           .device = NO_INDEX,
                           .kind = (uint8_t)kind};
}

/* This is what has_doubtful_durations remembers as it goes through operations by start. */
struct duration_watch {
    bool is_doubtful;
    int64_t last_start;
    struct watched_op {
        int64_t end, duration, correlation;
        string_id name;
    } last; /* ends last, among the first operation and those long enough to cover another */
    VEC(struct watched_op) last_of_stream;
    struct intmap streams; /* gives indexes there */
};

static inline void free_duration_watch(struct duration_watch *watch)
{
    vec_free(&watch->last_of_stream);
    intmap_free(&watch->streams);
}

/* An operation that differs from one in `ops` only in its times; see condensed_ops.h. */
struct op_repeat {
    uint32_t op;
    uint32_t duration;
};

struct condensed_ops {
    bool is_on;
    VEC(struct op_repeat) repeats;
    int64_t last_end;            /* of the repeats */
    int128 weight;               /* their durations and sizes */
    struct duration_watch watch; /* has seen all operations */
};

struct api_call {
    int64_t start;
    int64_t end;
    int64_t correlation;
    string_id name;
    uint32_t thread;
};

/* This is what is known of calls that were read but not kept; see condensed_calls.h. */
struct condensed_calls {
    int64_t count;
    int64_t first, last; /* the earliest start and the latest end */
    bool has_untimed;
    int128 time;
    VEC(struct distribution) durations; /* profile_finish settles them */
    struct pool groups;   /* of a thread and a name; an id is an index there plus one */
    VEC(uint32_t) latest; /* by name: the id of the group that was used last */
};

/* This is what a reader saw of the calls that it passed over; see faults/unread_calls.h. */
struct unread_calls {
    VEC(struct unread_launch {
        uint64_t key;
        bool is_of_graph;
    })
    launches;
    int64_t copies;       /* the number of CUDA's calls that ask for one */
    bool has_pids;        /* the keys tell processes apart */
    bool captures_graphs; /* only the reader of Nsight Systems sets this */
};

/* ROCm's calls state what they launch. The first two members tell which call it is. */
struct stated_launch {
    int64_t correlation;
    int64_t duration;
    string_id kernel;
    uint32_t config; /* as in an operation */
};

/*
 * This says what a call that waits, or that records an event, applied to. The call with the same
 * correlation id has the times, and its name tells who waits; profilers' own kinds are unreliable.
 */
struct sync {
    int64_t correlation;
    int64_t stream;
    int64_t event;
    int64_t event_use; /* pairs a wait with one of the event's records */
    uint32_t process;
    uint32_t device;
    bool is_record; /* of an event; otherwise it is a wait */
};

/* JAX waits for the GPU in these Python functions, and its profiler records no call for that. */
#define JAX_WAITS "$*block_until_ready|$array.py:* _value"

/* Whether a thread in a range of this name waits for the GPU without a call. */
bool names_a_wait(struct slice name);

enum range_kind { RANGE_ANNOTATION, RANGE_OPERATOR, RANGE_FRAME };

struct range {
    int64_t start;
    int64_t end;
    string_id name;
    string_id domain;
    string_id detail; /* an operator's input shapes, or a step's name with its number */
    uint32_t thread;
    uint32_t attributes;    /* as in an operation */
    uint32_t sequence;      /* autograd's number plus one, which a backward operator shares with its
                               forward one; or 0 */
    uint8_t kind;           /* enum range_kind */
    bool is_backward;       /* its `sequence` refers to an earlier operator */
    uint8_t forward_thread; /* then, autograd's number for that one's thread, less 1, mod 256 */
    bool has_stack;         /* an operator with ATTRIBUTE_STACK */
    bool is_open;           /* never ended: `end` is the end of the capture */
    bool ended_on_other_thread;
    bool is_task; /* a concurrent task, which may overlap others of its name without nesting */
    bool is_filed_as_operator; /* one of PyTorch's own annotations, in a trace from 2021 */
};

/* What struct range keeps of a sequence number, which may be UNKNOWN. */
static inline uint32_t sequence_of(int64_t number)
{
    return number < 0 ? 0 : (uint32_t)(number % UINT32_MAX) + 1;
}

struct memory_event {
    int64_t time;
    int64_t bytes; /* negative when freed */
    int64_t address;
    int64_t allocated; /* this and `reserved` are the allocator's bytes after the event */
    int64_t reserved;
    uint32_t thread;
    uint32_t device; /* NO_INDEX for the host */
    bool is_failure; /* out of memory: `bytes` was asked for and not given */
    /* These two mean something only in an allocator snapshot. */
    string_id source;    /* the line of the user's code that asked for the memory */
    int64_t device_free; /* what the driver had left at a failure */
};

/* The state of one GPU's allocator when a snapshot was taken. Sizes are of whole blocks. */
struct allocator_dump {
    int64_t allocated;
    int64_t reserved;
    int64_t largest_free;
    bool has_history; /* otherwise one memory event of 0 bytes stands for the dump */
};

struct memory_block {
    int64_t address;
    int64_t bytes;
    string_id source;
    uint32_t device;
};

/* A row of the statistics that formats without a timeline give in place of events. */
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

/* The statistics that a profiler gives for a sampled metric of one device. */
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

/* A hardware counter or derived metric, summarised over the launches of one kernel. */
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

struct profile {
    struct pool strings;
    struct pool configs;    /* of struct launch_config */
    struct pool attributes; /* of struct attributes */
    VEC(struct process) processes;
    VEC(struct thread) threads;
    VEC(struct device) devices;

    VEC(struct gpu_op) ops;                    /* by start */
    VEC(struct api_call) calls;                /* in the file's order */
    VEC(struct sync) syncs;                    /* in the file's order */
    VEC(struct stated_launch) stated_launches; /* only with PART_CALLS and PART_RANGES */
    VEC(struct range) ranges;                  /* by thread, then start, longer first */
    VEC(struct memory_event) memory_events;    /* by time */
    VEC(struct allocator_dump) dumps;          /* of a snapshot, by device */
    VEC(struct memory_block) earlier_blocks;   /* that were allocated before its first event */
    VEC(struct track) tracks;
    VEC(struct metric_summary) metric_summaries;
    /*
     * Formats without a timeline give summary rows. Each of `op_summaries` also has an untimed
     * entry in `ops` at the same index, so that it is labelled and selected like any other
     * operation.
     */
    VEC(struct summary_row) op_summaries;
    VEC(struct summary_row) call_summaries;
    VEC(struct summary_row) range_summaries;
    VEC(struct kernel_metric) kernel_metrics;
    struct condensed_ops condensed_ops;
    struct condensed_calls condensed_calls;
    struct unread_calls unread_calls;
    uint32_t *call_of_op; /* by operation: its launch, or NO_INDEX if the file has none */
    const struct copied_capture *copied_captures; /* of graphs; see graphs.h */
    struct machine host;
    struct notes notes;
    struct arena arena;

    int64_t origin;      /* of the file's clock, in nanoseconds since 1970; else 0 */
    int64_t first_event; /* INT64_MAX without events; of a log, its first sample */
    int64_t last_event;  /* of those loaded */
    /* When the work of `op_summaries` began and ended; both 0 unless the file says. */
    int64_t summed_from, summed_to;
    bool is_log;          /* a monitor's log, which has only samples */
    size_t visible_gpus;  /* how many the process saw, if devices have its own numbers; else 0 */
    bool has_other_text;  /* a log's file also holds a hostname, or lines of other output */
    bool is_exported;     /* by gputally: its work is repaired already, and may be a selection */
    bool captures_graphs; /* these two tell of the calls that were read */
    bool launches_graphs;
    bool has_named_waits;   /* see names_a_wait */
    bool lacks_jax_frames;  /* it is of JAX, but lacks the Python frames in which JAX waits */
    bool has_unread_frames; /* the file has frames, and PART_FRAMES was not asked for */
    bool is_borrowed;       /* it owns only its strings, notes and arena */
    bool has_own_zero;      /* the profiler's own tools count time from the origin */
    bool has_boot_clock;    /* times count from the machine's boot, alike for all its processes */
    bool has_only_order;    /* the file gives no times, so those of its events are made up */
    int64_t total_weight;   /* the sum of all durations and sizes, which bounds any total */

    /* An id in one of these pools is the index of its entry plus one. */
    struct pool device_numbers, process_keys, thread_keys, track_keys;
};

void profile_init(struct profile *profile);
void profile_free(struct profile *profile);
/* Makes a profile that shares the events and strings of `from`, which must outlive it. */
gtl_error *profile_borrow(struct profile *profile, const struct profile *from);
/* An estimate of the memory that the profile takes. */
size_t profile_bytes(const struct profile *profile);
gtl_error *profile_finish(struct profile *profile, unsigned parts, size_t threads);

/* Adds text from a file, and repairs invalid UTF-8. Running out of memory sets `strings.failed`. */
string_id profile_add_text(struct profile *profile, struct slice text);
/* Keeps only a hash of the name, which tells whether two files are of one host. */
void set_host_name(struct profile *profile, struct slice name);
/* Adds the name of an API call, without its version tag. */
string_id profile_add_call_name(struct profile *profile, struct slice name);
/* ROCm's tools may name a kernel by its descriptor, which ends in ".kd" in one of three ways. */
struct slice without_descriptor_suffix(struct slice kernel);

/*
 * These find or add an entry and return its index, or NO_INDEX when out of memory. A key is
 * whatever tells entries apart in the file; the pid or tid is what is shown.
 */
uint32_t profile_device(struct profile *profile, int64_t number);
uint32_t profile_process(struct profile *profile, int64_t key, int64_t pid);
uint32_t profile_thread(struct profile *profile, uint32_t process, int64_t key, int64_t tid);
/* Likewise, but NULL when out of memory. NO_INDEX is the host. Adding a track may move others. */
struct track *profile_track(struct profile *profile, uint32_t device, int64_t key);

gtl_error *profile_add_op_summary(struct profile *profile, struct gpu_op op,
                                  struct summary_row row);
/* Drops summary rows where the profile also has the events, so that nothing counts twice. */
void profile_prefer_timeline(struct profile *profile);

/* Whether an event with these times may enter a profile. */
static inline bool is_valid_span(int64_t start, int64_t end)
{
    return start >= -TIME_LIMIT && start <= end && end <= TIME_LIMIT;
}

/* A profiler writes zeros for an event that it failed to time. profile_finish leaves those out. */
static inline bool is_untimed(int64_t start, int64_t end)
{
    return !start && !end;
}

static inline const char *profile_string(const struct profile *profile, string_id id)
{
    return pool_string(&profile->strings, id);
}

static inline struct slice profile_slice(const struct profile *profile, string_id id)
{
    return pool_slice(&profile->strings, id);
}

/* A launch that failed started nothing, so it loses the id by which its work would be missed. */
static inline void unlink_failed_call(const struct profile *profile, struct api_call *call)
{
    if (slice_find(profile_slice(profile, call->name), "Launch"))
        call->correlation = UNKNOWN;
}

static inline const struct process *thread_process(const struct profile *profile, uint32_t thread)
{
    return &profile->processes.items[profile->threads.items[thread].process];
}

static inline bool range_is_copy(const struct profile *profile, size_t range)
{
    return profile->threads.items[profile->ranges.items[range].thread].is_copy;
}

/* The duration of an operation, or the total time of a summary row. */
static inline int64_t op_time(const struct profile *profile, size_t index)
{
    const struct gpu_op *op = &profile->ops.items[index];
    return op->is_summary ? max_i64(profile->op_summaries.items[index].time, 0)
                          : op->end - op->start;
}

static inline int64_t op_count(const struct profile *profile, size_t index)
{
    return profile->ops.items[index].is_summary ? profile->op_summaries.items[index].count : 1;
}

/* NULL for work without a launch in the file. It needs PART_LAUNCHES. */
static inline const struct api_call *launch_of(const struct profile *profile, size_t op)
{
    uint32_t call = profile->call_of_op[op];
    return call == NO_INDEX ? NULL : &profile->calls.items[call];
}

/*
 * Stream numbers repeat across processes and GPUs, so this makes one key of the three. Keys differ
 * unless a stream's number takes more than 32 bits.
 */
static inline int64_t stream_key(uint32_t process, uint32_t device, int64_t number)
{
    return (int64_t)((uint64_t)number ^ (uint64_t)device << 32 ^ (uint64_t)process << 48);
}

static inline int64_t stream_of(const struct gpu_op *op)
{
    return stream_key(op->process, op->device, op->stream);
}

static inline int64_t op_rank(const struct profile *profile, const struct gpu_op *op)
{
    return profile->processes.items[op->process].rank;
}

static inline int64_t device_number(const struct profile *profile, uint32_t device)
{
    return device == NO_INDEX ? UNKNOWN : profile->devices.items[device].number;
}

extern const struct launch_config unknown_config;

static inline const struct launch_config *profile_config(const struct profile *profile, uint32_t id)
{
    return id ? (const void *)pool_string(&profile->configs, id) : &unknown_config;
}

static inline const struct launch_config *op_config(const struct profile *profile,
                                                    const struct gpu_op *op)
{
    return profile_config(profile, op->config);
}

/* It is zeroed if the call states nothing. profile_finish sorts them for this. */
struct stated_launch stated_launch_of(const struct profile *profile, const struct api_call *call);
gtl_error *sort_stated_launches(struct profile *profile);

static inline int64_t get_attribute(const struct profile *profile, uint32_t id,
                                    enum attribute attribute)
{
    const struct attributes *set = (const void *)pool_string(&profile->attributes, id);
    return set ? set->values[attribute] : UNKNOWN;
}

/* With 0 as the id, every value is UNKNOWN. */
struct attributes get_attributes(const struct profile *profile, uint32_t id);
/* Points `*id` to a set that has this value. Running out of memory sets `attributes.failed`. */
void set_attribute(struct profile *profile, uint32_t *id, enum attribute attribute, int64_t value);

/* Iterates over a kernel's metrics. Pass NULL to get the first; NULL is returned after the last. */
static inline const struct kernel_metric *next_kernel_metric(const struct profile *profile,
                                                             const struct gpu_op *op,
                                                             const struct kernel_metric *metric)
{
    int64_t index =
        metric ? metric->next : get_attribute(profile, op->attributes, ATTRIBUTE_FIRST_METRIC);
    return index == UNKNOWN ? NULL : &profile->kernel_metrics.items[index];
}

/* Sets `shared_bytes` from its two parts, where both are known. */
static inline void add_up_shared_memory(struct launch_config *config)
{
    if (config->static_shared_bytes < 0 || config->dynamic_shared_bytes < 0 ||
        __builtin_add_overflow(config->static_shared_bytes, config->dynamic_shared_bytes,
                               &config->shared_bytes))
        config->shared_bytes = UNKNOWN;
}

/* The name of the ranges that PyTorch's profiler puts around each step. */
#define STEP_NAME "ProfilerStep"
/* The number in a name such as "ProfilerStep#12", or UNKNOWN if the range is not such a step. */
int64_t profiler_step_number(const struct profile *profile, const struct range *range);
