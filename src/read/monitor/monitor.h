/*
 * This folder reads the logs of `nvidia-smi --query-gpu`, `nvidia-smi dmon` and `dcgmi dmon` into a
 * track of samples for each GPU. log.c reads the rows, fields.c names their columns, values.c
 * stores their numbers, timestamps.c parses their times, clock_steps.c mends those that go back,
 * and log_gpus.c works out which GPU each row belongs to. like_rows.c is the fast way for rows
 * that repeat others but for their numbers. smi_table.c and tegrastats.c read two layouts that
 * have no columns, and free_dates.c the times in those.
 */
#pragma once

#include "read/common/text/gpu_tables.h"

#define MEBIBYTE 1048576.0
#define MOST_GPUS 4096
#define MOST_POLLED_GPUS 64 /* in a log whose rows do not identify their GPUs */
#define MOST_POLLED_NAMES (4 * (size_t)MOST_POLLED_GPUS)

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

/* A column that states one of a GPU's limits. It seldom changes, so its last value is kept. */
struct limit_field {
    struct metric_field field;
    bool is_power;  /* otherwise memory */
    uint64_t start; /* the first eight bytes of the last cell, which hold all digits that matter */
    double value;
};

/* These are column indexes, with NO_INDEX for a column that the log lacks. */
struct fields {
    size_t date, time, index, uuid, bus, serial, host, name;
    VEC(struct metric_field) metrics;
    struct limit_field limits[4];
    size_t limit_count;
    enum power_field power_field;
    bool has_chosen_power;
};

/* Without PART_ALL_METRICS, only the main metrics are listed. */
gtl_error *find_fields(const struct sheet *sheet, enum monitor monitor, unsigned parts,
                       struct profile *profile, struct fields *fields);

/* Takes the best of the power fields for which the current row has a number, if it has any. */
void choose_power_field(const struct sheet *sheet, const struct profile *profile,
                        struct fields *fields);

/* Fails unless each heading, which came from --columns, is a field of nvidia-smi. */
gtl_error *check_field_names(const struct sheet *sheet);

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
    bool has_offsets;
    int first_date[3]; /* as it is written */
    int64_t first_offset;
    int64_t previous; /* the last result */
    int64_t first_second;
    int64_t previous_second; /* of the last timestamp as it is written, from the first midnight */
    int64_t previous_fraction;
    int64_t poll_seconds; /* the latest step forward between two timestamps */

    /* Where a log does not change its clocks as the reader's zone does, it is in another zone. */
    int64_t correction;        /* seconds that are added to the zone's offset */
    const char *zone_mismatch; /* how the log showed that; or NULL */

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

/* Whether a text holds hours, minutes and seconds. */
bool has_time_of_day(struct slice text);
/* Like log_clock_read, for a date and time among other words. */
int64_t log_clock_find(struct log_clock *clock, struct slice text);

/* Like log_clock_read, for a time that is written like the previous one and has the same date. */
int64_t log_clock_follow(struct log_clock *clock, int64_t nanosecond_of_day);

/* The first midnight, in nanoseconds since 1970; 0 if the date or the zone is unknown. */
int64_t log_clock_origin(const struct log_clock *clock);

#define MOST_RESTARTS 1024

struct log {
    struct sheet sheet;
    struct row_reader rows;
    const struct read_request *request;
    struct profile *profile;
    enum monitor monitor;
    bool in_table;
    bool may_start_blank;
    struct text header;
    struct text line_above; /* the last line above the first header */
    struct text line_below; /* the line after the header, with units, which comes again with it */
    struct text joined_row; /* of the lines that a GPU's name was broken over */
    struct lines at_break;  /* as they were after the last of those, if `is_broken` */
    bool is_broken;
    bool follows_header;
    size_t dropped_cells; /* from the front of the current line */
    /* By model (see like_rows.c): the last rows of a track, whose numbers are not yet stored. */
    VEC(struct waiting_rows {
        size_t rows;
        VEC(int64_t) numbers;
    })
    waiting;
    bool has_given_columns;
    bool is_of_tables;    /* nvidia-smi's, which are run by hand more often than in a loop */
    bool is_among_output; /* a program prints other lines between those */
    struct fields fields;
    struct log_clock clock;
    struct pool identities; /* hashes that identify GPUs; an id is a track's index plus one */
    bool is_at_own_index[MOST_GPUS]; /* track i is GPU i, so no lookup is needed */
    size_t last_cell_length[MOST_GPUS];
    size_t lost_gpu_line; /* the first with the driver's message in place of a GPU's row; or 0 */
    /* The time of the row before each repeated header, where a logger may have been restarted. */
    VEC(int64_t) restarts;

    /* These hold the rows that do not identify their GPU. */
    struct track unassigned;
    VEC(string_id) names; /* the GPU names in the first of those rows */
    bool names_vary;
    string_id host;
    size_t rows_at_header;
    size_t uneven_rows;     /* at the first header that comes within a poll of --gpus; or 0 */
    size_t rows_per_header; /* if each poll repeats the header; SIZE_MAX once counts differ */
};

/* These read one layout's lines into the log's tracks. */
gtl_error *take_smi_tables(struct log *log, bool stops_at_first_row);
gtl_error *take_tegrastats_lines(struct log *log, bool stops_at_first_row);
gtl_error *read_smi_tables(const struct read_request *request, struct profile *profile);
gtl_error *read_tegrastats(const struct read_request *request, struct profile *profile);

/* Whether a timer printed a GPU's tables, and not a person, or a job between pieces of its work. */
bool are_tables_from_loop(const struct log *log, const struct track *track);
/* Takes fields of --query-gpu, with commas between them, as the header. */
gtl_error *take_query_fields(struct log *log, const char *fields);
/* Adds the sheet's cells as a sample, or notes them as damaged. Either number may be UNKNOWN. */
gtl_error *take_row(struct log *log, int64_t time, int64_t index);
/* Ends the track's row, whose values are stored. */
gtl_error *end_row(struct log *log, struct track *track, int64_t time);

/* Stores the current row's metrics as row `track->rows`, and takes in its limits. */
gtl_error *store_values(struct log *log, struct track *track);

/* Call this once the current row is the last of `track`. It states a pattern, or makes a model. */
gtl_error *learn_log_row(struct log *log, struct track *track);
take_like_fn take_like_log_row;
/* Call this before anything else adds a row to the track. */
void store_waiting_rows(struct log *log, struct track *track);
/* Call this before the columns change, and after the last row. It stores all waiting rows. */
void forget_models(struct log *log);

/* Notes the current line, on which the driver says that it cannot reach a GPU. */
void note_lost_gpu(struct log *log);
/* Does so if the current line, which is no row, is such a message. */
void take_driver_message(struct log *log);
/*
 * Finds the track of the current row's GPU, which is `unassigned` if the row does not identify one.
 * It is NULL if the row only says that some GPU was lost.
 */
gtl_error *find_track(struct log *log, int64_t index, struct track **track);
/* Distributes the unassigned rows among GPUs, or fails if their number is unclear. */
gtl_error *assign_rows(struct log *log);

/* Mends the steps back of the clock in a track's rows. Fails if they still cover a time twice. */
gtl_error *mend_clock_steps(struct log *log, struct track *track);
