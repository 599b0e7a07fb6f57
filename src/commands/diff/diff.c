/* This file defines the command `diff`, and makes its tables of names, measures and stalls. */
#include <stdlib.h>

#include "base/sort.h"
#include "commands/diff/diff.h"

#define SHORTEST_STALL 1000000 /* ns */
#define STALL_OVER_OTHERS 3    /* times the other side's longest idle gap */
#define STALL_SHARE 0.01       /* of its own side's span */

#define AMOUNT(name, unit, prominence) COLUMN(name, GTL_REAL, GTL_UNIT_##unit, prominence)
#define CHANGE(name, unit, prominence)                                 \
    {                                                                  \
        name, GTL_REAL, GTL_UNIT_##unit, prominence, .is_change = true \
    }

static const char *const verdicts[] = {"same", "slower", "faster", "added", "removed"};

struct pair {
    const struct comparison *comparison;
    const struct entry *base;
    const struct entry *next;
    struct difference difference;
};

struct pairs {
    const struct comparison *comparison;
    struct pair *items; /* names first, then short names; each by key */
    size_t count;
    size_t name_count;
};

static const struct entry *either(const struct pair *pair)
{
    return pair->next ? pair->next : pair->base;
}

static void pair_by_key(struct pairs *pairs)
{
    const struct side *base = pairs->comparison->base;
    const struct side *next = pairs->comparison->next;
    for (size_t b = 0, n = 0; b < base->entry_count || n < next->entry_count;) {
        int order = b == base->entry_count ? 1
                    : n == next->entry_count
                        ? -1
                        : compare_entries(&base->entries[b], &next->entries[n]);
        struct pair *pair = &pairs->items[pairs->count++];
        pair->comparison = pairs->comparison;
        pair->base = order <= 0 ? &base->entries[b++] : NULL;
        pair->next = order >= 0 ? &next->entries[n++] : NULL;
        pairs->name_count += either(pair)->kind == OF_NAME;
    }
}

static int compare_with_key(const void *key, const void *pair)
{
    return strcmp(key, either(pair)->key);
}

/* Returns the index of the pair for this pair's short name, or NO_INDEX. */
static size_t family_of(const struct pairs *pairs, size_t index)
{
    const char *short_name = either(&pairs->items[index])->short_name;
    const struct pair *family =
        short_name ? bsearch(short_name, pairs->items + pairs->name_count,
                             pairs->count - pairs->name_count, sizeof *family, compare_with_key)
                   : NULL;
    return family ? (size_t)(family - pairs->items) : NO_INDEX;
}

static bool states_shapes(const struct side *side)
{
    for (size_t i = 0; i < side->entry_count; i++)
        if (side->entries[i].name)
            return true;
    return false;
}

/*
 * Profilers spell kernel names differently. So across formats, the kernels with one short name
 * become a single row if each side has some that the other seems to lack. So do the shapes of an
 * operator, if only one side has shapes.
 */
static gtl_error *choose_rows(struct pairs *pairs, struct arena *arena)
{
    enum { ONLY_IN_BASE = 1, ONLY_IN_NEXT = 2, JOINED = 3 };
    const struct comparison *comparison = pairs->comparison;
    bool is_across = comparison->base->grouping == BY_OPERATOR
                         ? states_shapes(comparison->base) != states_shapes(comparison->next)
                         : comparison->base->format != comparison->next->format;
    uint8_t *marks = arena_array(arena, uint8_t, pairs->count);
    CHECK_ALLOC(marks);
    for (size_t i = 0; is_across && i < pairs->name_count; i++)
        if (family_of(pairs, i) != NO_INDEX)
            marks[family_of(pairs, i)] |= (pairs->items[i].next ? 0 : ONLY_IN_BASE) |
                                          (pairs->items[i].base ? 0 : ONLY_IN_NEXT);
    for (size_t i = 0; is_across && i < pairs->name_count; i++)
        marks[i] = family_of(pairs, i) == NO_INDEX ? 0 : marks[family_of(pairs, i)];
    size_t kept = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        struct pair pair = pairs->items[i];
        if ((marks[i] == JOINED) == (i < pairs->name_count))
            continue;
        pair.difference = compare_names(comparison, pair.base, pair.next);
        if (pair.difference.base.is_there || pair.difference.next.is_there)
            pairs->items[kept++] = pair;
    }
    pairs->count = kept;
    return NULL;
}

/* A phase's change counts as often as the base has its steps, so that phases share one order. */
static double weight_of(const struct pair *pair)
{
    const struct side *base = pair->comparison->base;
    return fabs(pair->difference.delta) * (base->phase ? (double)base->steps : 1);
}

static bool changed_more(const void *a, const void *b, const void *context)
{
    const struct difference *left = &((const struct pair *)a)->difference;
    const struct difference *right = &((const struct pair *)b)->difference;
    (void)context;
    if (weight_of(a) != weight_of(b))
        return weight_of(a) > weight_of(b);
    return left->next.time.mean > right->next.time.mean;
}

static void add_change_cells(gtl_table *table, const struct difference *difference,
                             const char *const *words)
{
    double delta = difference->delta;
    table_add_real(table, difference->base.time.mean);
    table_add_real(table, difference->next.time.mean);
    table_add_real(table, delta);
    table_add_real(table, percent_of_base(difference, delta));
    table_add_text(table, words[difference->outcome]);
    table_add_real(table, difference->low);
    table_add_real(table, difference->high);
}

static void add_name_cells(gtl_table *table, enum grouping grouping, const struct entry *entry)
{
    table_add_text(table, grouping == BY_OPERATOR ? entry->short_name : entry->name);
    if (grouping == BY_KERNEL)
        table_add_text(table, entry->short_name);
    if (grouping == BY_OPERATOR) {
        table_add_text(table, entry->name);
        add_short_shapes_cell(table, entry->name);
    }
}

/* Whether each side spends most of its time in kernels that the other does not have. */
static bool are_mostly_unmatched(const struct pair *pairs, size_t count)
{
    double base_excess = 0; /* of the unmatched time over the matched */
    double next_excess = 0;
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        struct amount base = pair->difference.base;
        struct amount next = pair->difference.next;
        base_excess += next.is_there ? -base.time.mean : base.time.mean;
        next_excess += base.is_there ? -next.time.mean : next.time.mean;
    }
    return base_excess > 0 && next_excess > 0;
}

static gtl_error *suggest_operators(gtl_table *headline, const struct comparison *whole)
{
    if (whole->next->grouping > BY_SHORT_NAME || !whole->base->has_operators ||
        !whole->next->has_operators)
        return NULL;
    struct text out = {0};
    text_add(&out, "the sides run mostly different kernels; --by operator compares them by the "
                   "operators that launched them.");
    return add_sentence(headline, "unmatched", &out);
}

static gtl_error *add_names(gtl_query *query, const struct pairing *pairing, bool *are_unmatched)
{
    gtl_table *table = &query->tables.items[COMPARISON_ROWS];
    size_t most = 0;
    for (size_t i = 0; i < pairing->count; i++)
        most += pairing->items[i].base->entry_count + pairing->items[i].next->entry_count;
    struct pair *all = arena_array(&query->arena, struct pair, most);
    size_t count = 0;
    CHECK_ALLOC(all);
    for (size_t i = 0; i < pairing->count; i++) {
        struct pairs pairs = {&pairing->items[i], .items = all + count};
        pair_by_key(&pairs);
        TRY(choose_rows(&pairs, &query->arena));
        count += pairs.count;
    }
    CHECK_ALLOC(sort_items(all, count, sizeof *all, changed_more, NULL));
    *are_unmatched = are_mostly_unmatched(all, count);
    for (const struct pair *pair = all; pair < all + count; pair++) {
        const struct comparison *comparison = pair->comparison;
        add_name_cells(table, comparison->next->grouping, either(pair));
        table_add_real(table, pair->difference.base.count);
        table_add_real(table, pair->difference.next.count);
        add_change_cells(table, &pair->difference, verdicts);
        if (comparison->next->grouping == BY_RANGE) {
            bool has_work = comparison->base->measures[MEASURE_SPAN].per[PER_RUN].is_there &&
                            comparison->next->measures[MEASURE_SPAN].per[PER_RUN].is_there;
            table_add_real(table, has_work ? pair->difference.base.gpu : NAN);
            table_add_real(table, has_work ? pair->difference.next.gpu : NAN);
        }
        table_add_text(table, phase_name(comparison->base->phase));
        TRY(table_end_row(table));
    }
    return NULL;
}

static gtl_error *add_measure(gtl_table *table, const struct comparison *comparison,
                              enum measure measure)
{
    static const char *const of_memory[] = {"same", "larger", "smaller"};
    struct difference difference;
    if (!compare_measure(comparison, measure, &difference) || is_absent(measure, &difference))
        return NULL;
    table_add_text(table, measure_types[measure].metric);
    add_change_cells(table, &difference, is_memory(measure) ? of_memory : verdicts);
    table_add_text(table, phase_name(comparison->base->phase));
    return table_end_row(table);
}

static gtl_error *add_measures(gtl_table *table, const struct pairing *pairing)
{
    for (size_t i = 0; i < pairing->count; i++)
        for (enum measure measure = 0; measure < MEASURE_MEMORY; measure++)
            /* When figures are per step, the length of the captures is irrelevant. */
            if (measure != MEASURE_SPAN || pairing->items[i].basis == PER_RUN)
                TRY(add_measure(table, &pairing->items[i], measure));
    for (enum measure measure = MEASURE_MEMORY; is_memory(measure); measure++)
        TRY(add_measure(table, &pairing->whole, measure));
    return NULL;
}

static gtl_error *add_stalls_of(gtl_table *table, const char *name, const struct side *side,
                                const struct side *other)
{
    const struct amount *span = &side->measures[MEASURE_SPAN].per[PER_RUN];
    if (!other->measures[MEASURE_SPAN].per[PER_RUN].is_there)
        return NULL;
    double least = fmax(SHORTEST_STALL, STALL_SHARE * span->time.mean);
    if (gtl_table_row_count(other->gaps))
        least = fmax(least,
                     STALL_OVER_OTHERS * (double)table_cell(other->gaps, 0, "duration_ns").integer);
    for (size_t row = 0; row < gtl_table_row_count(side->gaps) &&
                         (double)table_cell(side->gaps, row, "duration_ns").integer >= least;
         row++) {
        table_add_text(table, name);
        table_copy_cells(table, 1, side->gaps, row);
        TRY(table_end_row(table));
    }
    table_keep_first(table, MOST_STALLS);
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    const struct side *base = query->base->state;
    const struct side *next = query->subqueries.items[0]->state;
    gtl_table *stalls = &query->tables.items[COMPARISON_STALLS];
    struct pairing pairing;
    int64_t left_out = 0;
    TRY(pair_sides(base, next, &query->arena, &pairing));
    for (size_t i = 0; i < pairing.count; i++) {
        choose_steps(&pairing.items[i], gate_of(query, pairing.items[i].basis));
        left_out += steps_left_out(&pairing.items[i]);
        TRY(add_ledgers(&query->tables.items[COMPARISON_LEDGER], &pairing.items[i]));
    }
    if (left_out)
        TRY(add_note(results->notes, NOTE_OUTLYING_STEP, left_out, NULL, NULL));
    int64_t outside = base->ops_outside_steps + next->ops_outside_steps;
    if (pairing.items->basis == PER_STEP && outside)
        TRY(add_note(results->notes, NOTE_OUTSIDE_STEPS, outside, NULL, NULL));
    bool are_unmatched;
    TRY(add_names(query, &pairing, &are_unmatched));
    TRY(add_counters(query, base, next));
    TRY(add_measures(&query->tables.items[COMPARISON_MEASURES], &pairing));
    TRY(add_stalls_of(stalls, "new", next, base));
    TRY(add_stalls_of(stalls, "base", base, next));
    TRY(add_headline(&query->tables.items[COMPARISON_HEADLINE], &pairing, stalls));
    if (are_unmatched)
        TRY(suggest_operators(&query->tables.items[COMPARISON_HEADLINE], &pairing.whole));
    return apply_gate(query, &pairing, results->notes);
}

static void add_tables(gtl_query *query, const gtl_query *side)
{
    static const struct column amounts[] = {
        AMOUNT("base_count", COUNT, SHOW_IF_WIDE), AMOUNT("new_count", COUNT, SHOW_IF_WIDE),
        AMOUNT("base_ns", NS, SHOW_ALWAYS),        AMOUNT("new_ns", NS, SHOW_ALWAYS),
        CHANGE("delta_ns", NS, SHOW_ALWAYS),       CHANGE("delta_pct", PERCENT, SHOW_ALWAYS),
        TEXT_COLUMN("verdict", SHOW_ALWAYS),       CHANGE("ci_low_ns", NS, SHOW_IF_ROOM),
        CHANGE("ci_high_ns", NS, SHOW_IF_ROOM)};
    static const struct column of_ranges[] = {AMOUNT("base_gpu_ns", NS, SHOW_IF_ROOM),
                                              AMOUNT("new_gpu_ns", NS, SHOW_IF_ROOM)};
    static const struct column of_operators[] = {TEXT_COLUMN("shapes", SHOW_ON_REQUEST),
                                                 TEXT_COLUMN("short_shapes", SHOW_ALWAYS)};
    static const struct column sentences[] = {TEXT_COLUMN("kind", SHOW_ALWAYS),
                                              TEXT_COLUMN("message", SHOW_ALWAYS)};
    static const struct column measures[] = {
        TEXT_COLUMN("metric", SHOW_ALWAYS),        AMOUNT("base", OF_METRIC, SHOW_ALWAYS),
        AMOUNT("new", OF_METRIC, SHOW_ALWAYS),     CHANGE("delta", OF_METRIC, SHOW_ALWAYS),
        CHANGE("delta_pct", PERCENT, SHOW_ALWAYS), TEXT_COLUMN("verdict", SHOW_ALWAYS),
        CHANGE("ci_low", OF_METRIC, SHOW_IF_ROOM), CHANGE("ci_high", OF_METRIC, SHOW_IF_ROOM)};
    enum grouping grouping = ((const struct side *)side->state)->grouping;
    const gtl_table *gaps = subquery_table(side, 0, 0);
    gtl_table *rows = query_add_table(query, "rows", NULL, 0);
    table_add_column(rows, (struct column)TEXT_COLUMN(
                               "name", grouping == BY_KERNEL ? SHOW_ON_REQUEST : SHOW_ALWAYS));
    if (grouping == BY_KERNEL)
        table_add_column(rows, (struct column)TEXT_COLUMN("short_name", SHOW_ALWAYS));
    table_add_columns(rows, of_operators, grouping == BY_OPERATOR ? COUNT_OF(of_operators) : 0);
    table_add_columns(rows, amounts, COUNT_OF(amounts));
    table_add_columns(rows, of_ranges, grouping == BY_RANGE ? COUNT_OF(of_ranges) : 0);
    table_add_column(rows, PHASE_COLUMN);
    query_add_table(query, "headline", sentences, COUNT_OF(sentences));
    table_add_column(query_add_table(query, "measures", measures, COUNT_OF(measures)),
                     PHASE_COLUMN);
    table_add_columns(
        query_add_table(query, "stalls", &(struct column)TEXT_COLUMN("side", SHOW_ALWAYS), 1),
        gaps->columns.items, gaps->columns.count);
}

static gtl_error *prepare(gtl_query *query)
{
    if (!query_option(query, "base"))
        return error_usage("diff needs a base to compare with");
    TRY(query_add_subquery(query, &side_analysis, NULL, "by|per"));
    const gtl_query *side = query->subqueries.items[0];
    query->render_text = render_comparison;
    query->render_markdown = render_comparison_comment;
    query->subject = side->subject;
    query->takes_summaries = true;
    query->wants_base = true;
    query->finish = finish;
    add_tables(query, side);
    TRY(prepare_gate(query));
    add_ledger_table(query);
    add_counters_table(query);
    return NULL;
}

const struct analysis diff_analysis = {
    {"diff", "what changed between two profiles, with a gate for CI",
     "Says what happened to step time, busy and idle time and peak memory, then lists names by "
     "their change. Each side is a file or a folder, from any profiler, and may hold several runs. "
     "Where both have steps, figures are per step, phase by phase, and verdicts take their noise "
     "into account. Kernels that have counters on both sides also get those compared.",
     "gputally diff before.json after.json\n"
     "gputally diff before.nsys-rep after.nsys-rep --per iteration --by category\n"
     "gputally diff h100.json mi300.json --by operator\n"
     "gputally diff before.ncu-rep after.ncu-rep\n"
     "gputally diff main/ branch/ --fail-above 5% -o comment.md\n"
     "gputally diff --base a1.json --base a2.json b1.json b2.json\n"},
    (const gtl_option[]){
        REPEATABLE_OPTION("base", "INPUT",
                          "an input of the base, repeatable; all others are then the new side",
                          PATH),
        CHOICE_OPTION(
            "by", "KEY",
            "kernel (the default), short_name, category, operator, module, source, range or call",
            COMPARISON_KEYS),
        PER_OPTION,
        TEXT_OPTION("fail-above", "PERCENT",
                    "exit with 3 if step time grew by more than this, beyond noise"),
        CHOICE_OPTION("gate", "MEASURE",
                      "judge step, span, busy, idle, other, compute, comm, copy, total, memory, "
                      "allocated or reserved",
                      GATED_MEASURES),
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .operands = "BASE NEW",
};
