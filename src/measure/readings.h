/* One sampled metric of one device, summed up: from its samples, or as a profiler stated it. */
#pragma once

#include "view/view.h"

#define TREND_LENGTH 40

struct reading {
    uint32_t device;
    string_id metric;
    const struct metric_summary *signal; /* that states it; or NULL */
    int64_t rows;                        /* of its track; for a signal, its samples */
    int64_t samples;                     /* with a value */
    int64_t duration;                    /* for which the rows hold; UNKNOWN without times */
    double mean;
    double min;
    double max;
    double integral; /* times seconds; NaN without times */
    /* Its mean in equal slices, from 0 at `min` to 7 at `max`; a space where it has no value. */
    char trend[TREND_LENGTH + 1];
};

/* Within the selected devices and times, in the view's arena. */
gtl_error *take_readings(struct view *view, struct reading **readings, size_t *count);

/* Within the selected times, as view/energy.h defines it. NaN if unknown. */
gtl_error *measure_energy(struct view *view, const struct track *track, double *joules);
