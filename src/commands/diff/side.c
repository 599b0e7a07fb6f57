/* This file is the aggregate for one side of a comparison. It makes estimates, not tables. */
#include "base/sort.h"
#include "commands/diff/diff.h"

/* The sums of one series over all processes of one run. */
struct run_row {
    int64_t kind, key, run;
    int64_t name, short_name;
    struct sums whole, in_steps;
    int64_t squares;
    int64_t largest; /* the largest `whole.total` of any one process */
};

/* Keeps the spelling that sorts first, so that the order of the files does not matter. */
static void keep_first_name(const struct reduction *reduction, int64_t *kept, int64_t other)
{
    if (*kept <= 0 || (other > 0 && strcmp(reduction_text(reduction, other),
                                           reduction_text(reduction, *kept)) < 0))
        *kept = other;
}

static gtl_error *sum_by_run(const struct query_results *results, const struct program_runs *runs)
{
    for (size_t i = 0; i < results->tallies[SERIES].count; i++) {
        const struct series_row *series = tally_row(&results->tallies[SERIES], i);
        uint32_t run = runs->of_file[series->file];
        if (run == NO_INDEX)
            continue;
        const struct process_row *process_row =
            tally_row(&results->tallies[PROCESSES],
                      runs->first_process[series->file] + (size_t)series->process);
        struct run_row *sum =
            tally_find(&results->tallies[BY_RUN], (int64_t[]){series->kind, series->key, run});
        CHECK_ALLOC(sum);
        add_sums(&sum->whole, series->whole);
        sum->largest = max_i64(sum->largest, series->whole.total);
        if (steps_count(process_row, &runs->items[run])) {
            add_sums(&sum->in_steps, series->in_steps);
            add_to_real_cell(&sum->squares, cell_to_real(series->squares));
        }
        keep_first_name(results->reduction, &sum->name, series->name);
        keep_first_name(results->reduction, &sum->short_name, series->short_name);
    }
    return NULL;
}

static bool run_row_before(const void *a, const void *b, const void *context)
{
    const struct run_row *left = a;
    const struct run_row *right = b;
    if (left->kind != right->kind)
        return left->kind < right->kind;
    if (left->key != right->key)
        return strcmp(pool_slice(context, (string_id)left->key).start,
                      pool_slice(context, (string_id)right->key).start) < 0;
    return left->run < right->run;
}

int compare_entries(const struct entry *a, const struct entry *b)
{
    return a->kind != b->kind ? compare_i64(a->kind, b->kind) : strcmp(a->key, b->key);
}

/* Sums are averaged over steps. Per run, GPU times are averaged over GPUs and others are not. */
static double divisor(const struct run_row *row, const struct program_run *run, enum basis basis)
{
    if (basis == PER_STEP)
        return (double)run->steps;
    return row->kind < MEASURE_TOTAL ? (double)run->gpus : 1;
}

static double run_value(const struct run_row *row, const struct program_runs *runs,
                        enum basis basis)
{
    if (row->kind == MEASURE_MEMORY)
        return (double)row->largest;
    return (double)(basis == PER_STEP ? row->in_steps.total : row->whole.total) /
           divisor(row, &runs->items[row->run], basis);
}

/* `rows` are those of one series. A run that lacks a name counts as 0 for it. */
static struct amount estimate_amount(const struct run_row *rows, size_t count,
                                     const struct program_runs *runs, enum basis basis)
{
    /* A run that lacks a measure did not record it, and so is not a sample. */
    double samples = (double)(rows->kind < MEASURE_COUNT ? count : runs->count);
    struct amount amount = {.time = {0, NAN, samples, samples > 1}};
    for (const struct run_row *row = rows; row < rows + count; row++) {
        const struct sums *sums = basis == PER_STEP ? &row->in_steps : &row->whole;
        double share = divisor(row, &runs->items[row->run], basis) * samples;
        amount.is_there |= sums->count || (row->kind == MEASURE_MEMORY && basis == PER_RUN);
        amount.count += (double)sums->count / share;
        amount.gpu += (double)sums->gpu / share;
        amount.time.mean += run_value(row, runs, basis);
    }
    if (!amount.is_there)
        return (struct amount){0};
    amount.time.mean /= samples;
    if (samples > 1) {
        double squares = (samples - (double)count) * pow(amount.time.mean, 2);
        for (size_t i = 0; i < count; i++)
            squares += pow(run_value(&rows[i], runs, basis) - amount.time.mean, 2);
        amount.time.variance = squares / (samples - 1);
    } else if (basis == PER_STEP) {
        /* Ranks wait for each other, so their steps are one set of samples and not many. */
        const struct program_run *run = &runs->items[rows->run];
        amount.time.samples = (double)run->steps / (double)run->stepping;
        if (run->steps > run->stepping)
            amount.time.variance =
                cell_to_real(rows->squares) / (double)(run->steps - run->stepping);
    }
    return amount;
}

static gtl_error *make_entries(gtl_query *query, const struct query_results *results,
                               const struct program_runs *runs)
{
    const struct tally *by_run = &results->tallies[BY_RUN];
    struct side *side = query->state;
    const struct pool *strings = &results->reduction->strings;
    TRY(sum_by_run(results, runs));
    struct run_row *rows = (struct run_row *)by_run->cells.items;
    CHECK_ALLOC(sort_items(rows, by_run->count, sizeof *rows, run_row_before, strings));
    CHECK_ALLOC(side->entries = arena_array(&query->arena, struct entry, by_run->count));
    for (size_t first = 0, end; first < by_run->count; first = end) {
        for (end = first; end < by_run->count && rows[end].kind == rows[first].kind &&
                          rows[end].key == rows[first].key;)
            end++;
        struct entry *entry = (uint64_t)rows[first].kind < MEASURE_COUNT
                                  ? &side->measures[rows[first].kind]
                                  : &side->entries[side->entry_count++];
        *entry = (struct entry){
            (enum measure)rows[first].kind, pool_slice(strings, (string_id)rows[first].key).start,
            reduction_text(results->reduction, rows[first].name),
            .short_name = reduction_text(results->reduction, rows[first].short_name)};
        for (enum basis basis = PER_RUN; basis <= (side->steps ? PER_STEP : PER_RUN); basis++)
            entry->per[basis] = estimate_amount(rows + first, end - first, runs, basis);
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct side *side = query->state;
    struct program_runs runs;
    TRY(check_per_option(query_option(query, "per"), results, &results->tallies[STEP_NAMES]));
    TRY(find_runs(results, &query->arena, &runs));
    if (!runs.count)
        return error_failed(
            "a monitor log alone has nothing to compare; `gputally devices` reads it");
    side->runs = runs.count;
    side->ops_outside_steps = runs.ops_outside_steps;
    side->gaps = subquery_table(query, 0, 0);
    bool all_have_steps = true;
    for (const struct program_run *run = runs.items; run < runs.items + runs.count; run++) {
        side->has_gpu_work |= run->ops > 0;
        side->steps += run->steps ? run->steps / run->stepping : 0;
        side->gpus += (double)run->gpus;
        all_have_steps &= run->steps > 0;
    }
    side->has_step_apart = runs.has_step_apart;
    side->gpus /= (double)runs.count;
    side->loop = find_loop(results, &results->tallies[LOOPS]);
    side->steps = all_have_steps ? side->steps : 0;
    if (!side->steps && query_option(query, "per"))
        return error_new(GTL_ERROR_NO_MATCH, "--per '%s' leaves a run without any whole step",
                         query_option(query, "per"));
    for (size_t i = results->file_count; i--;)
        if (results->files[i].format && !results->files[i].is_log)
            side->format = results->files[i].format_name;

    return make_entries(query, results, &runs);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct process_row process_shape = {.file = FOLD_TEXT_KEY};
    static const struct sums sums = {FOLD_SUM, FOLD_SUM, FOLD_SUM};
    static const struct loop_row loop_shape = {FOLD_TEXT_KEY, FOLD_MAX, FOLD_MAX};
    const struct series_row series_shape = {FOLD_TEXT_KEY, FOLD_KEY,       FOLD_KEY,
                                            FOLD_TEXT_KEY, FOLD_SAME_TEXT, FOLD_SAME_TEXT,
                                            sums,          sums,           FOLD_REAL_SUM};
    const struct run_row run_shape = {FOLD_KEY, FOLD_KEY, FOLD_KEY,      FOLD_MAX, FOLD_MAX,
                                      sums,     sums,     FOLD_REAL_SUM, FOLD_MAX};
    struct side *side = query->state = arena_array(&query->arena, struct side, 1);
    CHECK_ALLOC(side);
    const char *key = query_option(query, "by");
    side->grouping = key ? choice_index(COMPARISON_KEYS, slice_of(key)) : BY_KERNEL;
    query->subject = side->grouping == BY_CALL    ? SUBJECT_CALLS
                     : side->grouping == BY_RANGE ? SUBJECT_RANGES
                                                  : SUBJECT_OPS;
    query->needs =
        PART_LAUNCHES | PART_RANGES | PART_MEMORY | (side->grouping == BY_RANGE ? NEED_OWNERS : 0);
    query->takes_summaries = true;
    query->reduce = reduce_series;
    query->finish = finish;
    query_add_tally(query, SHAPE_OF(TALLY_LIST, process_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, series_shape));
    query_add_tally(query, step_names_shape());
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, loop_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, run_shape));
    TRY(query_add_subquery(query, &gaps_analysis, NULL, ""));
    query->subqueries.items[0]->rows_wanted = MOST_STALLS + 1;
    return NULL;
}

const struct analysis side_analysis = {{.name = "diff"}, NULL, ALL_SELECTORS, .prepare = prepare};
