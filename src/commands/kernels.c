/* kernels, copies and calls: statistics of durations, grouped by any of their facets. */
#include "base/pattern.h"
#include "measure/sampled.h"
#include "query/fields.h"

#define FOR_KERNELS (1U << SUBJECT_KERNELS)
#define FOR_COPIES (1U << SUBJECT_COPIES)
#define FOR_OPS (FOR_KERNELS | FOR_COPIES)
#define FOR_CALLS (1U << SUBJECT_CALLS)

static const struct grouping {
    const char *key;
    unsigned subjects;
    const char *facets;
} groupings[] = {
    {"name", FOR_OPS | FOR_CALLS, "name"},
    {"short_name", FOR_OPS, "short_name"},
    {"class", FOR_KERNELS, "class"},
    {"category", FOR_OPS, "category"},
    {"config", FOR_KERNELS,
     "grid block grid_x grid_y grid_z block_x block_y block_z registers shared_bytes"},
    {"direction", FOR_COPIES, "direction"},
    {"pageable", FOR_COPIES, "pageable"},
    {"range", FOR_OPS, "range"},
    {"operator", FOR_OPS, "operator shapes"},
    {"file", FOR_OPS | FOR_CALLS, "file"},
    {"rank", FOR_OPS | FOR_CALLS, "rank"},
    {"device", FOR_OPS, "device"},
    /* A stream's number means something only within one process and GPU. */
    {"stream", FOR_OPS, "file rank pid device stream"},
    {"thread", FOR_CALLS, "file rank pid thread"},
};

/* A tally's row is the keys, the other facets where the group agrees on them, then these,
 * and for kernels the cells of their metrics. */
struct sums {
    int64_t total;
    int64_t bytes;
    int64_t timed_with_bytes; /* the duration of the copies whose size is known */
    struct summary_stats summary;
};

static const struct sums sums_shape = {FOLD_SUM, FOLD_SUM_OF_KNOWN, FOLD_SUM, SUMMARY_STATS_FOLDS};

struct state {
    struct facet_list facets;
    size_t key_count;
    struct metrics metrics;
};

static gtl_error *add_grouping(struct state *state, enum subject subject, struct slice key)
{
    struct text known = {0};
    for (size_t i = 0; i < COUNT_OF(groupings); i++) {
        if (!(groupings[i].subjects >> subject & 1))
            continue;
        if (slice_is(key, groupings[i].key)) {
            add_facets(&state->facets, subject, groupings[i].facets);
            text_free(&known);
            return NULL;
        }
        text_printf(&known, "%s%s", known.length ? ", " : "", groupings[i].key);
    }
    gtl_error *error =
        error_usage("--by takes %s; not '%.*s'", text_string(&known), SLICE_ARGS(key));
    text_free(&known);
    return error;
}

/* The sums of the group that an operation or call is in. `keys` is room for those of a row. */
static ALWAYS_INLINE struct sums *find_group(const struct state *state, struct view *view,
                                             struct tally *tally, int64_t *keys, size_t index)
{
    for (size_t i = 0; i < state->key_count; i++)
        keys[i] = state->facets.items[i]->get(view, index);
    int64_t *row = tally_find(tally, keys);
    for (size_t i = state->key_count; row && i < state->facets.count; i++)
        fold_cell(FOLD_SAME_TEXT, &row[i], state->facets.items[i]->get(view, index));
    return row ? (struct sums *)(row + state->facets.count) : NULL;
}

/* A total has a name and a file, and no other facet. */
static gtl_error *add_call_total(const struct state *state, const struct view *view,
                                 struct tally *tally, const struct summary_row *total)
{
    int64_t cells[WIDEST_TALLY] = {0};
    for (size_t i = 0; i < state->facets.count; i++) {
        const char *facet = state->facets.items[i]->column.name;
        cells[i] = same_string(facet, "name")   ? total->name
                   : same_string(facet, "file") ? view->file
                                                : UNKNOWN;
    }
    int64_t *row = tally_find(tally, cells);
    CHECK_ALLOC(row);
    for (size_t i = state->key_count; i < state->facets.count; i++)
        fold_cell(FOLD_SAME_TEXT, &row[i], cells[i]);
    struct sums *sums = (struct sums *)(row + state->facets.count);
    sums->total += total->time;
    summary_stats_add(&sums->summary, total);
    return NULL;
}

static gtl_error *reduce_calls(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    int64_t keys[WIDEST_TALLY] = {0};
    for (size_t i = 0; i < profile->calls.count; i++) {
        int64_t duration = profile->calls.items[i].end - profile->calls.items[i].start;
        if (!call_is_selected(view, i))
            continue;
        struct sums *sums = find_group(query->state, view, tallies, keys, i);
        CHECK_ALLOC(sums && distribution_add(tally_durations(tallies, sums), duration));
        sums->total += duration;
    }
    for (size_t i = 0; i < profile->call_summaries.count; i++)
        if (summary_row_is_selected(view, &profile->call_summaries.items[i]))
            TRY(add_call_total(query->state, view, tallies, &profile->call_summaries.items[i]));
    return NULL;
}

static gtl_error *reduce_ops(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    const struct state *state = query->state;
    int64_t keys[WIDEST_TALLY] = {0};
    struct sampler sampler;
    TRY(open_sampler(view, &state->metrics, &sampler));
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!op_is_selected(view, i) || !op_is_about(op, query->subject))
            continue;
        struct sums *sums = find_group(state, view, tallies, keys, i);
        int64_t time = op_time(profile, i);
        CHECK_ALLOC(sums &&
                    (op->is_summary || distribution_add(tally_durations(tallies, sums), time)));
        if (op->is_summary)
            summary_stats_add(&sums->summary, &profile->op_summaries.items[i]);
        sums->total += time;
        fold_cell(FOLD_SUM_OF_KNOWN, &sums->bytes, op->bytes);
        sums->timed_with_bytes += op->bytes == UNKNOWN ? 0 : time;
        sample_window(&sampler, op->device, op->start, op->end, 1, (int64_t *)(sums + 1));
    }
    for (size_t i = 0; state->metrics.count && i < profile->kernel_metrics.count; i++) {
        const struct kernel_metric *metric = &profile->kernel_metrics.items[i];
        if (!op_is_selected(view, metric->op) ||
            !op_is_about(&profile->ops.items[metric->op], query->subject))
            continue;
        struct sums *sums = find_group(state, view, tallies, keys, metric->op);
        CHECK_ALLOC(sums);
        add_kernel_metric(profile, &state->metrics, metric, (int64_t *)(sums + 1));
    }
    return state->metrics.count ? tally_metrics(view, &state->metrics, tallies) : NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    const struct state *state = query->state;
    const struct tally *tally = results->tallies;
    gtl_table *table = &query->tables[0];
    int64_t grand_total = tally_sum(tally, state->facets.count);
    TRY(check_metrics(query, &state->metrics, results));
    for (size_t index = 0; index < tally->count; index++) {
        const int64_t *row = tally_row(tally, index);
        const struct sums *sums = (const struct sums *)(row + state->facets.count);
        add_tally_cells(table, results, row, state->facets.count);
        add_statistics(table, tally_durations(tally, row), &sums->summary, sums->total,
                       grand_total);
        if (query->subject == SUBJECT_COPIES) {
            table_add_integer(table, sums->bytes);
            table_add_real(table, sums->timed_with_bytes
                                      ? 1e9 * (double)sums->bytes / (double)sums->timed_with_bytes
                                      : NAN);
        }
        if (state->metrics.count)
            add_metric_cells(table, &state->metrics, (const int64_t *)(sums + 1), UNKNOWN);
        TRY(table_end_row(table));
    }
    return table_sort_fully(table, "total_ns");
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
        else if (any_pattern_matches("registers|shared_bytes", title))
            column->prominence = SHOW_IF_ROOM;
        else if (i < key_count && !any_pattern_matches("grid_*|block_*", title) &&
                 !(by_place && any_pattern_matches("file|rank|pid", title)))
            column->prominence = SHOW_ALWAYS;
    }
}

static gtl_error *prepare(gtl_query *query, enum subject subject)
{
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    struct slice key;
    for (struct item_cursor keys = {0}; query_next_item(query, "by", &keys, &key);)
        TRY(add_grouping(state, subject, key));
    if (!state->facets.count)
        add_facets(&state->facets, subject, "name");
    state->key_count = state->facets.count;
    add_facets(&state->facets, subject,
               subject == SUBJECT_CALLS ? "name" : "name short_name class category");

    query->subject = subject;
    query->takes_summaries = true;
    query->needs = subject == SUBJECT_CALLS ? PART_CALLS : PART_OPS;
    query->reduce = subject == SUBJECT_CALLS ? reduce_calls : reduce_ops;
    query->finish = finish;
    gtl_table *table = query_add_table(query, "rows", NULL, 0);
    add_facet_columns(query, &state->facets);
    choose_text_columns(table, state->key_count, subject);
    add_statistics_columns(table);
    if (subject == SUBJECT_COPIES) {
        table_add_column(table, (struct column)BYTES_COLUMN("bytes", SHOW_ALWAYS));
        table_add_column(table, (struct column)RATE_COLUMN("bytes_per_s", SHOW_IF_ROOM));
    }

    struct tally_shape shape = {.kind = TALLY_DURATIONS};
    for (size_t i = 0; i < state->facets.count; i++) {
        bool is_text = state->facets.items[i]->column.type == GTL_TEXT;
        shape_add(&shape, i >= state->key_count ? FOLD_SAME_TEXT
                          : is_text             ? FOLD_TEXT_KEY
                                                : FOLD_KEY);
    }
    shape_add_all(&shape, &sums_shape, sizeof sums_shape);
    query_add_tally(query, shape);
    if (subject == SUBJECT_KERNELS) {
        TRY(prepare_metrics(query, &state->metrics));
        shape_add_metrics(&query->shapes[0], &state->metrics);
    }
    return NULL;
}

static gtl_error *prepare_kernels(gtl_query *query)
{
    return prepare(query, SUBJECT_KERNELS);
}

static gtl_error *prepare_copies(gtl_query *query)
{
    return prepare(query, SUBJECT_COPIES);
}

static gtl_error *prepare_calls(gtl_query *query)
{
    return prepare(query, SUBJECT_CALLS);
}

const struct analysis kernels_analysis = {
    {"kernels", "time per kernel, category, launch configuration or range",
     "Statistics of kernel durations, one row for each name or for each combination of the --by "
     "keys. A CUDA graph that was traced whole counts as one kernel.",
     "gputally kernels trace.json\n"
     "gputally kernels run.sqlite --by category\n"
     "gputally kernels run.sqlite --by short_name,config --match '*gemm*'\n"
     "gputally kernels traces/ --by rank,class -o classes.csv\n"},
    (const gtl_option[]){{"by", "LIST",
                          "group by name, short_name, class, category, config, range, operator, "
                          "file, rank, device or stream"},
                         METRIC_OPTION,
                         {0}},
    ALL_SELECTORS,
    prepare_kernels,
};

const struct analysis copies_analysis = {
    {"copies", "time, bytes and bandwidth of copies and fills",
     "Statistics of memory copies and fills, one row for each name or for each combination of the "
     "--by keys.",
     "gputally copies trace.json\n"
     "gputally copies run.sqlite --by direction,pageable\n"},
    (const gtl_option[]){{"by", "LIST",
                          "group by name, short_name, category, direction, pageable, range, "
                          "operator, file, rank, device or stream"},
                         {0}},
    ALL_SELECTORS,
    prepare_copies,
};

const struct analysis calls_analysis = {
    {"calls", "host time per CUDA or HIP call",
     "Statistics of runtime and driver calls on the host. --device, --stream and --category keep "
     "the calls that launched such work.",
     "gputally calls run.sqlite\n"
     "gputally calls trace.json --match '*Synchronize*' --by name,thread\n"},
    (const gtl_option[]){{"by", "LIST", "group by name, file, rank or thread"}, {0}},
    ALL_SELECTORS,
    prepare_calls,
};
