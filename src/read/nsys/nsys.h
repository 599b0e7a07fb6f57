/*
 * This folder reads what Nsight Systems writes. Its SQLite export (export.c) and its report
 * (report.h) are decoded apart, into the same rows. One set of functions takes those rows into the
 * profile: activity.c, nvtx.c, metrics.c and facts.c, with reader.c for the strings, threads and
 * GPUs that they refer to. stats.c reads the CSV of `nsys stats`, and pairing.c finds the files of
 * one capture.
 */
#pragma once

#include "base/intmap.h"
#include "model/faults/unread_calls.h"
#include "read/common/cupti.h"
#include "read/common/launcher.h"
#include "read/duplicates.h"

struct gpu_record {
    struct device device; /* its number is Nsight Systems' id */
    int64_t cuda_number;  /* in the profiler's own process */
};

struct shared_string {
    struct slice text;
    string_id id;      /* in the profile's strings; 0 until it is used */
    string_id call_id; /* the same, as the name of an API call */
    bool is_in_place;  /* its id is its index */
};

struct nsys_reader {
    struct database *database; /* NULL for a report */
    struct profile *profile;
    unsigned parts; /* that were asked for */
    struct arena arena;

    /* StringIds also holds the environment, so only strings that events use enter the profile. */
    VEC(struct shared_string) strings;
    struct intmap string_index; /* of those that are not in place */

    VEC(struct gpu_record) gpus;
    struct intmap gpu_of_cuda_device; /* from pid and CUDA device number to the GPU's id */
    struct intmap devices;            /* from the same to an index in the profile's `devices` */
    struct intmap processes;          /* by globalPid or globalTid */
    struct intmap threads;            /* by globalTid */
    int64_t last_event;
    bool has_sampled_call;

    /* A domain may be named after its first range, so until then ranges hold its index plus one. */
    struct intmap domain_index;
    VEC(string_id) domain_names;

    struct {
        struct pool keys;      /* a type id, and a metric's id or hashed name */
        VEC(uint32_t) tracks;  /* by key id - 1: an index in the profile's tracks plus one, or 0 */
        struct intmap sources; /* the ids of the event sources that are GPU metrics */
    } metrics;
};

struct nsys_reader new_nsys_reader(struct profile *profile, unsigned parts);
void free_nsys_reader(struct nsys_reader *nsys);

/* Where a range that is left open ends depends on all other events, so those are read too. */
static inline unsigned parts_to_read(unsigned parts)
{
    return parts & (PART_RANGES | PART_FIRST_EVENT) ? parts | PART_OPS | PART_CALLS | PART_RANGES
                                                    : parts;
}

/* A global id holds the thread in its low 24 bits, the process in the next 24, then the machine. */
#define ID_BITS 24
#define ID_MASK ((1 << ID_BITS) - 1)

static inline int64_t pid_of(int64_t global_id)
{
    return global_id == UNKNOWN ? UNKNOWN : global_id >> ID_BITS & ID_MASK;
}

/* A row of StringIds; NULL if there is none with that id. */
static inline struct shared_string *shared_string(const struct nsys_reader *nsys,
                                                  struct db_value id)
{
    uint64_t place = (uint64_t)db_integer(id);
    if (nsys->strings.items && place < nsys->strings.count &&
        nsys->strings.items[place].is_in_place)
        return &nsys->strings.items[place];
    uint32_t index = intmap_get(&nsys->string_index, db_integer(id));
    return index == NO_INDEX ? NULL : &nsys->strings.items[index];
}

/*
 * The table of strings also holds whole environments, with NULs between the variables. This keeps
 * a damaged id from bringing one into a result.
 */
static inline bool is_name(struct slice text)
{
    return !memchr(text.start, '\0', text.length);
}

/* Adds text, or the string with that id in StringIds, to the profile; 0 if it is neither. */
string_id nsys_string(struct nsys_reader *nsys, struct db_value value);

/* These take a globalPid or globalTid, and return NO_INDEX when out of memory. */
uint32_t nsys_new_process(struct nsys_reader *nsys, int64_t global_id);
uint32_t nsys_new_thread(struct nsys_reader *nsys, int64_t global_id);
uint32_t nsys_device(struct nsys_reader *nsys, int64_t global_id, int64_t cuda_number);
/* Returns the index of the device with Nsight Systems' own id. */
uint32_t nsys_gpu(struct nsys_reader *nsys, int64_t id);

static inline uint32_t nsys_process(struct nsys_reader *nsys, int64_t global_id)
{
    uint32_t process = intmap_get(&nsys->processes, global_id);
    return process != NO_INDEX ? process : nsys_new_process(nsys, global_id);
}

static inline uint32_t nsys_thread(struct nsys_reader *nsys, int64_t global_id)
{
    uint32_t thread = intmap_get(&nsys->threads, global_id);
    return thread != NO_INDEX ? thread : nsys_new_thread(nsys, global_id);
}

/* These are the columns of rows. Each function after them takes a reader as its context. */
enum { OP_START, OP_END, OP_DEVICE, OP_STREAM, OP_CORRELATION, OP_PROCESS, OP_DETAILS };
/* A kernel has its demangled, mangled and short names, and then CUPTI_CONFIG_COLUMNS. */
enum { KERNEL_NAMES = OP_DETAILS, KERNEL_CONFIG = KERNEL_NAMES + 3 };
enum { OP_BYTES = OP_DETAILS, COPY_KIND, COPY_SOURCE, COPY_DESTINATION };
enum { GRAPH_ID = OP_DETAILS };
enum { SYNC_EVENT = OP_DETAILS, SYNC_USE };
enum { CALL_START, CALL_END, CALL_THREAD, CALL_CORRELATION, CALL_NAME, CALL_RESULT };
enum {
    NVTX_START,
    NVTX_END,
    NVTX_TYPE,
    NVTX_TEXT,
    NVTX_TEXT_ID,
    NVTX_THREAD,
    NVTX_END_THREAD,
    NVTX_DOMAIN
};

row_fn take_kernel, take_copy, take_fill, take_graph, take_wait, take_event_record, take_call,
    take_nvtx_event;
/* Its columns are those of a call, which it adds to the unread calls. */
row_fn take_sampled_call;
/* Its columns are the id, the id in old exports, the CUDA number, name, UUID, bus and memory. */
row_fn take_gpu;
/* Its columns are a pid, that process's CUDA number for a GPU, and the GPU's id or bus. */
row_fn take_cuda_device;
/* Its columns are a global thread id and the id of a string. It comes after the events. */
row_fn take_thread_name;
/* Its columns are a severity and a text. */
row_fn take_diagnostic;

/*
 * Call it after all events, because ranges that are left open end at the last of those. The two
 * times are the session's start and end on the profiler's own clock, or 0.
 */
gtl_error *settle_ranges(struct nsys_reader *nsys, int64_t raw_start, int64_t raw_stop);

/* Gives the index of a metric's track, or NO_INDEX. Creates it only if `spelling` is not empty. */
gtl_error *find_metric_track(struct nsys_reader *nsys, int64_t type, int64_t metric,
                             struct slice spelling, uint32_t *track);
/* `index` is a track from find_metric_track. */
gtl_error *add_metric_sample(struct nsys_reader *nsys, uint32_t index, int64_t time, double value);
gtl_error *read_exported_metrics(struct nsys_reader *nsys);

gtl_error *read_nsys_export(const struct read_request *request, struct profile *profile);

/* This tells one capture from another. A member is 0 if the file does not state it. */
struct capture_identity {
    int64_t start;    /* of the session, in nanoseconds since 1970 */
    int64_t stop;     /* on the profiler's clock */
    uint64_t threads; /* a hash of the ids of all named threads */
};

/* Its context is an identity, and its column a global thread id. */
row_fn add_thread_to_identity;
/* Checks a whole report, and keeps none of its events. */
bool is_decodable(const char *path);
/* False if the report's sections are not understood. */
bool identify_report(const char *path, struct capture_identity *identity);

/* This is what an export records about how it was made. */
struct export_origin {
    char report[256]; /* the base name of its report, or empty */
    struct capture_identity identity;
    bool lacks_times;
};

gtl_error *read_export_origin(struct database *database, struct export_origin *origin);

extern const struct format nsys_export_format, nsys_report_format, nsys_stats_format;

gtl_error *pair_exports_with_reports(struct file_set *files);
/* Pairs the CSV reports of `nsys stats` with a capture beside them, or else with each other. */
gtl_error *pair_stats(struct file_set *files);
