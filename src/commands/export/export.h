/* x */
#pragma once

#include "base/gzip_sink.h"
#include "commands/commands.h"
#include "write/writer.h"

struct trace_file {
    struct writer *writer;
    struct text *out;
    struct gzip_sink *gzip; /* or NULL */
    bool has_events;
    bool has_args;   /* the open event */
    int64_t shift;   /* added to all times: viewers drop what comes before 0 */
    int64_t last_id; /* of processes and threads, which viewers want distinct across all ranks */
    int64_t last_arrow;
    int64_t captures;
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

/* An event is one call of this, any of the others with the arguments last, and event_end. */
void event_begin(struct trace_file *file, const char *phase, const char *category, const char *name,
                 struct row row);
void event_time(struct trace_file *file, const char *key, int64_t ns);
/* Starts an argument, whose value the caller adds. */
void event_arg(struct trace_file *file, const char *key);
/* These leave out what is unknown or false. */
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
    uint32_t *joined; /* by process and then device: a forest of those that belong together */
    int64_t first_capture;
    lanes *of_thread;
    struct pool stream_keys;
    VEC(lanes) of_stream;
    struct text name;
};

/* The caller frees them in any case. */
gtl_error *rows_init(struct rows *rows, struct trace_file *file, struct view *view);
void rows_free(struct rows *rows);

gtl_error *process_row(struct rows *rows, uint32_t process, struct row *row);
/* `process` only lends its rank to the name, and may be NO_INDEX. */
gtl_error *device_row(struct rows *rows, uint32_t device, uint32_t process, struct row *row);
/* A new one each time. `is_closed` is as in the track, of the rows that are written. */
gtl_error *logged_row(struct rows *rows, const struct track *track, bool is_closed,
                      struct row *row);
/* For an instant. */
gtl_error *thread_row(struct rows *rows, uint32_t thread, struct row *row);
/* A thread's slices come by start, longer first; a stream's by start. */
gtl_error *place_on_thread(struct rows *rows, uint32_t thread, int64_t start, int64_t end,
                           struct row *row);
gtl_error *place_on_stream(struct rows *rows, const struct gpu_op *op, struct row *row);

#define TRACE_EVENT_NEEDS                                                                      \
    (PART_LAUNCHES | PART_ATTRIBUTES | PART_RANGES | PART_FRAMES | PART_SHAPES | PART_MEMORY | \
     PART_SAMPLES | NEED_LOG_UNITS | NEED_LOGS | NEED_ONLY_LOGS_THAT_FIT | NEED_TIME_ZERO)

gtl_error *add_trace_events(struct trace_file *file, struct view *view);
