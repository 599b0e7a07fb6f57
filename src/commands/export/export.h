/*
 * The command `export` (export.c) writes the inputs in one of three forms:
 *
 * - Trace Event JSON. trace_file.c writes the syntax, rows.c assigns the viewer's rows, and
 *   trace_events.c and syncs.c write a profile's events. path_rows.c adds the critical path last.
 * - An SQLite database (database.c).
 * - Folded stacks (folded.c), from the tree that stacks.c makes.
 */
#pragma once

#include "base/gzip_sink.h"
#include "commands/commands.h"
#include "write/writer.h"

/* Which run a process belongs to is known only after the last file. */
struct exported_process {
    int64_t file; /* an id in `names`; the processes are in this order */
    int64_t process;
    int64_t id; /* the viewer's */
};

struct trace_file {
    struct writer *writer;
    struct text *out;
    struct gzip_sink *gzip; /* or NULL */
    bool has_events;
    bool has_args;   /* the event being written has some */
    int64_t shift;   /* added to all times: viewers drop what comes before 0 */
    int64_t last_id; /* of processes and threads, which viewers want distinct across all ranks */
    int64_t last_arrow;
    int64_t captures;
    VEC(struct exported_process) processes;
    struct pool names;
};

/* Where an event is drawn. */
struct row {
    int64_t pid;
    int64_t tid;
};

gtl_error *trace_file_open(struct trace_file *file, const gtl_query *query,
                           const struct run_clock *clock);
gtl_error *trace_file_finish(struct trace_file *file, const gtl_table *notes);
void trace_file_free(struct trace_file *file);

/* To write an event, call event_begin, then event_time, then add arguments, then event_end. */
void event_begin(struct trace_file *file, const char *phase, const char *category, const char *name,
                 struct row row);
void event_time(struct trace_file *file, const char *key, int64_t ns);
/* Starts an argument, whose value the caller adds. */
void event_arg(struct trace_file *file, const char *key);
/* These two leave out a value that is UNKNOWN or NULL. */
void event_integer_arg(struct trace_file *file, const char *key, int64_t value);
void event_text_arg(struct trace_file *file, const char *key, const char *text);
gtl_error *event_end(struct trace_file *file);

struct lane {
    int64_t tid;
    VEC(int64_t) ends; /* of the slices that are open, outermost first */
};

typedef VEC(struct lane) lanes;

struct rows {
    struct trace_file *file;
    const struct view *view;
    int64_t *process_ids; /* 0 until used */
    int64_t *device_ids;
    uint32_t *joined; /* disjoint sets of processes, then devices, that belong together */
    int64_t first_capture;
    lanes *of_thread;
    struct pool stream_keys;
    VEC(lanes) of_stream;
    struct text name;
};

/* The caller calls rows_free even after a failure. */
gtl_error *rows_init(struct rows *rows, struct trace_file *file, struct view *view);
void rows_free(struct rows *rows);

gtl_error *process_row(struct rows *rows, uint32_t process, struct row *row);
/* `process` only lends its rank to the name, and may be NO_INDEX. */
gtl_error *device_row(struct rows *rows, uint32_t device, uint32_t process, struct row *row);
/* Makes a new row on each call. `is_closed` is the track's flag, for the samples written. */
gtl_error *logged_row(struct rows *rows, const struct track *track, bool is_closed,
                      struct row *row);
/* Gives the thread's first row, for an instant event. */
gtl_error *thread_row(struct rows *rows, uint32_t thread, struct row *row);
/* Slices must be placed in order of start, and on a thread the longer first. */
gtl_error *place_on_thread(struct rows *rows, uint32_t thread, int64_t start, int64_t end,
                           struct row *row);
gtl_error *place_on_stream(struct rows *rows, const struct gpu_op *op, struct row *row);

/* Labels each process with its run and window, if there are several. */
gtl_error *add_window_labels(struct trace_file *file, const struct query_results *results);

/* A profile's syncs, in an order in which those of a call can be found. */
struct sorted_syncs {
    const struct profile *profile;
    struct sync *items;
    bool *is_written;
};

gtl_error *sort_syncs(struct view *view, struct sorted_syncs *syncs);
/* Adds the call's syncs as an argument of the event being written. */
void add_syncs(struct trace_file *file, struct sorted_syncs *syncs, const struct api_call *call);

/* Gives each exported process a row with its marks, from the tables of `path`. */
gtl_error *add_path_rows(struct trace_file *file, const gtl_query *path);

gtl_error *add_trace_events(struct trace_file *file, struct view *view);

/* `stacks` is the table of stacks_analysis. */
gtl_error *write_folded_stacks(struct writer *writer, const gtl_table *stacks);
