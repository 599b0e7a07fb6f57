/*
 * This file decides which steps a comparison counts. One long step can move a mean and its noise by
 * more than a slowdown of all the other steps does.
 */
#include "commands/diff/diff.h"

/* A periodic step is a stall, not the loop's own work, if it adds this many regular steps' time. */
#define SHORTEST_STALL_IN_STEPS 4

static double per_run(const struct side *side, int64_t steps)
{
    return (double)steps / (double)side->runs;
}

static double mean_step(const struct side *side, enum basis basis)
{
    return side->measures[MEASURE_STEP].per[basis].time.mean;
}

/* The time that one periodic step adds, or without a period, one outlying step. */
static double added_time(const struct side *side)
{
    double regular = mean_step(side, PER_REGULAR_STEP);
    if (side->period)
        return (mean_step(side, PER_PERIODIC_STEP) - regular) * (double)side->period;
    return (mean_step(side, PER_STEP) - regular) * (double)side->steps /
           fmax((double)side->left_out[PER_REGULAR_STEP], 1);
}

static bool has_periodic_stalls(const struct side *side)
{
    return side->period &&
           added_time(side) >= SHORTEST_STALL_IN_STEPS * mean_step(side, PER_REGULAR_STEP);
}

/* Work that moved from a periodic step into the other steps is no slowdown of those. */
static bool has_spread_its_work(const struct side *slow, const struct side *fast)
{
    return fast->period && per_run(slow, slow->steps) >= (double)fast->period &&
           added_time(slow) < ALIKE * added_time(fast);
}

/*
 * Any two long steps that lie far enough apart look periodic, such as a warm-up and a checkpoint.
 * Their distance is chance if the other side has such steps too, but not at that distance.
 */
static bool has_chance_period(const struct side *side, const struct side *other)
{
    if (!side->period || side->has_proven_period)
        return false;
    if (!side->has_one_period)
        return true;
    if (other->period)
        return other->period != side->period || !other->has_one_period;
    double long_steps = per_run(other, other->left_out[PER_REGULAR_STEP]);
    double ours = added_time(side), theirs = added_time(other);
    return long_steps > 1 || (long_steps > 0 && fmin(ours, theirs) >= ALIKE * fmax(ours, theirs));
}

static bool are_periods_credible(const struct side *a, const struct side *b)
{
    return !has_chance_period(a, b) && !has_chance_period(b, a);
}

/*
 * Whether periodic steps can count. If `fast` shows none, its capture must be long enough to prove
 * that, although each of its outlying steps may have been one.
 */
static bool periods_compare(const struct side *slow, const struct side *fast)
{
    int64_t period = max_i64(slow->period, fast->period);
    double outlying = per_run(fast, fast->left_out[PER_PERIODIC_STEP]);
    return period && are_periods_credible(slow, fast) &&
           (fast->is_all_periodic || per_run(fast, fast->steps) >= (outlying + 1) * (double)period);
}

/* Growth that fails the gate outweighs growth that only earns the verdict "slower". */
static int weigh_growth(const struct comparison *comparison, struct gate gate)
{
    struct difference difference;
    if (!compare_measure(comparison, gate.measure, &difference))
        return 0;
    return 2 * fails_gate(gate, &difference) + (difference.outcome == GREW);
}

/* Chooses the way of counting steps that shows growth most clearly. False if none shows any. */
static bool choose_for_growth(struct comparison *comparison, struct gate gate)
{
    const struct side *base = comparison->base;
    const struct side *next = comparison->next;
    enum basis views[3] = {comparison->view};
    size_t count = 1;
    bool counts_periodic = periods_compare(next, base);
    if (counts_periodic)
        views[count++] = PER_PERIODIC_STEP;
    /* With a gate, two regular steps are enough, as they give an estimate of the noise. */
    int64_t left =
        min_i64(counted_steps(base, PER_REGULAR_STEP), counted_steps(next, PER_REGULAR_STEP));
    if (left >= (isnan(gate.limit) ? FEWEST_TYPICAL_STEPS : 2) &&
        !has_spread_its_work(next, base) &&
        (!counts_periodic || has_periodic_stalls(base) || has_periodic_stalls(next)))
        views[count++] = PER_REGULAR_STEP;
    int most = 0;
    for (size_t i = 0; i < count; i++) {
        int weight = weigh_growth(&(struct comparison){base, next, PER_STEP, views[i]}, gate);
        if (weight > most) {
            most = weight;
            comparison->view = views[i];
        }
    }
    return most > 0;
}

/* Whether the plain means differ merely by how many of its periodic steps each capture caught. */
static bool caught_unequal_shares(const struct side *base, const struct side *next)
{
    return base->is_all_periodic && next->is_all_periodic && !base->left_out[PER_PERIODIC_STEP] &&
           !next->left_out[PER_PERIODIC_STEP] &&
           base->left_out[PER_REGULAR_STEP] * next->steps !=
               next->left_out[PER_REGULAR_STEP] * base->steps;
}

void choose_steps(struct comparison *comparison, struct gate gate)
{
    const struct side *base = comparison->base;
    const struct side *next = comparison->next;
    struct difference difference;
    if (comparison->basis == PER_RUN ||
        (!base->left_out[PER_REGULAR_STEP] && !next->left_out[PER_REGULAR_STEP]))
        return;
    if (are_periods_credible(base, next) && caught_unequal_shares(base, next))
        comparison->view = PER_PERIODIC_STEP;
    if (choose_for_growth(comparison, gate) ||
        !compare_measure(comparison, gate.measure, &difference) || difference.outcome != SAME)
        return;
    struct comparison backwards = {next, base, PER_STEP, comparison->view};
    if (choose_for_growth(&backwards, (struct gate){NAN, gate.measure}))
        comparison->view = backwards.view;
}
