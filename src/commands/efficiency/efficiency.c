/* This file groups the calls of operators by the keys of --by, and gives each group's rates. */
#include "commands/efficiency/efficiency.h"

#include "base/pattern.h"
#include "query/columns/columns.h"
#include "query/fields.h"

/* A row's keys are its fields, then its step if wanted, then the operator's labels if wanted. */
struct state {
    struct field_list fields;
    bool by_step, by_name, by_shapes, by_type;
    struct peak_rates given;
};

static struct amount amount_of(int64_t count, int64_t time)
{
    return count == UNKNOWN ? (struct amount){UNKNOWN, 0, 0}
                            : (struct amount){count, real_to_cell((double)count), time};
}

static struct sums sums_of(const struct operator_cost *cost)
{
    bool has_floor = !isnan(cost->floor);
    /* A call's bound is known only if both of its floors are, or if it has no FLOPs. */
    bool has_bound = has_floor && !isnan(cost->memory_floor);
    return (struct sums){
        cost->gpu_time,
        1,
        is_counted(cost) ? cost->gpu_time : 0,
        amount_of(cost->flops, cost->gpu_time),
        amount_of(cost->bytes, cost->gpu_time),
        real_to_cell(has_floor ? cost->floor : 0),
        real_to_cell(has_bound && cost->is_compute_bound ? cost->floor : 0),
        real_to_cell(has_bound && !cost->is_compute_bound ? cost->floor : 0),
        has_floor ? cost->gpu_time : UNKNOWN,
        cost->is_upper_bound,
    };
}

struct grouping {
    const struct state *state;
    struct view *view;
    const struct steps *steps; /* only with --by step */
    int64_t *row;
    struct tally *tallies;
};

/* `cost` is that of the call, or has no range for an operation outside all operators. */
static gtl_error *add_call(const struct grouping *grouping, const struct operator_cost *cost)
{
    const struct state *state = grouping->state;
    struct view *view = grouping->view;
    struct pool *strings = &view->profile->strings;
    const struct range *range =
        cost->range == NO_INDEX ? NULL : &view->profile->ranges.items[cost->range];
    struct field_source source = {.view = view};
    int64_t *key = grouping->row;
    for (size_t i = 0; i < state->fields.count; i++)
        *key++ = get_field(&state->fields.items[i], &source, cost->longest_op);
    if (state->by_step) {
        uint32_t step = step_of_cost(grouping->steps, cost);
        *key++ = step == NO_INDEX ? UNKNOWN : grouping->steps->items[step].label;
    }
    if (state->by_name)
        *key++ = range                               ? range_name(&view->roles, range)
                 : op_launch(view, cost->longest_op) ? 0
                                                     : pool_add_string(strings, UNATTRIBUTED);
    if (state->by_shapes) {
        *key++ = cost->shapes;
        /* `finish` derives the short shapes. Until then their key keeps apart a copy from the host,
           which has no count, and one on the GPU with the same shapes. */
        *key++ = is_counted(cost) ? cost->shapes : 0;
    }
    if (state->by_type) {
        *key++ = pool_add_string(strings, cost->dtype);
        *key++ = pool_add_string(strings, precision_name(cost->precision));
    }
    struct sums sums = sums_of(cost);
    memcpy(key, &sums, sizeof sums);
    CHECK_ALLOC(!strings->failed && tally_fold(&grouping->tallies[GROUPS], grouping->row));
    return add_to_totals(grouping->tallies, &sums, cost->kind != COST_OTHER && is_counted(cost));
}

static struct operator_cost uncounted_work(uint32_t op, int64_t time)
{
    return (struct operator_cost){.range = NO_INDEX,
                                  .longest_op = op,
                                  .kind = COST_OTHER,
                                  .precision = NO_PRECISION,
                                  .flops = UNKNOWN,
                                  .bytes = UNKNOWN,
                                  .gpu_time = time,
                                  .floor = NAN};
}

static void note_absences(struct view *view, const struct costs *costs)
{
    bool lacks_peak = false;
    for (const struct operator_cost *cost = costs->items;
         cost && cost < costs->items + costs->count; cost++) {
        lacks_peak |= is_counted(cost) && isnan(cost->floor) &&
                      (cost->kind == COST_OTHER || cost->precision != NO_PRECISION);
    }
    if (view->profile->ops.count && !(view->selection->given && !costs->count))
        notes_count(&view->profile->notes, costs->count ? NOTE_NO_SHAPES : NOTE_NO_OPERATORS,
                    !has_shapes(view->profile));
    notes_count(&view->profile->notes, NOTE_UNKNOWN_PEAK, lacks_peak);
}

static gtl_error *add_uncounted_time(const struct view *view, struct tally *tallies)
{
    struct operator_cost all = uncounted_work(NO_INDEX, 0);
    for (size_t op = 0; op < view->profile->ops.count; op++)
        all.gpu_time += op_is_selected(view, op) ? op_time(view->profile, op) : 0;
    struct sums sums = sums_of(&all);
    return add_to_totals(tallies, &sums, false);
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct state *state = query->state;
    const struct costs *costs;
    struct grouping grouping = {state, view, NULL,
                                arena_array(&view->arena, int64_t, tallies[GROUPS].shape->width),
                                tallies};
    CHECK_ALLOC(grouping.row);
    if (query_option(query, WITH_SHAPES) && !has_shapes(view->profile))
        return add_uncounted_time(view, tallies);
    TRY(find_costs(view, false, &state->given, &costs));
    if (state->by_step) {
        TRY(find_steps(view, query_option(query, "per"), &grouping.steps));
        notes_count(&view->profile->notes, NOTE_NO_STEPS, !grouping.steps->count);
    }
    for (size_t i = 0; i < state->fields.count; i++)
        if (state->fields.items[i].needs & NEED_CODE)
            note_missing_stacks(view, state->fields.items[i].argument);
    for (size_t i = 0; i < costs->count; i++)
        TRY(add_call(&grouping, &costs->items[i]));
    for (uint32_t op = 0; op < view->profile->ops.count; op++) {
        struct operator_cost work = uncounted_work(op, op_time(view->profile, op));
        if (op_is_selected(view, op) && !cost_of_op(costs, op))
            TRY(add_call(&grouping, &work));
    }
    if (!query->is_subquery) {
        note_absences(view, costs);
        TRY(note_missing_captures(view));
    }
    return reduce_totals(view, costs, &state->given, tallies);
}

int64_t exact_amount(struct amount amount)
{
    return cell_to_real(amount.real) < 0x1.ffp62 ? amount.exact : UNKNOWN;
}

double amount_rate(struct amount amount, double unit)
{
    return amount.time > 0 ? cell_to_real(amount.real) / (double)amount.time / unit : NAN;
}

double floor_of(const struct sums *sums)
{
    return sums->floored_time == UNKNOWN ? NAN : cell_to_real(sums->floor);
}

static void add_figures(gtl_table *table, const struct sums *sums, int64_t grand_total)
{
    double compute = cell_to_real(sums->compute_floor);
    double memory = cell_to_real(sums->memory_floor);
    double percent =
        sums->floored_time > 0 ? 100 * floor_of(sums) / (double)sums->floored_time : NAN;
    table_add_integer(table, sums->count);
    table_add_integer(table, sums->time);
    table_add_real(table, percent_of(sums->time, grand_total));
    table_add_real(table, percent_of(sums->counted_time, sums->time));
    table_add_integer(table, exact_amount(sums->flops));
    table_add_integer(table, exact_amount(sums->bytes));
    table_add_real(table, amount_rate(sums->flops, 1e3));
    table_add_real(table, amount_rate(sums->bytes, 1));
    table_add_text(table, compute > memory ? "compute" : memory > 0 ? "memory" : NULL);
    table_add_real(table, percent);
    table_add_real(table, floor_of(sums));
    table_add_text(table, sums->is_upper_bound == 1 ? "upper_bound"
                          : percent > 100           ? "over_peak"
                                                    : NULL);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    const struct state *state = query->state;
    const struct tally *tally = &results->tallies[GROUPS];
    gtl_table *table = query_rows(query);
    size_t first_sum = tally->shape->key_count;
    int64_t grand_total = tally_sum(tally, first_sum);
    size_t shapes = table_column(table, "shapes");
    for (size_t i = 0; i < tally->count; i++) {
        const int64_t *row = tally_row(tally, i);
        add_tally_cells(table, results, row, state->by_shapes ? shapes + 1 : first_sum);
        if (state->by_shapes) {
            add_short_shapes_cell(table, reduction_text(results->reduction, row[shapes]));
            add_text_cell(table, results, row[shapes + 2]);
            add_text_cell(table, results, row[shapes + 3]);
        }
        add_figures(table, (const struct sums *)(row + first_sum), grand_total);
        TRY(table_end_row(table));
    }
    TRY(table_sort_fully(table, "gpu_ns"));
    return finish_totals(query, results);
}

static gtl_error *choose_keys(gtl_query *query, struct state *state)
{
    struct field_list all;
    struct slice key;
    TRY(list_fields(SUBJECT_OPS, ANY_PLACE, &query->arena, &all));
    TRY(list_fields(SUBJECT_OPS, 0, &query->arena, &state->fields));
    state->by_shapes = !query_item_count(query, "by");
    for (struct item_cursor keys = {0}; query_next_item(query, "by", &keys, &key);) {
        state->by_shapes |= slice_is(key, "operator");
        state->by_name |= slice_is(key, "name");
        state->by_type |= slice_is(key, "dtype");
        state->by_step |= slice_is(key, "step");
        for (struct field *field = all.items; field < all.items + all.count; field++)
            if (slice_is(key, field->column.name) && !any_pattern_matches("operator|name", key)) {
                field->column.prominence = SHOW_ALWAYS;
                add_field(&state->fields, field);
            }
    }
    state->by_name |= state->by_shapes;
    state->by_type |= state->by_shapes;
    return NULL;
}

static void add_key_columns(gtl_table *table, const struct state *state)
{
    if (state->by_step)
        table_add_column(table, (struct column)ID_COLUMN("step", SHOW_ALWAYS));
    if (state->by_name)
        table_add_column(table, (struct column)TEXT_COLUMN("operator", SHOW_ALWAYS));
    if (state->by_shapes) {
        table_add_column(table, (struct column)TEXT_COLUMN("shapes", SHOW_ON_REQUEST));
        table_add_column(table, (struct column)TEXT_COLUMN("short_shapes", SHOW_ALWAYS));
    }
    if (!state->by_type)
        return;
    table_add_column(table, (struct column)TEXT_COLUMN("dtype", state->by_shapes ? SHOW_ON_REQUEST
                                                                                 : SHOW_ALWAYS));
    table_add_column(table, (struct column)TEXT_COLUMN("precision", SHOW_ALWAYS));
}

static gtl_error *prepare(gtl_query *query)
{
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    TRY(read_peak_option(query, &state->given));
    TRY(choose_keys(query, state));
    static const struct sums sums_folds = SUMS_FOLDS;
    const struct column figures[] = {
        COUNT_COLUMN("count", SHOW_IF_WIDE),
        NS_COLUMN("gpu_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("percent", SHOW_IF_WIDE),
        PERCENT_COLUMN("coverage_pct", state->by_shapes ? SHOW_ON_REQUEST : SHOW_ALWAYS),
        COUNT_COLUMN("flops", SHOW_ON_REQUEST),
        BYTES_COLUMN("bytes", SHOW_ON_REQUEST),
        COLUMN("tflops", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS),
        COLUMN("gb_per_s", GTL_REAL, GTL_UNIT_NONE, SHOW_IF_ROOM),
        TEXT_COLUMN("bound", SHOW_ALWAYS),
        PERCENT_COLUMN("roofline_pct", SHOW_ALWAYS),
        REAL_NS_COLUMN("floor_ns", SHOW_ON_REQUEST),
        TEXT_COLUMN("flag", SHOW_ALWAYS),
    };
    gtl_table *table = query_add_table(query, "rows", NULL, 0);
    query->needs = COSTS_NEEDS | add_field_columns(table, &state->fields);
    add_key_columns(table, state);
    query_add_keyed_tally(query, TALLY_GROUPS, table, table->columns.count);
    query_add_cells(query, GROUPS, &sums_folds, sizeof sums_folds);
    table_add_columns(table, figures, COUNT_OF(figures));
    prepare_totals(query);
    query->reduce = reduce;
    query->finish = finish;
    query->render_text = render_efficiency;
    return query_add_subquery(query, &steps_analysis, IF_ANY, "per|peak");
}

const struct analysis efficiency_analysis = {
    {"efficiency", "FLOPs, bytes and share of the roofline for each operator",
     "Counts the FLOPs and bytes of each operator from its shapes, and sets its rates against the "
     "GPU's peaks. Also gives model FLOPs utilisation (MFU), and the share of GPU time that was "
     "counted. It needs a profile that was recorded with record_shapes=True.",
     "gputally efficiency trace.json.gz\n"
     "gputally efficiency trace.json.gz --by module\n"
     "gputally efficiency trace.json.gz --peak bf16=989,gb_per_s=3350\n"},
    (const gtl_option[]){CHOICES_OPTION("by", "group by ",
                                        "operator, name, dtype, category, module, source, range, "
                                        "step, file, rank, device"),
                         PEAK_OPTION,
                         PER_OPTION,
                         {0}},
    ALL_SELECTORS,
    .prepare = prepare,
    .subject = SUBJECT_OPS,
};

void add_short_shapes_cell(gtl_table *table, const char *shapes)
{
    struct text text = {0};
    add_short_shapes(&text, slice_of(shapes ? shapes : ""), SIZE_MAX);
    move_text_to_cell(table, &text);
}
