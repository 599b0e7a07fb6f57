/* This file computes statistics of ranges, operators or modules, by name or as a tree. */
#include "commands/ranges/ranges.h"
#include "query/planned_rows.h"

#define TEXT_TREE_ROWS 50

struct state {
    struct metrics metrics;
    int64_t grand_total;
    struct tree_node *nodes; /* of a tree, in order */
};

static gtl_error *add_summary_rows(const struct view *view, struct tally *tallies)
{
    struct tally *groups = &tallies[RANGE_GROUPS];
    for (size_t i = 0; i < view->profile->range_summaries.count; i++) {
        const struct summary_row *summary = &view->profile->range_summaries.items[i];
        if (!summary_row_is_selected(view, summary))
            continue;
        struct range_key key = {shown_range_name(&view->roles, summary->name), summary->domain, 0,
                                0};
        const void *row = tally_find(groups, &key);
        struct range_extras *extras = tally_find(&tallies[RANGE_EXTRAS], &key);
        CHECK_ALLOC(row && extras);
        struct range_sums *sums = sums_of(groups, tally_index(groups, row));
        sums->ranks = 1;
        sums->total += summary->time;
        summary_stats_add(&extras->summary, summary);
    }
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct state *state = query->state;
    if (query->takes_summaries)
        TRY(add_summary_rows(view, tallies));
    TRY(group_ranges(query, view, &state->metrics, tallies));
    if (query->subject == SUBJECT_MODULES)
        note_missing_stacks(view, ROLE_MODULE);
    else if (!tallies[RANGE_GROUPS].count &&
             !(view->selection->given & ~(SELECTOR(SAME_THREAD) | SELECTOR(FOLD))))
        notes_count(&view->profile->notes,
                    query->subject == SUBJECT_RANGES ? NOTE_NO_RANGES : NOTE_NO_OPERATORS, 1);
    return tally_metric_names(view, &tallies[METRIC_NAMES]);
}

static gtl_error *add_row(gtl_query *query, const struct query_results *results, size_t item)
{
    const struct state *state = query->state;
    const struct tally *groups = &results->tallies[RANGE_GROUPS];
    const struct tree_node *node = state->nodes ? &state->nodes[item] : NULL;
    size_t group = node ? node->group : item;
    struct range_key key = key_of_group(groups, group);
    const struct range_sums *sums = sums_of(groups, group);
    const void *found;
    TRY(tally_get(&results->tallies[RANGE_EXTRAS], &key, &found));
    const struct range_extras *extras = found;
    const struct usage *usage = extras ? &extras->usage : NULL;

    gtl_table *table = query_rows(query);
    add_text_cell(table, results, key.name);
    add_text_cell(table, results, key.domain);
    if (node) {
        table_add_integer(table, node->depth);
        add_text_cell(table, results,
                      node->parent == NO_INDEX ? 0 : key_of_group(groups, node->parent).name);
    }
    add_statistics(table, &groups->distributions.items[group], extras ? &extras->summary : NULL,
                   sums->total, state->grand_total);
    table_add_integer(table, sums->ranks);
    /* A summary row does not say what happened inside its ranges. */
    const int64_t amounts[] = {sums->self,
                               query->subject == SUBJECT_RANGES ? sums->operator_time : UNKNOWN,
                               sums->gpu_ops, sums->gpu_total, sums->gpu_busy};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        table_add_integer(table, extras && extras->summary.rows ? UNKNOWN : amounts[i]);
    add_metric_cells(table, &state->metrics, extras ? (const int64_t *)(extras + 1) : NULL,
                     add_energy_cells(table, usage));
    add_usage_cells(table, usage);
    return table_end_row(table);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct state *state = query->state;
    struct tally *groups = &results->tallies[RANGE_GROUPS];
    TRY(check_metrics(query, &state->metrics, results, &results->tallies[METRIC_NAMES]));
    for (size_t i = 0; i < results->tallies[RANK_SETS].count; i++) {
        const struct rank_set *set = tally_row(&results->tallies[RANK_SETS], i);
        const void *row = tally_find(groups, &set->key);
        CHECK_ALLOC(row);
        sums_of(groups, tally_index(groups, row))->ranks +=
            __builtin_popcountll((uint64_t)set->bits);
    }
    size_t count = groups->count;
    for (size_t i = 0; i < count; i++) {
        struct range_sums *sums = sums_of(groups, i);
        sums->ranks += __builtin_popcountll((uint64_t)max_i64(sums->low_ranks, 0));
        state->grand_total += key_of_group(groups, i).parent_path ? 0 : sums->total;
    }
    if (!query->tables.items->is_tree)
        return plan_rows(query, results, add_row, count, "total_ns");
    CHECK_ALLOC(state->nodes = arena_array(&query->arena, struct tree_node, count));
    TRY(order_tree(results, query->rows_wanted, state->nodes, &count));
    return plan_rows(query, results, add_row, count, NULL);
}

static void add_tallies(gtl_query *query, bool is_tree)
{
    static const struct range_key key = {.name = FOLD_TEXT_KEY, .domain = FOLD_TEXT_KEY};
    static const struct range_sums sums = {FOLD_SUM, FOLD_OR,  FOLD_SUM, FOLD_SUM,
                                           FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_SUM};
    struct range_extras extras = {key, .summary = SUMMARY_STATS_FOLDS};
    struct rank_set rank_set = {key, .bits = FOLD_OR};
    set_usage_folds(&extras.usage);
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, extras));
    query_add_tally(query, shape_from(TALLY_DURATIONS, &key,
                                      is_tree ? sizeof key : offsetof(struct range_key, path)));
    query_add_cells(query, RANGE_GROUPS, &sums, sizeof sums);
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, rank_set));
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column names[] = {
        TEXT_COLUMN("name", SHOW_ALWAYS), TEXT_COLUMN("domain", SHOW_IF_VARIED),
        ID_COLUMN("depth", SHOW_ON_REQUEST), TEXT_COLUMN("parent", SHOW_ON_REQUEST)};
    static const struct column amounts[] = {
        COUNT_COLUMN("ranks", SHOW_IF_VARIED),   NS_COLUMN("self_ns", SHOW_IF_ROOM),
        NS_COLUMN("op_cpu_ns", SHOW_ON_REQUEST), COUNT_COLUMN("gpu_ops", SHOW_IF_ROOM),
        NS_COLUMN("gpu_ns", SHOW_ON_REQUEST),    NS_COLUMN("gpu_busy_ns", SHOW_ALWAYS)};
    bool is_tree = query_option(query, "tree") || query_option(query, CUT_TREE);
    if (query_option(query, "operators") && query_option(query, "modules"))
        return error_usage("choose one of --operators and --modules");
    query->subject = query_option(query, "operators") ? SUBJECT_OPERATORS
                     : query_option(query, "modules") ? SUBJECT_MODULES
                                                      : SUBJECT_RANGES;
    query->needs = NEED_OWNERS | (is_tree || query_option(query, "each") ? NEED_NESTING : 0) |
                   (query->subject == SUBJECT_MODULES ? NEED_MODULE_TREE : 0);
    if (query_option(query, "each"))
        return is_tree ? error_usage("choose one of --each and --tree") : prepare_each_range(query);

    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    query->takes_summaries = !is_tree && query->subject == SUBJECT_RANGES;
    query->reduce = reduce;
    query->finish = finish;
    gtl_table *table = query_add_table(query, "rows", names, is_tree ? COUNT_OF(names) : 2);
    table->is_tree = is_tree;
    query->text_rows = is_tree ? TEXT_TREE_ROWS : query->text_rows;
    add_statistics_columns(table);
    table_add_columns(table, amounts, COUNT_OF(amounts));
    add_energy_columns(query);
    add_tallies(query, is_tree);
    TRY(prepare_metrics(query, &state->metrics));
    add_usage_columns(query);
    return NULL;
}

const struct analysis ranges_analysis = {
    {"ranges", "host and GPU time per NVTX range, annotation or operator",
     "Statistics of your ranges across ranks, with the GPU work that each launched, whenever that "
     "work ran. A range inside one of the same name is not counted twice in any total. With an "
     "nvidia-smi log among the inputs, ranges also get energy, power and utilisation; in a "
     "recording, the host's CPU and memory too.",
     "gputally ranges trace.json --tree\n"
     "gputally ranges trace.json --fold\n"
     "gputally ranges trace.json --modules --tree\n"
     "gputally ranges trace.json --operators --sort gpu_busy\n"
     "gputally ranges run.sqlite --each --match step\n"
     "gputally ranges run.sqlite nvidia_smi.csv --log-timezone UTC\n"
     "gputally ranges traces/ --range ProfilerStep --occurrence 1:\n"},
    (const gtl_option[]){
        FLAG_OPTION("each", "one row for each occurrence, with its projection onto the GPU"),
        FLAG_OPTION("tree", "keep the nesting, with self and total time"),
        FLAG_OPTION("operators", "the framework's operators instead of your ranges"),
        FLAG_OPTION("modules", "the model's nn.Modules instead, with their backward GPU work"),
        METRIC_OPTION,
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
