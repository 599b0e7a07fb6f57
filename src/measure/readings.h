/* This file summarises each metric of each device, from samples or a profiler's own statistics. */
#pragma once

#include "view/view.h"

#define TREND_LENGTH 40

struct reading {
    uint32_t device;
    string_id metric;
    const struct metric_summary *summary; /* the profiler's statistics; NULL for samples */
    int64_t rows;                         /* of its track, or the count in `summary` */
    int64_t samples;                      /* with a value */
    int64_t duration;                     /* for which the rows hold; UNKNOWN without times */
    double mean;
    double min;
    double max;
    double integral; /* in the metric's unit times seconds; NaN without times */
    /* The mean in equal time slices, as digits from 0 at `min` to 7 at `max`; a space for none. */
    char trend[TREND_LENGTH + 1];
};

/* Covers the selected devices and times. The readings live in the view's arena. */
gtl_error *take_readings(struct view *view, struct reading **readings, size_t *count);

/* The energy in the selected times, as view/energy.c defines it. NaN if unknown. */
gtl_error *measure_energy(struct view *view, const struct track *track, double *joules);
