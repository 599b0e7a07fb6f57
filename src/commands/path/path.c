/* This file defines the command `path`, and makes its tables. */
#include "commands/path/path.h"

#include "commands/path/marks.h"
#include "measure/costs/costs.h"
#include "query/columns/columns.h"

static const struct column key_columns[KEY_COUNT] = {
    [KEY_RANK] = ID_COLUMN("rank", SHOW_IF_VARIED),
    [KEY_PID] = ID_COLUMN("pid", SHOW_IF_VARIED),
    [KEY_START] = TIME_COLUMN("start_ns", SHOW_ALWAYS),
    [KEY_STEP] = ID_COLUMN("step", SHOW_IF_VARIED),
    [KEY_CLASS] = TEXT_COLUMN("class", SHOW_ALWAYS),
    [KEY_ON_RANK] = ID_COLUMN("on_rank", SHOW_IF_VARIED),
    [KEY_CATEGORY] = TEXT_COLUMN("category", SHOW_ON_REQUEST),
    [KEY_KERNEL] = TEXT_COLUMN("kernel", SHOW_ALWAYS),
    [KEY_CALL] = TEXT_COLUMN("call", SHOW_IF_ROOM),
    [KEY_OPERATOR] = TEXT_COLUMN("operator", SHOW_IF_ROOM),
    [KEY_RANGE] = TEXT_COLUMN("range", SHOW_IF_WIDE),
    [KEY_MODULE] = TEXT_COLUMN("module", SHOW_ALWAYS),
    [KEY_SOURCE] = TEXT_COLUMN("source", SHOW_ALWAYS),
    [KEY_ROOFLINE] = TEXT_COLUMN("roofline", SHOW_ALWAYS),
    [KEY_ON_FILE] = TEXT_COLUMN("on_file", SHOW_ON_REQUEST),
    [KEY_ON_PID] = ID_COLUMN("on_pid", SHOW_ON_REQUEST),
    [KEY_ON_START] = TIME_COLUMN("on_start_ns", SHOW_ON_REQUEST),
    [KEY_DEVICE] = ID_COLUMN("device", SHOW_ON_REQUEST),
    [KEY_STREAM] = ID_COLUMN("stream", SHOW_ON_REQUEST),
};

/* The rows with one rank and step, as far as those are keys. They add up to its steps' time. */
struct group {
    int64_t rank, pid, step;
    int64_t paths, steps, time;
    int64_t shown; /* of that time, by the rows so far */
};

static gtl_error *count_groups(const struct state *state, const struct query_results *results,
                               const struct stepping *owners, size_t count, struct tally *groups)
{
    for (const struct stepping *owner = owners; owner < owners + count; owner++) {
        const struct run_member *member =
            find_member(results->runs, owner->first->file, owner->first->process);
        struct traveller traveller = start_travelling(state, *owner, member->rank, member->pid);
        bool by_step = state->wanted & KEY_BIT(KEY_STEP);
        for (const struct step_row *step = owner->first; step < owner->end; step++) {
            struct group group = {traveller.rank,
                                  traveller.pid,
                                  by_step ? step->label : UNKNOWN,
                                  by_step || step == owner->first,
                                  1,
                                  step->end - step->start,
                                  0};
            CHECK_ALLOC(!step->is_selected || tally_fold(groups, &group));
        }
    }
    return NULL;
}

static int64_t key_in(const struct state *state, const int64_t *row, enum key key)
{
    for (size_t i = 0; i < state->key_count; i++)
        if (state->keys[i] == key)
            return row[i];
    return UNKNOWN;
}

/* Means are rounded so that they still add up to the mean of the whole. */
static gtl_error *add_means(gtl_table *table, const struct state *state, const int64_t *row,
                            struct tally *groups)
{
    int64_t time = row[state->key_count + 1];
    struct group *group =
        tally_find(groups, (int64_t[]){key_in(state, row, KEY_RANK), key_in(state, row, KEY_PID),
                                       key_in(state, row, KEY_STEP)});
    CHECK_ALLOC(group);
    int64_t paths = max_i64(group->paths, 1);
    table_add_integer(table, (group->shown + time + paths / 2) / paths -
                                 (group->shown + paths / 2) / paths);
    table_add_real(table, (double)time / (double)group->steps);
    table_add_real(table, percent_of(time, group->time));
    group->shown += time;
    return NULL;
}

static gtl_error *add_ledger(gtl_query *query, const struct query_results *results,
                             bool has_gpu_work, struct tally *groups)
{
    const struct state *state = query->state;
    const struct tally *ledger = &results->tallies[LEDGER];
    bool lists_segments = state->wanted & KEY_BIT(KEY_START);
    gtl_table *table = query_rows(query);
    for (size_t i = 0; i < ledger->count; i++) {
        const int64_t *row = tally_row(ledger, i);
        if (row[state->key_count] != has_gpu_work)
            continue;
        add_tally_cells(table, results, row, state->key_count);
        if (lists_segments)
            table_add_integer(table, row[state->key_count + 1]);
        else
            TRY(add_means(table, state, row, groups));
        TRY(table_end_row(table));
    }
    TRY(table_sort_fully(table, lists_segments ? NULL : "time_ns"));
    for (enum key key = KEY_STEP + 1; !lists_segments && key--;)
        if (state->wanted & KEY_BIT(key))
            TRY(table_sort(table, table_column(table, key_columns[key].name), false));
    return NULL;
}

static gtl_error *add_totals(gtl_query *query, const struct query_results *results,
                             const struct stepping *owners, size_t count)
{
    gtl_table *table = &query->tables.items[PATH_TOTALS];
    const struct totals_row *totals =
        tally_find(&results->tallies[TOTALS], &owners->first->has_gpu_work);
    int64_t steps = 0;
    int64_t medians = UNKNOWN;
    int64_t most = UNKNOWN;
    CHECK_ALLOC(totals);
    for (size_t i = 0; i < count; i++)
        for (const struct step_row *step = owners[i].first; step < owners[i].end; step++)
            steps += step->is_selected && step->label != UNKNOWN;
    for (size_t i = 0; i < results->tallies[OWNERS].count; i++) {
        const struct owner_row *owner = tally_row(&results->tallies[OWNERS], i);
        medians = max_i64(medians, owner->queue_median);
        most = max_i64(most, owner->queue_most);
    }
    double unexplained = percent_of(totals->unexplained, totals->time);
    int64_t sharers = max_i64((int64_t)count, 1);
    table_add_integer(table, (int64_t)count);
    table_add_integer(table, (steps + sharers / 2) / sharers);
    table_add_integer(table, (totals->time + sharers / 2) / sharers);
    table_add_real(table, steps ? (double)totals->time / (double)steps : NAN);
    table_add_real(table, unexplained);
    table_add_integer(table, medians);
    table_add_integer(table, most);
    TRY(table_end_row(table));
    if (!(unexplained > MOST_UNEXPLAINED_PCT) || query_option(query, NO_NOTES))
        return NULL;
    return note_unexplained_path(results->notes, unexplained);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    static const struct group folds = {FOLD_KEY, FOLD_KEY, FOLD_KEY, FOLD_SUM,
                                       FOLD_SUM, FOLD_SUM, FOLD_SUM};
    struct stepping *owners;
    size_t count;
    bool lacks_peers;
    TRY(list_steppings(query, results, &owners, &count));
    if (!count)
        return NULL;
    TRY(follow_routes(query, results, owners, count, &lacks_peers));
    if (mark_budget(query))
        TRY(add_marks(query, results, &results->tallies[MARKS]));
    struct tally_shape shape = SHAPE_OF(TALLY_GROUPS, folds);
    struct tally groups = {.shape = &shape};
    gtl_error *error = count_groups(query->state, results, owners, count, &groups);
    if (!error)
        error = add_ledger(query, results, owners->first->has_gpu_work, &groups);
    tally_free(&groups);
    TRY(error);
    if (lacks_peers && !query_option(query, NO_NOTES))
        TRY(add_note(results->notes, NOTE_LONE_RANK, 1, NULL, NULL));
    return add_totals(query, results, owners, count);
}

static void add_key(gtl_query *query, enum key key, bool is_named)
{
    struct state *state = query->state;
    struct column column = key_columns[key];
    if (state->wanted & KEY_BIT(key))
        return;
    state->wanted |= KEY_BIT(key);
    state->keys[state->key_count++] = key;
    column.prominence = is_named && key != KEY_RANK ? SHOW_ALWAYS : column.prominence;
    table_add_column(query_rows(query), column);
    if (key == KEY_RANK)
        add_key(query, KEY_PID, false);
    if (key == KEY_OPERATOR || key == KEY_RANGE)
        query->needs |= NEED_OWNERS;
    if (key == KEY_MODULE || key == KEY_SOURCE)
        query->needs |= NEED_CODE;
    if (key == KEY_ROOFLINE)
        query->needs |= COSTS_NEEDS;
}

static void choose_keys(gtl_query *query)
{
    const struct state *state = query->state;
    struct slice name;
    for (struct item_cursor names = {0}; query_next_item(query, "by", &names, &name);)
        for (enum key key = 0; key < KEY_COUNT; key++)
            if (slice_is(name, key_columns[key].name))
                add_key(query, key, true);
    /* Frames and shapes would cut the segments much finer, and take long to read. */
    for (enum key key = 0; query_option(query, "segments") && key < KEY_COUNT; key++)
        if (key < KEY_MODULE || key > KEY_ROOFLINE)
            add_key(query, key, false);
    if (!state->key_count)
        add_key(query, KEY_CLASS, true);
}

static void free_state(gtl_query *query)
{
    struct state *state = query->state;
    pool_free(&state->files);
    tally_free(&state->visits);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column amounts[] = {NS_COLUMN("time_ns", SHOW_ALWAYS),
                                            REAL_NS_COLUMN("per_step_ns", SHOW_ALWAYS),
                                            PERCENT_COLUMN("percent", SHOW_ALWAYS)};
    static const struct column totals[] = {COUNT_COLUMN("ranks", SHOW_ALWAYS),
                                           COUNT_COLUMN("steps", SHOW_ALWAYS),
                                           NS_COLUMN("time_ns", SHOW_ALWAYS),
                                           REAL_NS_COLUMN("step_ns", SHOW_ALWAYS),
                                           PERCENT_COLUMN("unexplained_pct", SHOW_ALWAYS),
                                           COUNT_COLUMN("queue_median", SHOW_ALWAYS),
                                           COUNT_COLUMN("queue_max", SHOW_ALWAYS)};
    static const struct owner_row owner = {.file = FOLD_TEXT_KEY};
    static const struct piece_row piece = {0};
    static const struct totals_row sums = {FOLD_KEY, FOLD_SUM, FOLD_SUM};
    static const struct visit visit = {.paths = FOLD_SUM};
    if (query_option(query, "by") && query_option(query, "segments"))
        return error_usage("--segments lists the path, so it takes no --by");
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    struct tally_shape *visit_shape = arena_array(&query->arena, struct tally_shape, 1);
    CHECK_ALLOC(state && visit_shape);
    *visit_shape = SHAPE_OF(TALLY_GROUPS, visit);
    state->visits.shape = visit_shape;
    query->free_state = free_state;
    query->reduce = reduce_ledger;
    query->revisit = book_visits;
    query->finish = finish;
    prepare_path_steps(query);
    query->needs &= query_option(query, NO_NOTES) ? ~(unsigned)NEED_RUN_NOTES : ~0U;
    gtl_table *table = query_add_table(query, "rows", NULL, 0);
    choose_keys(query);
    if (query_option(query, "peak") && !(state->wanted & KEY_BIT(KEY_ROOFLINE)))
        return error_usage("--peak goes with --by roofline");
    TRY(read_peak_option(query, &state->peak));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, owner));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, piece));
    query_add_keyed_tally(query, TALLY_GROUPS, table, state->key_count + 1);
    query_add_cells(query, LEDGER, &(int64_t){FOLD_SUM}, sizeof(int64_t));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, sums));
    if (query_option(query, "segments"))
        table_add_column(table, (struct column)NS_COLUMN("duration_ns", SHOW_ALWAYS));
    else
        table_add_columns(table, amounts, COUNT_OF(amounts));
    query_add_table(query, "totals", totals, COUNT_OF(totals));
    if (mark_budget(query))
        prepare_marks(query);
    if (state->wanted == KEY_BIT(KEY_CLASS) && !query_option(query, "show"))
        query->render_text = render_ledger;
    return NULL;
}

const struct analysis path_analysis = {
    {"path", "what limits a step: its critical path, by class",
     "Follows what waited for what, back from the last step's end and through the ranks that "
     "arrived last at collectives. The rows add up to the steps' time exactly. Over several ranks "
     "a row is their mean, unless rank is a key. A large share need not be a large gain: see "
     "whatif.",
     "gputally path trace.json\n"
     "gputally path trace.json --by class,operator\n"
     "gputally path traces/ --by on_rank\n"
     "gputally path trace.json --segments -o path.csv\n"},
    (const gtl_option[]){CHOICES_OPTION("by", "total by ",
                                        "class, rank, on_rank, step, category, kernel, call, "
                                        "operator, module, source, range, roofline"),
                         FLAG_OPTION("segments", "list the path itself"),
                         PER_OPTION,
                         PEAK_OPTION,
                         {0}},
    PATH_SELECTORS,
    .prepare = prepare,
};
