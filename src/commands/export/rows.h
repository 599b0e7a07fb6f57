/*
 * The rows of one profile in a viewer. Each is named when it is first used, and its name comes with
 * the facts that reading the export back needs.
 *
 * Perfetto drops a slice that overlaps another on its row without lying inside it, so a thread or
 * stream has as many rows as it needs.
 */
#pragma once

#include "commands/export/trace_file.h"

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
