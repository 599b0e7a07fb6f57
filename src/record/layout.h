/*
 * This header defines the bytes of a recording, as docs/recording-format.md specifies them. A
 * released layout never changes: add kinds of record, or members at the end of a record or of the
 * header. Times are on CLOCK_MONOTONIC.
 */
#pragma once

#include "base/base.h"

#define RECORDING_MAGIC "\x89GTL\r\n\x1a\n"
#define RECORDING_VERSION 1
#define CHUNK_MAGIC 0x4b4e4843U /* "CHNK" */
#define RECORDING_PAGE 4096     /* chunks start and end on multiples of this */
#define LARGEST_CHUNK (1 * MIB)
#define LONGEST_RECORDED_NAME 65535
#define MOST_RECORDED_GPUS 64
#define UUID_SIZE 16

enum file_role { ROLE_OF_PROCESS = 1, ROLE_OF_SAMPLER };

enum gpu_state {
    GPU_UNUSED,
    GPU_RECORDING,
    GPU_FINISHED,
    GPU_NOT_BUILT,
    GPU_NO_LIBRARY,
    GPU_TAKEN,
    GPU_REFUSED,
    GPU_HANDED_OVER,
    GPU_BESIDE_NVML,
};

struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t role;
    uint64_t run;
    uint64_t host;
    int64_t pid;
    int64_t process_start; /* in clock ticks since boot */
    int64_t rank;
    int64_t world_size;
    int64_t origin; /* of the clock, in nanoseconds since 1970 */
    int64_t started;
    /* The rest changes while the file is written. */
    uint64_t size;
    int64_t last_seen;
    int64_t ended;      /* 0 until the process ends its recording */
    int64_t stopped;    /* 0 unless writing failed */
    int32_t stop_errno; /* EFBIG for the size cap */
    uint32_t gpu_state;
    int32_t gpu_error; /* CUPTI's */
    uint32_t gpu_count;
    int64_t dropped;
    uint8_t gpus[MOST_RECORDED_GPUS][UUID_SIZE]; /* those that ran its work */
    /* These may all be 0 in older files. A status is an exit status, or minus a signal. */
    int64_t missed;         /* ranges, operations, calls and samples that found no descriptor */
    uint32_t interruptions; /* how often a stream was cut off by that */
    int32_t launcher;       /* the pid of its `gputally record`, if that is on the same host */
    int32_t command_status; /* of the whole command, which the launcher fills in */
    int32_t own_status;
    uint32_t is_awaited; /* until the process, or else its launcher, tells how it ended */
    uint32_t is_worker;  /* it is a plain fork, or one of Python's pools started it */
};

struct chunk_header {
    uint32_t magic;
    uint32_t size;
    uint32_t stream;
    uint32_t sequence; /* within the stream */
    int64_t time;      /* from which the first word counts */
    uint64_t starts;   /* of ranges, in the stream's earlier chunks */
};

/* A word has 4 bits of tag at the top, 24 of argument, and 36 of time since the word before. */
enum word_tag {
    WORD_NONE,
    WORD_PUSH,       /* argument: the slot of a name */
    WORD_POP,        /* the number of a domain */
    WORD_START,      /* the slot of a name */
    WORD_START_TASK, /* the same, for a range that is never inside another of its name */
    WORD_END,        /* how many ranges the stream has started since */
    WORD_RECORD = 15 /* a kind; in place of the time, the size in bytes of what follows */
};

#define WORD_TIME_BITS 36
#define WORD_ARGUMENT_BITS 24
#define WORD_TIME_LIMIT ((uint64_t)1 << WORD_TIME_BITS)
#define WORD_ARGUMENT_LIMIT ((uint64_t)1 << WORD_ARGUMENT_BITS)
#define NAME_SLOTS 4096
/* These low bits of a range's id are its place in its stream. The rest is the stream's number. */
#define RANGE_INDEX_BITS 40

static inline uint64_t make_word(enum word_tag tag, uint64_t argument, uint64_t time)
{
    return ((uint64_t)tag << WORD_ARGUMENT_BITS | argument) << WORD_TIME_BITS | time;
}

enum record_kind {
    RECORD_TIME = 1, /* int64_t */
    RECORD_NAME,
    RECORD_THREAD,      /* the stream's ranges are now this thread's */
    RECORD_THREAD_NAME, /* the same struct, for any thread */
    RECORD_END,
    RECORD_KERNEL,
    RECORD_TRANSFER,
    RECORD_CALL,
    RECORD_DEVICE,
    RECORD_MACHINE,
    RECORD_HOST_SAMPLE,
    RECORD_GPU_SAMPLE,
    RECORD_OWN_GPU, /* int64_t: the number of a GPU that the job uses */
    RECORD_DOMAIN,
    RECORD_SPLIT_GPU, /* int64_t: the number of a GPU that is in MIG mode */
};

/* This and the next three are followed by their text. */
struct name_record {
    uint32_t slot;
    uint32_t domain;
};

struct domain_record {
    int64_t number;
};

struct thread_record {
    int64_t tid;
};

struct device_record {
    int64_t number;
    int64_t memory_bytes;
    uint8_t uuid[UUID_SIZE];
    char bus[32];
};

struct end_record {
    int64_t time;
    uint64_t id;
};

/* Both times are 0 for an operation that was not timed. */
struct op_record {
    int64_t start;
    int64_t end;
    uint32_t device;
    uint32_t stream;
    uint32_t correlation;
    uint32_t name; /* of a kernel, a slot; of a transfer, CUPTI's kind of copy, or TRANSFER_FILL */
};

#define TRANSFER_FILL 255

struct kernel_record {
    struct op_record op;
    uint32_t grid[3];
    uint16_t block[3];
    uint16_t registers;
    uint32_t static_shared_bytes;
    uint32_t dynamic_shared_bytes;
    uint32_t graph;
};

struct transfer_record {
    struct op_record op;
    int64_t bytes;
    int64_t is_pageable;
};

struct call_record {
    int64_t start;
    int64_t end;
    uint32_t tid;
    uint32_t correlation;
    uint32_t name;
    uint32_t is_driver;
};

struct machine_record {
    int64_t cpu_count;
    int64_t memory_bytes;
    int64_t interval; /* between samples, as asked for */
    char cpu_name[128];
    char architecture[32];
    char driver[96];
};

/* In both kinds of sample, a value that could not be read is UNKNOWN. */
struct host_sample {
    int64_t time;
    int64_t cpu_ns; /* used by the job's processes so far */
    int64_t rss_bytes;
    int64_t uss_bytes;
    int64_t busy_ticks; /* of the whole machine so far */
    int64_t all_ticks;
    int64_t available_bytes;
    int64_t disk_used_bytes;
};

enum gpu_value {
    GPU_UTIL_PCT,
    GPU_MEMORY_UTIL_PCT,
    GPU_MEMORY_USED_BYTES,
    GPU_POWER_MW,
    GPU_ENERGY_MJ,
    GPU_TEMPERATURE_C,
    GPU_SM_CLOCK_MHZ,
    GPU_MEMORY_CLOCK_MHZ,
    GPU_SM_ACTIVE_PPM, /* since the last sample that has a value */
    GPU_VALUE_COUNT
};

struct gpu_sample {
    int64_t time;
    int64_t number;
    int64_t values[GPU_VALUE_COUNT];
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "recordings are little-endian");
