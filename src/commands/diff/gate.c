/* This file implements --fail-above: whether a measure grew beyond a limit and its noise. */
#include "commands/diff/diff.h"

#define CONFIDENCE 0.95

gtl_error *prepare_gate(gtl_query *query)
{
    static const struct column columns[] = {
        TEXT_COLUMN("metric", SHOW_ALWAYS), PERCENT_COLUMN("limit_pct", SHOW_ALWAYS),
        PERCENT_COLUMN("delta_pct", SHOW_ALWAYS), PERCENT_COLUMN("lower_bound_pct", SHOW_ALWAYS),
        FLAG_COLUMN("passed", SHOW_ALWAYS)};
    const char *limit = query_option(query, "fail-above");
    const char *measure = query_option(query, "gate");
    query_add_table(query, "gate", columns, COUNT_OF(columns));
    struct gate *gate = query->state = arena_array(&query->arena, struct gate, 1);
    CHECK_ALLOC(gate);
    gate->limit = NAN;
    gate->measure =
        choice_index(GATED_MEASURES, slice_of(measure ? measure : "step")) % MEASURE_COUNT;
    if (!limit)
        return measure ? error_usage("--gate needs a limit, as in --fail-above 5%%") : NULL;
    /* A bare 0.05 could mean either 5% or 0.05%. */
    struct slice number = slice_of(limit);
    if (slice_ends_with(number, "%"))
        gate->limit = parse_real((struct slice){number.start, number.length - 1});
    if (!(gate->limit >= 0) || isinf(gate->limit))
        return error_usage("--fail-above takes a percentage, as in 5%%, not '%s'", limit);
    return NULL;
}

static gtl_error *check_ranks(const char *one, const struct rank_set *ours, const char *other,
                              const struct rank_set *theirs)
{
    struct text texts[2] = {0};
    if (have_same_ranks(ours, theirs))
        return NULL;
    add_rank_list(&texts[0], ours->items, ours->count);
    add_rank_list(&texts[1], theirs->items, theirs->count);
    gtl_error *error = error_failed("the gate refuses runs with different ranks: %s has %s, and %s "
                                    "has %s; --rank chooses those that all have",
                                    one, text_string(&texts[0]), other, text_string(&texts[1]));
    text_free(&texts[0]);
    text_free(&texts[1]);
    return error;
}

/* Missing work would look like a speed-up. */
static gtl_error *check_inputs(const struct comparison *comparison, const gtl_table *notes)
{
    size_t loss = first_loss(notes);
    if (loss != NO_INDEX) {
        const char *file = table_cell(notes, loss, "file").text;
        return error_failed("the gate refuses %s, because work is missing from it: %s",
                            file ? file : "the input", table_cell(notes, loss, "message").text);
    }
    if (!comparison->base->has_gpu_work || !comparison->next->has_gpu_work)
        return error_failed("the gate refuses the %s, because it has no GPU work",
                            comparison->base->has_gpu_work ? "new side" : "base");
    const struct side *base = comparison->base;
    const struct side *next = comparison->next;
    TRY(check_ranks("one run of the base", &base->ranks, "another", &base->other_ranks));
    TRY(check_ranks("one new run", &next->ranks, "another", &next->other_ranks));
    return check_ranks("the base", &base->ranks, "the new side", &next->ranks);
}

static bool is_above_limit(struct gate gate, const struct difference *difference, double growth)
{
    return 100 * growth > gate.limit * difference->base.time.mean;
}

bool fails_gate(struct gate gate, const struct difference *difference)
{
    double bound = least_change(difference->base.time, difference->next.time, CONFIDENCE);
    return is_above_limit(gate, difference, isnan(bound) ? difference->delta : bound);
}

static gtl_error *add_verdict(gtl_query *query, struct gate gate,
                              const struct difference *difference)
{
    gtl_table *table = &query->tables.items[COMPARISON_GATE];
    double bound = least_change(difference->base.time, difference->next.time, CONFIDENCE);
    double least = isnan(bound) ? difference->delta : bound;
    query->has_failed = fails_gate(gate, difference);
    table_add_text(table, measure_types[gate.measure].metric);
    table_add_real(table, gate.limit);
    table_add_real(table, percent_of_base(difference, difference->delta));
    table_add_real(table, percent_of_base(difference, bound));
    table_add_integer(table, !query->has_failed);
    TRY(table_end_row(table));

    struct text out = {0};
    double percent = percent_of_base(difference, least);
    text_printf(&out, "gate %s: the change in %s is ", query->has_failed ? "failed" : "passed",
                measure_types[gate.measure].words);
    if (isnan(percent))
        text_add(&out, difference->delta > 0 ? "from nothing" : "nil");
    else
        text_printf(
            &out, isnan(bound) ? "%s, with no noise estimate" : "at least %s, with 95%% confidence",
            readable_change(readable_percent(percent), percent).text);
    text_printf(&out, "; the limit is +%s.", query_option(query, "fail-above"));
    if (!query->has_failed && is_above_limit(gate, difference, difference->delta))
        text_add(&out, " The mean grew by more than that, but noise could explain it: give more "
                       "steps or runs.");
    return add_sentence(&query->tables.items[COMPARISON_HEADLINE],
                        query->has_failed ? "failed" : "passed", &out);
}

struct gate gate_of(const gtl_query *query, enum basis basis)
{
    struct gate gate = *(const struct gate *)query->state;
    if (gate.measure == MEASURE_STEP && basis == PER_RUN)
        gate.measure = MEASURE_SPAN;
    return gate;
}

gtl_error *apply_gate(gtl_query *query, const struct comparison *comparison, const gtl_table *notes)
{
    struct gate gate = gate_of(query, comparison->basis);
    struct difference difference;
    if (isnan(gate.limit))
        return NULL;
    TRY(check_inputs(comparison, notes));
    if (compare_measure(comparison, gate.measure, &difference))
        return add_verdict(query, gate, &difference);
    return error_failed("the gate needs the %s of both sides, and one lacks it; %s",
                        measure_types[gate.measure].words,
                        gate.measure == MEASURE_MEMORY
                            ? "PyTorch records it with profile_memory=True"
                        : comparison->basis == PER_STEP ? "its steps hold no GPU work"
                                                        : "without a timeline, use --gate total");
}
