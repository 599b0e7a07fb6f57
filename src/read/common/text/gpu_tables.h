/* This file reads the trace and summary tables that nvprof and `nsys stats` both print. */
#pragma once

#include "read/common/text/quantity.h"
#include "read/common/text/row_reader.h"
#include "read/common/text/second_profiler.h"

/* These hold column indexes, with NO_INDEX for a column that the table lacks. */
struct trace_columns {
    size_t start, duration, correlation, registers, static_shared, dynamic_shared, bytes;
    size_t source, destination, device, context, stream;
    size_t grid[3], block[3]; /* the first may hold all three, as "(x y z)" */
};

struct summary_columns {
    size_t percent, time, count, mean, median, min, max, stddev;
};

enum row_outcome { ROW_READ, ROW_DAMAGED, NOT_A_ROW };

/* What the rows of the current summary table imply about its total, to detect missing rows. */
struct shares {
    size_t rows;
    double percent;     /* the most that their percentages can add up to, given their rounding */
    double stated;      /* what they add up to as printed */
    double time;        /* the most that their times can add up to, in ns */
    double coarsest;    /* the largest rounding error of a time so far */
    double least_whole; /* the bounds that their times and percentages set to the table's total */
    double most_whole;
};

struct gpu_tables {
    struct sheet sheet;
    struct row_reader rows;
    gtl_error *(*take_line)(void *context);
    struct profile *profile;
    const char *time_unit; /* for columns that state none; or NULL */
    double kilo;           /* bytes in this profiler's KB */
    struct trace_columns trace;
    struct cell_memo configs; /* of the current trace */
    struct summary_columns summary;
    enum row_outcome outcome; /* of the current line; it starts as NOT_A_ROW */
    struct shares shares;
};

/*
 * Calls `take_line` for each line of a file, and notes damaged rows and a cut. `take_like` is as in
 * row_reader.h. The context of both is `tables`, which the caller's own state may start with.
 */
gtl_error *read_gpu_tables(struct gpu_tables *tables, const char *path,
                           const struct read_request *request,
                           gtl_error *(*take_line)(void *context), take_like_fn *take_like);

/* These set `trace` or `summary`, and the sheet's name column, from the current header. */
void find_trace_columns(struct gpu_tables *tables);
void find_summary_columns(struct gpu_tables *tables);

/* These set `outcome`. Their result is valid only for ROW_READ. */
gtl_error *read_trace_row(struct gpu_tables *tables, struct gpu_op *op);
gtl_error *read_summary_row(struct gpu_tables *tables, struct summary_row *row);

/*
 * Call this after a row of a trace was read and stored at `index`. It states the table's pattern,
 * or makes the row a model. The cells of pid and tid count too.
 */
void learn_trace_row(struct gpu_tables *tables, size_t index);
/* Changes a model's times and correlation id to those of `row`. False if they are not valid. */
bool take_trace_numbers(const struct scanned_row *row, int64_t shift, int64_t *start, int64_t *end,
                        int64_t *correlation);

/* Notes the row as a cut if it ends the file without a line end, and otherwise as damaged. */
void note_damaged_row(const struct sheet *sheet, struct notes *notes);

/* Returns the index of the device in a cell such as "Tesla T4 (0)". Its number may be UNKNOWN. */
uint32_t device_named(struct profile *profile, struct slice cell);

/* Makes an operation of the only process, with the kind and direction that its name shows. */
struct gpu_op op_named(struct profile *profile, string_id name);

/* These note a cut if a table's percentages show that it had more rows. */
void add_share(struct gpu_tables *tables, const struct summary_row *row);
void finish_share_check(struct gpu_tables *tables);
