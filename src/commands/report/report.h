/*
 * The command `report` (report.c) gathers other analyses' tables, and document.c embeds them in the
 * page under page/. The aggregates below serve only the report, and have bounded results.
 */
#pragma once

#include "commands/commands.h"

/* The rows of `kernels` and of `ranges`, each with a histogram of its durations. */
extern const struct analysis histograms_analysis;
enum { KERNEL_ROWS, RANGE_ROWS };

/* Times by step, then a heat map's processes and cells, then the mean step. It takes "per". */
extern const struct analysis step_times_analysis;
enum { STEP_ROWS, HEAT_ROWS, HEAT_CELLS, MEAN_STEP };

/* Memory and samples over time. The points of each curve follow those of the one before. */
extern const struct analysis curves_analysis;
enum { CURVE_ROWS, CURVE_POINTS };

/* The timeline. The boxes of each lane follow those of the one before. */
extern const struct analysis lanes_analysis;
enum { LANE_ROWS, LANE_BOXES };

/* These declare columns that only the page's scripts read. */
#define PART_TEXT(name) TEXT_COLUMN(name, SHOW_ALWAYS)
#define PART_INTEGER(name) ID_COLUMN(name, SHOW_ALWAYS)
#define PART_REAL(name) COLUMN(name, GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS)

struct lane_event {
    int64_t start;
    int64_t end;
    string_id name;
    enum op_class op_class; /* of GPU work */
};

/* The events of one lane of the timeline, by start time. */
typedef VEC(struct lane_event) lane_events;

/*
 * Returns the index after the last event of the box that starts at `first`. An event as long as
 * `resolution` gets its own box; shorter ones that start within that time share one.
 */
size_t end_of_box(const lane_events *events, size_t first, int64_t resolution);

/* Returns about the finest resolution that gives at most `budget` boxes; 0 if all events fit. */
int64_t find_resolution(const lane_events *lanes, size_t count, size_t budget);

struct box {
    int64_t start;
    int64_t end;
    string_id name;                   /* the name that takes most of its time */
    int64_t up_to_class[CLASS_COUNT]; /* the time in which that class or one before it runs */
};

/* `time_of_name` is scratch space by string id. It must be all zero, and is left so. */
struct box merge_events(const struct lane_event *events, size_t count, int64_t *time_of_name);
