/* This file computes statistics of ranges, operators or modules, by name or as a tree. */
#include "commands/ranges/ranges.h"
#include "base/intmap.h"
#include "base/sort.h"
#include "measure/range_work.h"
#include "model/faults/faults.h"
#include "query/columns/columns.h"

/* Depth is limited because overlapping work is measured again at each level of a tree. */
#define DEEPEST_TREE 1000
#define TEXT_TREE_ROWS 50

enum { GROUPS, RANK_SETS, METRIC_NAMES };

/* In a tree, `path` is a hash of the names from the root, so that rows stay small at any depth. */
struct key {
    int64_t name, domain, path, parent_path;
};

/* In the tally, the cells of the metrics follow each row. */
struct row {
    struct key key;
    int64_t ranks; /* processes without a rank; `finish` adds the ranks */
    int64_t total, self, operator_time, gpu_ops, gpu_total, gpu_busy;
    struct summary_stats summary;
    struct usage usage;
};

/* A bit set of 32 ranks that have a range, so that a rank with several files counts once. */
struct rank_set {
    struct key key;
    int64_t first_rank, bits;
};

static const struct rank_set rank_set_shape = {{.name = FOLD_TEXT_KEY, .domain = FOLD_TEXT_KEY},
                                               .bits = FOLD_OR};

/* How far a group's ranges reach on the current thread, and its claims in the lanes. */
struct progress {
    uint32_t thread; /* plus one */
    uint32_t claimed_to;
    const struct range *outer; /* of those added, the last to end */
};

/* A range on a forward thread. Same-named ranges within it on autograd threads add no time. */
struct outer_range {
    int64_t group_and_thread;
    int64_t start;
    int64_t end;
};

struct grouping {
    struct view *view;
    struct tally *tallies;
    enum role role;
    bool cuts_tree; /* stop at DEEPEST_TREE instead of failing */
    bool has_autograd_threads;
    uint32_t *group_of; /* in a tree, by range; one that is not selected has its parent's */
    VEC(struct progress) progress;   /* by group */
    struct intmap counted_processes; /* by group and process */
    VEC(struct outer_range) outer;
    VEC(struct claim) claims;
    VEC(struct member) members; /* only if there are logs */
};

static int64_t pair_of(uint32_t group, uint32_t other)
{
    return (int64_t)((uint64_t)group << 32 | other);
}

static struct key key_of(struct grouping *grouping, size_t index)
{
    const struct profile *profile = grouping->view->profile;
    const struct range *range = &profile->ranges.items[index];
    struct key key = {range_name(&grouping->view->roles, range), range->domain, 0, 0};
    if (!grouping->group_of)
        return key;
    if (grouping->group_of[index] != NO_INDEX)
        key.parent_path =
            ((const struct key *)tally_row(&grouping->tallies[GROUPS], grouping->group_of[index]))
                ->path;
    uint64_t hash = hash_bytes(profile_slice(profile, range->domain), (uint64_t)key.parent_path);
    key.path = (int64_t)(hash_bytes(profile_slice(profile, (string_id)key.name), hash) | 1);
    return key;
}

static gtl_error *count_process(struct grouping *grouping, struct row *row, uint32_t group,
                                uint32_t thread)
{
    const struct profile *profile = grouping->view->profile;
    int64_t key = pair_of(group, profile->threads.items[thread].process);
    int64_t rank = thread_process(profile, thread)->rank;
    if (rank >= 0) {
        CHECK_ALLOC(
            tally_fold(&grouping->tallies[RANK_SETS],
                       &(struct rank_set){row->key, rank - rank % 32, (int64_t)1 << rank % 32}));
        return NULL;
    }
    row->ranks += intmap_get(&grouping->counted_processes, key) == NO_INDEX;
    CHECK_ALLOC(intmap_set(&grouping->counted_processes, key, 0));
    return NULL;
}

static bool is_inside_outer(const struct grouping *grouping, uint32_t group,
                            const struct range *range)
{
    uint32_t adopter = view_adopter(grouping->view, range->thread);
    if (adopter == NO_INDEX || !grouping->outer.count)
        return false;
    int64_t key = pair_of(group, adopter);
    const struct outer_range *outer = grouping->outer.items;
    size_t first = items_below(outer, grouping->outer.count, group_and_thread, key);
    size_t count = items_below(outer, grouping->outer.count, group_and_thread, key + 1) - first;
    size_t started = items_below(outer + first, count, start, range->start + 1);
    return started && outer[first + started - 1].end >= range->end;
}

static gtl_error *claim_work(struct grouping *grouping, uint32_t group, size_t index)
{
    struct stretch stretch = grouping->view->ownership.of_range[index];
    CHECK_ALLOC(vec_extend_to(&grouping->progress, (size_t)group + 1) &&
                (stretch.first == stretch.end ||
                 vec_push(&grouping->claims, (struct claim){stretch, group})));
    return NULL;
}

/* Adds a range to its group's sums, unless an enclosing range of the group was added. */
static gtl_error *add_to_totals(struct grouping *grouping, struct row *row, uint32_t group,
                                size_t index)
{
    const struct view *view = grouping->view;
    const struct range *range = &view->profile->ranges.items[index];
    CHECK_ALLOC(vec_extend_to(&grouping->progress, (size_t)group + 1));
    struct progress *progress = &grouping->progress.items[group];
    if (progress->thread != range->thread + 1) {
        *progress = (struct progress){range->thread + 1, 0, NULL};
        TRY(count_process(grouping, row, group, range->thread));
    }
    bool ends_later = !progress->outer || range->end > progress->outer->end;
    if (!range->is_task && (!ends_later || is_inside_outer(grouping, group, range)))
        return NULL;
    /* A range that only overhangs adds no time, but it may have launched more work. */
    if (!is_nested_in(view->profile, range, progress->outer)) {
        row->total += range->end - range->start;
        row->operator_time += view->nests[index].operator_time;
    }
    progress->outer = ends_later ? range : progress->outer;
    if (grouping->has_autograd_threads &&
        thread_process(view->profile, range->thread)->forward_thread == range->thread)
        CHECK_ALLOC(vec_push(&grouping->outer, (struct outer_range){pair_of(group, range->thread),
                                                                    range->start, range->end}));

    CHECK_ALLOC(!view->overlay.gpus ||
                vec_push(&grouping->members, (struct member){(uint32_t)index, group}));
    return claim_work(grouping, group, index);
}

static gtl_error *add_ranges(struct grouping *grouping, bool of_autograd_threads)
{
    const struct view *view = grouping->view;
    const struct profile *profile = view->profile;
    struct tally *groups = &grouping->tallies[GROUPS];
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (!has_role(&view->roles, range, grouping->role) ||
            profile->threads.items[range->thread].is_autograd != of_autograd_threads)
            continue;
        uint32_t parent = view->nests[i].parent;
        if (grouping->group_of)
            grouping->group_of[i] = parent == NO_INDEX ? NO_INDEX : grouping->group_of[parent];
        if (!range_passes_selection(view, i))
            continue;
        bool is_too_deep = grouping->group_of && view->nests[i].depth >= DEEPEST_TREE;
        if (is_too_deep && grouping->cuts_tree)
            continue;
        if (is_too_deep)
            return error_failed(
                "%s: ranges nest deeper than the limit of %s for --tree; are some never ended?",
                profile_string(profile, view->file), readable_count(DEEPEST_TREE).text);
        struct key key = key_of(grouping, i);
        struct row *row = tally_find(groups, &key);
        CHECK_ALLOC(row);
        uint32_t group = (uint32_t)tally_index(groups, row);
        if (grouping->group_of)
            grouping->group_of[i] = group;
        /* A copy from a graph's capture brings its replays. Its own file counts the rest. */
        if (range_is_copy(profile, i)) {
            TRY(claim_work(grouping, group, i));
            continue;
        }
        CHECK_ALLOC(distribution_add(tally_durations(groups, row), range->end - range->start));
        row->self += view->nests[i].self;
        TRY(add_to_totals(grouping, row, group, i));
    }
    return NULL;
}

static bool outer_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct outer_range *)a)->group_and_thread <
           ((const struct outer_range *)b)->group_and_thread;
}

static bool claim_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct claim *)a)->stretch.first < ((const struct claim *)b)->stretch.first;
}

/* Takes from each claim what an earlier one of its group has. */
static gtl_error *trim_claims(struct grouping *grouping)
{
    CHECK_ALLOC(sort_vec(&grouping->claims, claim_before, NULL));
    for (size_t i = 0; i < grouping->claims.count; i++) {
        struct stretch *stretch = &grouping->claims.items[i].stretch;
        uint32_t *claimed_to =
            &grouping->progress.items[grouping->claims.items[i].group].claimed_to;
        stretch->first = stretch->first > *claimed_to ? stretch->first : *claimed_to;
        *claimed_to = stretch->end = stretch->end > *claimed_to ? stretch->end : *claimed_to;
    }
    return NULL;
}

static gtl_error *group_ranges(struct grouping *grouping, const struct metrics *metrics)
{
    const struct tally *groups = &grouping->tallies[GROUPS];
    for (size_t i = 0; i < grouping->view->profile->threads.count; i++)
        grouping->has_autograd_threads |= grouping->view->profile->threads.items[i].is_autograd;
    TRY(add_ranges(grouping, false));
    CHECK_ALLOC(sort_vec(&grouping->outer, outer_before, NULL));
    if (grouping->has_autograd_threads)
        TRY(add_ranges(grouping, true));
    TRY(trim_claims(grouping));

    struct group_work result;
    struct usage *usages;
    TRY(measure_usage(grouping->view, grouping->members.items, grouping->members.count,
                      groups->count, &usages));
    TRY(measure_work(grouping->view,
                     (struct work_request){grouping->claims.items, grouping->claims.count,
                                           groups->count, metrics},
                     &result));
    for (size_t group = 0; group < groups->count; group++) {
        struct row *row = tally_row(groups, group);
        row->gpu_ops = result.work[group].ops;
        row->gpu_total = result.work[group].total;
        row->gpu_busy = result.work[group].busy;
        if (usages)
            row->usage = usages[group];
        if (result.metric_cells)
            memcpy(row + 1, group_metric_cells(&result, metrics, group),
                   metric_cells(metrics) * sizeof(int64_t));
    }
    return NULL;
}

static gtl_error *add_summary_rows(const struct view *view, struct tally *groups)
{
    for (size_t i = 0; i < view->profile->range_summaries.count; i++) {
        const struct summary_row *summary = &view->profile->range_summaries.items[i];
        if (!summary_row_is_selected(view, summary))
            continue;
        struct key key = {shown_range_name(&view->roles, summary->name), summary->domain, 0, 0};
        struct row *row = tally_find(groups, &key);
        CHECK_ALLOC(row);
        row->ranks = 1;
        row->total += summary->time;
        summary_stats_add(&row->summary, summary);
    }
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct grouping grouping = {view, tallies, .role = role_of_subject(query->subject),
                                .cuts_tree = query_option(query, CUT_TREE)};
    if (query->tables.items->is_tree)
        CHECK_ALLOC(grouping.group_of =
                        arena_array(&view->arena, uint32_t, view->profile->ranges.count));
    /* A module's parent may be on a later thread, and then has no group yet. */
    if (grouping.group_of)
        memset(grouping.group_of, 0xff, view->profile->ranges.count * sizeof *grouping.group_of);
    if (query->takes_summaries)
        TRY(add_summary_rows(view, &tallies[GROUPS]));
    gtl_error *error = group_ranges(&grouping, query->state);
    vec_free(&grouping.members);
    vec_free(&grouping.progress);
    vec_free(&grouping.outer);
    vec_free(&grouping.claims);
    intmap_free(&grouping.counted_processes);
    if (query->subject == SUBJECT_MODULES)
        note_missing_stacks(view, ROLE_MODULE);
    else if (!tallies[GROUPS].count &&
             !(view->selection->given & ~(SELECTOR(SAME_THREAD) | SELECTOR(FOLD))))
        notes_count(&view->profile->notes,
                    query->subject == SUBJECT_RANGES ? NOTE_NO_RANGES : NOTE_NO_OPERATORS, 1);
    return error ? error : tally_metric_names(view, &tallies[METRIC_NAMES]);
}

static gtl_error *add_row(gtl_query *query, const struct query_results *results,
                          const struct row *row, const struct tree_node *node, int64_t grand_total)
{
    gtl_table *table = query_rows(query);
    add_text_cell(table, results, row->key.name);
    add_text_cell(table, results, row->key.domain);
    if (node) {
        table_add_integer(table, node->depth);
        table_add_text(table, node->parent_name);
    }
    add_statistics(table, tally_durations(&results->tallies[GROUPS], row), &row->summary,
                   row->total, grand_total);
    table_add_integer(table, row->ranks);
    /* A summary row does not say what happened inside its ranges. */
    const int64_t amounts[] = {row->self,
                               query->subject == SUBJECT_RANGES ? row->operator_time : UNKNOWN,
                               row->gpu_ops, row->gpu_total, row->gpu_busy};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        table_add_integer(table, row->summary.rows ? UNKNOWN : amounts[i]);
    add_metric_cells(table, query->state, (const int64_t *)(row + 1),
                     add_energy_cells(table, &row->usage));
    add_usage_cells(table, &row->usage);
    return table_end_row(table);
}

static gtl_error *add_tree_rows(gtl_query *query, const struct query_results *results,
                                int64_t grand_total)
{
    const struct tally *groups = &results->tallies[GROUPS];
    struct tree_node *nodes = arena_array(&query->arena, struct tree_node, groups->count);
    CHECK_ALLOC(nodes);
    for (size_t i = 0; i < groups->count; i++) {
        const struct row *row = tally_row(groups, i);
        nodes[i] = (struct tree_node){.id = row->key.path,
                                      .parent = row->key.parent_path,
                                      .weight = row->total,
                                      .name = reduction_text(results->reduction, row->key.name),
                                      .item = row};
    }
    TRY(order_tree(nodes, groups->count, &query->arena));
    for (size_t i = 0; i < groups->count; i++)
        TRY(add_row(query, results, nodes[i].item, &nodes[i], grand_total));
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct tally *groups = &results->tallies[GROUPS];
    TRY(check_metrics(query, query->state, results, &results->tallies[METRIC_NAMES]));
    for (size_t i = 0; i < results->tallies[RANK_SETS].count; i++) {
        const struct rank_set *set = tally_row(&results->tallies[RANK_SETS], i);
        struct row *row = tally_find(groups, &set->key);
        CHECK_ALLOC(row);
        row->ranks += __builtin_popcountll((uint64_t)set->bits);
    }
    int64_t grand_total = 0;
    for (size_t i = 0; i < groups->count; i++) {
        const struct row *row = tally_row(groups, i);
        grand_total += row->key.parent_path ? 0 : row->total;
    }
    if (query->tables.items->is_tree)
        return add_tree_rows(query, results, grand_total);
    for (size_t i = 0; i < groups->count; i++)
        TRY(add_row(query, results, tally_row(groups, i), NULL, grand_total));
    return table_sort_fully(query_rows(query), "total_ns");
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
    query->needs =
        NEED_OWNERS | NEED_NESTING | (query->subject == SUBJECT_MODULES ? NEED_MODULE_TREE : 0);
    query->state = arena_array(&query->arena, struct metrics, 1);
    CHECK_ALLOC(query->state);
    if (query_option(query, "each"))
        return is_tree ? error_usage("choose one of --each and --tree") : prepare_each_range(query);

    query->takes_summaries = !is_tree && query->subject == SUBJECT_RANGES;
    query->reduce = reduce;
    query->finish = finish;
    gtl_table *table = query_add_table(query, "rows", names, is_tree ? 4 : 2);
    table->is_tree = is_tree;
    query->text_rows = is_tree ? TEXT_TREE_ROWS : query->text_rows;
    add_statistics_columns(table);
    table_add_columns(table, amounts, COUNT_OF(amounts));
    add_energy_columns(query);
    struct row shape = {rank_set_shape.key, .summary = SUMMARY_STATS_FOLDS};
    shape.ranks = shape.total = shape.self = shape.operator_time = FOLD_SUM;
    shape.gpu_ops = shape.gpu_total = shape.gpu_busy = FOLD_SUM;
    set_usage_folds(&shape.usage);
    query_add_tally(query, SHAPE_OF(TALLY_DURATIONS, shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, rank_set_shape));
    TRY(prepare_metrics(query, query->state));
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
