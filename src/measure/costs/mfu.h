/*
 * This file defines model FLOPs utilisation: the time that matrix operators would take at the peak
 * for their types, as a share of the time that their GPUs had.
 */
#pragma once

#include "measure/costs/costs.h"
#include "measure/steps.h"

/*
 * Gives a percentage for each step, in the view's arena; NaN if nothing in it has a count and a
 * peak. `*percents` is NULL if that is so for the whole file. The view needs COSTS_NEEDS.
 */
gtl_error *find_step_mfu(struct view *view, const struct steps *steps,
                         const struct peak_rates *given, const double **percents);

/* For a file without steps. Its window runs from its first event to its last. */
struct window_use {
    double at_peak;   /* the nanoseconds that its matrix operators take at their peaks */
    double available; /* the window's length, times the GPUs that ran matrix operators */
};

gtl_error *find_window_use(struct view *view, const struct costs *costs, struct window_use *use);

/* The step that launched a call's work, or NO_INDEX. */
static inline uint32_t step_of_cost(const struct steps *steps, const struct operator_cost *cost)
{
    return steps->of_op[cost->longest_op];
}
