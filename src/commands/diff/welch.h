/* Whether two means differ by more than their noise. */
#pragma once

#include "base/base.h"

/* The mean of one side. Its samples are its runs; of a single run, its steps. */
struct estimate {
    double mean;
    double variance; /* of the samples; NaN with fewer than two */
    double samples;
    bool is_of_runs;
};

struct change {
    double delta;
    double error; /* its standard error; NaN if the noise is unknown */
    double freedom;
};

struct change compare_estimates(struct estimate base, struct estimate next);

/* How far the true change may lie below `delta`, at a one-sided confidence. NaN if unknown. */
double change_margin(struct change change, double confidence);
