/*
 * This file sorts steps into classes: regular ones, periodic ones such as the last of each gradient
 * accumulation, and outlying ones, which are far longer than the others and follow no pattern.
 */
#include "base/sort.h"
#include "commands/diff/diff.h"

/* An outlier is above the median by both this many standard deviations and this part of it. */
#define OUTLIER_DEVIATIONS 6
#define OUTLIER_EXCESS 0.25
#define MAD_TO_DEVIATION 1.4826 /* for normal noise */

/* The amounts of one thread's counted steps. */
struct sequence {
    int64_t *amounts;
    enum step_class *classes;
    size_t count;
    struct pattern pattern;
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

/* Of the steps outside the pattern. The median is infinite if there are too few to tell. */
static gtl_error *find_typical(struct sequence sequence, struct typical *typical)
{
    int64_t *values = sequence.scratch;
    size_t count = 0;
    for (size_t i = 0; i < sequence.count; i++)
        if (!is_in_pattern(sequence.pattern, i) && !is_beside_empty(sequence, i))
            values[count++] = sequence.amounts[i];
    *typical = (struct typical){INFINITY, 0};
    if (count < FEWEST_TYPICAL_STEPS)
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

static gtl_error *find_median_in_pattern(struct sequence sequence, double *median)
{
    size_t count = 0;
    for (size_t i = 0; i < sequence.count; i++)
        if (is_in_pattern(sequence.pattern, i))
            sequence.scratch[count++] = sequence.amounts[i];
    CHECK_ALLOC(sort_int64s(sequence.scratch, count));
    size_t middle = (count - 1) / 2;
    *median = count ? (double)sequence.scratch[middle] : 0;
    return NULL;
}

/*
 * A long step gives its class to those after it that it left with less than the usual time.
 * `*periods` is the number of steps in the pattern that are alike, or 0 if too much misfits it.
 */
static gtl_error *classify_by_time(struct sequence sequence, int64_t *periods)
{
    struct typical typical;
    double level;
    TRY(find_typical(sequence, &typical));
    TRY(find_median_in_pattern(sequence, &level));
    double short_below = isinf(typical.median)
                             ? 0
                             : typical.median - fmax(3 * typical.deviation, 0.01 * typical.median);
    enum step_class of_long = REGULAR;
    int64_t misfits = 0;
    *periods = 0;
    for (size_t i = 0; i < sequence.count; i++) {
        double time = (double)sequence.amounts[i];
        enum step_class own = is_long(typical, sequence.amounts[i]) ? OUTLYING : REGULAR;
        if (is_in_pattern(sequence.pattern, i))
            own = ALIKE * time > level ? OUTLYING : PERIODIC;
        *periods += own == PERIODIC;
        /* The first step may be long from warming up. */
        misfits += own == OUTLYING && i;
        /* A short step in the pattern misfits it, and is no evidence for it either. */
        misfits += own == PERIODIC && time < ALIKE * level ? 2 : 0;
        bool is_cut_short =
            own == REGULAR && time < (of_long == PERIODIC ? ALIKE : 1) * short_below;
        sequence.classes[i] = is_cut_short ? of_long : own;
        if (own != REGULAR || (is_cut_short && time))
            of_long = own;
    }
    /* Two pauses among many are often alike by chance, and can lift the mean of usual steps. */
    bool is_mostly_usual = !isinf(typical.median) && level < (1 + LEAST_EXCESS) * typical.median;
    if (*periods < 2 + misfits || is_mostly_usual)
        *periods = 0;
    return NULL;
}

static gtl_error *classify_by_work(struct sequence sequence)
{
    struct typical typical;
    TRY(find_typical(sequence, &typical));
    for (size_t i = 0; i < sequence.count; i++)
        if (sequence.classes[i] == REGULAR && is_long(typical, sequence.amounts[i]))
            sequence.classes[i] = OUTLYING;
    return NULL;
}

gtl_error *classify_steps(struct view *view, const struct steps *steps, const int64_t *work,
                          struct process_row *processes, enum step_class *classes)
{
    struct arena *arena = &view->arena;
    uint32_t *counted = arena_array(arena, uint32_t, steps->count);
    struct sequence sequence = {arena_array(arena, int64_t, steps->count),
                                arena_array(arena, enum step_class, steps->count),
                                .scratch = arena_array(arena, int64_t, steps->count)};
    CHECK_ALLOC(counted && sequence.amounts && sequence.classes && sequence.scratch);
    for (uint32_t thread = 0; thread < view->profile->threads.count; thread++) {
        struct process_row *process = &processes[view->profile->threads.items[thread].process];
        int64_t periods;
        sequence.count = 0;
        for (uint32_t i = steps->first[thread]; i < steps->first[thread + 1]; i++) {
            if (!steps->items[i].is_selected || steps->items[i].is_apart)
                continue;
            sequence.amounts[sequence.count] = steps->items[i].end - steps->items[i].start;
            counted[sequence.count++] = i;
        }
        TRY(find_pattern(sequence.amounts, sequence.count, arena, &sequence.pattern));
        TRY(classify_by_time(sequence, &periods));
        if (sequence.pattern.period && !periods) {
            sequence.pattern.period = 0;
            TRY(classify_by_time(sequence, &periods));
        }
        process->period = max_i64(process->period, (int64_t)sequence.pattern.period);
        process->steps_in_periods += periods * (int64_t)sequence.pattern.period;

        for (size_t i = 0; i < sequence.count; i++)
            sequence.amounts[i] = work[counted[i]];
        TRY(classify_by_work(sequence));
        for (size_t i = 0; i < sequence.count; i++) {
            process->of_class[classes[counted[i]] = sequence.classes[i]]++;
            process->steps_in_periods += !periods && sequence.classes[i] == REGULAR;
        }
    }
    return NULL;
}
