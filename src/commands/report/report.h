/*
 * The command `report` (report.c) gathers other analyses' tables, and document.c embeds them in the
 * page under page/. The aggregates below serve only the report, and have bounded results.
 */
#pragma once

#include "commands/commands.h"

/* More rows than fit in the page, for any table that has a row for each name. */
#define MOST_PAGE_ROWS 20000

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
