/*
 * This folder reads the output of AMD's rocprof: the CSV of v1, v2 and v3, the JSON of v3, and the
 * databases of v1 and v3 (rocpd). A file for each form turns its rows into the records below, and
 * records.c puts those into the profile. pairing.c finds the files of one run.
 *
 * An agent is a CPU or a GPU, and a dispatch is one launch of a kernel.
 */
#pragma once

#include "base/intmap.h"
#include "read/common/sqlite/database.h"
#include "read/format.h"

extern const struct format rocprof_format, rocprof_json_format, rocprof_database_format;

enum work { WORK_KERNELS, WORK_COPIES, WORK_CALLS, WORK_RANGES, WORK_NONE };

/* What a file holds. Of the files of one run, the earliest here leads the others. */
enum content {
    CONTENT_UNKNOWN,
    CONTENT_DATABASE, /* these two hold a whole run */
    CONTENT_JSON,
    CONTENT_DISPATCHES,
    CONTENT_ACTIVITY, /* v2's kernels and copies, without their configurations */
    CONTENT_COUNTERS, /* a row for each dispatch and counter */
    CONTENT_REGIONS,  /* API calls or markers */
    CONTENT_COPIES,
    CONTENT_STATISTICS,
    CONTENT_AGENTS,
    CONTENT_UNREAD, /* such as the trace of scratch memory, or a table without names */
};

/* What pairing.c learns from the start and the end of a file, or from all of it. */
struct survey {
    bool is_whole; /* every row was read; set it beforehand to ask for that */
    bool is_cut;
    bool names_counters; /* a database or JSON that does is read on, for their values */
    bool has_counters;
    bool is_unclear; /* its statistics may be of kernels or of ranges, and count in both totals */
    enum content content;
    uint64_t domain; /* a hash of the first row's, which tells HIP's calls from HSA's or markers */
    bool spans_run;  /* all the run's GPU work is launched between `first` and `last` */
    int64_t first;   /* above `last` without times */
    int64_t last;
    int64_t pid; /* the first, or UNKNOWN */
    uint64_t host;
    int64_t ids[16]; /* of processes and threads */
    size_t id_count;
    int64_t times[WORK_NONE]; /* the total of each kind of work */
};

static inline bool is_survey_done(const struct survey *survey)
{
    return survey && !survey->is_whole && !survey->names_counters && survey->first <= survey->last;
}

/* One process's launches of one kernel and size on one GPU, or the copies of one name. */
struct kernel_group {
    struct gpu_op op;
    struct summary_row row;
    bool is_traced;       /* `row` counts the trace's operations, not the rows of counters */
    uint32_t last_metric; /* an index in `kernel_metrics`, or NO_INDEX */
};

/* A counter's values so far. Those of one dispatch are instances, which are added up. */
struct counter_sum {
    int64_t dispatch;
    double pending;
};

struct statistic {
    struct summary_row row;
    enum work work;
    bool names_descriptor; /* its name ended in ".kd", as only a kernel's does */
};

struct rocprof {
    struct profile *profile;
    unsigned parts;
    struct survey *survey; /* NULL except for pairing.c */
    struct intmap gpus;    /* from the id of an agent to its device */
    VEC(int32_t) queues;   /* by operation */
    bool has_streams;      /* a kernel has a stream other than 0 */
    int64_t kernel_count;
    /* The next four are for runs that collected counters. */
    VEC(struct kernel_group) groups;
    struct pool group_keys;
    VEC(struct counter_sum) sums; /* by metric */
    struct intmap metric_keys;
    VEC(struct statistic) statistics;
    int64_t
        unclear_statistics; /* rows that were left out, as they may be of kernels or of ranges */
    struct {
        int64_t tid;
        uint32_t process;
        uint32_t index; /* plus one */
    } recent_thread;
};

typedef gtl_error *read_fn(struct rocprof *rocprof, const struct read_request *request);
read_fn read_csv, read_json, read_database;
bool is_rocprof_csv(const struct probe *probe);

/* Runs `read` and completes the profile. With a survey it only fills that. */
gtl_error *read_rocprof(read_fn *read, const struct read_request *request, struct profile *profile,
                        struct survey *survey);
gtl_error *pair_rocprof_files(struct file_set *files);

/* The rest is for the files that read each form. */

/* Rows without a pid belong to the first process. NO_INDEX when out of memory. */
uint32_t process_of_pid(struct rocprof *rocprof, int64_t pid);
/* Tells a survey, if there is one, of a process or thread. */
void survey_id(struct rocprof *rocprof, int64_t id);

struct gpu_agent {
    int64_t id;
    int64_t number; /* among the GPUs */
    struct slice name;
    int64_t compute_units;
    int64_t gfx_version; /* 90402 for gfx942 */
    int64_t memory_bytes;
};

gtl_error *add_gpu_agent(struct rocprof *rocprof, const struct gpu_agent *agent);
/* An agent that nothing describes keeps its id as its number. NO_INDEX when out of memory. */
uint32_t device_of_agent(struct rocprof *rocprof, int64_t agent);

/* The JSON and rocpd describe each kernel once, and their dispatches refer to that. */
struct symbol {
    string_id name;
    int64_t vgprs;
    int64_t accum_vgprs;
};

/* Leaves out the suffix of the kernel descriptor, which each version spells in its own way. */
string_id add_kernel_name(struct profile *profile, struct slice name);
/* Sizes that the file lacks are UNKNOWN. The grid counts threads. */
uint32_t add_dispatch_config(struct profile *profile, const int64_t grid[3],
                             const int64_t workgroup[3], int64_t lds_bytes, int64_t vgprs,
                             int64_t accum_vgprs);
/* Makes the operation that a name stands for. False, with a note of `count` events, for a wait. */
bool op_of_name(struct profile *profile, string_id name, int64_t count, struct gpu_op *op);
/* The end of a copy that is a GPU. */
static inline int64_t agent_of_copy(const struct gpu_op *op, int64_t source, int64_t destination)
{
    return op->direction == COPY_HTOD ? destination : source;
}

/* Adds a kernel or copy, or notes that its times cannot be used. */
gtl_error *add_work(struct rocprof *rocprof, struct gpu_op op, int64_t queue);

enum region_kind { REGION_UNUSED, REGION_CALL, REGION_MARKER, REGION_LIBRARY };
enum region_kind kind_of_domain(struct slice domain);

/* An interval on a host thread. */
struct region {
    int64_t start;
    int64_t end;
    int64_t correlation;
    int64_t tid;
    uint32_t process;
    string_id name;
    enum region_kind kind;
};

gtl_error *add_region(struct rocprof *rocprof, struct region region);

/* These are in counters.c. The first finds or adds the group of an operation. */
gtl_error *find_group(struct rocprof *rocprof, const struct gpu_op *op, uint32_t *group);
/* Counts a dispatch that is known from its counters. It may lack times. */
gtl_error *count_dispatch(struct rocprof *rocprof, const struct gpu_op *op, uint32_t *group);
gtl_error *add_counter(struct rocprof *rocprof, uint32_t group, int64_t dispatch, string_id name,
                       double value);
/* Whether a column of v1's or v2's table of dispatches is a counter. */
bool is_counter_column(struct slice heading);
/* Replaces the timeline of GPU work by a summary row for each group. */
gtl_error *summarise_groups(struct rocprof *rocprof);

#define UNCLEAR_STATISTICS                                                                       \
    "statistics that may be of kernels or of ROCTx ranges; put kernel_stats or marker_stats in " \
    "the file's name"

/* These are in statistics.c. The first classifies the rows of one file, from `first` on. */
void classify_statistics(struct rocprof *rocprof, size_t first, const char *path);
/* Adds the statistics for which the run has nothing fuller. */
gtl_error *place_statistics(struct rocprof *rocprof);

/* These two are the parts of read_database. */
gtl_error *read_rocpd(struct rocprof *rocprof, struct database *database);
gtl_error *read_v1_database(struct rocprof *rocprof, struct database *database);
