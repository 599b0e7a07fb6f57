/* This file decides whether an amount changed between the two sides. */
#include "commands/diff/diff.h"

#define LEAST_CHANGE 0.01 /* a fraction of the base; smaller changes count as none */

const struct measure_type measure_types[MEASURE_COUNT] = {
    [MEASURE_STEP] = {"step_ns", "step time"},
    [MEASURE_SPAN] = {"span_ns", "GPU span"},
    [MEASURE_BUSY] = {"busy_ns", "busy time"},
    [MEASURE_IDLE] = {"idle_ns", "idle time"},
    [MEASURE_OTHER] = {"other_ns", "other GPU work"},
    [MEASURE_COMPUTE] = {"compute_ns", "compute kernels"},
    [MEASURE_COMM] = {"exposed_comm_ns", "exposed communication"},
    [MEASURE_COPY] = {"exposed_copy_ns", "exposed copies"},
    [MEASURE_TOTAL] = {"gpu_total_ns", "total GPU time"},
    [MEASURE_MEMORY] = {"peak_memory_bytes", "peak memory"},
    [MEASURE_ALLOCATED] = {"allocated_bytes", "allocated memory at the dump"},
    [MEASURE_RESERVED] = {"reserved_bytes", "reserved memory at the dump"},
};

static struct difference compare(struct amount base, struct amount next)
{
    struct difference difference = {base,
                                    next,
                                    next.time.mean - base.time.mean,
                                    least_change(base.time, next.time, 0.975),
                                    0 - least_change(next.time, base.time, 0.975),
                                    SAME};
    if (base.is_there != next.is_there)
        difference.outcome = next.is_there ? ADDED : REMOVED;
    else if (fabs(difference.delta) > LEAST_CHANGE * base.time.mean &&
             !(difference.low <= 0 && difference.high >= 0))
        difference.outcome = difference.delta > 0 ? GREW : SHRANK;
    return difference;
}

/* A name that a side lacks counts as 0 in each of that side's samples. */
static struct amount amount_of(const struct side *side, const struct entry *entry, enum basis basis)
{
    if (entry && entry->per[basis].is_there)
        return entry->per[basis];
    double samples = side->runs == 1 && basis != PER_RUN ? (double)counted_steps(side, basis)
                                                         : (double)side->runs;
    return (struct amount){
        .time = {0, samples > 1 ? 0 : NAN, samples, .is_of_runs = side->runs > 1}};
}

struct difference compare_names(const struct comparison *comparison, const struct entry *base,
                                const struct entry *next)
{
    return compare(amount_of(comparison->base, base, comparison->view),
                   amount_of(comparison->next, next, comparison->view));
}

bool compare_measure(const struct comparison *comparison, enum measure measure,
                     struct difference *difference)
{
    struct amount base =
        comparison->base->measures[measure].per[is_of_run(measure) ? PER_RUN : comparison->view];
    struct amount next =
        comparison->next->measures[measure].per[is_of_run(measure) ? PER_RUN : comparison->view];
    if (!base.is_there || !next.is_there)
        return false;
    *difference = compare(base, next);
    return true;
}

enum measure main_measure(const struct comparison *comparison)
{
    struct difference unused;
    if (comparison->basis == PER_STEP)
        return MEASURE_STEP;
    return compare_measure(comparison, MEASURE_SPAN, &unused) ? MEASURE_SPAN : MEASURE_TOTAL;
}
