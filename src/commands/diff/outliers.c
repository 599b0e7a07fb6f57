/*
 * This file finds the steps that are far longer than the others, such as those with a checkpoint,
 * and decides which steps a comparison counts. One such step can move a mean and its noise by more
 * than a slowdown of all the other steps does.
 */
#include "base/sort.h"
#include "commands/diff/diff.h"

#define FEWEST_STEPS 3
/* An outlier is above the median by both this many standard deviations and this part of it. */
#define OUTLIER_DEVIATIONS 6
#define OUTLIER_EXCESS 0.25
#define MAD_TO_DEVIATION 1.4826 /* for normal noise */
#define ALIKE (2.0 / 3)         /* two stalls are alike if the shorter is this part of the longer */

/* The amounts of one thread's counted steps. */
struct sequence {
    int64_t *amounts;
    uint32_t *steps;
    size_t count;
    int64_t *scratch;
};

struct typical {
    double median;
    double deviation;
};

/* Long work of one step can leave the next ones no time. Those and their neighbours are unusual. */
static bool is_beside_empty(struct sequence sequence, size_t index)
{
    return !sequence.amounts[index] || (index && !sequence.amounts[index - 1]) ||
           (index + 1 < sequence.count && !sequence.amounts[index + 1]);
}

/* The median is infinite if there are too few steps to tell. */
static gtl_error *find_typical(struct sequence sequence, struct typical *typical)
{
    int64_t *values = sequence.scratch;
    size_t count = 0;
    for (size_t i = 0; i < sequence.count; i++)
        if (!is_beside_empty(sequence, i))
            values[count++] = sequence.amounts[i];
    *typical = (struct typical){INFINITY, 0};
    if (count < FEWEST_STEPS)
        return NULL;
    CHECK_ALLOC(sort_int64s(values, count));
    int64_t median = values[(count - 1) / 2];
    for (size_t i = 0; i < count; i++)
        values[i] = max_i64(values[i] - median, median - values[i]);
    CHECK_ALLOC(sort_int64s(values, count));
    size_t middle = count / 2;
    *typical = (struct typical){(double)median, MAD_TO_DEVIATION * (double)values[middle]};
    return NULL;
}

static bool is_long(struct typical typical, int64_t amount)
{
    return (double)amount > typical.median + fmax(OUTLIER_DEVIATIONS * typical.deviation,
                                                  OUTLIER_EXCESS * typical.median);
}

/* Marks the long steps, and those after them that they left with less than the usual time. */
static void mark_outliers(struct sequence sequence, struct typical typical, bool *is_outlying)
{
    double short_below = typical.median - fmax(3 * typical.deviation, 0.01 * typical.median);
    bool follows_long = false;
    for (size_t i = 0; i < sequence.count; i++) {
        bool is_cut_short = follows_long && (double)sequence.amounts[i] < short_below;
        bool is_outlier = is_long(typical, sequence.amounts[i]);
        is_outlying[sequence.steps[i]] |= is_outlier || is_cut_short;
        follows_long = is_outlier || (follows_long && !(is_cut_short && sequence.amounts[i]));
    }
}

static bool are_alike(double a, double b)
{
    return fmin(a, b) >= ALIKE * fmax(a, b);
}

/* Returns n if every nth step of the whole capture stalls, and by about as much; otherwise 0. */
static int64_t find_period(struct sequence sequence, struct typical typical)
{
    size_t last = 0;
    size_t period = 0;
    /* The first step is not looked at, as it may be long from warming up. */
    for (size_t i = 1; i < sequence.count; i++) {
        if (!is_long(typical, sequence.amounts[i]))
            continue;
        if (last && ((period ? i - last != period : i - last < last) ||
                     !are_alike((double)sequence.amounts[i], (double)sequence.amounts[last])))
            return 0;
        period = last ? i - last : 0;
        last = i;
    }
    return sequence.count - last <= period ? (int64_t)period : 0;
}

gtl_error *find_outliers(struct view *view, const struct steps *steps, const int64_t *work,
                         struct process_row *processes, bool *is_outlying)
{
    struct sequence sequence = {arena_array(&view->arena, int64_t, steps->count),
                                arena_array(&view->arena, uint32_t, steps->count),
                                .scratch = arena_array(&view->arena, int64_t, steps->count)};
    CHECK_ALLOC(sequence.amounts && sequence.steps && sequence.scratch);
    for (uint32_t thread = 0; thread < view->profile->threads.count; thread++) {
        struct typical typical;
        uint32_t process = view->profile->threads.items[thread].process;
        sequence.count = 0;
        for (uint32_t i = steps->first[thread]; i < steps->first[thread + 1]; i++) {
            if (!steps->items[i].is_selected || steps->items[i].is_apart)
                continue;
            sequence.amounts[sequence.count] = steps->items[i].end - steps->items[i].start;
            sequence.steps[sequence.count++] = i;
        }
        TRY(find_typical(sequence, &typical));
        mark_outliers(sequence, typical, is_outlying);
        if (steps->leader[process] == thread)
            processes[process].stall_period = find_period(sequence, typical);

        for (size_t i = 0; i < sequence.count; i++)
            sequence.amounts[i] = work[sequence.steps[i]];
        TRY(find_typical(sequence, &typical));
        for (size_t i = 0; i < sequence.count; i++) {
            is_outlying[sequence.steps[i]] |= is_long(typical, sequence.amounts[i]);
            processes[process].outlying_steps += is_outlying[sequence.steps[i]];
        }
    }
    return NULL;
}

static double steps_per_run(const struct side *side)
{
    return (double)side->steps / (double)side->runs;
}

/* The time that outlying steps add to the mean step. */
static double stall_cost(const struct side *side)
{
    const struct amount *step = side->measures[MEASURE_STEP].per;
    return step[PER_STEP].time.mean - step[PER_REGULAR_STEP].time.mean;
}

static double stall_length(const struct side *side)
{
    return side->outlying_steps ? stall_cost(side) / side->outlying_share : 0;
}

/* Work that moved from a periodic stall into the other steps is no slowdown of those. */
static bool has_spread_its_stalls(const struct side *slow, const struct side *fast)
{
    return fast->stall_period && steps_per_run(slow) >= (double)fast->stall_period &&
           stall_length(slow) < ALIKE * stall_length(fast);
}

/*
 * Whether the periodic stalls of `slow` can be set against `fast`. If `fast` stalls too, its
 * capture must not merely have caught fewer of the same stalls. If it does not, its capture must be
 * long enough to show that.
 */
static bool stalls_compare(const struct side *slow, const struct side *fast)
{
    if (fast->stall_period)
        return fast->outlying_share >= slow->outlying_share ||
               fast->stall_period > slow->stall_period;
    double outliers = (double)fast->outlying_steps / (double)fast->runs;
    return steps_per_run(fast) >= (outliers + 1) * (double)slow->stall_period;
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
    struct comparison ways[3] = {*comparison};
    size_t count = 1;
    if (next->stall_period && stalls_compare(next, base))
        ways[count++] = (struct comparison){
            base, next, PER_STEP, base->stall_period ? PER_PERIODIC_STEP : PER_REGULAR_STEP,
            PER_PERIODIC_STEP};
    /* With a gate, two regular steps are enough, as they give an estimate of the noise. */
    int64_t left =
        min_i64(counted_steps(base, PER_REGULAR_STEP), counted_steps(next, PER_REGULAR_STEP));
    if (left >= (isnan(gate.limit) ? FEWEST_STEPS : 2) && !has_spread_its_stalls(next, base))
        ways[count++] =
            (struct comparison){base, next, PER_STEP, PER_REGULAR_STEP, PER_REGULAR_STEP};
    int most = 0;
    for (size_t i = 0; i < count; i++) {
        int weight = weigh_growth(&ways[i], gate);
        if (weight > most) {
            most = weight;
            *comparison = ways[i];
        }
    }
    return most > 0;
}

static struct comparison reversed(struct comparison comparison)
{
    return (struct comparison){comparison.next, comparison.base, comparison.basis,
                               comparison.next_basis, comparison.base_basis};
}

void choose_steps(struct comparison *comparison, struct gate gate)
{
    struct difference plain;
    if (comparison->basis == PER_RUN ||
        (!comparison->base->outlying_steps && !comparison->next->outlying_steps) ||
        choose_for_growth(comparison, gate) || !compare_measure(comparison, gate.measure, &plain) ||
        plain.outcome != SAME)
        return;
    struct comparison backwards = reversed(*comparison);
    if (choose_for_growth(&backwards, (struct gate){NAN, gate.measure}))
        *comparison = reversed(backwards);
}
