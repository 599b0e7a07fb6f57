/* This file describes a comparison in a few sentences. */
#include "commands/diff/diff.h"

static struct text sentence_about(const struct comparison *comparison)
{
    struct text out = {0};
    if (comparison->base->phase)
        text_printf(&out, "in %s steps, ", phase_name(comparison->base->phase));
    return out;
}

gtl_error *add_sentence(gtl_table *headline, const char *kind, struct text *sentence)
{
    if (sentence->length && sentence->bytes[0] >= 'a' && sentence->bytes[0] <= 'z')
        sentence->bytes[0] -= 'a' - 'A';
    table_add_text(headline, kind);
    move_text_to_cell(headline, sentence);
    return table_end_row(headline);
}

static struct readable signed_ns(double ns)
{
    return readable_change(readable_ns(ns), ns);
}

static void describe(struct text *out, enum measure measure, const struct difference *difference)
{
    struct readable (*readable)(double) = is_memory(measure) ? readable_bytes : readable_ns;
    struct readable base = readable(difference->base.time.mean);
    struct readable next = readable(difference->next.time.mean);
    double percent = percent_of_base(difference, difference->delta);
    text_add(out, measure_types[measure].words);
    const char *verb = difference->outcome == GREW ? "rose" : "fell";
    if (difference->outcome != SAME && isnan(percent))
        text_printf(out, " %s from %s to %s", verb, base.text, next.text);
    else if (difference->outcome != SAME)
        text_printf(out, " %s %s, from %s to %s", verb, readable_percent(fabs(percent)).text,
                    base.text, next.text);
    else if (same_string(base.text, next.text))
        text_printf(out, " stayed at %s", base.text);
    else
        text_printf(out, " shows no clear change, from %s to %s", base.text, next.text);
}

static gtl_error *add_change(gtl_table *headline, const struct comparison *comparison,
                             const char *kind, enum measure measure)
{
    struct difference difference;
    if (!compare_measure(comparison, measure, &difference))
        return NULL;
    struct text out = sentence_about(comparison);
    describe(&out, measure, &difference);
    if (difference.low < difference.high && difference.base.time.mean > 0 &&
        measure == main_measure(comparison))
        text_printf(&out, " (95%% interval %s to %s)",
                    signed_percent(percent_of_base(&difference, difference.low)).text,
                    signed_percent(percent_of_base(&difference, difference.high)).text);
    /* Busy, idle and other time add up to step time, or to the span. */
    for (enum measure rest = MEASURE_IDLE; measure == MEASURE_BUSY && rest <= MEASURE_OTHER;
         rest++) {
        if (!compare_measure(comparison, rest, &difference) || is_absent(rest, &difference))
            continue;
        text_add(&out, "; ");
        describe(&out, rest, &difference);
    }
    text_add(&out, ".");
    return add_sentence(headline, kind, &out);
}

/* Names the part that changed most. MEASURE_IDLE to MEASURE_COPY add up to the main measure. */
static gtl_error *add_cause(gtl_table *headline, const struct comparison *comparison)
{
    struct difference whole;
    struct difference parts[MEASURE_COUNT];
    enum measure cause = MEASURE_IDLE;
    if (!compare_measure(comparison, main_measure(comparison), &whole) || whole.outcome == SAME)
        return NULL;
    for (enum measure part = MEASURE_IDLE; part <= MEASURE_COPY; part++) {
        if (!compare_measure(comparison, part, &parts[part]))
            return NULL;
        if (parts[part].delta / whole.delta > parts[cause].delta / whole.delta)
            cause = part;
    }
    double share = parts[cause].delta / whole.delta;
    if (share < 0.25)
        return NULL;
    struct text out = {0};
    text_printf(&out, "%s of the change is in %s (%s)", share > 0.5 ? "most" : "the largest part",
                measure_types[cause].words, signed_ns(parts[cause].delta).text);
    double in_kernels = parts[MEASURE_COMPUTE].delta;
    if (cause != MEASURE_COMPUTE)
        text_printf(&out,
                    in_kernels / whole.delta < 0.1 ? ", not in kernels (%s)" : "; kernels add %s",
                    signed_ns(in_kernels).text);
    text_add(&out, ".");
    return add_sentence(headline, "cause", &out);
}

static gtl_error *add_stalls(gtl_table *headline, const gtl_table *stalls)
{
    size_t count = gtl_table_row_count(stalls);
    if (!count)
        return NULL;
    int64_t total = 0;
    for (size_t row = 0; row < count; row++)
        total += table_cell(stalls, row, "duration_ns").integer;
    struct text out = {0};
    bool is_new = same_string(table_cell(stalls, 0, "side").text, "new");
    text_printf(&out, "the %s has %s%zu stall%s of %s%s, far longer than any idle gap in the %s.",
                is_new ? "new side" : "base", stalls->omitted ? "more than " : "", count,
                count > 1 ? "s" : "", readable_ns((double)total).text, count > 1 ? " in all" : "",
                is_new ? "base" : "new side");
    return add_sentence(headline, "stalls", &out);
}

static void describe_side(struct text *out, const struct side *side, enum basis basis)
{
    int64_t steps = counted_steps(side, basis);
    if (basis != PER_RUN)
        text_printf(out, "%s step%s", readable_count(steps).text, steps == 1 ? "" : "s");
    if (basis == PER_RUN || side->runs > 1)
        text_printf(out, "%s%zu run%s", basis != PER_RUN ? " in " : "", side->runs,
                    side->runs == 1 ? "" : "s");
}

static gtl_error *add_basis(gtl_table *headline, const struct comparison *comparison)
{
    struct text out = sentence_about(comparison);
    struct difference whole;
    bool has_noise =
        compare_measure(comparison, main_measure(comparison), &whole) && !isnan(whole.low);
    text_add(&out,
             comparison->basis == PER_STEP ? "figures are per step: " : "figures are per run: ");
    describe_side(&out, comparison->base, comparison->view);
    text_add(&out, " against ");
    describe_side(&out, comparison->next, comparison->view);
    if (comparison->basis == PER_RUN)
        text_add(&out, comparison->base->steps && comparison->next->steps
                           ? ", as the sides' steps are unlike"
                       : comparison->base->steps ? ", as the new side has no steps"
                       : comparison->next->steps ? ", as the base has no steps"
                                                 : ", without steps");
    text_add(&out, ".");
    if (comparison->basis == PER_STEP &&
        (comparison->base->has_step_apart || comparison->next->has_step_apart))
        text_add(&out, " A first step is left out, as it is not timed like the others.");
    if (!has_noise && main_measure(comparison) == MEASURE_TOTAL && comparison->next->counted_count)
        text_add(&out, " There is no noise estimate; give several runs.");
    else if (!has_noise)
        text_printf(&out, " There is no noise estimate; give several runs, or %s.",
                    comparison->basis == PER_RUN ? "name your steps with --per" : "more steps");
    return add_sentence(headline, "basis", &out);
}

static gtl_error *add_outliers(gtl_table *headline, const struct comparison *comparison)
{
    struct text out = {0};
    const struct side *sides[] = {comparison->base, comparison->next};
    const char *phase = phase_name(comparison->base->phase);
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const char *name = i ? "The new side" : "The base";
        int64_t count = sides[i]->left_out[comparison->view];
        if (comparison->view == PER_PERIODIC_STEP && sides[i]->period)
            text_printf(&out, "%s%s has a longer step in every %s %s%ssteps.",
                        out.length ? " " : "", name, readable_count(sides[i]->period).text,
                        phase ? phase : "", phase ? " " : "");
        if (count)
            text_printf(
                &out, "%s%s has %s outlying %s%sstep%s left out; with %s, its mean step takes %s.",
                out.length ? " " : "", name, readable_count(count).text, phase ? phase : "",
                phase ? " " : "", count == 1 ? ", which is" : "s, which are",
                count == 1 ? "it" : "them",
                readable_ns(sides[i]->measures[MEASURE_STEP].per[PER_STEP].time.mean).text);
    }
    return out.length || out.failed ? add_sentence(headline, "outliers", &out) : NULL;
}

static gtl_error *add_unequal_gpus(gtl_table *headline, const struct comparison *comparison)
{
    double base = comparison->base->gpus;
    double next = comparison->next->gpus;
    if (!base || !next || base == next)
        return NULL;
    struct text out = {0};
    text_printf(&out, "a run has %g GPU%s in the base, and %g on the new side.", base,
                base == 1 ? "" : "s", next);
    return add_sentence(headline, "gpus", &out);
}

static gtl_error *add_unequal_lengths(gtl_table *headline, const struct pairing *pairing)
{
    enum measure measure = main_measure(&pairing->whole);
    struct difference difference;
    if (pairing->length_ratio == 1 || !compare_measure(&pairing->whole, measure, &difference) ||
        !difference.base.time.mean)
        return NULL;
    double percent =
        percent_per_launch(percent_of_base(&difference, difference.delta), pairing->length_ratio);
    struct text out = {0};
    text_printf(&out,
                "the new side launches the same kernels %.3g times as often, so the captures seem "
                "to cover different amounts of work. For each launch, the change in %s is %s.",
                pairing->length_ratio, measure_types[measure].words, signed_percent(percent).text);
    return add_sentence(headline, "lengths", &out);
}

static gtl_error *add_missing_work(gtl_table *headline, const struct comparison *whole)
{
    if (whole->base->has_gpu_work && whole->next->has_gpu_work)
        return NULL;
    struct text out = {0};
    text_printf(&out, "%s %sGPU work.",
                whole->base->has_gpu_work   ? "the new side has no"
                : whole->next->has_gpu_work ? "the base has no"
                                            : "neither side has",
                whole->base->counted_count || whole->next->counted_count ? "timed " : "");
    return add_sentence(headline, "no_gpu_work", &out);
}

static bool both_have(const struct comparison *comparison, enum measure measure)
{
    return compare_measure(comparison, measure, &(struct difference){0});
}

static gtl_error *add_memory(gtl_table *headline, const struct comparison *whole)
{
    for (enum measure measure = MEASURE_MEMORY; is_memory(measure); measure++)
        TRY(add_change(headline, whole, "memory", measure));
    if (!both_have(whole, MEASURE_ALLOCATED) || both_have(whole, MEASURE_MEMORY))
        return NULL;
    struct text out = {0};
    text_add(&out,
             "peaks are not compared, as that needs a history in the snapshots of both sides.");
    return add_sentence(headline, "memory", &out);
}

gtl_error *add_headline(gtl_table *headline, const struct pairing *pairing, const gtl_table *stalls)
{
    const struct comparison *whole = &pairing->whole;
    const struct comparison *end = pairing->items + pairing->count;
    bool are_snapshots = both_have(whole, MEASURE_ALLOCATED);
    if (!are_snapshots)
        TRY(add_missing_work(headline, whole));
    for (const struct comparison *comparison = pairing->items; comparison < end; comparison++) {
        TRY(add_change(headline, comparison, "time", main_measure(comparison)));
        TRY(add_unequal_lengths(headline, pairing));
        TRY(add_cause(headline, comparison));
        TRY(add_change(headline, comparison, "gpu", MEASURE_BUSY));
    }
    TRY(add_memory(headline, whole));
    TRY(add_stalls(headline, stalls));
    for (const struct comparison *comparison = pairing->items; comparison < end; comparison++) {
        if (!are_snapshots || comparison->basis == PER_STEP)
            TRY(add_basis(headline, comparison));
        TRY(add_outliers(headline, comparison));
    }
    TRY(add_pairing(headline, pairing));
    return add_unequal_gpus(headline, whole);
}
