/* A Trace Event document that is being written: its frame, and the members of its events. */
#pragma once

#include "base/gzip_sink.h"
#include "query/analysis.h"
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
void event_flag_arg(struct trace_file *file, const char *key, bool is_set);
gtl_error *event_end(struct trace_file *file);
