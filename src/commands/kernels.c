/* The commands `kernels`, `copies` and `calls` give statistics of durations, grouped by fields. */
#include "base/pattern.h"
#include "commands/commands.h"
#include "query/columns/columns.h"
#include "query/fields.h"
#include "query/planned_rows.h"
#include "view/limits.h"

enum { GROUPS, METRIC_NAMES };

/*
 * A tally's row has a cell for each label, then these sums, then a struct amount for each field
 * that is added up or averaged, and for kernels the cells of their metrics.
 */
struct sums {
    int64_t total;
    struct summary_stats summary;
    int64_t limited[LIMIT_COUNT]; /* the time of the kernels that each side limits */
    struct amount {
        int64_t sum;
        int64_t weight; /* the duration of the operations that have a value; UNKNOWN without any */
    } amounts[];
};

struct state {
    struct field_list labels; /* the keys, then texts that are shown if a group agrees on them */
    size_t key_count;
    bool goes_by_name; /* events with one name, in one file, are all in one group */
    struct field_list amounts;
    struct metrics metrics;
    int64_t grand_total;
};

static int64_t *metric_cells_of(const struct state *state, struct sums *sums)
{
    return (int64_t *)(sums->amounts + state->amounts.count);
}

/* This finds the groups of a view's operations or calls. */
struct grouper {
    const struct state *state;
    struct field_source source;
    struct tally *tally;
    int64_t *labels;       /* room for those of a row */
    uint32_t *row_of_name; /* its index plus one; always 0 unless the query `goes_by_name` */
};

/* A name is an operation's label or a call's string id, and is less than `names`. */
static gtl_error *start_grouper(struct grouper *grouper, const struct state *state,
                                struct view *view, struct tally *tally, size_t names)
{
    *grouper = (struct grouper){state,
                                {.view = view},
                                tally,
                                arena_array(&view->arena, int64_t, state->labels.count),
                                arena_array(&view->arena, uint32_t, names)};
    CHECK_ALLOC(grouper->labels && grouper->row_of_name);
    return NULL;
}

/* Finds or adds the group of an event, and returns its row's index; NO_INDEX when out of memory. */
static ALWAYS_INLINE uint32_t find_group(struct grouper *grouper, size_t index, uint32_t name)
{
    if (grouper->row_of_name[name])
        return grouper->row_of_name[name] - 1;
    const struct state *state = grouper->state;
    const struct field *fields = state->labels.items;
    for (size_t i = 0; i < state->key_count; i++)
        grouper->labels[i] = get_field(&fields[i], &grouper->source, index);
    int64_t *row = tally_find(grouper->tally, grouper->labels);
    if (!row)
        return NO_INDEX;
    for (size_t i = state->key_count; i < state->labels.count; i++)
        fold_cell(FOLD_SAME_TEXT, &row[i], get_field(&fields[i], &grouper->source, index));
    uint32_t group = (uint32_t)tally_index(grouper->tally, row);
    grouper->row_of_name[name] = state->goes_by_name ? group + 1 : 0;
    return group;
}

static struct sums *sums_of(const struct grouper *grouper, uint32_t group)
{
    return (struct sums *)((int64_t *)tally_row(grouper->tally, group) +
                           grouper->state->labels.count);
}

/* A summary row has a name and a file, and no other field. */
static gtl_error *add_call_summary(const struct state *state, const struct view *view,
                                   struct tally *tally, int64_t *labels,
                                   const struct summary_row *summary)
{
    for (size_t i = 0; i < state->labels.count; i++) {
        const char *field = state->labels.items[i].column.name;
        labels[i] = same_string(field, "name")   ? summary->name
                    : same_string(field, "file") ? view->file
                                                 : UNKNOWN;
    }
    int64_t *row = tally_find(tally, labels);
    CHECK_ALLOC(row);
    for (size_t i = state->key_count; i < state->labels.count; i++)
        fold_cell(FOLD_SAME_TEXT, &row[i], labels[i]);
    struct sums *sums = (struct sums *)(row + state->labels.count);
    sums->total += summary->time;
    summary_stats_add(&sums->summary, summary);
    return NULL;
}

static gtl_error *reduce_calls(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    const struct state *state = query->state;
    struct grouper grouper;
    TRY(start_grouper(&grouper, state, view, tallies, pool_id_limit(&profile->strings)));
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        if (!call_is_selected(view, i))
            continue;
        uint32_t group = find_group(&grouper, i, call->name);
        CHECK_ALLOC(group != NO_INDEX);
        struct distribution *durations = &tallies->distributions.items[group];
        struct sums *sums = sums_of(&grouper, group);
        if (profile->condensed_calls.count) {
            size_t count;
            const struct value_count *pairs =
                distribution_pairs(&profile->condensed_calls.durations.items[i], &count);
            CHECK_ALLOC(distribution_add_pairs(durations, pairs, count));
            for (size_t k = 0; k < count; k++)
                sums->total += pairs[k].value * pairs[k].count;
        } else {
            CHECK_ALLOC(distribution_add(durations, call->end - call->start));
            sums->total += call->end - call->start;
        }
    }
    for (size_t i = 0; i < profile->call_summaries.count; i++)
        if (summary_row_is_selected(view, &profile->call_summaries.items[i]))
            TRY(add_call_summary(state, view, tallies, grouper.labels,
                                 &profile->call_summaries.items[i]));
    return NULL;
}

static bool is_integer_sum(const struct field *field)
{
    return field->aggregate == AGGREGATE_SUM && field->column.type == GTL_INTEGER;
}

static void add_amount(struct amount *amount, const struct field *field, int64_t value,
                       int64_t time)
{
    if (value == UNKNOWN)
        return;
    double real = field->column.type == GTL_REAL ? cell_to_real(value) : (double)value;
    bool is_mean = field->aggregate == AGGREGATE_MEAN;
    time = max_i64(time, is_mean); /* so that a mean of operations without duration has a value */
    fold_cell(FOLD_SUM_OF_KNOWN, &amount->weight, time);
    if (is_integer_sum(field))
        fold_cell(FOLD_SUM, &amount->sum, value);
    else
        add_to_real_cell(&amount->sum, is_mean ? real * (double)time : real);
}

/* Adds a duration of the operation at `index`, or of a repeat of it. False when out of memory. */
static ALWAYS_INLINE bool add_op(const gtl_query *query, struct grouper *grouper, uint32_t group,
                                 size_t index, int64_t time)
{
    const struct state *state = grouper->state;
    const struct profile *profile = grouper->source.view->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    struct sums *sums = sums_of(grouper, group);
    bool is_launch = !op->is_summary || (op_count(profile, index) == 1 &&
                                         profile->op_summaries.items[index].time != UNKNOWN);
    if (!is_launch)
        summary_stats_add(&sums->summary, &profile->op_summaries.items[index]);
    sums->total += time;
    sums->limited[op->attributes ? limit_of(profile, op) : LIMIT_UNKNOWN] += max_i64(time, 1);
    /* A kernel's amounts are all attributes. */
    bool has_amounts = op->attributes || query->subject == SUBJECT_COPIES;
    for (size_t k = 0; has_amounts && k < state->amounts.count; k++)
        add_amount(&sums->amounts[k], &state->amounts.items[k],
                   get_field(&state->amounts.items[k], &grouper->source, index), time);
    return !is_launch || distribution_add(&grouper->tally->distributions.items[group], time);
}

/* `group_of_op` holds each group's index plus one, and 0 for an operation that is left out. */
static gtl_error *add_repeats(const gtl_query *query, struct grouper *grouper,
                              const uint32_t *group_of_op)
{
    const struct condensed_ops *condensed = &grouper->source.view->profile->condensed_ops;
    for (size_t i = 0; i < condensed->repeats.count; i++) {
        struct op_repeat repeat = condensed->repeats.items[i];
        uint32_t group = group_of_op[repeat.op];
        CHECK_ALLOC(!group || add_op(query, grouper, group - 1, repeat.op, repeat.duration));
    }
    return NULL;
}

static gtl_error *reduce_ops(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    const struct state *state = query->state;
    struct grouper grouper;
    struct op_meter meter;
    TRY(start_grouper(&grouper, state, view, tallies, view->labels.distinct.count));
    TRY(open_op_meter(view, &state->metrics, &meter));
    for (const struct field *key = state->labels.items;
         key < state->labels.items + state->key_count; key++) {
        if (key->needs & NEED_CODE)
            note_missing_stacks(view, key->argument);
        if (key->needs & NEED_CODE || (key->needs & NEED_OWNERS && key->argument == ROLE_OPERATOR))
            TRY(note_missing_captures(view));
    }
    bool has_repeats = profile->condensed_ops.repeats.count;
    uint32_t *group_of_op =
        arena_array(&view->arena, uint32_t, has_repeats ? profile->ops.count : 0);
    CHECK_ALLOC(group_of_op);
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!op_is_selected(view, i) || !op_is_about(op, query->subject))
            continue;
        uint32_t group = find_group(&grouper, i, view->labels.of_op[i]);
        CHECK_ALLOC(group != NO_INDEX && add_op(query, &grouper, group, i, op_time(profile, i)));
        struct sums *sums = sums_of(&grouper, group);
        if (has_repeats)
            group_of_op[i] = group + 1;
        if (meter_has_values(&meter))
            TRY(add_op_metrics(&meter, i, metric_cells_of(state, sums)));
    }
    TRY(add_repeats(query, &grouper, group_of_op));
    return state->metrics.count ? tally_metric_names(view, &tallies[METRIC_NAMES]) : NULL;
}

/* A sum of bytes is followed by its rate. */
static bool has_rate(const struct field *field)
{
    return same_string(field->column.name, "bytes");
}

static void add_amount_cells(gtl_table *table, const struct field *field, struct amount amount)
{
    bool is_known = amount.weight != UNKNOWN;
    double divisor = field->aggregate == AGGREGATE_MEAN ? (double)amount.weight : 1;
    if (is_integer_sum(field))
        table_add_integer(table, is_known ? amount.sum : UNKNOWN);
    else
        table_add_real(table, is_known ? cell_to_real(amount.sum) / divisor : NAN);
    if (has_rate(field))
        table_add_real(table,
                       amount.weight > 0 ? 1e9 * (double)amount.sum / (double)amount.weight : NAN);
}

/* Gives what limits over half of the group's time. A mean of unlike kernels could fit none. */
static const char *main_limit(const struct sums *sums)
{
    double all = 0;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        all += (double)sums->limited[limit];
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (2 * (double)sums->limited[limit] > all)
            return limit_names[limit];
    return "mixed";
}

static gtl_error *add_row(gtl_query *query, const struct query_results *results, size_t index)
{
    const struct state *state = query->state;
    const struct tally *tally = &results->tallies[GROUPS];
    gtl_table *table = query_rows(query);
    int64_t *row = tally_row(tally, index);
    struct sums *sums = (struct sums *)(row + state->labels.count);
    add_tally_cells(table, results, row, state->labels.count);
    add_statistics(table, tally_durations(tally, row), &sums->summary, sums->total,
                   state->grand_total);
    for (size_t k = 0; k < state->amounts.count; k++)
        add_amount_cells(table, &state->amounts.items[k], sums->amounts[k]);
    if (query->subject == SUBJECT_KERNELS)
        table_add_text(table, main_limit(sums));
    if (state->metrics.count)
        add_metric_cells(table, &state->metrics, metric_cells_of(state, sums), UNKNOWN);
    return table_end_row(table);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct state *state = query->state;
    const struct tally *tally = &results->tallies[GROUPS];
    state->grand_total = tally_sum(tally, state->labels.count);
    if (state->metrics.count)
        TRY(check_metrics(query, &state->metrics, results, &results->tallies[METRIC_NAMES]));
    return plan_rows(query, results, add_row, tally->count, "total_ns");
}

/* Text shows what the rows are grouped by, with a kernel's short name for its name. */
static void choose_text_columns(gtl_table *table, size_t key_count, enum subject subject)
{
    size_t name = table_column(table, "name");
    size_t short_name = table_column(table, "short_name");
    bool by_kernel = subject == SUBJECT_KERNELS && (name < key_count || short_name < key_count);
    bool by_place =
        table_column(table, "stream") < key_count || table_column(table, "thread") < key_count;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct column *column = &table->columns.items[i];
        struct slice title = slice_of(column->name);
        if (by_kernel && (i == name || i == short_name))
            column->prominence = i == name ? SHOW_ON_REQUEST : SHOW_ALWAYS;
        else if (i >= key_count && !(by_kernel && slice_is(title, "category")))
            column->prominence = SHOW_ON_REQUEST;
        else if (any_pattern_matches("registers|shared_bytes|occupancy_pct|waves", title))
            column->prominence = SHOW_IF_ROOM;
        else if (i < key_count && !any_pattern_matches("grid_*|block_*", title) &&
                 !(by_place && any_pattern_matches("file|rank|pid", title)))
            column->prominence = SHOW_ALWAYS;
    }
}

static void add_key(struct field_list *labels, const struct field_list *all, struct slice key)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].keys && any_pattern_matches(all->items[i].keys, key))
            add_field(labels, &all->items[i]);
}

static gtl_error *choose_fields(gtl_query *query, struct state *state)
{
    struct slice key;
    struct field_list all;
    TRY(list_fields(query->subject, ANY_PLACE, &query->arena, &all));
    TRY(list_fields(query->subject, 0, &query->arena, &state->labels));
    TRY(list_fields(query->subject, 0, &query->arena, &state->amounts));
    for (struct item_cursor keys = {0}; query_next_item(query, "by", &keys, &key);)
        add_key(&state->labels, &all, key);
    if (!state->labels.count)
        add_key(&state->labels, &all, slice_of("name"));
    state->key_count = state->labels.count;
    state->goes_by_name = true;
    for (size_t i = 0; i < state->key_count; i++)
        state->goes_by_name &= any_pattern_matches("name|short_name|class|category|file",
                                                   slice_of(state->labels.items[i].column.name));
    for (const struct field *field = all.items; field < all.items + all.count; field++)
        if (field->places >> query->subject & 1)
            add_field(field->aggregate == AGGREGATE_SAME_TEXT ? &state->labels : &state->amounts,
                      field);
    return NULL;
}

static void add_amount_columns(gtl_query *query, const struct field *field)
{
    struct column column = field->column;
    struct amount folds = {is_integer_sum(field) ? FOLD_SUM : FOLD_REAL_SUM, FOLD_SUM_OF_KNOWN};
    column.type = is_integer_sum(field) ? GTL_INTEGER : GTL_REAL;
    column.prominence =
        has_rate(field) || column.unit == GTL_UNIT_PERCENT ? SHOW_ALWAYS : column.prominence;
    table_add_column(query_rows(query), column);
    if (has_rate(field))
        table_add_column(query_rows(query),
                         (struct column)RATE_COLUMN("bytes_per_s", SHOW_IF_ROOM));
    query_add_cells(query, GROUPS, &folds, sizeof folds);
    query->needs |= field->needs;
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct sums sums_shape = {
        .total = FOLD_SUM,
        .summary = SUMMARY_STATS_FOLDS,
        .limited = {FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_SUM, FOLD_SUM}};
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    enum subject subject = query->subject;
    query->takes_summaries = true;
    query->needs = subject == SUBJECT_CALLS ? PART_CALL_TIMES : PART_OPS | PART_OP_TIMES;
    query->reduce = subject == SUBJECT_CALLS ? reduce_calls : reduce_ops;
    query->finish = finish;
    TRY(choose_fields(query, state));

    gtl_table *table = query_add_table(query, "rows", NULL, 0);
    query->needs |= add_field_columns(table, &state->labels);
    choose_text_columns(table, state->key_count, subject);
    query_add_keyed_tally(query, TALLY_DURATIONS, table, state->key_count);
    for (size_t i = state->key_count; i < state->labels.count; i++)
        query_add_cells(query, GROUPS, &(int64_t){FOLD_SAME_TEXT}, sizeof(int64_t));
    add_statistics_columns(table);
    query_add_cells(query, GROUPS, &sums_shape, sizeof sums_shape);
    for (size_t i = 0; i < state->amounts.count; i++)
        add_amount_columns(query, &state->amounts.items[i]);
    if (subject != SUBJECT_KERNELS)
        return NULL;
    table_add_column(table, (struct column)TEXT_COLUMN("bound", SHOW_ALWAYS));
    return prepare_metrics(query, &state->metrics);
}

const struct analysis kernels_analysis = {
    {"kernels", "time per kernel, category, launch configuration or range",
     "Statistics of kernel durations, one row for each name or for each combination of the --by "
     "keys. A CUDA graph that was traced whole counts as one kernel. Nsight Compute's files, alone "
     "or beside a trace, add throughput, occupancy and the limiting side.",
     "gputally kernels trace.json\n"
     "gputally kernels run.sqlite --by category\n"
     "gputally kernels trace.json --by module,source\n"
     "gputally kernels run.sqlite --by short_name,config --match '*gemm*'\n"
     "gputally kernels trace.json kernels.ncu-rep\n"
     "gputally kernels traces/ --by rank,class -o classes.csv\n"},
    (const gtl_option[]){CHOICES_OPTION("by", "group by ",
                                        "name, short_name, class, category, config, range, "
                                        "operator, module, source, file, rank, device, stream"),
                         METRIC_OPTION,
                         {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .subject = SUBJECT_KERNELS,
};

const struct analysis copies_analysis = {
    {"copies", "time, bytes and bandwidth of copies and fills",
     "Statistics of memory copies and fills, one row for each name or for each combination of the "
     "--by keys.",
     "gputally copies trace.json\n"
     "gputally copies run.sqlite --by direction,pageable\n"},
    (const gtl_option[]){CHOICES_OPTION("by", "group by ",
                                        "name, short_name, category, direction, pageable, range, "
                                        "operator, module, source, file, rank, device, stream"),
                         {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .subject = SUBJECT_COPIES,
};

const struct analysis calls_analysis = {
    {"calls", "host time per CUDA or HIP call",
     "Statistics of runtime and driver calls on the host. --device, --stream and --category keep "
     "the calls that launched such work.",
     "gputally calls run.sqlite\n"
     "gputally calls trace.json --match '*Synchronize*' --by name,thread\n"},
    (const gtl_option[]){CHOICES_OPTION("by", "group by ", "name, file, rank, thread"), {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .subject = SUBJECT_CALLS,
};
