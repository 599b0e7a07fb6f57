/* Nsight Systems' SQLite export. Tables and columns are found by name, never by version. */
#pragma once

#include "base/intmap.h"
#include "read/common/cupti.h"

struct gpu_record {
    int64_t id;
    int64_t cuda_number; /* in the profiler's own process */
    string_id name;
    string_id uuid;
    string_id bus;
    int64_t memory_bytes;
};

struct shared_string {
    struct slice text;
    string_id id;      /* in the profile, once used */
    string_id call_id; /* the same, as the name of an API call */
};

struct nsys_reader {
    struct database *database;
    struct profile *profile;
    unsigned parts;
    struct arena arena;

    /* StringIds also holds the environment, so only what events name enters the profile. */
    VEC(struct shared_string) strings;
    struct intmap string_index;

    VEC(struct gpu_record) gpus;
    struct intmap gpu_of_cuda_device; /* by process and CUDA number: the id of the GPU */
    struct intmap devices;            /* by the same: an index in the profile */
    struct intmap threads;            /* by globalTid */
    int64_t last_event;
};

#define scan_table(export, name, function, state, ...) \
    database_scan((nsys)->database,                    \
                  &(struct scan){name, (const char *const[]){__VA_ARGS__, NULL}, function, state})

/* A row of StringIds; NULL if there is none with that id. */
static inline struct shared_string *shared_string(const struct nsys_reader *nsys,
                                                  struct db_value id)
{
    uint32_t index = intmap_get(&nsys->string_index, db_integer(id));
    return index == NO_INDEX ? NULL : &nsys->strings.items[index];
}

/* Text, or an id in StringIds, as one of the profile's strings; 0 if it is neither. */
string_id export_string(struct nsys_reader *nsys, struct db_value value);

/* These take a globalPid or globalTid, and return NO_INDEX when out of memory. */
uint32_t export_process(struct nsys_reader *nsys, int64_t global_id);
uint32_t export_new_thread(struct nsys_reader *nsys, int64_t global_id);
uint32_t export_device(struct nsys_reader *nsys, int64_t global_id, int64_t cuda_number);
/* The device with Nsight's own number `id`. */
uint32_t export_gpu(struct nsys_reader *nsys, int64_t id);

static inline uint32_t export_thread(struct nsys_reader *nsys, int64_t global_id)
{
    uint32_t thread = intmap_get(&nsys->threads, global_id);
    return thread != NO_INDEX ? thread : export_new_thread(nsys, global_id);
}

/* Before the events: strings and GPUs. */
gtl_error *read_capture_setup(struct nsys_reader *nsys);
/* After them: the clock, the names of threads, ranks, and what the profiler warned of. */
gtl_error *read_capture_facts(struct nsys_reader *nsys);

gtl_error *read_gpu_ops(struct nsys_reader *nsys);
gtl_error *read_api_calls(struct nsys_reader *nsys);
/* Needs `last_event` from both of those. */
gtl_error *read_nvtx_ranges(struct nsys_reader *nsys);

gtl_error *read_gpu_metrics(struct nsys_reader *nsys);

gtl_error *read_nsys_export(const struct read_request *request, struct profile *profile);

/* What an export says of its own making. */
struct export_origin {
    char report[256];      /* the base name of its report, or empty */
    int64_t session_start; /* 0 if it is not stated */
    bool lacks_tables;
    bool lacks_times;
};

gtl_error *read_export_origin(struct database *database, struct export_origin *origin);

/* For nsys export --tables. */
#define EXPORTED_TABLES                                                                         \
    "^StringIds$,^CUPTI_ACTIVITY_KIND_KERNEL$,^CUPTI_ACTIVITY_KIND_MEMCPY$,"                    \
    "^CUPTI_ACTIVITY_KIND_MEMSET$,^CUPTI_ACTIVITY_KIND_GRAPH_TRACE$,"                           \
    "^CUPTI_ACTIVITY_KIND_RUNTIME$,^NVTX_EVENTS$,^TARGET_INFO_GPU,^TARGET_INFO_CUDA_DEVICE$,"   \
    "^TARGET_INFO_CUDA_GPU$,^TARGET_INFO_SESSION_START_TIME$,^ThreadNames$,^DIAGNOSTIC_EVENT$," \
    "^MPI_RANKS$,^META_DATA_CAPTURE$,^GPU_METRICS$,^GENERIC_EVENT"
