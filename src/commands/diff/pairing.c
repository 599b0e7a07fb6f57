/* This file decides which steps of the base are compared with which of the new side. */
#include "base/sort.h"
#include "commands/diff/diff.h"

/* Steps that were found in different ways compare if their counts of operations have this ratio. */
#define ALIKE_WORK 0.8
#define ALIKE_TOKENS 0.9 /* below this, steps of one phase are said to differ in size */

static double ratio(double a, double b)
{
    return fmin(a, b) / fmax(a, b);
}

static bool are_found_alike(const struct side *base, const struct side *next)
{
    return base->step_source == next->step_source &&
           (base->step_source != STEPS_LOOP || same_string(base->step_name, next->step_name));
}

static double ops_per_step(const struct side *side)
{
    return side->measures[MEASURE_TOTAL].per[PER_STEP].count;
}

/* A profiler step may be one of several that accumulate gradients for an optimiser step. */
static bool steps_compare(const struct side *base, const struct side *next)
{
    return base->steps && next->steps &&
           (are_found_alike(base, next) ||
            ratio(ops_per_step(base), ops_per_step(next)) >= ALIKE_WORK);
}

static bool has_phases(const struct side *side)
{
    return side[PHASE_PREFILL].steps || side[PHASE_DECODE].steps || side[PHASE_MIXED].steps;
}

static double time_in_steps(const struct side *side)
{
    return (double)side->steps * side->measures[MEASURE_STEP].per[PER_STEP].time.mean;
}

static bool takes_longer(const void *a, const void *b, const void *context)
{
    (void)context;
    return time_in_steps(((const struct comparison *)a)->base) >
           time_in_steps(((const struct comparison *)b)->base);
}

gtl_error *pair_sides(const struct side *base, const struct side *next, struct arena *arena,
                      struct pairing *pairing)
{
    *pairing = (struct pairing){.whole = {base, next, PER_RUN, PER_RUN},
                                .is_by_phase = has_phases(base) && has_phases(next),
                                .length_ratio = 1};
    for (enum phase phase = NO_PHASE; phase < PHASE_COUNT; phase++)
        if (pairing->is_by_phase == (phase != NO_PHASE) && base->steps && next->steps &&
            steps_compare(&base[phase], &next[phase]))
            pairing->items[pairing->count++] =
                (struct comparison){&base[phase], &next[phase], PER_STEP, PER_STEP};
    if (!pairing->count) {
        pairing->items[pairing->count++] = pairing->whole;
        TRY(find_length_ratio(base, next, arena, &pairing->length_ratio));
    }
    CHECK_ALLOC(
        sort_items(pairing->items, pairing->count, sizeof *pairing->items, takes_longer, NULL));
    return NULL;
}

static void describe_sources(struct text *out, const struct pairing *pairing)
{
    const struct side *base = pairing->whole.base;
    const struct side *next = pairing->whole.next;
    if (base->has_other_steps || next->has_other_steps)
        text_printf(out,
                    "Some processes of the %s mark their steps in another way, and those "
                    "steps are left out. ",
                    base->has_other_steps ? "base" : "new side");
    if (!base->steps || !next->steps)
        return;
    if (!are_found_alike(base, next) && base->step_source == next->step_source)
        text_add(out, "The sides' steps are repeated ranges of different names");
    else if (!are_found_alike(base, next))
        text_printf(out, "The base's steps are %s, and the new side's are %s",
                    step_sources[base->step_source].words, step_sources[next->step_source].words);
    else if (base->step_source >= STEPS_OPTIMIZER)
        text_printf(out, "Steps are %s. ", step_sources[base->step_source].words);
    if (!are_found_alike(base, next))
        text_add(out, pairing->items->basis == PER_STEP
                          ? ". They launch about as much work, and are taken to be the same. "
                          : ". Their work differs, so name a range that both have with --per. ");
}

static void describe_phases(struct text *out, const struct pairing *pairing)
{
    const struct side *base = pairing->whole.base;
    const struct side *next = pairing->whole.next;
    if (!pairing->is_by_phase && pairing->items->basis == PER_STEP &&
        (has_phases(base) || has_phases(next)))
        text_printf(out, "The %s states no phases, so all steps are compared together. ",
                    has_phases(base) ? "new side" : "base");
    for (enum phase phase = PHASE_PREFILL; pairing->is_by_phase && phase < PHASE_COUNT; phase++) {
        if (!base[phase].steps != !next[phase].steps)
            text_printf(out, "Only the %s has %s steps, so those are not compared. ",
                        base[phase].steps ? "base" : "new side", phase_name(phase));
        else if (ratio(base[phase].tokens, next[phase].tokens) < ALIKE_TOKENS)
            text_printf(out,
                        "A %s step has %s tokens in the base and %s on the new side, so its "
                        "work differs. ",
                        phase_name(phase), readable_count(llround(base[phase].tokens)).text,
                        readable_count(llround(next[phase].tokens)).text);
    }
}

gtl_error *add_pairing(gtl_table *headline, const struct pairing *pairing)
{
    struct text out = {0};
    describe_sources(&out, pairing);
    describe_phases(&out, pairing);
    if (!out.length && !out.failed)
        return NULL;
    text_truncate(&out, out.length - (out.length > 0));
    return add_sentence(headline, "steps", &out);
}
