/* ranges: statistics of the user's blocks or of operators, by name or as a tree. */
#include "analysis/occurrences.h"
#include "analysis/range_work.h"
#include "analysis/tree.h"
#include "base/sort.h"

enum { GROUPS, RANK_SETS };

/* In a tree, `path` is a hash of the names from the root, so that rows stay small at any depth. */
struct key {
    int64_t name, domain, path, parent_path;
};

/* The metrics' cells follow. */
struct row {
    struct key key;
    int64_t ranks; /* at first only the processes without a rank */
    int64_t total, self, operator_time, gpu_ops, gpu_total, gpu_busy;
};

/* Which of 32 ranks have a range: one rank may come in several files. */
struct rank_set {
    struct key key;
    int64_t first_rank, bits;
};

static const struct row row_shape = {{.name = FOLD_TEXT_KEY, .domain = FOLD_TEXT_KEY},
                                     FOLD_SUM,
                                     FOLD_SUM,
                                     FOLD_SUM,
                                     FOLD_SUM,
                                     FOLD_SUM,
                                     FOLD_SUM,
                                     FOLD_SUM};
static const struct rank_set rank_set_shape = {{.name = FOLD_TEXT_KEY, .domain = FOLD_TEXT_KEY},
                                               .bits = FOLD_OR};

struct grouping {
    struct view *view;
    struct tally *tallies;
    uint32_t *group_of;     /* by range; in a tree, one that is not selected has its parent's */
    uint32_t *members;      /* group after group */
    uint32_t *first_member; /* by group, and one more */
};

static int64_t path_below(const struct profile *profile, const struct key *key)
{
    uint64_t hash =
        hash_bytes(profile_slice(profile, (string_id)key->domain), (uint64_t)key->parent_path);
    return (int64_t)(hash_bytes(profile_slice(profile, (string_id)key->name), hash) | 1);
}

static gtl_error *assign_groups(struct grouping *grouping, enum role role, bool is_tree,
                                bool *is_member)
{
    const struct view *view = grouping->view;
    const struct profile *profile = view->profile;
    struct tally *groups = &grouping->tallies[GROUPS];
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range_role(&view->blocks, range) != role)
            continue;
        uint32_t parent = is_tree ? view->nests[i].parent : NO_INDEX;
        uint32_t parent_group = grouping->group_of[i] =
            parent == NO_INDEX ? NO_INDEX : grouping->group_of[parent];
        if (!range_is_selected(view, i))
            continue;
        struct key key = {range_name(&view->blocks, range), range->domain, 0, 0};
        if (parent_group != NO_INDEX)
            key.parent_path = ((const struct key *)tally_row(groups, parent_group))->path;
        if (is_tree)
            key.path = path_below(profile, &key);
        struct row *row = tally_find(groups, &key);
        NEED(row && distribution_add(tally_durations(groups, row), range->end - range->start));
        row->self += view->nests[i].self;
        grouping->group_of[i] = (uint32_t)tally_index(groups, row);
        is_member[i] = true;
    }
    return NULL;
}

static gtl_error *list_members(struct grouping *grouping, const bool *is_member)
{
    struct view *view = grouping->view;
    size_t ranges = view->profile->ranges.count;
    size_t groups = grouping->tallies[GROUPS].count;
    uint32_t *first = grouping->first_member = arena_array(&view->arena, uint32_t, groups + 2);
    grouping->members = arena_array(&view->arena, uint32_t, ranges);
    NEED(first && grouping->members);
    for (size_t i = 0; i < ranges; i++)
        if (is_member[i])
            first[grouping->group_of[i] + 2]++;
    for (size_t group = 0; group < groups; group++)
        first[group + 2] += first[group + 1];
    for (uint32_t i = 0; i < ranges; i++)
        if (is_member[i])
            grouping->members[first[grouping->group_of[i] + 1]++] = i;
    return NULL;
}

/* How far the group that is being added up has come on one thread, and in one process. */
struct progress {
    uint32_t group; /* plus one */
    uint32_t claimed_to;
    int64_t reach;
};

struct totalling {
    struct progress *threads;
    uint32_t *process_seen_by; /* a group plus one */
    struct claim *claims;
    size_t claim_count;
};

static gtl_error *count_process(const struct grouping *grouping, struct row *row, int64_t rank)
{
    row->ranks += rank < 0;
    if (rank >= 0)
        NEED(
            tally_fold(&grouping->tallies[RANK_SETS],
                       &(struct rank_set){row->key, rank & ~(int64_t)31, (int64_t)1 << rank % 32}));
    return NULL;
}

/* Whether a range lies inside an earlier one of its group, which has then counted for it. */
static bool is_repeated(const struct view *view, const struct totalling *totalling, uint32_t group,
                        const struct range *range)
{
    const struct progress *own = &totalling->threads[range->thread];
    if (own->group == group + 1 && own->reach >= range->end)
        return true;
    uint32_t adopter = view_adopter(view, range->thread);
    return adopter != NO_INDEX && totalling->threads[adopter].group == group + 1 &&
           totalling->threads[adopter].reach >= range->end;
}

static bool starts_before(const void *a, const void *b, const void *context)
{
    const struct range *ranges = context;
    return ranges[*(const uint32_t *)a].start < ranges[*(const uint32_t *)b].start;
}

static gtl_error *total_group(const struct grouping *grouping, struct totalling *totalling,
                              uint32_t group)
{
    const struct view *view = grouping->view;
    const struct profile *profile = view->profile;
    struct row *row = tally_row(&grouping->tallies[GROUPS], group);
    uint32_t *members = grouping->members + grouping->first_member[group];
    size_t count = grouping->first_member[group + 1] - grouping->first_member[group];
    NEED(sort_items(members, count, sizeof *members, starts_before, profile->ranges.items));
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &profile->ranges.items[members[i]];
        uint32_t process = profile->threads.items[range->thread].process;
        if (totalling->process_seen_by[process] != group + 1)
            TRY(count_process(grouping, row, profile->processes.items[process].rank));
        totalling->process_seen_by[process] = group + 1;
        if (is_repeated(view, totalling, group, range))
            continue;
        row->total += range->end - range->start;
        row->operator_time += view->nests[members[i]].operator_time;

        struct progress *progress = &totalling->threads[range->thread];
        struct stretch stretch = view->ownership.of_range[members[i]];
        uint32_t claimed_to = progress->group == group + 1 ? progress->claimed_to : 0;
        stretch.first = stretch.first > claimed_to ? stretch.first : claimed_to;
        if (stretch.first < stretch.end) {
            totalling->claims[totalling->claim_count++] = (struct claim){stretch, group};
            claimed_to = stretch.end;
        }
        *progress = (struct progress){group + 1, claimed_to, range->end};
    }
    return NULL;
}

static gtl_error *total_groups(const struct grouping *grouping, const struct metrics *metrics)
{
    struct view *view = grouping->view;
    const struct tally *groups = &grouping->tallies[GROUPS];
    struct totalling totalling = {
        .threads = arena_array(&view->arena, struct progress, view->profile->threads.count),
        .process_seen_by = arena_array(&view->arena, uint32_t, view->profile->processes.count),
        .claims = arena_array(&view->arena, struct claim, grouping->first_member[groups->count]),
    };
    NEED(totalling.threads && totalling.process_seen_by && totalling.claims);
    for (uint32_t group = 0; group < groups->count; group++)
        TRY(total_group(grouping, &totalling, group));

    struct group_work result;
    TRY(measure_work(
        view,
        (struct work_request){totalling.claims, totalling.claim_count, groups->count, metrics},
        &result));
    for (size_t group = 0; group < groups->count; group++) {
        struct row *row = tally_row(groups, group);
        row->gpu_ops = result.work[group].ops;
        row->gpu_total = result.work[group].total;
        row->gpu_busy = result.work[group].busy;
        if (result.metric_cells)
            memcpy(row + 1, group_metric_cells(&result, metrics, group),
                   metric_cells(metrics) * sizeof(int64_t));
    }
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    size_t ranges = view->profile->ranges.count;
    struct grouping grouping = {view, tallies,
                                .group_of = arena_array(&view->arena, uint32_t, ranges)};
    bool *is_member = arena_array(&view->arena, bool, ranges);
    NEED(grouping.group_of && is_member);
    TRY(assign_groups(&grouping, role_of_subject(query->subject),
                      query->tables[0].layout == LAYOUT_TREE, is_member));
    TRY(list_members(&grouping, is_member));
    TRY(total_groups(&grouping, query->state));
    if (!tallies[GROUPS].count && !(view->selection->given & ~SELECTOR(SAME_THREAD)))
        notes_count(&view->profile->notes,
                    query->subject == SUBJECT_BLOCKS ? NOTE_NO_RANGES : NOTE_NO_OPERATORS, 1);
    return tally_metrics(view, query->state, tallies);
}

static gtl_error *add_row(gtl_query *query, const struct totals *totals, const struct row *row,
                          const struct tree_node *node, int64_t grand_total)
{
    gtl_table *table = &query->tables[0];
    add_text_cell(table, totals, row->key.name);
    add_text_cell(table, totals, row->key.domain);
    if (node) {
        table_add_integer(table, node->depth);
        table_add_text(table, node->parent_name);
    }
    add_statistics(table, tally_durations(&totals->tallies[GROUPS], row), row->total, grand_total);
    table_add_integer(table, row->ranks);
    table_add_integer(table, row->self);
    table_add_integer(table, query->subject == SUBJECT_BLOCKS ? row->operator_time : UNKNOWN);
    table_add_integer(table, row->gpu_ops);
    table_add_integer(table, row->gpu_total);
    table_add_integer(table, row->gpu_busy);
    add_metric_cells(table, query->state, (const int64_t *)(row + 1));
    return table_end_row(table);
}

static gtl_error *add_tree_rows(gtl_query *query, const struct totals *totals, int64_t grand_total)
{
    const struct tally *groups = &totals->tallies[GROUPS];
    struct tree_node *nodes = arena_array(&query->arena, struct tree_node, groups->count);
    NEED(nodes);
    for (size_t i = 0; i < groups->count; i++) {
        const struct row *row = tally_row(groups, i);
        nodes[i] = (struct tree_node){.id = row->key.path,
                                      .parent = row->key.parent_path,
                                      .weight = row->total,
                                      .name = reduction_text(totals->reduction, row->key.name),
                                      .item = row};
    }
    TRY(order_tree(nodes, groups->count, &query->arena));
    for (size_t i = 0; i < groups->count; i++)
        TRY(add_row(query, totals, nodes[i].item, &nodes[i], grand_total));
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct totals *totals)
{
    struct tally *groups = &totals->tallies[GROUPS];
    TRY(check_metrics(query, query->state, totals));
    for (size_t i = 0; i < totals->tallies[RANK_SETS].count; i++) {
        const struct rank_set *set = tally_row(&totals->tallies[RANK_SETS], i);
        struct row *row = tally_find(groups, &set->key);
        NEED(row);
        row->ranks += __builtin_popcountll((uint64_t)set->bits);
    }
    int64_t grand_total = 0;
    for (size_t i = 0; i < groups->count; i++) {
        const struct row *row = tally_row(groups, i);
        grand_total += row->key.parent_path ? 0 : row->total;
    }
    if (query->tables[0].layout == LAYOUT_TREE)
        return add_tree_rows(query, totals, grand_total);
    for (size_t i = 0; i < groups->count; i++)
        TRY(add_row(query, totals, tally_row(groups, i), NULL, grand_total));
    return table_sort_fully(&query->tables[0], "total_ns");
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column names[] = {
        TEXT_COLUMN("name", SHOW_ALWAYS), TEXT_COLUMN("domain", SHOW_IF_VARIED),
        ID_COLUMN("depth", SHOW_ON_REQUEST), TEXT_COLUMN("parent", SHOW_ON_REQUEST)};
    static const struct column amounts[] = {
        COUNT_COLUMN("ranks", SHOW_IF_VARIED),   NS_COLUMN("self_ns", SHOW_ALWAYS),
        NS_COLUMN("op_cpu_ns", SHOW_ON_REQUEST), COUNT_COLUMN("gpu_ops", SHOW_IF_ROOM),
        NS_COLUMN("gpu_ns", SHOW_ON_REQUEST),    NS_COLUMN("gpu_busy_ns", SHOW_ALWAYS)};
    bool is_tree = query_option(query, "tree");
    query->subject = query_option(query, "operators") ? SUBJECT_OPERATORS : SUBJECT_BLOCKS;
    query->needs = NEED_OWNERS | NEED_NESTING;
    query->state = arena_array(&query->arena, struct metrics, 1);
    NEED(query->state);
    if (query_option(query, "each"))
        return is_tree ? error_usage("choose one of --each and --tree") : prepare_each_range(query);

    query->reduce = reduce;
    query->finish = finish;
    gtl_table *table = query_add_table(query, "rows", names, is_tree ? 4 : 2);
    table->layout = is_tree ? LAYOUT_TREE : LAYOUT_GRID;
    add_statistics_columns(table);
    table_add_columns(table, amounts, COUNT_OF(amounts));
    query_add_tally(query, SHAPE_OF(TALLY_DURATIONS, row_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, rank_set_shape));
    TRY(prepare_metrics(query, query->state));
    shape_add_metrics(&query->shapes[GROUPS], query->state);
    return NULL;
}

const struct analysis ranges_analysis = {
    {"ranges", "host and GPU time per NVTX range, record_function block or operator",
     "Statistics of your ranges across ranks, with the GPU work that each launched, whenever that "
     "work ran. A range inside one of the same name is not counted twice in any total.",
     "gputally ranges trace.json --tree\n"
     "gputally ranges trace.json --operators --sort gpu_busy\n"
     "gputally ranges run.sqlite --each --match step\n"
     "gputally ranges traces/ --range ProfilerStep --occurrence 1:\n"},
    (const gtl_option[]){
        {"each", NULL, "one row for each occurrence, with its projection onto the GPU"},
        {"tree", NULL, "keep the nesting, with self and total time"},
        {"operators", NULL, "the framework's operators instead of your ranges"},
        METRIC_OPTION,
        {0}},
    ALL_SELECTORS,
    prepare,
};
