/* The tables that nvprof and nsys stats both print: one GPU operation a row, or one name's totals.
 */
#pragma once

#include "read/common/text/quantity.h"

/* How one profiler prints them. */
struct dialect {
    const char *time_unit; /* where a column states none; or NULL */
    double kilo;
};

/* NO_INDEX for those that the table lacks. */
struct trace_columns {
    size_t start, duration, correlation, registers, static_shared, dynamic_shared, bytes;
    size_t source, destination, device, stream, name;
    size_t grid[3], block[3]; /* or all three sizes in the first */
};

struct total_columns {
    size_t percent, time, count, mean, median, min, max, stddev, name;
};

/* These also set the sheet's name column. */
struct trace_columns find_trace_columns(struct sheet *sheet);
struct total_columns find_total_columns(struct sheet *sheet);

/* What became of a line. */
enum row_outcome { ROW_READ, ROW_DAMAGED, NOT_A_ROW };

gtl_error *read_trace_row(const struct sheet *sheet, const struct trace_columns *columns,
                          struct dialect dialect, struct profile *profile, struct gpu_op *op,
                          enum row_outcome *outcome);
gtl_error *read_total_row(const struct sheet *sheet, const struct total_columns *columns,
                          struct dialect dialect, struct profile *profile,
                          struct summary_row *total, enum row_outcome *outcome);

/* Notes a damaged row as the end of a cut file if it is that, and otherwise as damage. */
void note_damaged_row(const struct sheet *sheet, struct notes *notes);

/* The device that a cell such as "Tesla T4 (0)" names; one without a number for any other cell. */
uint32_t device_named(struct profile *profile, struct slice cell);

/* An operation of the only process, with the kind and direction that its name shows. */
struct gpu_op op_named(struct profile *profile, string_id name);

/* Adds up a table's stated shares, to tell whether rows are missing from it. */
struct share_check {
    double sum;
    double slack; /* that rounding explains */
};

void add_share(struct share_check *check, const struct sheet *sheet, size_t column, double percent);
void finish_share_check(struct share_check *check, struct notes *notes);
