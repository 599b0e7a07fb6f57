/* This file reduces steps to the report's bar chart, heat map and mean step time. */
#include "base/sort.h"
#include "commands/report/report.h"
#include "measure/busy.h"
#include "query/columns/columns.h"

#define MOST_BARS 240
#define MOST_HEAT_CELLS 16384
#define FEWEST_HEAT_COLUMNS 4

enum { STEPS, NAMES };

struct row {
    int64_t file, process, rank, pid, number, duration, is_apart, phase, source;
    struct gpu_time gpu; /* UNKNOWN for a process without GPU work */
};

/* Neighbouring steps are averaged where there are too many to draw. */
struct bin {
    int64_t count, with_gpu, shortest, longest;
    double duration, compute, comm, copy, idle;
};

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct steps *steps;
    const struct gpu_use *use = NULL;
    TRY(find_steps(view, query_option(query, "per"), &steps));
    TRY(tally_step_names(view, steps, query_option(query, "per"), &tallies[NAMES]));
    if (!steps->count)
        return NULL;
    TRY(find_gpu_use(view, OP_SELECTED, steps->host_of, &use));
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        const struct process *process = &view->profile->processes.items[step->process];
        struct row row = {view->file,    step->process,           process->rank,  process->pid,
                          step->number,  step->end - step->start, step->is_apart, step->phase,
                          steps->source, {.idle = UNKNOWN}};
        bool has_gpu = process_gpu_time(use, step->process, step->start, step->end, &row.gpu);
        if (step->is_selected && (has_gpu || !use->process_gpus.count))
            CHECK_ALLOC(tally_find(&tallies[STEPS], &row));
    }
    return NULL;
}

static void add_to_bin(struct bin *bin, const struct row *row)
{
    bin->shortest = bin->count ? min_i64(bin->shortest, row->duration) : row->duration;
    bin->longest = max_i64(bin->longest, row->duration);
    bin->duration += (double)row->duration;
    bin->count++;
    if (row->gpu.idle == UNKNOWN)
        return;
    bin->with_gpu++;
    bin->compute += (double)row->gpu.compute;
    bin->comm += (double)row->gpu.comm;
    bin->copy += (double)row->gpu.copy;
    bin->idle += (double)row->gpu.idle;
}

static void add_means(gtl_table *table, const struct bin *bin)
{
    table_add_real(table, round(bin->duration / (double)bin->count));
    table_add_real(table, round(bin->compute / (double)bin->with_gpu));
    table_add_real(table, round(bin->comm / (double)bin->with_gpu));
    table_add_real(table, round(bin->idle / (double)bin->with_gpu));
}

/* `count` bins of `width` step numbers each, starting at step `first`. */
struct binning {
    int64_t first, width;
    size_t count;
};

static struct binning bin_steps(const struct tally *steps, size_t most)
{
    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (size_t i = 0; i < steps->count; i++) {
        first = min_i64(first, ((const struct row *)tally_row(steps, i))->number);
        last = max_i64(last, ((const struct row *)tally_row(steps, i))->number);
    }
    int64_t width = (last - first) / (int64_t)most + 1;
    return (struct binning){first, width, (size_t)((last - first) / width + 1)};
}

static gtl_error *add_bars(gtl_query *query, const struct query_results *results)
{
    const struct tally *steps = &results->tallies[STEPS];
    gtl_table *table = &query->tables.items[STEP_ROWS];
    struct binning binning = bin_steps(steps, MOST_BARS);
    struct bin *bins = arena_array(&query->arena, struct bin, binning.count);
    CHECK_ALLOC(bins);
    for (size_t i = 0; i < steps->count; i++) {
        const struct row *row = tally_row(steps, i);
        add_to_bin(&bins[(row->number - binning.first) / binning.width], row);
    }
    for (size_t i = 0; i < binning.count; i++) {
        if (!bins[i].count)
            continue;
        add_means(table, &bins[i]);
        table_add_real(table, round(bins[i].copy / (double)bins[i].with_gpu));
        table_add_integer(table, binning.first + (int64_t)i * binning.width);
        table_add_integer(table, binning.width);
        table_add_integer(table, bins[i].count);
        table_add_integer(table, bins[i].shortest);
        table_add_integer(table, bins[i].longest);
        TRY(table_end_row(table));
    }
    return NULL;
}

static bool row_before(const void *a, const void *b, const void *context)
{
    const struct row *left = a;
    const struct row *right = b;
    if (left->rank != right->rank)
        return (uint64_t)left->rank < (uint64_t)right->rank;
    if (left->file != right->file)
        return strverscmp(reduction_text(context, left->file),
                          reduction_text(context, right->file)) < 0;
    return left->process < right->process;
}

static gtl_error *add_heat_map(gtl_query *query, const struct query_results *results)
{
    const struct tally *steps = &results->tallies[STEPS];
    struct row *rows = tally_row(steps, 0);
    CHECK_ALLOC(sort_items(rows, steps->count, sizeof *rows, row_before, results->reduction));
    size_t processes = 1;
    for (size_t i = 1; i < steps->count; i++)
        processes += row_before(&rows[i - 1], &rows[i], results->reduction);
    struct binning binning = bin_steps(
        steps, min_size(max_size(MOST_HEAT_CELLS / processes, FEWEST_HEAT_COLUMNS), MOST_BARS));
    for (size_t first = 0, end; processes > 1 && first < steps->count; first = end) {
        struct bin bins[MOST_BARS] = {0};
        for (end = first;
             end < steps->count && !row_before(&rows[first], &rows[end], results->reduction); end++)
            add_to_bin(&bins[(rows[end].number - binning.first) / binning.width], &rows[end]);
        gtl_table *table = &query->tables.items[HEAT_ROWS];
        add_text_cell(table, results, rows[first].file);
        const int64_t cells[] = {rows[first].rank, rows[first].pid, binning.first, binning.width,
                                 (int64_t)binning.count};
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            table_add_integer(table, cells[i]);
        TRY(table_end_row(table));
        for (size_t i = 0; i < binning.count; i++) {
            add_means(&query->tables.items[HEAT_CELLS], &bins[i]);
            TRY(table_end_row(&query->tables.items[HEAT_CELLS]));
        }
    }
    return NULL;
}

/* Drops the steps that were found in a less sure way than others. */
static void keep_surest(struct tally *steps)
{
    struct row *rows = tally_row(steps, 0);
    enum step_source surest = STEPS_NONE;
    size_t kept = 0;
    for (size_t i = 0; i < steps->count; i++)
        surest = surer_source(surest, rows[i].source);
    for (size_t i = 0; i < steps->count; i++)
        if (rows[i].source == surest)
            rows[kept++] = rows[i];
    steps->count = kept;
}

/* Where steps have phases, this is the mean of the phase that takes the most time. */
static gtl_error *add_mean_step(gtl_table *table, const struct tally *steps)
{
    struct bin bins[PHASE_COUNT] = {0};
    for (size_t i = 0; i < steps->count; i++) {
        const struct row *row = tally_row(steps, i);
        if (!row->is_apart)
            add_to_bin(&bins[row->phase], row);
    }
    enum phase main = NO_PHASE;
    for (enum phase phase = PHASE_PREFILL; phase < PHASE_COUNT; phase++)
        if (bins[phase].duration > (main ? bins[main].duration : 0))
            main = phase;
    add_means(table, &bins[main]);
    table_add_text(table, phase_name(main));
    return table_end_row(table);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    TRY(check_per_option(query_option(query, "per"), results, &results->tallies[NAMES]));
    if (!results->tallies[STEPS].count)
        return NULL;
    keep_surest(&results->tallies[STEPS]);
    TRY(add_mean_step(&query->tables.items[MEAN_STEP], &results->tallies[STEPS]));
    TRY(add_bars(query, results));
    return add_heat_map(query, results);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct row shape = {.file = FOLD_TEXT_KEY};
    static const struct column means[] = {PART_REAL("step_ns"), PART_REAL("compute_ns"),
                                          PART_REAL("comm_ns"), PART_REAL("idle_ns")};
    static const struct column bars[] = {PART_REAL("copy_ns"),   PART_INTEGER("step"),
                                         PART_INTEGER("width"),  PART_INTEGER("count"),
                                         PART_INTEGER("min_ns"), PART_INTEGER("max_ns")};
    static const struct column processes[] = {PART_TEXT("file"),     PART_INTEGER("rank"),
                                              PART_INTEGER("pid"),   PART_INTEGER("step"),
                                              PART_INTEGER("width"), PART_INTEGER("count")};
    query->needs = PART_LAUNCHES | PART_RANGES;
    query->reduce = reduce;
    query->finish = finish;
    table_add_columns(query_add_table(query, "rows", means, COUNT_OF(means)), bars, COUNT_OF(bars));
    query_add_table(query, "processes", processes, COUNT_OF(processes));
    query_add_table(query, "cells", means, COUNT_OF(means));
    table_add_column(query_add_table(query, "mean", means, COUNT_OF(means)),
                     (struct column)PART_TEXT("phase"));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    query_add_tally(query, step_names_shape());
    return NULL;
}

const struct analysis step_times_analysis = {
    {.name = "step_times"}, NULL, ALL_SELECTORS, .prepare = prepare};
