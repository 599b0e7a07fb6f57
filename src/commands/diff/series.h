/*
 * What a comparison keeps of each profile: its processes, and for each of them and each name or
 * measure, the sums over the whole capture and over its steps. Which of the two is used depends on
 * the other side as well.
 */
#pragma once

#include "commands/commands.h"

enum { PROCESSES, SERIES, STEP_NAMES, LOOPS }; /* tallies */

enum grouping {
    BY_KERNEL,
    BY_SHORT_NAME,
    BY_CATEGORY,
    BY_RANGE,
    BY_CALL
}; /* as in COMPARISON_KEYS */

enum measure {
    MEASURE_STEP,
    MEASURE_SPAN,
    MEASURE_BUSY,
    MEASURE_IDLE,
    MEASURE_OTHER,
    MEASURE_COMPUTE,
    MEASURE_COMM,
    MEASURE_COPY,
    MEASURE_TOTAL,
    MEASURE_MEMORY,
    MEASURE_COUNT,
    /* Beside the measures, a series can be one of these. */
    OF_NAME = MEASURE_COUNT,
    OF_SHORT_NAME, /* all kernels that share one, in case their names cannot be matched */
};

/* A process. */
struct process_row {
    int64_t file, process, rank, pid;
    int64_t is_recorded;
    int64_t first, last; /* run times */
    int64_t ops, gpus, steps, ops_outside_steps;
    int64_t steps_apart; /* which `steps` does not count */
};

struct sums {
    int64_t count, total;
    int64_t gpu; /* of a range: the total of its work */
};

struct series_row {
    int64_t file, process, kind, key;
    int64_t name, short_name;
    struct sums whole, in_steps;
    int64_t squares; /* the bits of a double: of the steps' deviations from their mean */
};

void add_series_tallies(gtl_query *query);
gtl_error *reduce_series(struct view *view, enum grouping grouping, const char *per,
                         struct tally *tallies);
