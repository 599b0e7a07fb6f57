/*
 * How steadily a process's steps finish. Where the host runs ahead of the GPU, their durations show
 * who happened to wait: short ones fill the queue, and the last takes all that is left.
 */
#pragma once

#include "measure/steps.h"

struct pace {
    /* Of the deviations of the times between one step's work ending and the next's; else NaN. */
    double squares;
    /* The wait for work from before the first step, which the sum of the step times includes. */
    int64_t backlog;
};

/* Of the selected steps, of which the process has `count`. */
struct pace find_pace(const struct steps *steps, uint32_t process, int64_t count);
