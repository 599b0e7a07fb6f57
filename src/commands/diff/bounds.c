/*
 * This file finds the least change between two estimates that the samples support.
 *
 * Welch's bound alone is not enough. With two or three samples it allows for noise of any size, and
 * one very slow sample lowers it. More evidence of a slowdown would then hide the slowdown.
 *
 * So the gap between the nearest samples of the two sides is a bound too, if equal sides would
 * seldom leave such a gap. A further sample beyond the nearest only makes that less likely.
 */
#include "commands/diff/diff.h"

/*
 * A gap is rare if its chance is below this over the number of samples. The chance falls faster
 * than that with each sample, and leaves more of the 5% of false alarms to Welch's bound.
 */
#define RARE 0.1

/* Noise is a standard deviation, as a part of the mean. */
#define MOST_NOISE_OF_STEPS 0.2
#define MOST_NOISE_OF_RUNS 0.1
#define MOST_NOISE_OF_STEADY_RUNS 0.05
#define RUN_NOISE_PER_STEP_NOISE 2.5
/* Samples can agree by chance, so the noise may be this many times their distance or deviation. */
#define LUCKY_AGREEMENT 4
#define CLEAR_GAP_OF_STEPS 0.24 /* as a part of the base, however few the steps are */

#define MOST_RUNS_SET_ASIDE 4
#define FEWEST_RUNS_KEPT 2

/* The standard deviation as a part of the mean; NaN if it is unknown. */
static double relative_spread(struct estimate estimate)
{
    return sqrt(estimate.variance) / estimate.mean;
}

static double normal_below(double deviations)
{
    return erfc(-deviations / M_SQRT2) / 2;
}

/* Whether, between equal sides, all new samples seldom lie `growth` above all those of the base. */
static bool is_clear_gap(double growth, double noise, double base_count, double next_count)
{
    const double width = 0.125;
    double gap = log1p(growth) / noise;
    double chance = 0;
    double before = 0;
    /* This sums over where the base's highest sample falls, within five standard deviations. */
    for (int i = -40; i <= 40; i++) {
        double so_far = pow(normal_below((i + 0.5) * width), base_count);
        chance += (so_far - before) * pow(normal_below(-i * width - gap), next_count);
        before = so_far;
    }
    return chance < RARE / (base_count + next_count);
}

/* Compares one run with one run, by their steps. */
static double least_by_steps(struct estimate base, struct estimate next, double confidence)
{
    double least = welch_bound(base, next, confidence);
    double gap = next.least - base.most;
    if (!(gap > least && gap > 0))
        return least;
    double spread = fmax(relative_spread(base), relative_spread(next));
    double noise = fmin(LUCKY_AGREEMENT * spread, MOST_NOISE_OF_STEPS);
    bool is_clear = gap > CLEAR_GAP_OF_STEPS * base.most ||
                    is_clear_gap(gap / base.most, noise, base.samples, next.samples);
    return is_clear ? gap : least;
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

static bool may_set_aside(struct estimate side, size_t count)
{
    return !count || (count <= MOST_RUNS_SET_ASIDE && count + FEWEST_RUNS_KEPT <= run_count(side));
}

/* How far a run is from the one numbered `index`, as a part of its mean; NaN if there is none. */
static double distance_to(struct estimate run, struct estimate side, size_t index)
{
    return index < run_count(side) ? fabs(run_of(side, index).mean - run.mean) / run.mean : NAN;
}

/*
 * The most by which runs may vary. Only the runs nearest to the other side count, so that a run
 * beyond them cannot raise it. Steady steps show a quiet machine, and so do two runs that agree.
 */
static double noise_of_runs(struct estimate base, struct estimate next)
{
    struct estimate slowest = run_of(base, run_count(base) - 1);
    struct estimate fastest = run_of(next, 0);
    double of_steps = fmax(relative_spread(slowest), relative_spread(fastest));
    double most = fmax(fmin(RUN_NOISE_PER_STEP_NOISE * of_steps, MOST_NOISE_OF_RUNS),
                       MOST_NOISE_OF_STEADY_RUNS);
    double distance =
        fmin(distance_to(slowest, base, run_count(base) - 2), distance_to(fastest, next, 1));
    return fmin(most, LUCKY_AGREEMENT * distance);
}

/*
 * The slowest new runs and the fastest base runs are the strongest evidence of growth. So a bound
 * that holds without them holds with them.
 */
static double least_by_runs(struct estimate base, struct estimate next, double confidence)
{
    double least = -INFINITY;
    for (size_t fastest = 0; may_set_aside(base, fastest); fastest++) {
        struct estimate some = of_some_runs(base, fastest, run_count(base) - fastest);
        for (size_t slowest = 0; may_set_aside(next, slowest); slowest++) {
            struct estimate others = of_some_runs(next, 0, run_count(next) - slowest);
            if (others.mean - some.mean > least)
                least = fmax(least, welch_bound(some, others, confidence));
        }
    }
    struct estimate slowest = run_of(base, run_count(base) - 1);
    struct estimate fastest = run_of(next, 0);
    double gap = least_by_steps(slowest, fastest, confidence);
    gap = isnan(gap) ? fastest.mean - slowest.mean : gap;
    bool is_clear =
        gap > fmax(least, 0) && is_clear_gap(gap / slowest.mean, noise_of_runs(base, next),
                                             (double)run_count(base), (double)run_count(next));
    return is_clear ? gap : least;
}

double least_change(struct estimate base, struct estimate next, double confidence)
{
    return base.is_of_runs || next.is_of_runs ? least_by_runs(base, next, confidence)
                                              : least_by_steps(base, next, confidence);
}
