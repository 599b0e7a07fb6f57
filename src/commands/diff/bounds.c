/*
 * This file finds the least change between two estimates that the samples support.
 *
 * Welch's bound alone is not enough. With two or three samples it allows for noise of any size, and
 * one very slow sample lowers it. More evidence of a slowdown would then hide the slowdown.
 */
#include "commands/diff/diff.h"

/* The widest gap between the sides that is put down to noise, as a part of the base. */
#define WIDEST_NOISE_OF_RUNS 0.09
#define WIDEST_NOISE_OF_STEPS 0.24
#define NOISE_DEVIATIONS 3 /* a gap of this many standard deviations is not noise either */
#define MOST_RUNS_SET_ASIDE 4
#define FEWEST_RUNS_KEPT 3

/* The standard deviation as a part of the mean; 0 if there is none. */
static double relative_spread(struct estimate estimate)
{
    return estimate.variance > 0 && estimate.mean > 0 ? sqrt(estimate.variance) / estimate.mean : 0;
}

/* Whether `gap`, above the base's highest sample `top`, is more than noise would leave. */
static bool is_clear_gap(double gap, double top, double spread, double widest)
{
    return gap > top * fmin(NOISE_DEVIATIONS * spread, widest);
}

/* Compares one run with one run, by their steps. */
static double least_by_steps(struct estimate base, struct estimate next, double confidence)
{
    double least = welch_bound(base, next, confidence);
    double gap = next.least - base.most;
    double spread = fmax(relative_spread(base), relative_spread(next));
    return gap > least && is_clear_gap(gap, base.most, spread, WIDEST_NOISE_OF_STEPS) ? gap : least;
}

static size_t run_count(struct estimate side)
{
    return side.is_of_runs ? (size_t)side.samples : 1;
}

/* The runs are numbered from the lowest. Those that lack the name come first, and count as 0. */
static struct estimate run_of(struct estimate side, size_t index)
{
    if (!side.is_of_runs)
        return side;
    size_t lacking = run_count(side) - side.run_count;
    return index < lacking ? (struct estimate){.samples = 2} : side.runs[index - lacking];
}

/* The estimate from `count` runs, starting with number `first`. */
static struct estimate of_some_runs(struct estimate side, size_t first, size_t count)
{
    if (count == run_count(side))
        return side;
    struct estimate part = {.samples = (double)count, .is_of_runs = true};
    for (size_t i = first; i < first + count; i++)
        part.mean += run_of(side, i).mean / part.samples;
    for (size_t i = first; i < first + count; i++)
        part.variance += pow(run_of(side, i).mean - part.mean, 2) / (part.samples - 1);
    return part;
}

/* A single run on the other side borrows this side's variance, which must then stay whole. */
static bool may_set_aside(struct estimate side, size_t count, struct estimate other)
{
    return !count || (other.is_of_runs && count <= MOST_RUNS_SET_ASIDE &&
                      count + FEWEST_RUNS_KEPT <= run_count(side));
}

/*
 * The slowest new runs and the fastest base runs are the strongest evidence of growth. So a bound
 * that holds without them holds with them.
 */
static double least_by_runs(struct estimate base, struct estimate next, double confidence)
{
    double least = -INFINITY;
    for (size_t fastest = 0; may_set_aside(base, fastest, next); fastest++) {
        struct estimate some = of_some_runs(base, fastest, run_count(base) - fastest);
        for (size_t slowest = 0; may_set_aside(next, slowest, base); slowest++) {
            struct estimate others = of_some_runs(next, 0, run_count(next) - slowest);
            if (others.mean - some.mean > least)
                least = fmax(least, welch_bound(some, others, confidence));
        }
    }
    struct estimate slowest = run_of(base, run_count(base) - 1);
    struct estimate fastest = run_of(next, 0);
    double gap = least_by_steps(slowest, fastest, confidence);
    gap = isnan(gap) ? fastest.mean - slowest.mean : gap;
    double spread = fmax(base.is_of_runs ? relative_spread(base) : 0,
                         next.is_of_runs ? relative_spread(next) : 0);
    return is_clear_gap(gap, slowest.mean, spread, WIDEST_NOISE_OF_RUNS) ? fmax(least, gap) : least;
}

double least_change(struct estimate base, struct estimate next, double confidence)
{
    return base.is_of_runs || next.is_of_runs ? least_by_runs(base, next, confidence)
                                              : least_by_steps(base, next, confidence);
}
