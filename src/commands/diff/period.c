/*
 * This file finds whether every nth step is longer than the others. The longest steps suggest the
 * patterns to try, so no search over all periods is needed.
 */
#include <assert.h>

#include "base/sort.h"
#include "commands/diff/diff.h"

#define FEWEST_STEPS 4
#define MOST_CHANCE 0.05  /* that steps without a pattern fit one so well */
#define LEAST_NOISE 0.001 /* as a part of a step, so that exact fits can still be compared */
#define STEPS_PER_PAUSE 5 /* at most one step in so many is set aside as a pause */

struct timed_step {
    size_t index;
    double log_time; /* noise grows with a step's length, but is even among logarithms */
};

static bool is_longer(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct timed_step *)a)->log_time > ((const struct timed_step *)b)->log_time;
}

/*
 * The logarithm of the chance that noise alone would part the steps so clearly. It is that of a
 * t-test, times the square of the period, because a longer period has more ways to fit.
 */
static double log_chance(const struct timed_step *steps, size_t count, struct pattern pattern)
{
    double sizes[2] = {0};
    double sums[2] = {0};
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_in = is_in_pattern(pattern, steps[i].index);
        sizes[is_in]++;
        sums[is_in] += steps[i].log_time;
        squares += steps[i].log_time * steps[i].log_time;
    }
    double size = (double)count;
    double apart = sums[1] / sizes[1] - sums[0] / sizes[0];
    if (fmin(sizes[0], sizes[1]) < 2 || apart < log1p(LEAST_EXCESS))
        return INFINITY;
    double between = apart * apart * sizes[0] * sizes[1] / size;
    double within = fmax(squares - sums[0] * sums[0] / sizes[0] - sums[1] * sums[1] / sizes[1],
                         size * LEAST_NOISE * LEAST_NOISE);
    return (size - 2) / 2 * log(within / (within + between)) + 2 * log((double)pattern.period);
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Tries each period that divides the distances between the longest few of `steps`. */
static void try_periods(const struct timed_step *steps, size_t count, double handicap,
                        double *least, struct pattern *best)
{
    size_t period = 0;
    for (size_t i = 1; i < count && period != 1; i++) {
        size_t distance =
            max_size(steps[i].index, steps->index) - min_size(steps[i].index, steps->index);
        assert(distance > 0); /* no step is listed twice */
        if (period && distance % period == 0)
            continue;
        period = common_divisor(distance, period);
        struct pattern pattern = {period, steps->index % period};
        double chance = log_chance(steps, count, pattern) + handicap;
        if (chance < *least) {
            *least = chance;
            *best = pattern;
        }
    }
}

gtl_error *find_pattern(const int64_t *times, size_t count, struct arena *arena,
                        struct pattern *pattern)
{
    *pattern = (struct pattern){0};
    struct timed_step *steps = arena_array(arena, struct timed_step, count);
    CHECK_ALLOC(steps);
    size_t timed = 0;
    /* A step that long work left without any time says nothing about the usual time. */
    for (size_t i = 0; i < count; i++)
        if (times[i] > 0 && (!i || times[i - 1] > 0))
            steps[timed++] = (struct timed_step){i, log((double)times[i])};
    CHECK_ALLOC(sort_items(steps, timed, sizeof *steps, is_longer, NULL));
    double least = log(MOST_CHANCE);
    /* Pauses would hide a pattern. But the more steps are set aside, the less a fit proves. */
    for (size_t pauses = 0; pauses + FEWEST_STEPS <= timed && pauses <= timed / STEPS_PER_PAUSE;
         pauses += max_size(pauses, 1))
        try_periods(steps + pauses, timed - pauses, (double)pauses * log((double)timed), &least,
                    pattern);
    return NULL;
}
