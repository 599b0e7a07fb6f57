/*
 * This folder reads Nsight Compute: reports (report.c), and what `ncu` prints (output.c) as CSV
 * (csv.c) or as text (text.c). Each of them describes one launch after another to launches.c.
 *
 * The profiler replays a kernel several times to count, so there is no timeline. Each launch
 * becomes a summary row, and the launches of one kernel and configuration share a list of metrics.
 */
#pragma once

#include <math.h>

#include "read/common/text/second_profiler.h"
#include "read/common/text/sheet.h"

#define MOST_COUNTERS 16384

/* A metric that the file names, and its value for the latest launch that had one. */
struct counter {
    string_id name;
    string_id unit;
    string_id description;
    bool is_wanted;  /* else its values need not be read */
    bool is_rounded; /* the file has lost whole nanoseconds or bytes of the value */
    size_t launch;   /* the `serial` of that launch */
    double mean, min, max;
};

/* What a file states about a launch apart from its metrics. */
struct launch {
    string_id name; /* 0 between launches */
    string_id gpu_name;
    int64_t count; /* over 1 in ncu's own summaries */
    int64_t pid, device, stream;
    int64_t grid[3], block[3];
    int64_t major, minor; /* the compute capability */
};

extern const struct launch unknown_launch;

struct launches {
    struct profile *profile;
    bool wants_all; /* metrics, and not only those that describe a launch */
    struct launch current;
    size_t serial;       /* of the current launch, from 1 */
    VEC(uint32_t) given; /* the counters that it has a value for */
    int64_t count;       /* of the finished ones, with each summary's invocations */

    struct pool names; /* an id is the index of the counter plus one */
    VEC(struct counter) counters;
    uint32_t of_attribute[ATTRIBUTE_COUNT]; /* the counter that gives each; or NO_INDEX */
    struct pool kernels;                    /* of names, configurations and devices */
    VEC(int64_t) first_metrics;             /* for each of those: its list, or UNKNOWN */
    VEC(uint32_t) counter_of_metric;        /* by index in the profile's `kernel_metrics` */
};

/* The caller calls launches_close even if this fails. */
gtl_error *launches_open(struct launches *launches, const struct read_request *request,
                         struct profile *profile);
void launches_close(struct launches *launches);

/* Finds or adds the counter with this name. */
gtl_error *find_counter(struct launches *launches, struct slice name, uint32_t *index);
bool is_duration(uint32_t counter);

/* Finishes any current launch, and starts one that has only a name. */
gtl_error *start_launch(struct launches *launches, struct slice name);
gtl_error *finish_launch(struct launches *launches);
/* Drops the current launch if a cut took its duration, which would make the totals unknown. */
void drop_launch_if_untimed(struct launches *launches);

/* A launch keeps the first value that it is given for a counter. False when out of memory. */
static inline bool give_value(struct launches *launches, uint32_t index, double mean, double min,
                              double max)
{
    struct counter *counter = &launches->counters.items[index];
    if (counter->launch == launches->serial || !isfinite(mean))
        return true;
    counter->launch = launches->serial;
    counter->mean = mean, counter->min = min, counter->max = max;
    return vec_push(&launches->given, index);
}

/* Whether the text is like a metric's own name, and not like a label. */
bool is_metric_name(struct slice text);
/* The name of a metric that the details page shows under this label; or NULL. */
const char *metric_of_label(struct slice label, struct slice unit);
/* Today's name for a metric that older releases call `name`, or else `name`. */
struct slice current_name(struct slice name);
/* Reports store no units. This gives the base unit where the name shows it, and otherwise NULL. */
const char *unit_of_metric(struct slice name);
/* Adds the base unit, such as "byte/s" for "Gbyte/second", and returns the factor to it. */
double add_base_unit(struct text *base, struct slice unit);

/* What the numbers of a file show about its locale. The arrays are for a point and a comma. */
struct marks {
    bool groups[2];          /* it has stood between thousands */
    bool divides[2];         /* it has stood before decimals */
    bool has_trailing_zeros; /* after six decimals, so no spreadsheet has saved the file */
    bool guessed[2][2];      /* as in 1,234, and by whether it was taken for a decimal mark */
};

/* NaN if the cell holds no number. `places` is how many decimals it has. */
double read_value(struct marks *marks, struct slice cell, bool is_fraction, int *places);
/* Whether later numbers have shown that an earlier one was misread. */
bool guessed_wrong(const struct marks *marks);

/* A metric as printed output heads it. */
struct printed_metric {
    uint32_t counter; /* NO_INDEX for a column that is not a metric */
    double scale; /* from the printed unit to the counter's; 0 for a duration in no unit of time */
};

enum page { NO_PAGE, RAW_CSV, DETAILS_CSV, TEXT };
#define MOST_TEXT_COLUMNS 5

/* The first members are indexes of columns, or NO_INDEX. */
struct csv_table {
    size_t id, pid, name, stream, grid, block, device, capability, invocations, gpu_name;
    size_t section, label, unit, value, min, max;
    VEC(struct printed_metric) metrics; /* by column of the raw page; empty before its units */
    struct pool seen; /* of the cells that tell the run's launches apart; the current one last */
    bool follows_header;
};

struct text_table {
    int64_t pid, device, major, minor; /* from the lines above the launches */
    struct text section;
    size_t starts[MOST_TEXT_COLUMNS + 1]; /* of the open table's columns */
    size_t width;
    size_t columns; /* 0 outside a table of metrics */
    size_t rows;
    bool awaits_table; /* the last line began a section */
    bool is_open;
    bool has_header_above; /* as on the raw page, whose tables end at a blank line */
    size_t last_line;
    size_t prose_indent; /* of the last line if it was outside the tables, and otherwise 0 */
    uint64_t task, task_of_launch; /* hashes of srun's labels: this line's, and the launch's */
    bool may_be_header;            /* the table's first row holds no number */
    bool is_foreign;               /* and is not the header of metrics */
};

struct output {
    struct launches launches;
    struct sheet sheet;
    struct marks marks;
    enum page page;
    struct pool headings;               /* of a section, a label and a unit */
    VEC(struct printed_metric) metrics; /* for each of those */
    string_id latest_heading;
    struct text key;
    size_t rows, fewest_rows; /* of metrics: in the current launch, and in any earlier one */
    uint32_t latest_counter, final_counter; /* of the last row: so far, and in the launch before */
    int64_t announced;                      /* launches, by the lines of progress */
    bool names_report;                      /* these two are what its messages say */
    bool found_no_kernels;
    bool is_cut;

    struct csv_table csv;
    struct text_table text;
};

/* `section` may be empty, and `label` the metric's own name. */
gtl_error *find_printed_metric(struct output *output, struct slice section, struct slice label,
                               struct slice unit, struct printed_metric *metric);
/* `cells` holds one value, or a mean, a minimum and a maximum. */
gtl_error *take_values(struct output *output, struct printed_metric metric,
                       const struct slice *cells, size_t count);
/* As start_launch, and counts the rows of the launch before. */
gtl_error *start_printed_launch(struct output *output, struct slice name);
/* These leave the results as they are unless the text is like "(64, 1, 1)" or "8.6". */
void read_dimensions(struct slice text, int64_t sizes[3]);
void read_capability(struct slice text, int64_t *major, int64_t *minor);

/* Leaves out the "3: " that `srun --label` puts before each line. */
struct slice without_label(struct slice line);
/* The line from a tag such as ==PROF== on, if it starts with one. Otherwise the result is empty. */
struct slice message_in(struct slice line);

bool has_csv_header(struct slice head);
gtl_error *take_csv_line(struct output *output);
bool is_launch_line(struct slice line);
gtl_error *take_text_line(struct output *output);

gtl_error *read_ncu_report(const struct read_request *request, struct profile *profile);
gtl_error *read_ncu_output(const struct read_request *request, struct profile *profile);
