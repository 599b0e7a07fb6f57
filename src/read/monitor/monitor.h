/*
 * This folder reads the logs of `nvidia-smi --query-gpu`, `nvidia-smi dmon` and `dcgmi dmon` into a
 * track of samples for each GPU. log.c reads the rows, fields.c names their columns, timestamps.c
 * parses their times, and log_gpus.c works out which GPU each row belongs to.
 */
#pragma once

#include "read/common/text/gpu_tables.h"

#define MOST_GPUS 4096

enum monitor { NO_MONITOR, SMI_QUERY, SMI_DMON, SMI_PMON, DCGMI_DMON };

/* Returns the enum monitor that writes this header. */
int recognise_monitor(const struct sheet *sheet);

/* A column that holds a metric. */
struct metric_field {
    size_t column;
    string_id metric;
    double scale; /* from the column's unit to the metric's */
    struct slice unit;
    bool is_main; /* one that `devices` shows by default */
};

/* These are column indexes, with NO_INDEX for a column that the log lacks. */
struct fields {
    size_t date, time, index, uuid, bus, serial, host, name;
    VEC(struct metric_field) metrics;
};

/* Without PART_ALL_METRICS, only the main metrics are listed. */
gtl_error *find_fields(const struct sheet *sheet, enum monitor monitor, unsigned parts,
                       struct profile *profile, struct fields *fields);

/* The factor from a cell's own unit to the metric's; 0 if the unit does not suit the field. */
double scale_of_unit(const struct metric_field *field, struct slice unit);

enum date_order { ORDER_UNKNOWN, MONTH_FIRST, DAY_FIRST };

/* Turns a log's timestamps, in order, into nanoseconds from its first midnight. */
struct log_clock {
    const struct zone *zone;
    enum date_order order; /* of dates that end in the year */
    bool has_stamps;
    bool has_dates;
    bool has_seconds;
    bool has_fractions;
    int first_date[3]; /* as it is written */
    int64_t first_offset;
    int64_t previous; /* the last result */

    /* These cache the date and UTC offset, which the next timestamp most likely shares. */
    char spelling[24];
    size_t spelling_length;
    int spelled_date[3];
    int date[3];
    int64_t day; /* since the first */
    int64_t quarter_hour;
    int64_t offset;
};

/* With `date` empty, `time_of_day` may hold both. Returns UNKNOWN if they are not a time. */
int64_t log_clock_read(struct log_clock *clock, struct slice date, struct slice time_of_day);

/* The first midnight, in nanoseconds since 1970; 0 if the timestamps do not determine it. */
int64_t log_clock_origin(const struct log_clock *clock);

/* Whether a track's rows, in the file's order, overlap in time and so come from several GPUs. */
bool covers_time_twice(const struct track *track, bool has_fractions);

struct log {
    struct sheet sheet;
    const struct read_request *request;
    struct profile *profile;
    enum monitor monitor;
    bool in_table;
    bool may_start_blank;
    struct text header;
    struct text line_above; /* the last line above the first header */
    struct fields fields;
    struct log_clock clock;
    struct pool identities; /* hashes that identify GPUs; an id is a track's index plus one */
    bool is_at_own_index[MOST_GPUS]; /* track i is GPU i, so no lookup is needed */
    size_t last_cell_length[MOST_GPUS];

    /* These hold the rows that do not identify their GPU. */
    struct track unassigned;
    VEC(string_id) names; /* the GPU names in the first of those rows */
    bool names_vary;
    string_id host;
    size_t rows_at_header;
    size_t rows_per_header; /* if each poll repeats the header; SIZE_MAX once counts differ */
};

/* The track of the current row's GPU, or `unassigned`. `index` may be UNKNOWN. */
gtl_error *find_track(struct log *log, int64_t index, struct track **track);
/* Distributes the unassigned rows among GPUs, or fails if their number is unclear. */
gtl_error *assign_rows(struct log *log);
