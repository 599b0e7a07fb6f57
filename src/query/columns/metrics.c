/* This file adds the columns of sampled GPU metrics, and reads --metric. */
#include "query/columns/columns.h"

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

void add_metric_columns(gtl_table *table, const struct metrics *metrics)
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
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, name_shape));
    int64_t *folds = query->list ? NULL : query_widen_tally(query, 0, metric_cells(metrics));
    for (size_t i = 0; folds && i < metric_cells(metrics); i++)
        folds[i] = i % 2 || i == inexact_cell(metrics) ? FOLD_SUM : FOLD_REAL_SUM;
    return NULL;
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
        is_there = is_metric(name, wanted);
        text_printf(&known, "%s%s", i ? ", " : "the input has ", name);
    }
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

void add_metric_cells(gtl_table *table, const struct metrics *metrics, const int64_t *cells,
                      int64_t is_approximate)
{
    bool has_value = false;
    for (size_t i = 0; i < metrics->count; i++) {
        bool is_covered = cells && cells[2 * i + 1] > 0;
        table_add_real(table,
                       is_covered ? cell_to_real(cells[2 * i]) / (double)cells[2 * i + 1] : NAN);
        has_value |= is_covered;
    }
    table_add_integer(
        table, max_i64(is_approximate, has_value ? cells[inexact_cell(metrics)] > 0 : UNKNOWN));
}
