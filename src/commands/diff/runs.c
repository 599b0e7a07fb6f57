/*
 * This file groups a side's files into runs. The nth file of each rank is in the nth run. A file
 * without a rank is a run of its own, unless it overlaps another in time or shares its recording.
 */
#include "base/files.h"
#include "base/sort.h"
#include "commands/diff/diff.h"

struct file {
    const char *name;
    string_id recording;            /* its folder, in a pool of those; 0 for other profiles */
    const struct process_row *lead; /* the lowest rank, preferring processes with GPU work */
    int64_t ops;
};

static bool leads(const struct process_row *process_row, const struct process_row *other)
{
    if (!process_row->ops != !other->ops)
        return process_row->ops;
    return (uint64_t)process_row->rank < (uint64_t)other->rank;
}

static bool file_before(const void *a, const void *b, const void *context)
{
    const struct file *left = a;
    const struct file *right = b;
    (void)context;
    if (left->lead->rank != right->lead->rank)
        return left->lead->rank < right->lead->rank;
    if (left->lead->rank == UNKNOWN && left->recording != right->recording)
        return left->recording < right->recording;
    if (left->lead->rank == UNKNOWN && left->lead->first != right->lead->first)
        return left->lead->first < right->lead->first;
    return strverscmp(left->name, right->name) < 0;
}

static size_t list_files(const struct query_results *results, struct file *files,
                         struct program_runs *runs)
{
    const struct tally *processes = &results->tallies[PROCESSES];
    size_t count = 0;
    bool has_work = false;
    for (uint32_t i = 0; i < processes->count; i++) {
        const struct process_row *process_row = tally_row(processes, i);
        if (!count || files[count - 1].lead->file != process_row->file) {
            files[count++] = (struct file){reduction_text(results->reduction, process_row->file), 0,
                                           process_row, 0};
            runs->first_process[process_row->file] = i;
        }
        if (leads(process_row, files[count - 1].lead))
            files[count - 1].lead = process_row;
        files[count - 1].ops += process_row->ops;
        has_work |= process_row->ops > 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (files[i].ops || !has_work)
            files[kept++] = files[i];
    return kept;
}

static gtl_error *find_recordings(const struct query_results *results, struct arena *arena,
                                  struct file *files, size_t count)
{
    const struct pool *names = &results->reduction->strings;
    string_id *folder_by_name = arena_array(arena, string_id, pool_id_limit(names));
    CHECK_ALLOC(folder_by_name);
    struct pool folders = {0};
    for (size_t i = 0; i < results->file_count; i++)
        folder_by_name[pool_find(names, slice_of(results->files[i].name))] =
            pool_add(&folders, folder_of(results->files[i].path));
    for (size_t i = 0; i < count; i++)
        files[i].recording = files[i].lead->is_recorded ? folder_by_name[files[i].lead->file] : 0;
    bool has_failed = folders.failed;
    pool_free(&folders);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

static bool ran_together(const struct file *earlier, const struct file *later)
{
    if (earlier->recording || later->recording)
        return earlier->recording == later->recording;
    return earlier->lead->first >= EARLIEST_WALL_CLOCK &&
           later->lead->first < earlier->lead->last && earlier->lead->pid != later->lead->pid;
}

static void assign_files(const struct file *files, size_t count, struct program_runs *runs)
{
    size_t first_ranked = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        const struct process_row *previous = i ? files[i - 1].lead : NULL;
        const struct process_row *lead = files[i].lead;
        if (lead->rank == UNKNOWN) {
            run += previous && !ran_together(&files[i - 1], &files[i]);
            first_ranked = run + 1;
        } else {
            run = previous && previous->rank == lead->rank ? run + 1 : first_ranked;
        }
        runs->of_file[lead->file] = (uint32_t)run;
        runs->count = max_size(runs->count, run + 1);
    }
}

gtl_error *find_runs(const struct query_results *results, struct arena *arena,
                     struct program_runs *runs)
{
    const struct tally *processes = &results->tallies[PROCESSES];
    size_t names = pool_id_limit(&results->reduction->strings);
    struct file *files = arena_array(arena, struct file, processes->count);
    *runs = (struct program_runs){.items = arena_array(arena, struct program_run, processes->count),
                                  .of_file = arena_array(arena, uint32_t, names),
                                  .first_process = arena_array(arena, uint32_t, names)};
    CHECK_ALLOC(files && runs->items && runs->of_file && runs->first_process);
    memset(runs->of_file, 0xff, names * sizeof *runs->of_file);
    size_t count = list_files(results, files, runs);
    TRY(find_recordings(results, arena, files, count));
    CHECK_ALLOC(sort_items(files, count, sizeof *files, file_before, NULL));
    assign_files(files, count, runs);

    for (size_t i = 0; i < count; i++)
        runs->items[runs->of_file[files[i].lead->file]].ops += files[i].ops;
    for (size_t i = 0; i < processes->count; i++) {
        const struct process_row *process_row = tally_row(processes, i);
        if (runs->of_file[process_row->file] == NO_INDEX)
            continue;
        struct program_run *run = &runs->items[runs->of_file[process_row->file]];
        run->gpus += process_row->gpus;
        run->steps += steps_count(process_row, run) ? process_row->steps : 0;
        runs->has_step_apart |= steps_count(process_row, run) && process_row->steps_apart;
        run->stepping += steps_count(process_row, run);
        runs->ops_outside_steps += process_row->ops_outside_steps;
    }
    return NULL;
}
