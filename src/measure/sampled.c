#include "measure/sampled.h"

#include "base/pattern.h"
#include "base/sort.h"

/* The cells are a sum and a covered time for each metric, then how many windows were inexact. */
#define INEXACT(metrics) (2 * (metrics)->count)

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
    if (table_column(&query->tables[0], copy) != NO_INDEX)
        return error_usage("--metric: %s is a column, not a metric", copy);
    if (metrics->count == MOST_METRICS)
        return error_usage("--metric takes at most %d metrics", MOST_METRICS - 1);
    metrics->names[metrics->count++] = copy;
    enum gtl_unit unit = slice_ends_with(slice_of(copy), "_pct") ? GTL_UNIT_PERCENT : GTL_UNIT_NONE;
    table_add_column(&query->tables[0],
                     (struct column){copy, GTL_REAL, unit, SHOW_ALWAYS, .is_sampled = true});
    return NULL;
}

gtl_error *prepare_metrics(gtl_query *query, struct metrics *metrics)
{
    static const struct {
        int64_t name;
    } shape = {FOLD_TEXT_KEY};
    TRY(add_metric(query, metrics, slice_of("sm_active")));
    struct slice spelling;
    for (struct item_cursor asked = {0}; query_next_item(query, "metric", &asked, &spelling);) {
        bool is_dram = slice_is_any_case(spelling, "dram");
        TRY(add_metric(query, metrics, is_dram ? slice_of("dram_read") : spelling));
        if (is_dram)
            TRY(add_metric(query, metrics, slice_of("dram_write")));
    }
    table_add_column(&query->tables[0], (struct column)FLAG_COLUMN("approximate", SHOW_AS_MARK));
    query->needs |= PART_SAMPLES | PART_OPS;
    metrics->tally = query->tally_count;
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
    return NULL;
}

/* A user may leave out the unit. */
static bool is_metric(const char *name, const char *wanted)
{
    return starts_with(name, wanted) &&
           any_pattern_matches("|_pct|_mhz", slice_of(name + strlen(wanted)));
}

gtl_error *tally_metrics(const struct view *view, const struct metrics *metrics,
                         struct tally *tallies)
{
    const struct profile *profile = view->profile;
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++)
        for (size_t i = 0; i < track->series.count; i++)
            CHECK_ALLOC(
                tally_find(&tallies[metrics->tally], &(int64_t){track->series.items[i].metric}));
    for (size_t i = 0; i < profile->kernel_metrics.count; i++)
        CHECK_ALLOC(tally_find(&tallies[metrics->tally],
                               &(int64_t){profile->kernel_metrics.items[i].name}));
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
                         const struct query_results *results)
{
    /* SM activity is there unasked, so its absence is an error only if it alone was asked for. */
    for (size_t i = metrics->count > 1 || !query_option(query, "metric"); i < metrics->count; i++)
        TRY(check_metric(metrics->names[i], &results->tallies[metrics->tally], results->reduction));
    return NULL;
}

static gtl_error *reduce_listing(const gtl_query *query, struct view *view, struct tally *tallies)
{
    return tally_metrics(view, query->state, tallies);
}

static gtl_error *finish_listing(gtl_query *query, const struct query_results *results)
{
    return check_metrics(query, query->state, results);
}

gtl_error *prepare_metrics_of_listing(gtl_query *query)
{
    query->reduce = reduce_listing;
    query->finish = finish_listing;
    return prepare_metrics(query, query->state);
}

void shape_add_metrics(struct tally_shape *shape, const struct metrics *metrics)
{
    for (size_t i = 0; i < metric_cells(metrics); i++)
        shape_add(shape, i % 2 || i == INEXACT(metrics) ? FOLD_SUM : FOLD_REAL_SUM);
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
    table_add_integer(table,
                      max_i64(is_approximate, has_value ? cells[INEXACT(metrics)] > 0 : UNKNOWN));
}

static bool time_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

static gtl_error *index_ops(struct view *view, struct sampler *sampler)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (sampler->devices[profile->ops.items[i].device])
            sampler->devices[profile->ops.items[i].device]->op_count++;
    for (size_t i = 0; i < profile->devices.count; i++) {
        struct sampled_device *device = sampler->devices[i];
        if (!device)
            continue;
        device->starts = arena_array(&view->arena, int64_t, device->op_count);
        device->ends = arena_array(&view->arena, int64_t, device->op_count);
        CHECK_ALLOC(device->starts && device->ends);
        device->op_count = 0;
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct sampled_device *device = sampler->devices[op->device];
        if (!device)
            continue;
        device->starts[device->op_count] = op->start;
        device->ends[device->op_count++] = op->end;
    }
    for (size_t i = 0; i < profile->devices.count; i++)
        if (sampler->devices[i])
            CHECK_ALLOC(sort_items(sampler->devices[i]->ends, sampler->devices[i]->op_count,
                                   sizeof(int64_t), time_before, NULL));
    return NULL;
}

static gtl_error *add_curves(struct view *view, struct sampler *sampler, const struct track *track,
                             const struct series *series)
{
    for (size_t i = 0; track->device != NO_INDEX && i < sampler->metrics->count; i++) {
        if (!is_metric(profile_string(view->profile, series->metric), sampler->metrics->names[i]))
            continue;
        struct sampled_device **device = &sampler->devices[track->device];
        if (!*device)
            CHECK_ALLOC(*device = arena_array(&view->arena, struct sampled_device, 1));
        TRY(curve_init(&(*device)->curves[i], track, series, &view->arena));
        sampler->has_samples = true;
    }
    return NULL;
}

gtl_error *open_sampler(struct view *view, const struct metrics *metrics, struct sampler *sampler)
{
    const struct profile *profile = view->profile;
    *sampler = (struct sampler){
        metrics, arena_array(&view->arena, struct sampled_device *, profile->devices.count), false};
    CHECK_ALLOC(sampler->devices);
    for (size_t i = 0; i < profile->tracks.count; i++)
        for (size_t k = 0; k < profile->tracks.items[i].series.count; k++)
            TRY(add_curves(view, sampler, &profile->tracks.items[i],
                           &profile->tracks.items[i].series.items[k]));
    return sampler->has_samples ? index_ops(view, sampler) : NULL;
}

void sample_window(const struct sampler *sampler, uint32_t index, int64_t start, int64_t end,
                   int64_t own_ops, int64_t *cells)
{
    const struct sampled_device *device = sampler->devices[index];
    if (!device)
        return;
    end = max_i64(end, start + 1);
    /* Samples cover the whole device, so other work in the window is mixed into them. */
    int64_t running =
        (int64_t)count_below(device->starts, sizeof(int64_t), device->op_count, end) -
        (int64_t)count_below(device->ends, sizeof(int64_t), device->op_count, start + 1);
    for (size_t i = 0; i < sampler->metrics->count; i++) {
        struct integral integral = curve_integral(&device->curves[i], start, end);
        fold_cell(FOLD_REAL_SUM, &cells[2 * i], real_to_cell(integral.sum));
        cells[2 * i + 1] += integral.covered;
        cells[INEXACT(sampler->metrics)] +=
            (device->curves[i].series && running > own_ops) ||
            is_poorly_sampled(&device->curves[i], integral, end - start);
    }
}

void add_kernel_metric(const struct profile *profile, const struct metrics *metrics,
                       const struct kernel_metric *metric, int64_t *cells)
{
    for (size_t i = 0; i < metrics->count && !isnan(metric->mean); i++) {
        if (!is_metric(profile_string(profile, metric->name), metrics->names[i]))
            continue;
        fold_cell(FOLD_REAL_SUM, &cells[2 * i], real_to_cell(metric->mean * (double)metric->count));
        cells[2 * i + 1] += metric->count;
    }
}
