/* This file makes the tables `totals` and `peaks`. */
#include "commands/efficiency/efficiency.h"

/* With less of the GPU's time counted than this, much arithmetic may be missing from the MFU. */
#define GOOD_COVERAGE_PCT 80

/* It is also missing if more than this share of the matrix operators' time has no peak. */
#define MOST_WITHOUT_PEAK_PCT 5

struct total_row {
    int64_t is_matrix; /* and counted */
    struct sums sums;
};

/* The cells are the bits of doubles. */
struct window_row {
    int64_t key, at_peak, available;
};

/* The cells are the table's columns, and the rates are the bits of doubles. */
struct peak_row {
    int64_t gpu, tflops[PRECISION_COUNT], gb_per_s, origin;
};

gtl_error *add_to_totals(struct tally *tallies, const struct sums *sums, bool is_matrix)
{
    CHECK_ALLOC(tally_fold(&tallies[TOTALS], &(struct total_row){is_matrix, *sums}));
    return NULL;
}

static int64_t rate_cell(double rate)
{
    return real_to_cell(rate > 0 ? rate : NAN);
}

static gtl_error *add_peaks(struct view *view, uint32_t device, const struct peak_rates *given,
                            struct tally *peaks)
{
    const struct gpu_model *gpu = &view->gpus[device];
    struct peak_rates peak = override_peaks(&gpu->peak, given);
    struct peak_row row = {gpu->name, .gb_per_s = rate_cell(peak.gb_per_s)};
    bool is_given = given->gb_per_s > 0;
    for (enum precision i = 0; i < PRECISION_COUNT; i++) {
        row.tflops[i] = rate_cell(peak.tflops[i]);
        is_given |= given->tflops[i] > 0;
    }
    row.origin = pool_add_string(&view->profile->strings, is_given ? "--peak" : gpu->origin);
    CHECK_ALLOC(!view->profile->strings.failed && tally_find(peaks, &row));
    return NULL;
}

gtl_error *reduce_totals(struct view *view, const struct costs *costs,
                         const struct peak_rates *given, struct tally *tallies)
{
    const struct profile *profile = view->profile;
    bool *is_used = arena_array(&view->arena, bool, profile->devices.count);
    CHECK_ALLOC(is_used);
    for (size_t op = 0; op < profile->ops.count; op++)
        if (op_is_selected(view, op) && profile->ops.items[op].device != NO_INDEX)
            is_used[profile->ops.items[op].device] = true;
    for (uint32_t device = 0; device < profile->devices.count; device++)
        if (is_used[device])
            TRY(add_peaks(view, device, given, &tallies[PEAKS]));
    /* The work of some ranges cannot be set against the time of the whole window. */
    if (view->selection->given & SELECTOR(RANGE))
        return NULL;
    struct window_use use;
    TRY(find_window_use(view, costs, &use));
    CHECK_ALLOC(tally_fold(&tallies[WINDOWS], &(struct window_row){0, real_to_cell(use.at_peak),
                                                                   real_to_cell(use.available)}));
    return NULL;
}

/* The MFU is that of the costliest kind of step that has one, or without steps of the window. */
static gtl_error *add_mfu(gtl_table *table, const gtl_table *steps, struct tally *windows)
{
    size_t row = 0;
    while (row < gtl_table_row_count(steps) && isnan(table_cell(steps, row, "mfu_pct").real))
        row++;
    bool has_step = row < gtl_table_row_count(steps);
    const struct window_row *window = tally_find(windows, &(int64_t){0});
    CHECK_ALLOC(window);
    double available = gtl_table_row_count(steps) ? 0 : cell_to_real(window->available);
    table_add_real(table, has_step        ? table_cell(steps, row, "mfu_pct").real
                          : available > 0 ? 100 * cell_to_real(window->at_peak) / available
                                          : NAN);
    table_add_text(table, has_step ? table_cell(steps, row, "name").text : NULL);
    table_add_text(table, has_step ? table_cell(steps, row, "phase").text : NULL);
    table_add_real(table, has_step ? table_cell(steps, row, "median_ns").real : NAN);
    return NULL;
}

gtl_error *finish_totals(gtl_query *query, const struct query_results *results)
{
    struct tally *totals = &results->tallies[TOTALS];
    gtl_table *table = &query->tables.items[EFFICIENCY_TOTALS];
    const struct total_row *row = tally_find(totals, &(int64_t){true});
    CHECK_ALLOC(row);
    struct sums matrix = row->sums;
    CHECK_ALLOC(row = tally_fold(totals, &(struct total_row){false, matrix}));
    const struct sums *all = &row->sums;
    table_add_integer(table, all->time);
    table_add_integer(table, all->counted_time);
    table_add_real(table, percent_of(all->counted_time, all->time));
    table_add_real(table, floor_of(all));
    table_add_real(table,
                   all->floored_time > 0 ? 100 * floor_of(all) / (double)all->floored_time : NAN);
    table_add_integer(table, exact_amount(all->flops));
    table_add_integer(table, exact_amount(all->bytes));
    table_add_integer(table, matrix.count);
    table_add_integer(table, matrix.time);
    table_add_integer(table, exact_amount(matrix.bytes));
    table_add_real(table, amount_rate(matrix.flops, 1e3));
    table_add_real(table, percent_of(max_i64(all->floored_time, 0), all->time));
    table_add_integer(table, all->is_upper_bound == 1);
    table_add_integer(table, !(percent_of(all->counted_time, all->time) >= GOOD_COVERAGE_PCT) ||
                                 percent_of(matrix.time - max_i64(matrix.floored_time, 0),
                                            matrix.time) > MOST_WITHOUT_PEAK_PCT);
    TRY(add_mfu(table, subquery_table(query, 0, 0), &results->tallies[WINDOWS]));
    TRY(table_end_row(table));
    table = &query->tables.items[EFFICIENCY_PEAKS];
    TRY(add_tally_rows(table, results, &results->tallies[PEAKS]));
    return table_sort_fully(table, NULL);
}

void prepare_totals(gtl_query *query)
{
    static const struct column totals[] = {
        NS_COLUMN("gpu_ns", SHOW_ALWAYS),
        NS_COLUMN("counted_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("coverage_pct", SHOW_ALWAYS),
        REAL_NS_COLUMN("floor_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("roofline_pct", SHOW_ALWAYS),
        COUNT_COLUMN("flops", SHOW_ON_REQUEST),
        BYTES_COLUMN("bytes", SHOW_ON_REQUEST),
        COUNT_COLUMN("matrix_count", SHOW_ON_REQUEST),
        NS_COLUMN("matrix_ns", SHOW_ALWAYS),
        BYTES_COLUMN("matrix_bytes", SHOW_ON_REQUEST),
        COLUMN("matrix_tflops", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS),
        PERCENT_COLUMN("with_peak_pct", SHOW_ON_REQUEST),
        FLAG_COLUMN("is_upper_bound", SHOW_ON_REQUEST),
        FLAG_COLUMN("mfu_is_partial", SHOW_ON_REQUEST),
        PERCENT_COLUMN("mfu_pct", SHOW_ALWAYS),
        TEXT_COLUMN("step_name", SHOW_ON_REQUEST),
        TEXT_COLUMN("phase", SHOW_ON_REQUEST),
        REAL_NS_COLUMN("step_ns", SHOW_ON_REQUEST),
    };
    static const struct total_row total_shape = {FOLD_KEY, SUMS_FOLDS};
    static const struct window_row window_shape = {FOLD_KEY, FOLD_REAL_SUM, FOLD_REAL_SUM};
    query_add_table(query, "totals", totals, COUNT_OF(totals));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, total_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, window_shape));

    gtl_table *peaks = query_add_table(query, "peaks", NULL, 0);
    table_add_column(peaks, (struct column)TEXT_COLUMN("gpu", SHOW_ALWAYS));
    for (enum precision i = 0; i < PRECISION_COUNT; i++)
        table_add_column(
            peaks, (struct column)COLUMN(precision_name(i), GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS));
    table_add_column(peaks,
                     (struct column)COLUMN("gb_per_s", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS));
    table_add_column(peaks, (struct column)TEXT_COLUMN("origin", SHOW_IF_ROOM));
    query_add_keyed_tally(query, TALLY_GROUPS, peaks, peaks->columns.count);
}
