/*
 * This folder reads what Nsight Systems writes. export.c reads its SQLite export, and finds tables
 * and columns by name, never by version. report.c has nsys export a .nsys-rep, and caches the
 * result. stats.c reads the CSV of `nsys stats`, and pairing.c finds the files of one capture.
 */
#pragma once

#include "base/intmap.h"
#include "read/common/cupti.h"
#include "read/duplicates.h"

struct gpu_record {
    struct device device; /* its number is Nsight Systems' id */
    int64_t cuda_number;  /* in the profiler's own process */
};

struct shared_string {
    struct slice text;
    string_id id;      /* in the profile's strings; 0 until it is used */
    string_id call_id; /* the same, as the name of an API call */
};

struct nsys_reader {
    struct database *database;
    struct profile *profile;
    struct arena arena;

    /* StringIds also holds the environment, so only strings that events use enter the profile. */
    VEC(struct shared_string) strings;
    struct intmap string_index;

    VEC(struct gpu_record) gpus;
    struct intmap gpu_of_cuda_device; /* from pid and CUDA device number to the GPU's id */
    struct intmap devices;            /* from the same to an index in the profile's `devices` */
    struct intmap threads;            /* by globalTid */
    int64_t last_event;
};

/* A row of StringIds; NULL if there is none with that id. */
static inline struct shared_string *shared_string(const struct nsys_reader *nsys,
                                                  struct db_value id)
{
    uint32_t index = intmap_get(&nsys->string_index, db_integer(id));
    return index == NO_INDEX ? NULL : &nsys->strings.items[index];
}

/* Adds text, or the string with that id in StringIds, to the profile; 0 if it is neither. */
string_id nsys_string(struct nsys_reader *nsys, struct db_value value);

/* These take a globalPid or globalTid, and return NO_INDEX when out of memory. */
uint32_t nsys_process(struct nsys_reader *nsys, int64_t global_id);
uint32_t nsys_new_thread(struct nsys_reader *nsys, int64_t global_id);
uint32_t nsys_device(struct nsys_reader *nsys, int64_t global_id, int64_t cuda_number);
/* Returns the index of the device with Nsight Systems' own id. */
uint32_t nsys_gpu(struct nsys_reader *nsys, int64_t id);

static inline uint32_t nsys_thread(struct nsys_reader *nsys, int64_t global_id)
{
    uint32_t thread = intmap_get(&nsys->threads, global_id);
    return thread != NO_INDEX ? thread : nsys_new_thread(nsys, global_id);
}

/* Reads the clock, thread names, ranks and the profiler's warnings. It comes after the events. */
gtl_error *read_capture_facts(struct nsys_reader *nsys);

gtl_error *read_gpu_ops(struct nsys_reader *nsys);
gtl_error *read_api_calls(struct nsys_reader *nsys);
/* Comes after those two, because ranges that are left open end at `last_event`. */
gtl_error *read_nvtx_ranges(struct nsys_reader *nsys);

gtl_error *read_gpu_metrics(struct nsys_reader *nsys);

gtl_error *read_nsys_export(const struct read_request *request, struct profile *profile);

/* This is what an export records about how it was made. */
struct export_origin {
    char report[256];      /* the base name of its report, or empty */
    int64_t session_start; /* 0 if it is not stated */
    bool lacks_tables;
    bool lacks_times;
};

gtl_error *read_export_origin(struct database *database, struct export_origin *origin);

/* This is the value of `nsys export --tables`. */
#define EXPORTED_TABLES                                                                         \
    "^StringIds$,^CUPTI_ACTIVITY_KIND_KERNEL$,^CUPTI_ACTIVITY_KIND_MEMCPY$,"                    \
    "^CUPTI_ACTIVITY_KIND_MEMSET$,^CUPTI_ACTIVITY_KIND_GRAPH_TRACE$,"                           \
    "^CUPTI_ACTIVITY_KIND_RUNTIME$,^NVTX_EVENTS$,^TARGET_INFO_GPU,^TARGET_INFO_CUDA_DEVICE$,"   \
    "^TARGET_INFO_CUDA_GPU$,^TARGET_INFO_SESSION_START_TIME$,^ThreadNames$,^DIAGNOSTIC_EVENT$," \
    "^MPI_RANKS$,^META_DATA_CAPTURE$,^GPU_METRICS$,^GENERIC_EVENT"

extern const struct format nsys_export_format, nsys_report_format, nsys_stats_format;

gtl_error *pair_exports_with_reports(struct file_set *files);
/* Pairs the CSV reports of `nsys stats` with a capture beside them, or else with each other. */
gtl_error *pair_stats(struct file_set *files);
/* The path of an export that can be read in place of a report; else NULL. */
const char *export_beside(struct arena *arena, const struct input_file *report);
