/*
 * This file groups a side's processes into samples, one for each window (see query/runs.h), which
 * `diff` calls a run.
 */
#include "commands/diff/diff.h"

static const struct process_row *process_at(const struct query_results *results, size_t index)
{
    return tally_row(&results->tallies[PROCESSES], index);
}

static void add_process(struct program_runs *runs, struct program_run *run,
                        const struct process_row *process)
{
    run->gpus += process->gpus;
    runs->has_copies |= process->copies > 0;
    runs->has_operators |= process->has_operators != 0;
    run->step_source = runs->step_source;
    runs->ops_outside_steps += process->ops_outside_steps;
    if (!steps_count(process, run)) {
        runs->has_other_steps |= process->steps && process->ops;
        return;
    }
    run->steps += process->steps;
    run->stepping++;
    runs->step_name = runs->step_name ? runs->step_name : process->step_name;
    runs->has_step_apart |= process->steps_apart > 0;
    runs->tokens += (double)process->tokens;
    runs->steps_with_tokens += (double)process->steps_with_tokens;
}

gtl_error *find_runs(const struct query_results *results, struct arena *arena,
                     struct program_runs *runs)
{
    size_t count = results->tallies[PROCESSES].count;
    size_t names = pool_id_limit(&results->reduction->strings);
    bool *file_has_work = arena_array(arena, bool, names);
    uint32_t *of_window = arena_array(arena, uint32_t, results->runs->window_count); /* plus one */
    *runs = (struct program_runs){.items = arena_array(arena, struct program_run, count),
                                  .of_process = arena_array(arena, uint32_t, count),
                                  .first_process = arena_array(arena, uint32_t, names)};
    CHECK_ALLOC(file_has_work && of_window && runs->items && runs->of_process &&
                runs->first_process);
    bool has_work = false;
    for (uint32_t i = (uint32_t)count; i--;) {
        runs->first_process[process_at(results, i)->file] = i;
        file_has_work[process_at(results, i)->file] |= process_at(results, i)->ops > 0;
        has_work |= process_at(results, i)->ops > 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct process_row *process = process_at(results, i);
        uint32_t window = window_index(results->runs, process->file, process->process);
        runs->of_process[i] = NO_INDEX;
        if (window == NO_INDEX || (has_work && !file_has_work[process->file]))
            continue;
        if (!of_window[window]) {
            runs->items[runs->count].window = &results->runs->windows[window];
            of_window[window] = (uint32_t)++runs->count;
        }
        runs->of_process[i] = of_window[window] - 1;
        runs->items[runs->of_process[i]].ops += process->ops;
        if (process->steps && (process->ops || !has_work))
            runs->step_source = surer_source(runs->step_source, process->step_source);
    }
    for (size_t i = 0; i < count; i++)
        if (runs->of_process[i] != NO_INDEX)
            add_process(runs, &runs->items[runs->of_process[i]], process_at(results, i));
    return NULL;
}

bool have_same_ranks(const struct rank_set *a, const struct rank_set *b)
{
    return !a->count || !b->count ||
           (a->count == b->count && !memcmp(a->items, b->items, a->count * sizeof *a->items));
}

gtl_error *list_side_ranks(const struct program_runs *runs, const struct selection *selection,
                           struct arena *arena, struct side *side)
{
    for (const struct program_run *run = runs->items; run < runs->items + runs->count; run++) {
        struct rank_set ranks = {arena_array(arena, int64_t, run->window->rank_count), 0};
        CHECK_ALLOC(ranks.items);
        for (size_t i = 0; i < run->window->rank_count; i++)
            if (selection_allows_number(selection, SELECT_RANK, run->window->ranks[i]))
                ranks.items[ranks.count++] = run->window->ranks[i];
        if (!side->ranks.count)
            side->ranks = ranks;
        else if (!have_same_ranks(&side->ranks, &ranks))
            side->other_ranks = ranks;
    }
    return NULL;
}
