/*
 * This file reduces a profile to series: for each process and each name or measure, the sums over
 * the whole capture and over its steps. Both are kept, as the other side may have no steps.
 */
#include "commands/diff/diff.h"
#include "measure/allocators.h"
#include "measure/busy.h"
#include "model/faults/faults.h"
#include "view/name_key.h"

/* The total of one series in one step. */
struct cell {
    int64_t series, step, total;
};

struct reducer {
    struct view *view;
    const struct profile *profile;
    enum op_mark mark; /* OP_IN_SCOPE where --match refers to ranges or calls, not to GPU work */
    const struct steps *steps;
    enum step_class *classes; /* by step */
    const struct gpu_use *use;
    struct process_row *processes; /* by process */
    struct tally *series;
    struct tally cells;
    struct text key;
};

/* `step` may be NO_INDEX. Measures of one step are not part of the whole capture's sums. */
static gtl_error *add(struct reducer *reducer, uint32_t process, struct naming naming,
                      uint32_t step, struct sums sums, bool is_part_of_whole)
{
    struct series_row *row = tally_find(
        reducer->series, (int64_t[]){reducer->view->file, reducer->steps->host_of[process],
                                     naming.kind, naming.key});
    CHECK_ALLOC(row);
    if (row->name == UNKNOWN) {
        row->name = naming.name;
        row->short_name = naming.short_name;
    }
    if (is_part_of_whole)
        add_sums(&row->whole, sums);
    if (step == NO_INDEX || reducer->steps->items[step].is_apart)
        return NULL;
    add_sums(&row->in_steps[reducer->classes[step]].sums, sums);
    CHECK_ALLOC(
        tally_fold(&reducer->cells,
                   &(struct cell){(int64_t)tally_index(reducer->series, row), step, sums.total}));
    return NULL;
}

static struct naming name_label(struct reducer *reducer, enum grouping grouping, size_t op)
{
    const struct label *label = op_label(reducer->view, op);
    if (grouping == BY_CATEGORY)
        return (struct naming){OF_NAME, label->category, label->category, label->category};
    /* Profilers agree only on the short names of copies and fills. */
    if (grouping == BY_SHORT_NAME || reducer->profile->ops.items[op].kind != OP_KERNEL)
        return (struct naming){OF_NAME, label->short_name, label->short_name, label->short_name};
    text_truncate(&reducer->key, 0);
    add_kernel_key(&reducer->key, profile_slice(reducer->profile, label->name));
    return (struct naming){OF_NAME,
                           pool_add(&reducer->view->profile->strings, text_slice(&reducer->key)),
                           label->name, label->short_name};
}

static gtl_error *add_ops(struct reducer *reducer, enum grouping grouping)
{
    struct view *view = reducer->view;
    const struct profile *profile = reducer->profile;
    bool is_by_code = grouping > BY_CATEGORY && !groups_host_time(grouping);
    struct naming *namings = arena_array(&view->arena, struct naming, view->labels.distinct.count);
    CHECK_ALLOC(namings);
    if (is_by_code)
        TRY(name_by_code(view, grouping, &namings));
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct process_row *process_row = &reducer->processes[reducer->steps->host_of[op->process]];
        process_row->copies += op->kind == OP_COPY;
        if (!(view->op_marks[i] & reducer->mark) ||
            (op->is_summary && profile->op_summaries.items[i].time == UNKNOWN))
            continue;
        struct sums sums = {op_count(profile, i), op_time(profile, i), 0};
        uint32_t step = reducer->steps->of_op[i];
        process_row->ops += sums.count;
        process_row->ops_outside_steps += step == NO_INDEX;
        TRY(add(reducer, op->process, (struct naming){.kind = MEASURE_TOTAL}, step, sums, true));
        if (groups_host_time(grouping))
            continue;
        struct naming *naming = &namings[is_by_code ? i : view->labels.of_op[i]];
        if (!naming->key)
            *naming = name_label(reducer, grouping, i);
        TRY(add(reducer, op->process, *naming, step, sums, true));
        string_id brief = naming->short_name;
        if (grouping == BY_KERNEL || grouping == BY_OPERATOR)
            TRY(add(reducer, op->process,
                    (struct naming){OF_SHORT_NAME, brief, grouping == BY_KERNEL ? brief : 0, brief},
                    step, sums, true));
    }
    CHECK_ALLOC(!reducer->key.failed);
    return NULL;
}

static struct naming name_call(struct reducer *reducer, string_id *keys, string_id name)
{
    if (!keys[name])
        keys[name] = pool_add(&reducer->view->profile->strings,
                              call_key(profile_slice(reducer->profile, name)));
    return (struct naming){OF_NAME, keys[name], name, name};
}

/* Summary rows belong to no process, so they are counted for the first. */
static gtl_error *add_summary_rows(struct reducer *reducer, const struct summary_row *rows,
                                   size_t count, string_id *call_keys)
{
    for (size_t i = 0; i < count; i++) {
        string_id name =
            call_keys ? rows[i].name : shown_range_name(&reducer->view->roles, rows[i].name);
        if (summary_row_is_selected(reducer->view, &rows[i]))
            TRY(add(reducer, 0,
                    call_keys ? name_call(reducer, call_keys, name)
                              : (struct naming){OF_NAME, name, name, name},
                    NO_INDEX, (struct sums){rows[i].count, max_i64(rows[i].time, 0), 0}, true));
    }
    return NULL;
}

static gtl_error *add_calls(struct reducer *reducer)
{
    const struct profile *profile = reducer->profile;
    string_id *keys =
        arena_array(&reducer->view->arena, string_id, pool_id_limit(&profile->strings));
    CHECK_ALLOC(keys);
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        if (call_is_selected(reducer->view, i))
            TRY(add(reducer, profile->threads.items[call->thread].process,
                    name_call(reducer, keys, call->name),
                    step_at(reducer->steps, call->thread, call->start),
                    (struct sums){1, call->end - call->start, 0}, true));
    }
    return add_summary_rows(reducer, profile->call_summaries.items, profile->call_summaries.count,
                            keys);
}

static gtl_error *add_ranges(struct reducer *reducer)
{
    struct view *view = reducer->view;
    const struct profile *profile = reducer->profile;
    const struct range **outer =
        arena_array(&view->arena, const struct range *, pool_id_limit(&profile->strings));
    int64_t *gpu_before = arena_array(&view->arena, int64_t, view->ownership.launch_count + 1);
    CHECK_ALLOC(outer && gpu_before);
    for (size_t i = 0; i < view->ownership.launch_count; i++) {
        uint32_t op = view->ownership.launches[i].op;
        gpu_before[i + 1] =
            gpu_before[i] + (view->op_marks[op] & OP_ON_CHOSEN_GPU ? op_time(profile, op) : 0);
    }
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range_role(&view->roles, range) != ROLE_USER_RANGE || !range_is_selected(view, i))
            continue;
        string_id name = range_name(&view->roles, range);
        struct stretch work = view->ownership.of_range[i];
        struct sums sums = {1, range->end - range->start,
                            gpu_before[work.end] - gpu_before[work.first]};
        /* A range inside one of the same name is not counted twice in a total. */
        if (is_nested_in(profile, range, outer[name]))
            sums.total = sums.gpu = 0;
        else
            outer[name] = range;
        /* A range that contains steps, such as an epoch, belongs to no step. */
        uint32_t step = step_at(reducer->steps, range->thread, range->start);
        if (step != NO_INDEX && i < reducer->steps->items[step].range &&
            range->thread == profile->ranges.items[reducer->steps->items[step].range].thread)
            step = NO_INDEX;
        TRY(add(reducer, profile->threads.items[range->thread].process,
                (struct naming){OF_NAME, name, name, name}, step, sums, true));
    }
    return add_summary_rows(reducer, profile->range_summaries.items, profile->range_summaries.count,
                            NULL);
}

static gtl_error *add_measure(struct reducer *reducer, uint32_t process, enum measure measure,
                              uint32_t step, int64_t amount)
{
    return add(reducer, process, (struct naming){.kind = measure}, step,
               (struct sums){1, amount, 0}, step == NO_INDEX);
}

static gtl_error *add_gpu_time(struct reducer *reducer, uint32_t process, uint32_t step,
                               struct gpu_time time)
{
    const int64_t amounts[] = {busy_part(time), time.idle, time.other,
                               time.compute,    time.comm, time.copy};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        TRY(add_measure(reducer, process, MEASURE_BUSY + i, step, amounts[i]));
    return NULL;
}

static gtl_error *add_times(struct reducer *reducer)
{
    for (size_t i = 0; i < reducer->use->process_gpus.count; i++) {
        const struct process_gpu *process_gpu = &reducer->use->process_gpus.items[i];
        uint32_t process = (uint32_t)process_gpu->process;
        reducer->processes[process].gpus++;
        TRY(add_measure(reducer, process, MEASURE_SPAN, NO_INDEX,
                        process_gpu->last - process_gpu->first));
        TRY(add_gpu_time(
            reducer, process, NO_INDEX,
            gpu_time_between(reducer->use, process_gpu, process_gpu->first, process_gpu->last)));
    }
    for (uint32_t i = 0; i < reducer->steps->count; i++) {
        const struct step *step = &reducer->steps->items[i];
        struct gpu_time time;
        if (!step->is_selected)
            continue;
        struct process_row *process = &reducer->processes[step->process];
        bool has_tokens = !step->is_apart && step->tokens != UNKNOWN;
        process->steps += !step->is_apart;
        process->steps_apart += step->is_apart;
        process->step_source = reducer->steps->source;
        process->step_name = step->name;
        process->tokens += has_tokens ? step->tokens : 0;
        process->steps_with_tokens += has_tokens;
        TRY(add_measure(reducer, step->process, MEASURE_STEP, i, step->end - step->start));
        if (process_gpu_time(reducer->use, step->process, step->start, step->end, &time))
            TRY(add_gpu_time(reducer, step->process, i, time));
    }
    return NULL;
}

/* A process's amount of memory is the largest on any of its GPUs. */
static gtl_error *add_level(struct reducer *reducer, uint32_t process, enum measure measure,
                            int64_t bytes)
{
    if (bytes == UNKNOWN)
        return NULL;
    struct series_row *row =
        tally_find(reducer->series, (int64_t[]){reducer->view->file, process, measure, 0});
    CHECK_ALLOC(row);
    row->whole.total = max_i64(row->whole.total, bytes);
    return NULL;
}

static gtl_error *add_memory(struct reducer *reducer)
{
    struct view *view = reducer->view;
    struct allocators allocators;
    TRY(find_allocators(view, &allocators));
    for (size_t i = 0; i < allocators.count; i++) {
        const struct allocator *allocator = &allocators.items[i];
        uint32_t process = allocator->process;
        if (allocator->device == NO_INDEX)
            continue;
        TRY(add_level(reducer, process, MEASURE_MEMORY, find_peak(view, allocator).bytes));
        if (!allocator->dump || !view_allows_device(view, allocator->device) ||
            !view_allows_process(view, process))
            continue;
        TRY(add_level(reducer, process, MEASURE_ALLOCATED, allocator->dump->allocated));
        TRY(add_level(reducer, process, MEASURE_RESERVED, allocator->dump->reserved));
    }
    return NULL;
}

static gtl_error *find_classes(struct reducer *reducer)
{
    struct view *view = reducer->view;
    const struct steps *steps = reducer->steps;
    int64_t *work = arena_array(&view->arena, int64_t, steps->count);
    CHECK_ALLOC(work &&
                (reducer->classes = arena_array(&view->arena, enum step_class, steps->count)));
    for (size_t i = 0; i < reducer->profile->ops.count; i++)
        if (steps->of_op[i] != NO_INDEX && (view->op_marks[i] & reducer->mark))
            work[steps->of_op[i]] += op_time(reducer->profile, i);
    return classify_steps(view, steps, work, reducer->processes, reducer->classes);
}

static double class_size(const struct reducer *reducer, const struct series_row *row,
                         enum step_class kind)
{
    return (double)reducer->processes[row->process].of_class[kind];
}

static double class_mean(const struct reducer *reducer, const struct series_row *row,
                         enum step_class kind)
{
    return (double)row->in_steps[kind].sums.total / fmax(class_size(reducer, row, kind), 1);
}

/* Enters `times` steps in each of which the series has the total `amount`. */
static void add_to_spread(const struct reducer *reducer, struct series_row *row,
                          enum step_class kind, int64_t amount, double times)
{
    struct step_sums *sums = &row->in_steps[kind];
    if (times <= 0)
        return;
    add_to_real_cell(&sums->squares,
                     times * pow((double)amount - class_mean(reducer, row, kind), 2));
    fold_cell(FOLD_MIN, &sums->least, amount);
    fold_cell(FOLD_MAX, &sums->most, amount);
}

/* A step in which a name does not occur counts as 0 for it. */
static gtl_error *find_spreads(struct reducer *reducer)
{
    double(*seen)[STEP_CLASS_COUNT] =
        arena_alloc(&reducer->view->arena, reducer->series->count * sizeof *seen);
    CHECK_ALLOC(seen);
    for (size_t i = 0; i < reducer->cells.count; i++) {
        const struct cell *cell = tally_row(&reducer->cells, i);
        enum step_class kind = reducer->classes[cell->step];
        add_to_spread(reducer, tally_row(reducer->series, (size_t)cell->series), kind, cell->total,
                      1);
        seen[cell->series][kind]++;
    }
    for (size_t i = 0; i < reducer->series->count; i++) {
        struct series_row *row = tally_row(reducer->series, i);
        double steps = fmax((double)reducer->processes[row->process].steps, 1);
        for (enum step_class kind = REGULAR; kind < STEP_CLASS_COUNT; kind++) {
            double size = class_size(reducer, row, kind);
            add_to_spread(reducer, row, kind, 0, size - seen[i][kind]);
            for (enum step_class other = REGULAR; other < kind; other++) {
                double apart = class_mean(reducer, row, kind) - class_mean(reducer, row, other);
                add_to_real_cell(&row->squares_between,
                                 apart * apart * size * class_size(reducer, row, other) / steps);
            }
        }
    }
    return NULL;
}

static gtl_error *add_processes(struct reducer *reducer, struct tally *processes)
{
    const struct profile *profile = reducer->profile;
    bool has_operators = false;
    for (size_t i = 0; !has_operators && i < profile->ranges.count; i++)
        has_operators = profile->ranges.items[i].kind == RANGE_OPERATOR;
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct process_row *process_row = &reducer->processes[i];
        process_row->has_operators = has_operators;
        process_row->file = reducer->view->file;
        process_row->process = (int64_t)i;
        CHECK_ALLOC(tally_find(processes, process_row));
    }
    return NULL;
}

static gtl_error *reduce(struct reducer *reducer, enum grouping grouping, struct tally *tallies)
{
    struct view *view = reducer->view;
    CHECK_ALLOC(reducer->processes =
                    arena_array(&view->arena, struct process_row, view->profile->processes.count));
    TRY(find_gpu_use(view, reducer->mark, reducer->steps->host_of, &reducer->use));
    TRY(find_classes(reducer));
    TRY(add_times(reducer));
    TRY(add_ops(reducer, grouping));
    if (groups_host_time(grouping))
        TRY(grouping == BY_CALL ? add_calls(reducer) : add_ranges(reducer));
    TRY(add_memory(reducer));
    TRY(find_spreads(reducer));
    return add_processes(reducer, &tallies[PROCESSES]);
}

static gtl_error *reduce_steps(struct view *view, enum grouping grouping, const struct steps *steps,
                               struct tally *tallies)
{
    static const struct cell folds = {.total = FOLD_SUM};
    struct tally_shape shape = SHAPE_OF(TALLY_GROUPS, folds);
    struct reducer reducer = {view,
                              view->profile,
                              groups_host_time(grouping) ? OP_IN_SCOPE : OP_SELECTED,
                              steps,
                              .series = &tallies[SERIES],
                              .cells.shape = &shape};
    gtl_error *error = reduce(&reducer, grouping, tallies);
    tally_free(&reducer.cells);
    text_free(&reducer.key);
    return error;
}

static bool has_phase(const struct steps *steps, enum phase phase)
{
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++)
        if (step->phase == phase && step->is_selected && !step->is_apart)
            return true;
    return false;
}

/* Makes a copy of the steps in which only those of one phase are selected. */
static gtl_error *select_phase(struct view *view, const struct steps *all, enum phase phase,
                               struct steps *some)
{
    *some = *all;
    CHECK_ALLOC((some->items = arena_array(&view->arena, struct step, all->count)) &&
                (some->of_op = arena_array(&view->arena, uint32_t, view->profile->ops.count)));
    for (size_t i = 0; i < all->count; i++) {
        some->items[i] = all->items[i];
        some->items[i].is_selected &= all->items[i].phase == phase;
    }
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        uint32_t step = all->of_op[i];
        some->of_op[i] = step != NO_INDEX && some->items[step].is_selected ? step : NO_INDEX;
    }
    return NULL;
}

gtl_error *reduce_series(const gtl_query *query, struct view *view, struct tally *tallies)
{
    enum grouping grouping = ((const struct side *)query->state)->grouping;
    const struct steps *steps;
    if (view->profile->is_log)
        return NULL;
    CHECK_ALLOC(view->profile->processes.count ||
                profile_process(view->profile, UNKNOWN, UNKNOWN) != NO_INDEX);
    TRY(find_steps(view, query_option(query, "per"), &steps));
    TRY(tally_step_names(view, steps, query_option(query, "per"), &tallies[STEP_NAMES]));
    TRY(reduce_steps(view, grouping, steps, tallies));
    for (size_t phase = PHASE_PREFILL; phase < PHASE_COUNT; phase++) {
        struct steps some;
        if (!has_phase(steps, phase))
            continue;
        TRY(select_phase(view, steps, phase, &some));
        TRY(reduce_steps(view, grouping, &some, tallies + phase * TALLIES_OF_PHASE));
    }
    return NULL;
}
