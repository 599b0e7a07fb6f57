/* x */
#pragma once

#include "commands/commands.h"

/* The rows of `kernels` and of `ranges`, each with a histogram of its durations. */
extern const struct analysis histograms_analysis;
enum { KERNEL_ROWS, RANGE_ROWS };

/* Step times over all processes; the processes; and their times, row by row. It takes "per". */
extern const struct analysis step_times_analysis;
enum { STEP_ROWS, HEAT_ROWS, HEAT_CELLS, MEAN_STEP };

/* Memory and samples over time. The points of each curve follow those of the one before. */
extern const struct analysis curves_analysis;
enum { CURVE_ROWS, CURVE_POINTS };

/* The timeline. The boxes of each lane follow those of the one before. */
extern const struct analysis lanes_analysis;
enum { LANE_ROWS, LANE_BOXES };

/* For tables that only the page reads. */
#define PART_TEXT(name) TEXT_COLUMN(name, SHOW_ALWAYS)
#define PART_INTEGER(name) ID_COLUMN(name, SHOW_ALWAYS)
#define PART_REAL(name) COLUMN(name, GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS)

struct lane_event {
    int64_t start;
    int64_t end;
    string_id name;
    enum op_class op_class; /* of GPU work */
};

/* By start. */
typedef VEC(struct lane_event) lane_events;

/*
 * The end of the box that starts with event `first`. An event as long as `resolution` has a box of
 * its own; shorter ones share one with those that start within that time.
 */
size_t end_of_box(const lane_events *events, size_t first, int64_t resolution);

/* About the finest at which the lanes have at most `budget` boxes; 0 if no events need merging. */
int64_t find_resolution(const lane_events *lanes, size_t count, size_t budget);

struct box {
    int64_t start;
    int64_t end;
    string_id name;                   /* of what takes most of its time */
    int64_t up_to_class[CLASS_COUNT]; /* the time in which that class or one before it runs */
};

/* `time_of_name` is zeroed, before and after. */
struct box merge_events(const struct lane_event *events, size_t count, int64_t *time_of_name);
