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
    table_add_column(query_add_table(query, "gate", columns, COUNT_OF(columns)), PHASE_COLUMN);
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

/* A call may copy nothing at all, so copies count as missing only if another run has some. */
static size_t first_lack_of_copies(const struct comparison *comparison, const gtl_table *notes)
{
    bool has_copies = comparison->base->has_copies || comparison->next->has_copies;
    for (size_t row = 0; has_copies && row < gtl_table_row_count(notes); row++)
        if (same_string(table_cell(notes, row, "kind").text, note_types[NOTE_MISSING_COPIES].name))
            return row;
    return NO_INDEX;
}

/* Missing work would look like a speed-up. */
static gtl_error *check_inputs(struct gate gate, const struct comparison *comparison,
                               const gtl_table *notes)
{
    size_t loss = first_loss(notes);
    loss = loss == NO_INDEX ? first_lack_of_copies(comparison, notes) : loss;
    if (loss != NO_INDEX) {
        const char *file = table_cell(notes, loss, "file").text;
        return error_failed("the gate refuses %s, because work is missing from it: %s",
                            file ? file : "the input", table_cell(notes, loss, "message").text);
    }
    /* A snapshot has memory to judge, and never any work. */
    if (comparison->base->has_gpu_work != comparison->next->has_gpu_work ||
        (!comparison->base->has_gpu_work && !is_memory(gate.measure)))
        return error_failed("the gate refuses the %s, because it has no GPU work%s",
                            comparison->base->has_gpu_work ? "new side" : "base",
                            comparison->base->has_gpu_work == comparison->next->has_gpu_work
                                ? "; for memory snapshots, use --gate allocated"
                                : "");
    const struct side *base = comparison->base;
    const struct side *next = comparison->next;
    TRY(check_ranks("one run of the base", &base->ranks, "another", &base->other_ranks));
    TRY(check_ranks("one new run", &next->ranks, "another", &next->other_ranks));
    return check_ranks("the base", &base->ranks, "the new side", &next->ranks);
}

bool fails_gate(struct gate gate, const struct difference *difference)
{
    double bound = least_change(difference->base.time, difference->next.time, CONFIDENCE);
    double growth = isnan(bound) ? difference->delta : bound;
    return 100 * growth > gate.limit * difference->base.time.mean;
}

/* The changes are percentages, and NaN if the base is 0. */
struct ruling {
    bool has_failed;
    bool is_per_launch;
    double mean;
    double bound; /* NaN also without an estimate of the noise */
};

/*
 * Captures of unequal length may repeat the same work more often, or split it into more launches.
 * The true change then lies between that of the totals and that for each launch, so a verdict is
 * certain only if both give it. The one nearer to the limit is reported.
 */
static gtl_error *find_ruling(struct gate gate, const struct difference *difference,
                              double length_ratio, struct ruling *ruling)
{
    double bound = least_change(difference->base.time, difference->next.time, CONFIDENCE);
    *ruling = (struct ruling){fails_gate(gate, difference), false,
                              percent_of_base(difference, difference->delta),
                              percent_of_base(difference, bound)};
    if (length_ratio == 1 || isnan(ruling->mean))
        return NULL;
    double least = isnan(ruling->bound) ? ruling->mean : ruling->bound;
    double mean = percent_per_launch(ruling->mean, length_ratio);
    if (ruling->has_failed != (percent_per_launch(least, length_ratio) > gate.limit))
        return error_failed(
            "the gate refuses captures that cover different amounts of work: the new side launches "
            "the same kernels %.3g times as often, so the change in %s is %s in all, but %s for "
            "each launch. Profile the same work on both sides, or name your steps with --per%s",
            length_ratio, measure_types[gate.measure].words, signed_percent(ruling->mean).text,
            signed_percent(mean).text,
            gate.measure == MEASURE_SPAN ? "; if the work is the same, give --gate span" : "");
    if (ruling->has_failed == (length_ratio > 1))
        *ruling = (struct ruling){ruling->has_failed, true, mean,
                                  percent_per_launch(ruling->bound, length_ratio)};
    return NULL;
}

static void describe_ruling(struct text *out, struct gate gate, struct ruling ruling,
                            const struct difference *difference, const char *limit)
{
    bool is_of_runs = difference->base.time.is_of_runs || difference->next.time.is_of_runs;
    text_printf(out, "the change in %s%s is ", measure_types[gate.measure].words,
                ruling.is_per_launch ? " for each launch" : "");
    if (isnan(ruling.mean))
        text_add(out, difference->delta > 0 ? "from nothing" : "nil");
    else if (isnan(ruling.bound))
        text_printf(out, "%s, with no noise estimate", signed_percent(ruling.mean).text);
    else
        text_printf(out, "at least %s, %s", signed_percent(ruling.bound).text,
                    is_of_runs ? "with 95% confidence" : "allowing for the noise between steps");
    text_printf(out, "; the limit is +%s.", limit);
    if (!ruling.has_failed &&
        (isnan(ruling.mean) ? difference->delta > 0
                            : ruling.mean > gate.limit && ruling.bound < ruling.mean))
        text_add(out, " The mean grew by more than that, but noise could explain it: give more "
                      "steps or runs.");
    else if (!is_of_runs && !isnan(ruling.bound))
        text_add(out, " One run on each side cannot show the noise between runs: give three or "
                      "more.");
}

static gtl_error *add_verdict(gtl_query *query, struct gate gate, const char *phase,
                              const struct difference *difference, double length_ratio)
{
    gtl_table *table = &query->tables.items[COMPARISON_GATE];
    struct ruling ruling;
    TRY(find_ruling(gate, difference, length_ratio, &ruling));
    query->has_failed |= ruling.has_failed;
    table_add_text(table, measure_types[gate.measure].metric);
    table_add_real(table, gate.limit);
    table_add_real(table, ruling.mean);
    table_add_real(table, ruling.bound);
    table_add_integer(table, !ruling.has_failed);
    table_add_text(table, phase);
    TRY(table_end_row(table));

    struct text out = {0};
    const char *outcome = ruling.has_failed ? "failed" : "passed";
    text_printf(&out, "gate %s%s%s: ", outcome, phase ? " for " : "", phase ? phase : "");
    describe_ruling(&out, gate, ruling, difference, query_option(query, "fail-above"));
    return add_sentence(&query->tables.items[COMPARISON_HEADLINE], outcome, &out);
}

struct gate gate_of(const gtl_query *query, enum basis basis)
{
    struct gate gate = *(const struct gate *)query->state;
    if (gate.measure == MEASURE_STEP && basis == PER_RUN)
        gate.measure = MEASURE_SPAN;
    return gate;
}

static gtl_error *judge(gtl_query *query, struct gate gate, const struct comparison *comparison,
                        double length_ratio)
{
    struct difference difference;
    if (compare_measure(comparison, gate.measure, &difference))
        return add_verdict(query, gate, phase_name(comparison->base->phase), &difference,
                           length_ratio);
    return error_failed(
        "the gate needs the %s of both sides, and one lacks it; %s",
        measure_types[gate.measure].words,
        gate.measure == MEASURE_MEMORY
            ? "PyTorch records it with profile_memory=True, or in a snapshot with history"
        : is_memory(gate.measure)       ? "only an allocator snapshot has it"
        : comparison->basis == PER_STEP ? "its steps hold no GPU work"
                                        : "without a timeline, use --gate total");
}

/* Each phase is judged alone, so that a changed mix of them neither fails nor excuses. */
gtl_error *apply_gate(gtl_query *query, const struct pairing *pairing, const gtl_table *notes)
{
    const struct gate *asked = query->state;
    struct gate gate = gate_of(query, pairing->items->basis);
    if (isnan(gate.limit))
        return NULL;
    TRY(check_inputs(gate, &pairing->whole, notes));
    if (pairing->is_by_phase && pairing->items->basis == PER_RUN && !is_of_run(asked->measure))
        return error_failed("the gate refuses sides that share no phase of steps, as one of "
                            "prefill and one of decode do; profile the same work on both");
    /* Whoever asks for the span means whole runs, and a peak does not grow with their length. */
    double length_ratio = is_of_run(asked->measure) ? 1 : pairing->length_ratio;
    if (is_of_run(gate.measure))
        return judge(query, gate, &pairing->whole, length_ratio);
    for (size_t i = 0; i < pairing->count; i++)
        TRY(judge(query, gate, &pairing->items[i], length_ratio));
    return NULL;
}
