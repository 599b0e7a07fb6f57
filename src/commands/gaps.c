/* The command `gaps` lists or totals the times in which a whole GPU is idle. */
#include "base/sort.h"
#include "commands/commands.h"
#include "measure/host_activity.h"
#include "query/columns/columns.h"
#include "query/planned_rows.h"

enum key {
    FILE_NAME,
    RANK,
    DEVICE,
    START,
    DURATION,
    CAUSE,
    ACTIVITY,
    OPERATOR,
    NEXT_OP,
    MODULE, /* these two are only keys of --by */
    SOURCE,
    KEY_COUNT
};

static const struct column columns[KEY_COUNT] = {
    [FILE_NAME] = TEXT_COLUMN("file", SHOW_IF_VARIED),
    [RANK] = ID_COLUMN("rank", SHOW_IF_VARIED),
    [DEVICE] = ID_COLUMN("device", SHOW_IF_VARIED),
    [START] = TIME_COLUMN("start_ns", SHOW_ALWAYS),
    [DURATION] = NS_COLUMN("duration_ns", SHOW_ALWAYS),
    [CAUSE] = TEXT_COLUMN("cause", SHOW_ALWAYS),
    [ACTIVITY] = TEXT_COLUMN("host_activity", SHOW_ALWAYS),
    [OPERATOR] = TEXT_COLUMN("host_operator", SHOW_IF_ROOM),
    [NEXT_OP] = TEXT_COLUMN("next_op", SHOW_IF_WIDE),
    [MODULE] = TEXT_COLUMN("module", SHOW_ALWAYS),
    [SOURCE] = TEXT_COLUMN("source", SHOW_ALWAYS),
};

enum { ROWS, LEFT_OUT };

struct state {
    enum key keys[KEY_COUNT];
    size_t key_count;
    size_t host_key; /* which of them divides a gap by what the host did; or NO_INDEX */
    int64_t grand_total;
};

struct gaps {
    struct view *view;
    struct gap *items;
    size_t count;
    struct host host;
    string_id causes[CAUSE_UNKNOWN + 1];
};

static int64_t length_of(const struct gap *gap)
{
    return gap->end - gap->start;
}

static int64_t key_value(struct gaps *gaps, const struct gap *gap, enum key key)
{
    struct profile *profile = gaps->view->profile;
    const struct gpu_op *op = &profile->ops.items[gap->next_op];
    switch (key) {
    case FILE_NAME:
        return gaps->view->file;
    case RANK:
        return op_rank(profile, op);
    case DEVICE:
        return device_number(profile, op->device);
    case START:
        return profile->origin + gap->start;
    case DURATION:
        return length_of(gap);
    case CAUSE:
        if (!gaps->causes[gap->cause])
            gaps->causes[gap->cause] = pool_add_string(&profile->strings, cause_name(gap->cause));
        return gaps->causes[gap->cause];
    case NEXT_OP:
        return op_label(gaps->view, gap->next_op)->short_name;
    default:
        return divide_gap(&gaps->host, gap, key == OPERATOR ? LAYER_OPERATORS : 0);
    }
}

/* `host_key` is KEY_COUNT if the host's events are not needed. */
static gtl_error *find_gaps(struct gaps *gaps, enum key host_key)
{
    const struct device_time *times;
    TRY(measure_devices(gaps->view, &times));
    TRY(find_idle_gaps(gaps->view, times, &gaps->items, &gaps->count));
    if (host_key != MODULE && host_key != SOURCE)
        return host_key == KEY_COUNT ? NULL : open_host(gaps->view, &gaps->host);
    enum role role = host_key == MODULE ? ROLE_MODULE : ROLE_SOURCE;
    note_missing_stacks(gaps->view, role);
    return open_host_code(gaps->view, role, &gaps->host);
}

static bool is_longer(const void *a, const void *b, const void *context)
{
    (void)context;
    return length_of(a) > length_of(b);
}

static gtl_error *reduce_each(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct gaps gaps = {.view = view};
    TRY(find_gaps(&gaps, ACTIVITY));
    /* Only a file's longest gaps can be shown. Ties are kept, and settled after merging. */
    size_t kept = min_size(gaps.count, query->rows_wanted);
    if (kept < gaps.count)
        CHECK_ALLOC(sort_items(gaps.items, gaps.count, sizeof *gaps.items, is_longer, NULL));
    while (kept < gaps.count && length_of(&gaps.items[kept]) == length_of(&gaps.items[kept - 1]))
        kept++;
    for (size_t i = 0; i < kept; i++) {
        int64_t row[KEY_COUNT];
        for (enum key key = 0; key <= NEXT_OP; key++)
            row[key] = key_value(&gaps, &gaps.items[i], key);
        CHECK_ALLOC(tally_find(&tallies[ROWS], row));
    }
    CHECK_ALLOC(tally_fold(&tallies[LEFT_OUT], (int64_t[]){0, (int64_t)(gaps.count - kept)}));
    return NULL;
}

static gtl_error *finish_each(gtl_query *query, const struct query_results *results)
{
    gtl_table *table = query_rows(query);
    TRY(add_tally_rows(table, results, &results->tallies[ROWS]));
    table->omitted = (size_t)tally_sum(&results->tallies[LEFT_OUT], 1);
    return table_sort_fully(table, "duration_ns");
}

static gtl_error *add_to_group(struct tally *tally, const int64_t *keys, int64_t time)
{
    int64_t *row = tally_find(tally, keys);
    CHECK_ALLOC(row && distribution_add(tally_durations(tally, row), time));
    row[tally->shape->key_count] += time;
    return NULL;
}

static gtl_error *reduce_totals(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct state *state = query->state;
    struct gaps gaps = {.view = view};
    int64_t keys[KEY_COUNT] = {0};
    TRY(find_gaps(&gaps, state->host_key == NO_INDEX ? KEY_COUNT : state->keys[state->host_key]));
    for (const struct gap *gap = gaps.items; gap < gaps.items + gaps.count; gap++) {
        for (size_t i = 0; i < state->key_count; i++)
            keys[i] = key_value(&gaps, gap, state->keys[i]);
        if (state->host_key == NO_INDEX)
            TRY(add_to_group(tallies, keys, length_of(gap)));
        /* Each activity gets the part of the gap that it took. */
        for (size_t i = 0; state->host_key != NO_INDEX && i < gaps.host.activity_count; i++) {
            keys[state->host_key] = gaps.host.activities[i].name;
            TRY(add_to_group(tallies, keys, gaps.host.activities[i].time));
        }
    }
    return NULL;
}

static gtl_error *add_total(gtl_query *query, const struct query_results *results, size_t index)
{
    const struct state *state = query->state;
    const int64_t *row = tally_row(results->tallies, index);
    gtl_table *table = query_rows(query);
    add_tally_cells(table, results, row, state->key_count);
    add_statistics(table, tally_durations(results->tallies, row), NULL, row[state->key_count],
                   state->grand_total);
    return table_end_row(table);
}

static gtl_error *finish_totals(gtl_query *query, const struct query_results *results)
{
    struct state *state = query->state;
    state->grand_total = tally_sum(results->tallies, state->key_count);
    return plan_rows(query, results, add_total, results->tallies->count, "total_ns");
}

static gtl_error *add_key(gtl_query *query, struct slice name)
{
    struct state *state = query->state;
    enum key key = 0;
    while (key + 1 < KEY_COUNT && !slice_is(name, columns[key].name))
        key++;
    if (table_column(query_rows(query), columns[key].name) != NO_INDEX)
        return NULL;
    if (key == ACTIVITY || key == OPERATOR || key >= MODULE) {
        if (state->host_key != NO_INDEX)
            return error_usage(
                "--by takes only one of host_activity, host_operator, module and source");
        state->host_key = state->key_count;
        query->needs |= PART_RANGES | (key >= MODULE ? NEED_CODE : PART_FRAMES);
    }
    state->keys[state->key_count++] = key;
    struct column column = columns[key];
    column.prominence = SHOW_ALWAYS;
    table_add_column(query_rows(query), column);
    return NULL;
}

static gtl_error *prepare(gtl_query *query)
{
    static const int64_t count_shape[] = {FOLD_KEY, FOLD_SUM};
    /* Ranges also tell which thread is the forward thread. */
    query->needs = PART_LAUNCHES | PART_RANGES;
    if (!query_option(query, "by")) {
        query->needs |= PART_FRAMES | PART_FIRST_EVENT;
        query->reduce = reduce_each;
        query->finish = finish_each;
        query_add_list(query, "rows", columns, NEXT_OP + 1);
        query_add_tally(query, SHAPE_OF(TALLY_GROUPS, count_shape));
        return NULL;
    }
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    state->host_key = NO_INDEX;
    query->reduce = reduce_totals;
    query->finish = finish_totals;
    gtl_table *table = query_add_table(query, "rows", NULL, 0);
    struct slice name;
    for (struct item_cursor names = {0}; query_next_item(query, "by", &names, &name);)
        TRY(add_key(query, name));
    query_add_keyed_tally(query, TALLY_DURATIONS, table, state->key_count);
    query_add_cells(query, ROWS, &(int64_t){FOLD_SUM}, sizeof(int64_t));
    add_statistics_columns(table);
    return NULL;
}

const struct analysis gaps_analysis = {
    {"gaps", "when each GPU was idle, why, and what the host was doing",
     "Gaps in which a whole GPU is idle, longest first. The cause is host (the next operation "
     "had not been launched), launch_latency (it had), sync (the host was waiting for the GPU) or "
     "unknown (the launch is not in the file, or work was lost).",
     "gputally gaps trace.json\n"
     "gputally gaps trace.json --by host_activity\n"
     "gputally gaps traces/ --by rank,cause\n"},
    (const gtl_option[]){
        CHOICES_OPTION(
            "by", "total by ",
            "cause, host_activity, host_operator, module, source, next_op, file, rank, device"),
        {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
