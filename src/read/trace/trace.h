/*
 * This folder reads trace-event JSON, as PyTorch, JAX, ONNX Runtime and `gputally export` write it.
 * trace.c gives chunks of the file to threads. Each parses events (event.h) and turns them into a
 * batch of records (batch.c), and assembler.c joins the batches into one profile, in the file's
 * order.
 *
 * A row is one line of a trace viewer: a pid and a tid, which may be a thread or a GPU stream.
 */
#pragma once

#include "model/profile.h"
#include "read/trace/event.h"
#include "read/trace/rank_label.h"

/* A 2021 "Operator" event without shapes. It is an annotation if other operators have shapes. */
#define RANGE_UNDECIDED (RANGE_FRAME + 1)

enum loose_kind {
    LOOSE_BY_ROW, /* it has no category, so the names of its process and thread tell */
    LOOSE_ONNX_NODE,
    LOOSE_ONNX_WORK,
};

/* An event whose meaning depends on others, and so is settled at the end of the file. */
struct loose_event {
    int64_t start;
    int64_t end;
    int64_t correlation;
    int64_t stream;
    int64_t step; /* its number, if it marks a step; else UNKNOWN */
    string_id name;
    string_id details; /* XLA's text about a kernel or copy, or the type of a node */
    string_id owner;   /* the hlo_op or node that it names */
    uint32_t thread;
    uint8_t kind; /* enum loose_kind */
};

/* A counter sample in one of gputally's own exports. */
struct loose_sample {
    int64_t time;
    double value;
    string_id metric;
    uint32_t thread;
};

/* A wait or a record, whose process and device are found at the end of the file. */
struct loose_sync {
    struct sync sync;
    int64_t time;
    int64_t device;        /* its number */
    int64_t record_stream; /* of the event that it waits for */
    int64_t rank;          /* with `pid`, as in struct gpu_row */
    size_t calls_before;
    string_id pid;
    bool is_in_call; /* an export states it among the arguments of its call */
};

enum row_fact { ROW_THREAD_NAME, ROW_PROCESS_NAME, ROW_RUNS_BACKWARD, ROW_OF_EXPORT };

struct row_note {
    enum row_fact fact;
    uint32_t thread;
    string_id name;
};

/* A place in the file, as the number of records of each kind that come before it. */
struct position {
    size_t ops;
    size_t calls;
    size_t ranges;
    size_t memory_events;
};

static inline struct position position_in(const struct profile *profile)
{
    return (struct position){profile->ops.count, profile->calls.count, profile->ranges.count,
                             profile->memory_events.count};
}

/* These are the places at which one source of a merged trace may end, and the next begin. */
enum mark_kind {
    MARK_EDGE,   /* an event that profilers write before or after all the work */
    MARK_CALLER, /* the next API call is another process's, even if calls are not loaded */
};

struct mark {
    enum mark_kind kind;
    uint32_t caller;   /* a row in a batch, and a process in the assembler */
    int64_t rank;      /* among the call's arguments */
    int64_t next_call; /* the start of the call that follows; INT64_MAX if another mark is nearer */
    struct position at;
};

/* The text "PID\0TID" that was last used, and its id. */
struct recent_row {
    struct text text;
    string_id id;
};

#define LONGEST_KNOWN_CATEGORY 30

/*
 * Its strings are its own, and a record's `thread` is the id of the row's text, "PID\0TID". An
 * operation's `process` is likewise that of "PID\0RANK", or in an export "PID\0HOST PID".
 */
struct batch {
    unsigned parts;
    struct profile records;     /* its pools outlive batch_clear */
    uint64_t wanted_attributes; /* a bit for each */
    VEC(struct loose_event) loose_events;
    VEC(struct loose_sample) samples;
    VEC(struct loose_sync) syncs;
    VEC(struct row_note) row_notes;
    VEC(struct mark) marks;
    size_t recognised; /* the number of events of kinds that known profilers write */
    bool has_shapes;

    struct text scratch;
    struct recent_row host_row;
    struct recent_row gpu_row;
    string_id backward_row;
    struct known_category {
        char name[LONGEST_KNOWN_CATEGORY + 16]; /* padded, for vector loads */
        uint8_t length;
        uint8_t kind;
    } categories[64]; /* a cache of recent categories */

    /* These map the batch's ids to the profile's ids, or to indexes plus one; 0 until known. */
    VEC(struct translation {
        string_id string;
        string_id call_name;
        uint32_t thread;
        uint32_t gpu_row;
    })
    by_string;
    VEC(uint32_t) by_config;
    VEC(uint32_t) by_attributes;
};

void batch_init(struct batch *batch, unsigned parts);
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);

gtl_error *batch_add_event(struct batch *batch, const struct event *event);

/* The decoded or respelled text of a field, in the batch's strings; 0 when absent. */
string_id batch_string(struct batch *batch, const struct event *event, enum field field);

/* The id of the event's attributes among the batch's, or 0 if it has none. */
uint32_t batch_attributes(struct batch *batch, const struct event *event);

/* Keeps a "cuda_sync" or "cuda_event" event. */
gtl_error *batch_add_sync(struct batch *batch, const struct event *event, bool is_record);
/* Keeps what an export lists in the call that was just added. */
gtl_error *batch_add_exported_syncs(struct batch *batch, struct slice list);

/* What events say of the source of a pid. If they disagree, several sources use it. */
struct claim {
    struct rank_label label; /* zeroed once they disagree */
    bool is_disputed;
};

/* What is known of one pid of the trace, which may be that of a process or of a GPU. */
struct pid_facts {
    string_id name;
    struct claim named;  /* by its names */
    struct claim stated; /* by its calls' arguments */
    bool makes_calls;
    /* merged.c works out the rest. */
    bool has_moved_tids;
    int64_t offset;
    struct rank_label label;
};

struct gpu_row {
    int64_t pid;  /* the id of its text, which is also the key of a process with that pid */
    int64_t rank; /* among the operation's arguments */
};

struct assembler {
    struct profile *profile;
    unsigned parts;
    VEC(struct loose_event) loose_events;
    VEC(struct pid_facts) pids; /* by process */
    VEC(struct mark) marks;
    uint32_t last_caller; /* a process plus one */
    /* Until the end, an operation's `process` is an index in these, or in an export a pid. */
    struct pool gpu_rows;
    bool is_export;
    bool lacks_calls; /* the file must be read again with them, to tell its processes apart */
    VEC(struct row_note) row_facts;
    VEC(struct loose_sample) samples;
    VEC(struct loose_sync) syncs;
    size_t recognised;
    bool has_shapes;
    int64_t rank;
    int64_t world_size;
};

/* Moves the batch's records into the profile, and clears the batch. */
gtl_error *assembler_add(struct assembler *assembler, struct batch *batch);
/* Applies what is known only after the whole file is read, such as the rank. */
gtl_error *assembler_finish(struct assembler *assembler);
void assembler_free(struct assembler *assembler);

/* The id of the text of a process's pid, as the trace spells it. */
static inline string_id pid_text(const struct profile *profile, uint32_t process)
{
    return (string_id) *
           (const int64_t *)(const void *)pool_string(&profile->process_keys, process + 1);
}

/* Turns loose events into operations, calls and ranges. The next two are its parts. */
gtl_error *place_loose_events(struct assembler *assembler);
gtl_error *place_onnx_events(struct assembler *assembler, struct arena *arena);
/* Adds `op` with the event's times and row. `device` is a number. */
gtl_error *add_loose_op(struct assembler *assembler, const struct loose_event *event,
                        struct gpu_op op, int64_t device);
/* Gives operations their process and processes their rank, and takes a merged trace apart. */
gtl_error *assign_processes(struct assembler *assembler);
/* Adds a process that the file's pids do not tell from the others. NO_INDEX when out of memory. */
uint32_t add_process(struct profile *profile, int64_t pid);
/* Whether a place where a trace begins or ends is followed by a call from before its last work. */
bool has_overlapping_sections(const struct assembler *assembler);
/* Where the order of events shows it, gives a process to the operations that have none. */
gtl_error *split_concatenation(const struct assembler *assembler, size_t callers,
                               struct arena *arena);
/* Fills the profile's syncs. `row_of_op` has indexes in `gpu_rows`, or is NULL for one source. */
gtl_error *place_syncs(const struct assembler *assembler, const uint32_t *row_of_op);
/* Restores the processes, threads, devices and samples of a trace that `gputally export` wrote. */
gtl_error *restore_export(struct assembler *assembler);

/* The size limit of one event, or of one member of the header. */
#define LARGEST_ITEM (64 * MIB)

/* What one thread needs to read events. */
struct event_reader {
    struct scanner scanner;
    struct batch batch;
};

/*
 * Reads events from `*at`, which is between two of them, into the reader's batch. Stops at the `]`
 * that closes the array, at an incomplete event, or at `end`.
 */
gtl_error *read_events(struct event_reader *reader, const char **at, const char *end,
                       bool is_final);

enum document_place { BEFORE_DOCUMENT, IN_HEADER, IN_EVENTS, AFTER_DOCUMENT };

struct document {
    enum document_place place;
    bool is_bare_array;
    bool has_events;
    struct assembler assembler;
    struct event_reader reader;
    const char *at; /* these three describe the text, during document_read */
    const char *end;
    bool is_final;
};

/* Reads the complete items at the start of `text`, and removes them from it. */
gtl_error *document_read(struct document *document, struct text *text, bool is_final);
