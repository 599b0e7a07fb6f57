/* This file reads --metric, and fills its columns from samples and from kernels' counters. */
#include "query/columns/columns.h"

#define MOST_OFFERED 40

static gtl_error *add_metric(gtl_query *query, struct metrics *metrics, struct slice spelling)
{
    struct text name = {0};
    add_metric_name(&name, spelling);
    const char *copy = name.failed ? NULL : arena_copy(&query->arena, text_slice(&name));
    text_free(&name);
    CHECK_ALLOC(copy);
    for (size_t i = 0; i < metrics->count; i++)
        if (same_string(metrics->names[i], copy))
            return NULL;
    if (table_column(query_rows(query), copy) != NO_INDEX)
        return error_usage("--metric: %s is a column, not a metric", copy);
    metrics->names[metrics->count++] = copy;
    return NULL;
}

static void add_metric_columns(gtl_table *table, const struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++) {
        const char *name = metrics->names[i];
        enum gtl_unit unit =
            slice_ends_with(slice_of(name), "_pct") ? GTL_UNIT_PERCENT : GTL_UNIT_NONE;
        table_add_column(table,
                         (struct column){name, GTL_REAL, unit, SHOW_ALWAYS, .is_sampled = true});
    }
    table_add_column(table, (struct column)FLAG_COLUMN("approximate", SHOW_AS_MARK));
}

gtl_error *prepare_metrics(gtl_query *query, struct metrics *metrics)
{
    static const int64_t name_shape = FOLD_TEXT_KEY;
    /* "dram" stands for two metrics. */
    metrics->names =
        arena_array(&query->arena, const char *, 1 + 2 * query_item_count(query, "metric"));
    CHECK_ALLOC(metrics->names);
    TRY(add_metric(query, metrics, slice_of(METRIC_SM_ACTIVE)));
    struct slice spelling;
    for (struct item_cursor asked = {0}; query_next_item(query, "metric", &asked, &spelling);) {
        bool is_dram = slice_is_any_case(spelling, "dram");
        TRY(add_metric(query, metrics, is_dram ? slice_of("dram_read") : spelling));
        if (is_dram)
            TRY(add_metric(query, metrics, slice_of("dram_write")));
    }
    add_metric_columns(query_rows(query), metrics);
    query->needs |= PART_SAMPLES | PART_OPS;
    if (query->subject <= SUBJECT_KERNELS && query_option(query, "metric"))
        query->needs |= PART_ALL_METRICS;
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, name_shape));
    int64_t *folds = query->list ? NULL : query_widen_tally(query, 0, metric_cells(metrics));
    for (size_t i = 0; folds && i < metric_cells(metrics); i++)
        folds[i] = i % 2 || i == inexact_cell(metrics) ? FOLD_SUM : FOLD_REAL_SUM;
    return NULL;
}

/* --metric turns the dots of a counter's name into underscores, as it does for any metric. */
static string_id plain_name(struct profile *profile, string_id counter)
{
    struct text name = {0};
    add_metric_name(&name, profile_slice(profile, counter));
    string_id id = pool_add(&profile->strings, text_slice(&name));
    profile->strings.failed |= name.failed;
    text_free(&name);
    return id;
}

gtl_error *open_op_meter(struct view *view, const struct metrics *metrics, struct op_meter *meter)
{
    struct profile *profile = view->profile;
    *meter =
        (struct op_meter){view, .cells = arena_array(&view->arena, int64_t, metric_cells(metrics))};
    CHECK_ALLOC(meter->cells);
    TRY(open_sampler(view, metrics, &meter->sampler));
    if (!metrics->count || !profile->kernel_metrics.count)
        return NULL;
    meter->of_list = arena_array(&view->arena, int64_t *, profile->kernel_metrics.count);
    meter->plain_names = arena_array(&view->arena, string_id, pool_id_limit(&profile->strings));
    CHECK_ALLOC(meter->of_list && meter->plain_names);
    for (size_t i = 0; i < profile->kernel_metrics.count; i++) {
        string_id name = profile->kernel_metrics.items[i].name;
        if (!meter->plain_names[name])
            CHECK_ALLOC(meter->plain_names[name] = plain_name(profile, name));
    }
    return NULL;
}

static gtl_error *add_counters(struct op_meter *meter, size_t op, int64_t *cells)
{
    const struct profile *profile = meter->view->profile;
    const struct metrics *metrics = meter->sampler.metrics;
    const struct kernel_metric *first = next_kernel_metric(profile, &profile->ops.items[op], NULL);
    if (!first)
        return NULL;

    int64_t **own = &meter->of_list[first - profile->kernel_metrics.items];
    if (!*own) {
        CHECK_ALLOC(*own = arena_array(&meter->view->arena, int64_t, metric_cells(metrics)));
        for (const struct kernel_metric *metric = first; metric;
             metric = next_kernel_metric(profile, NULL, metric)) {
            struct kernel_metric plain = *metric;
            plain.name = meter->plain_names[metric->name];
            add_kernel_metric(profile, metrics, &plain, *own);
        }
    }
    /* A list holds means over many launches, but a single launch has a weight of one. */
    for (size_t i = 0; i < metrics->count; i++) {
        int64_t counted = (*own)[2 * i + 1];
        int64_t weight = op_count(profile, op) == 1 ? min_i64(counted, 1) : counted;
        if (weight)
            add_to_real_cell(&cells[2 * i],
                             cell_to_real((*own)[2 * i]) * ((double)weight / (double)counted));
        cells[2 * i + 1] += weight;
    }
    return NULL;
}

gtl_error *add_op_metrics(struct op_meter *meter, size_t op, int64_t *cells)
{
    const struct gpu_op *timed = &meter->view->profile->ops.items[op];
    sample_window(&meter->sampler, timed->device, timed->start, timed->end, 1, cells);
    return meter->of_list ? add_counters(meter, op, cells) : NULL;
}

gtl_error *measure_op(struct op_meter *meter, size_t op)
{
    memset(meter->cells, 0, metric_cells(meter->sampler.metrics) * sizeof *meter->cells);
    return add_op_metrics(meter, op, meter->cells);
}

gtl_error *tally_metric_names(const struct view *view, struct tally *names)
{
    const struct profile *profile = view->profile;
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++)
        for (size_t i = 0; i < track->series.count; i++)
            CHECK_ALLOC(tally_find(names, &(int64_t){track->series.items[i].metric}));
    for (size_t i = 0; i < profile->kernel_metrics.count; i++)
        CHECK_ALLOC(tally_find(names, &(int64_t){profile->kernel_metrics.items[i].name}));
    return NULL;
}

static gtl_error *check_metric(const char *wanted, const struct tally *found,
                               const struct reduction *reduction)
{
    struct text known = {0};
    bool is_there = false;
    for (size_t i = 0; i < found->count && !is_there; i++) {
        const char *name = reduction_text(reduction, *(const int64_t *)tally_row(found, i));
        struct text plain = {0};
        add_metric_name(&plain, slice_of(name));
        is_there = is_metric(name, wanted) || is_metric(text_string(&plain), wanted);
        text_free(&plain);
        if (i < MOST_OFFERED)
            text_printf(&known, "%s%s", i ? ", " : "the input has ", name);
    }
    if (found->count > MOST_OFFERED)
        text_printf(&known, " and %zu more", found->count - MOST_OFFERED);
    gtl_error *error =
        is_there ? NULL
                 : error_new(GTL_ERROR_NO_MATCH, "--metric %s matches nothing; %s", wanted,
                             known.length ? known.bytes
                                          : "no metrics were sampled (nsys profile "
                                            "--gpu-metrics-devices=all does that)");
    text_free(&known);
    return error;
}

gtl_error *check_metrics(const gtl_query *query, const struct metrics *metrics,
                         const struct query_results *results, const struct tally *names)
{
    /* SM activity is shown by default, so it may be absent unless --metric names only it. */
    for (size_t i = metrics->count > 1 || !query_option(query, "metric"); i < metrics->count; i++)
        TRY(check_metric(metrics->names[i], names, results->reduction));
    return NULL;
}

double metric_mean(const int64_t *cells, size_t metric)
{
    bool is_covered = cells && cells[2 * metric + 1] > 0;
    return is_covered ? cell_to_real(cells[2 * metric]) / (double)cells[2 * metric + 1] : NAN;
}

int64_t metrics_are_approximate(const struct metrics *metrics, const int64_t *cells)
{
    for (size_t i = 0; cells && i < metrics->count; i++)
        if (cells[2 * i + 1] > 0)
            return cells[inexact_cell(metrics)] > 0;
    return UNKNOWN;
}

void add_metric_cells(gtl_table *table, const struct metrics *metrics, const int64_t *cells,
                      int64_t is_approximate)
{
    for (size_t i = 0; i < metrics->count; i++)
        table_add_real(table, metric_mean(cells, i));
    table_add_integer(table, max_i64(is_approximate, metrics_are_approximate(metrics, cells)));
}
