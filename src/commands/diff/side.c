/* This file is the aggregate for one side of a comparison. It makes estimates, not tables. */
#include "base/sort.h"
#include "commands/diff/diff.h"
#include "measure/costs/costs.h"
#include "query/path_steps.h"

/* The sums of one series over all processes of one run. */
struct run_row {
    int64_t kind, key, run;
    int64_t name, short_name;
    struct sums whole;
    struct step_sums in_steps[STEP_CLASS_COUNT];
    int64_t squares_between;
    int64_t stepping; /* the processes with steps that have the series */
    int64_t largest;  /* the largest `whole.total` of any one process */
};

/* Keeps the spelling that sorts first, so that the order of the files does not matter. */
static void keep_first_name(const struct reduction *reduction, int64_t *kept, int64_t other)
{
    if (*kept <= 0 || (other > 0 && strcmp(reduction_text(reduction, other),
                                           reduction_text(reduction, *kept)) < 0))
        *kept = other;
}

static void add_step_sums(struct step_sums *sums, struct step_sums more)
{
    add_sums(&sums->sums, more.sums);
    fold_cell(FOLD_REAL_SUM, &sums->squares, more.squares);
    fold_cell(FOLD_MIN, &sums->least, more.least);
    fold_cell(FOLD_MAX, &sums->most, more.most);
}

static gtl_error *sum_by_run(const struct query_results *results, const struct program_runs *runs)
{
    for (size_t i = 0; i < results->tallies[SERIES].count; i++) {
        const struct series_row *series = tally_row(&results->tallies[SERIES], i);
        size_t process = runs->first_process[series->file] + (size_t)series->process;
        uint32_t run = runs->of_process[process];
        if (run == NO_INDEX)
            continue;
        const struct process_row *process_row = tally_row(&results->tallies[PROCESSES], process);
        struct run_row *sum =
            tally_find(&results->tallies[BY_RUN], (int64_t[]){series->kind, series->key, run});
        CHECK_ALLOC(sum);
        add_sums(&sum->whole, series->whole);
        sum->largest = max_i64(sum->largest, series->whole.total);
        if (steps_count(process_row, &runs->items[run])) {
            for (size_t kind = 0; kind < STEP_CLASS_COUNT; kind++)
                add_step_sums(&sum->in_steps[kind], series->in_steps[kind]);
            fold_cell(FOLD_REAL_SUM, &sum->squares_between, series->squares_between);
            sum->stepping++;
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

static void add_to_amount(struct amount *amount, struct sums sums, double divisor)
{
    amount->is_there |= sums.count != 0;
    amount->count += (double)sums.count / divisor;
    amount->gpu += (double)sums.gpu / divisor;
    amount->time.mean += (double)sums.total / divisor;
}

/* GPU times are averaged over GPUs, and others are not. */
static struct amount amount_per_run(const struct run_row *row, const struct program_run *run)
{
    struct amount amount = {.time = {0, NAN, .samples = 1}};
    add_to_amount(&amount, row->whole, row->kind < MEASURE_TOTAL ? (double)run->gpus : 1);
    if (is_memory((enum measure)row->kind)) {
        amount.is_there = true;
        amount.time.mean = (double)row->largest;
    }
    return amount;
}

static bool counts_class(enum basis basis, enum step_class kind)
{
    return kind == REGULAR || basis == PER_STEP || (basis == PER_PERIODIC_STEP && kind == PERIODIC);
}

static struct amount amount_in_run(const struct run_row *row, const struct program_run *run,
                                   enum basis basis)
{
    if (basis == PER_RUN)
        return amount_per_run(row, run);
    struct step_sums counted = {.least = UNKNOWN, .most = UNKNOWN};
    double steps = 0;
    for (enum step_class kind = REGULAR; kind < STEP_CLASS_COUNT; kind++) {
        if (!counts_class(basis, kind))
            continue;
        add_step_sums(&counted, row->in_steps[kind]);
        steps += (double)run->of_class[kind];
    }
    if (basis == PER_STEP)
        fold_cell(FOLD_REAL_SUM, &counted.squares, row->squares_between);
    double stepping = (double)run->stepping;
    struct amount amount = {
        .time = {0, NAN, .least = row->stepping < run->stepping ? 0 : (double)counted.least,
                 .most = (double)max_i64(counted.most, 0)}};
    if (basis == PER_PERIODIC_STEP && run->of_class[PERIODIC]) {
        /* Periodic steps count at their rate, wherever in a period the capture starts and ends. */
        double periods = (double)run->steps_in_periods;
        double rate = (double)run->of_class[PERIODIC] / periods;
        add_to_amount(&amount, row->in_steps[PERIODIC].sums, periods);
        add_to_amount(&amount, row->in_steps[REGULAR].sums,
                      fmax((double)run->of_class[REGULAR], 1) / (1 - rate));
        /* Their own mean uses up one sample of the noise. */
        steps -= stepping;
    } else {
        add_to_amount(&amount, counted.sums, fmax(steps, 1));
    }
    /* Ranks wait for each other, so their steps are one set of samples and not many. */
    amount.time.samples = steps / stepping;
    if (amount.time.samples > 1)
        amount.time.variance = cell_to_real(counted.squares) / (steps - stepping);
    return amount;
}

static bool has_lower_mean(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct estimate *)a)->mean < ((const struct estimate *)b)->mean;
}

/* `rows` are those of one series. A run that lacks a name counts as 0 for it. */
static gtl_error *estimate_amount(const struct run_row *rows, size_t count,
                                  const struct program_runs *runs, enum basis basis,
                                  struct arena *arena, struct amount *amount)
{
    /* A run that lacks a measure did not record it, and so is not a sample. */
    double samples = (double)(rows->kind < MEASURE_COUNT ? count : runs->count);
    if (samples == 1) {
        *amount = amount_in_run(rows, &runs->items[rows->run], basis);
        return NULL;
    }
    struct estimate *of_runs = arena_array(arena, struct estimate, count);
    CHECK_ALLOC(of_runs);
    *amount = (struct amount){
        .time = {.samples = samples, .is_of_runs = true, .runs = of_runs, .run_count = count}};
    for (size_t i = 0; i < count; i++) {
        struct amount of_run = amount_in_run(&rows[i], &runs->items[rows[i].run], basis);
        amount->is_there |= of_run.is_there;
        amount->count += of_run.count / samples;
        amount->gpu += of_run.gpu / samples;
        amount->time.mean += of_run.time.mean;
        of_runs[i] = of_run.time;
    }
    amount->time.mean /= samples;
    double squares = (samples - (double)count) * pow(amount->time.mean, 2);
    for (size_t i = 0; i < count; i++)
        squares += pow(of_runs[i].mean - amount->time.mean, 2);
    amount->time.variance = squares / (samples - 1);
    CHECK_ALLOC(sort_items(of_runs, count, sizeof *of_runs, has_lower_mean, NULL));
    return NULL;
}

static gtl_error *make_entries(gtl_query *query, struct side *side,
                               const struct query_results *results, const struct program_runs *runs)
{
    const struct tally *by_run = &results->tallies[BY_RUN];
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
        for (enum basis basis = PER_RUN; basis < (side->steps ? BASIS_COUNT : PER_STEP); basis++)
            if (basis > PER_STEP && !side->left_out[PER_REGULAR_STEP])
                entry->per[basis] = entry->per[PER_STEP];
            else
                TRY(estimate_amount(rows + first, end - first, runs, basis, &query->arena,
                                    &entry->per[basis]));
    }
    return NULL;
}

static void count_classes(struct side *side, const struct tally *processes,
                          struct program_runs *runs)
{
    side->is_all_periodic = side->has_one_period = true;
    for (size_t i = 0; i < processes->count; i++) {
        const struct process_row *process = tally_row(processes, i);
        uint32_t run = runs->of_process[i];
        if (run == NO_INDEX || !steps_count(process, &runs->items[run]))
            continue;
        for (size_t kind = 0; kind < STEP_CLASS_COUNT; kind++)
            runs->items[run].of_class[kind] += process->of_class[kind];
        runs->items[run].steps_in_periods += process->steps_in_periods;
        side->has_one_period &=
            !side->period || !process->period || side->period == process->period;
        side->has_proven_period |=
            process->period && process->steps_in_periods > 2 * process->period;
        side->period = max_i64(side->period, process->period);
        side->is_all_periodic &= process->period > 0;
    }
    for (const struct program_run *run = runs->items; run < runs->items + runs->count; run++) {
        if (!run->stepping)
            continue;
        int64_t outlying = run->of_class[OUTLYING] + run->stepping - 1;
        side->left_out[PER_PERIODIC_STEP] += outlying / run->stepping;
        side->left_out[PER_REGULAR_STEP] += (outlying + run->of_class[PERIODIC]) / run->stepping;
    }
}

static gtl_error *estimate_side(gtl_query *query, const struct query_results *results,
                                struct side *side)
{
    struct program_runs runs;
    TRY(find_runs(results, &query->arena, &runs));
    if (!runs.count)
        return NULL;
    TRY(list_side_ranks(&runs, results->words->selection, &query->arena, side));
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
    count_classes(side, &results->tallies[PROCESSES], &runs);
    side->has_copies = runs.has_copies;
    side->has_operators = runs.has_operators;
    side->has_step_apart = runs.has_step_apart;
    side->gpus /= (double)runs.count;
    side->step_source = runs.step_source;
    side->step_name = reduction_text(results->reduction, runs.step_name);
    side->has_other_steps = runs.has_other_steps;
    side->tokens = runs.steps_with_tokens > 0 ? runs.tokens / runs.steps_with_tokens : NAN;
    side->steps = all_have_steps ? side->steps : 0;
    for (size_t i = results->file_count; i--;)
        if (results->files[i].format && !results->files[i].is_log)
            side->format = results->files[i].format_name;
    return make_entries(query, side, results, &runs);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct side *sides = query->state;
    TRY(check_per_option(query_option(query, "per"), results, &results->tallies[STEP_NAMES]));
    for (size_t phase = NO_PHASE; phase < PHASE_COUNT; phase++) {
        struct query_results of_phase = *results;
        of_phase.tallies += phase * TALLIES_OF_PHASE;
        sides[phase].phase = phase;
        sides[phase].ledger = subquery_table(query, 1, PATH_ROWS);
        sides[phase].grouping = sides->grouping;
        TRY(estimate_side(query, &of_phase, &sides[phase]));
    }
    TRY(estimate_counters(results, &query->arena, sides));
    if (!sides->runs)
        return error_failed(
            "a monitor log alone has nothing to compare; `gputally devices` reads it");
    TRY(estimate_kernel_counts(results, &query->arena, sides));
    if (!sides->steps && query_option(query, "per"))
        return error_new(GTL_ERROR_NO_MATCH, "--per '%s' leaves a run without any whole step",
                         query_option(query, "per"));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    TRY(reduce_series(query, view, tallies));
    TRY(reduce_kernel_counts(view, &tallies[KERNEL_COUNTS]));
    return reduce_counters(view, ((const struct side *)query->state)->grouping, &tallies[COUNTERS]);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct process_row process_shape = {.file = FOLD_TEXT_KEY,
                                                     .step_name = FOLD_TEXT_KEY};
    static const struct sums sums = {FOLD_SUM, FOLD_SUM, FOLD_SUM};
    const struct step_sums steps = {sums, FOLD_REAL_SUM, FOLD_MIN, FOLD_MAX};
    const struct series_row series_shape = {
        FOLD_TEXT_KEY,  FOLD_KEY,       FOLD_KEY, FOLD_TEXT_KEY,
        FOLD_SAME_TEXT, FOLD_SAME_TEXT, sums,     {steps, steps, steps},
        FOLD_REAL_SUM};
    const struct run_row run_shape = {
        FOLD_KEY,      FOLD_KEY, FOLD_KEY, FOLD_MAX, FOLD_MAX, sums, {steps, steps, steps},
        FOLD_REAL_SUM, FOLD_SUM, FOLD_MAX};
    struct side *side = query->state = arena_array(&query->arena, struct side, PHASE_COUNT);
    CHECK_ALLOC(side);
    const char *key = query_option(query, "by");
    side->grouping = key ? choice_index(COMPARISON_KEYS, slice_of(key)) : BY_KERNEL;
    query->subject = side->grouping == BY_CALL    ? SUBJECT_CALLS
                     : side->grouping == BY_RANGE ? SUBJECT_RANGES
                                                  : SUBJECT_OPS;
    static const unsigned needs[BY_CALL + 1] = {[BY_KERNEL] = PART_ALL_METRICS,
                                                [BY_SHORT_NAME] = PART_ALL_METRICS,
                                                [BY_OPERATOR] = COSTS_NEEDS | NEED_OWNERS,
                                                [BY_MODULE] = NEED_CODE,
                                                [BY_SOURCE] = NEED_CODE,
                                                [BY_RANGE] = NEED_OWNERS};
    query->needs = PART_LAUNCHES | PART_RANGES | PART_MEMORY | NEED_RUNS | needs[side->grouping];
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    for (enum phase phase = NO_PHASE; phase < PHASE_COUNT; phase++) {
        query_add_tally(query, SHAPE_OF(TALLY_LIST, process_shape));
        query_add_tally(query, SHAPE_OF(TALLY_GROUPS, series_shape));
        query_add_tally(query, SHAPE_OF(TALLY_GROUPS, run_shape));
    }
    query_add_tally(query, step_names_shape());
    query_add_tally(query, counters_shape());
    query_add_tally(query, kernel_counts_shape());
    TRY(query_add_subquery(query, &gaps_analysis, NULL, ""));
    query->subqueries.items[0]->rows_wanted = MOST_STALLS + 1;
    return query_add_subquery(query, &path_analysis, BY_PHASE "|" NO_NOTES "|by=step,class", "per");
}

const struct analysis side_analysis = {{.name = "diff"}, NULL, ALL_SELECTORS, .prepare = prepare};
