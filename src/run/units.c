/* This file reads the plan's units in parallel, reduces them, and merges the results in order. */
#include <stdlib.h>

#include "base/files.h"
#include "base/pipeline.h"
#include "query/empty_selection.h"
#include "run/log_options.h"

/* One unit on its way from its file to the merged reduction. */
struct job {
    gtl_run *run;
    const struct input_file *file;
    uint64_t bytes_reported;
    struct profile profile;
    struct view view;
    bool has_view;
    bool is_all; /* no other reduction will be merged with this one */
    struct reduction reduction;
    gtl_error *failure; /* an error that leaves the file out, but does not end the run */
};

gtl_error *run_advance(gtl_run *run, uint64_t bytes)
{
    TRY(check_memory());
    if (!run->progress)
        return NULL;
    pthread_mutex_lock(&run->progress_lock);
    run->bytes_done += bytes;
    bool goes_on = run->progress(run->progress_context, run->bytes_done, run->bytes_total);
    pthread_mutex_unlock(&run->progress_lock);
    return goes_on ? NULL : error_new(GTL_ERROR_CANCELLED, "cancelled");
}

static gtl_error *advance(void *context, uint64_t bytes)
{
    struct job *job = context;
    bytes = min_size(bytes, (uint64_t)job->file->status.st_size - job->bytes_reported);
    job->bytes_reported += bytes;
    return run_advance(job->run, bytes);
}

/* Threads are shared out by file size, so one large file among small ones gets them all. */
static size_t threads_for(const gtl_run *run, const struct input_file *file)
{
    double share = (double)file->status.st_size / (double)max_size(run->plan.total_bytes, 1);
    return max_size((size_t)lround(share * (double)run->threads), 1);
}

static gtl_error *read_unit(struct job *job, unsigned parts, size_t threads)
{
    const struct input_file *file = job->file;
    /* A profile that captures or counters are added to cannot be shared with the cache. */
    struct read_options options = job->run->read_options;
    options.cache = file->capture_files || job->run->counters.kernels.count ? NULL : options.cache;
    struct read_request request = {.path = file->path,
                                   .companions = file->next_companion,
                                   .options = &options,
                                   .parts = parts,
                                   .threads = threads,
                                   .advance = advance,
                                   .context = job};
    gtl_error *error = read_profile(file->format, &request, &job->profile);
    if (!error)
        return advance(job, UINT64_MAX);
    enum gtl_error_kind kind = gtl_error_get_kind(error);
    if ((file->is_named && !job->run->judges_files) ||
        (kind != GTL_ERROR_FAILED && kind != GTL_ERROR_FORMAT))
        return error_at(file->as_given, error);
    profile_free(&job->profile);
    note_refusal(&job->profile.notes, error);
    job->failure = error_at(file->as_given, error);
    return advance(job, UINT64_MAX);
}

static gtl_error *check_in(void *run, uint64_t bytes)
{
    (void)bytes;
    return run_advance(run, 0);
}

gtl_error *read_apart(gtl_run *run, const struct input_file *file, unsigned parts,
                      struct profile *profile)
{
    struct read_request request = {.path = file->path,
                                   .companions = file->next_companion,
                                   .options = &run->read_options,
                                   .parts = parts,
                                   .threads = run->threads,
                                   .advance = check_in,
                                   .context = run};
    return read_profile(file->format, &request, profile);
}

static bool asks_about_gpu_work(const gtl_run *run)
{
    for (size_t i = 0; i < run->asked.count; i++)
        if (run->asked.items[i].query->subject <= SUBJECT_COPIES)
            return true;
    return false;
}

/* Commands that judge files give each its own row, even a copy. */
static bool seeks_repeats(const gtl_run *run)
{
    return run->plan.units.count > 1 && (!run->judges_files || run->needs & NEED_RUNS);
}

static gtl_error *reduce_identity(struct job *job)
{
    job->reduction.clock = profile_clock(&job->profile);
    TRY(tally_graph_file(job->run, &job->view, &job->reduction.tallies.items[GRAPH_FILES_TALLY]));
    if (!seeks_repeats(job->run) && !(job->run->needs & NEED_RUNS))
        return NULL;
    return reduce_members(&job->view, !seeks_repeats(job->run),
                          &job->reduction.tallies.items[MEMBERS_TALLY]);
}

static bool may_hide_work(const struct notes *notes)
{
    for (enum note_kind kind = 0; kind < NOTE_KIND_COUNT; kind++)
        if (notes->counts[kind] && note_may_hide_work(kind))
            return true;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as subqueries nest */
static gtl_error *finish_early(gtl_query *query, struct reduction *reduction)
{
    for (size_t i = 0; i < query->subqueries.count; i++)
        TRY(finish_early(query->subqueries.items[i], reduction));
    query->is_finished = true;
    return query->finish(query,
                         &(struct query_results){reduction, .tallies = reduction->tallies.items +
                                                                       query->first_tally});
}

/* The tallies of a query's subqueries lie just before its own. */
static gtl_error *finish_and_free(struct job *job, gtl_query *query)
{
    const gtl_query *first = query;
    while (first->subqueries.count)
        first = first->subqueries.items[0];
    struct tally *tallies = job->reduction.tallies.items;
    size_t end = query->first_tally + query->shapes.count;
    for (size_t i = first->first_tally; i < end; i++)
        TRY(tally_settle(&tallies[i]));
    struct reduction reduction = job->reduction;
    reduction.strings = job->profile.strings;
    TRY(finish_early(query, &reduction));
    for (size_t i = first->first_tally; i < end; i++)
        tally_free(&tallies[i]);
    return NULL;
}

static gtl_error *reduce_query(struct job *job, size_t index)
{
    const gtl_run *run = job->run;
    gtl_query *query = run->queries.items[index];
    unsigned later_needs = 0;
    for (size_t i = index + 1; i < run->queries.count; i++)
        later_needs |= run->queries.items[i]->needs;
    if (query->reduce && !query->is_finished && !query_lacks_timeline(query, &job->view))
        TRY(query->reduce(query, &job->view, job->reduction.tallies.items + query->first_tally));
    view_end_query(&job->view, later_needs);
    return job->is_all && query->may_finish_early && !query->is_finished
               ? finish_and_free(job, query)
               : NULL;
}

static gtl_error *reduce_view(struct job *job)
{
    const gtl_run *run = job->run;
    struct tally *tallies = job->reduction.tallies.items;
    for (const struct asked *asked = run->asked.items; asked < run->asked.items + run->asked.count;
         asked++)
        TRY(take_census(&job->view, asked->query, &tallies[asked->census]));
    for (size_t i = 0; i < run->queries.count; i++)
        TRY(reduce_query(job, i));
    TRY(tally_traced_gpus(run, &job->profile, &tallies[TRACED_GPUS_TALLY]));
    TRY(reduce_identity(job));
    job->reduction.files_read = 1;
    job->reduction.total_weight = job->profile.total_weight;
    if (asks_about_gpu_work(run) && !job->profile.ops.count &&
        !may_hide_work(&job->profile.notes) &&
        !(job->profile.is_log && run->needs & NEED_LOG_UNITS))
        notes_count(&job->profile.notes, NOTE_NO_GPU_WORK, 1);
    return reduction_settle(&job->reduction);
}

/* The reduction refers to the profile's strings, and takes them over. */
static gtl_error *retire_profile(struct job *job)
{
    struct profile *profile = &job->profile;
    TRY(tally_notes(&job->reduction.tallies.items[NOTES_TALLY], &profile->strings, job->file->name,
                    &profile->notes));
    CHECK_ALLOC(!profile->strings.failed);
    job->reduction.strings = profile->strings;
    profile->strings = (struct pool){0};
    view_free(&job->view);
    job->has_view = false;
    profile_free(profile);
    return NULL;
}

static gtl_error *build_view(struct job *job)
{
    gtl_run *run = job->run;
    TRY(leave_out_traced_ranges(run, job->file, &job->profile));
    struct view_setup setup = {job->file->name,
                               folder_of(job->file->path),
                               &run->logs,
                               run->needs,
                               &run->selection,
                               &run->rules,
                               run->has_clock ? &run->clock : NULL};
    return error_at(job->file->as_given, view_build(&job->view, &job->profile, &setup));
}

/* Frames are most of a trace, so they are read for --range only once no other range matches. */
static gtl_error *read_and_view(struct job *job, unsigned parts, size_t threads)
{
    TRY(read_unit(job, parts, threads));
    if (job->failure)
        return NULL;
    TRY(copy_graph_captures(job->run, job->file, parts, &job->profile));
    TRY(join_counters(job->run, &job->profile,
                      &job->reduction.tallies.items[JOINED_COUNTERS_TALLY]));
    TRY(build_view(job));
    if (!job->view.lacks_frames)
        return NULL;
    view_free(&job->view);
    profile_free(&job->profile);
    return read_and_view(job, parts | PART_FRAMES, threads);
}

static gtl_error *reduce_unit(struct job *job, size_t threads)
{
    gtl_run *run = job->run;
    unsigned parts = run->needs;
    if (parts & NEED_TIME_ZERO && !run->has_clock)
        parts |= PART_FIRST_EVENT;
    TRY(reduction_init(&job->reduction, run->shapes.items, run->shapes.count));
    if (job->file->repeats) {
        notes_add(&job->profile.notes, NOTE_DERIVED, 1,
                  job->file->repeats_several ? "%s and others hold the same events"
                                             : "%s holds the same events",
                  job->file->repeats->name);
        TRY(advance(job, UINT64_MAX));
        return retire_profile(job);
    }
    TRY(read_and_view(job, parts, threads));
    if (job->failure)
        return retire_profile(job);
    job->has_view = true;
    TRY(reduce_view(job));
    return run->has_listing ? NULL : retire_profile(job);
}

static void job_free(struct job *job)
{
    view_free(&job->view);
    profile_free(&job->profile);
    reduction_free(&job->reduction);
    gtl_error_destroy(job->failure);
    *job = (struct job){0};
}

struct pass {
    gtl_run *run;
    struct reduction *merged;
    const gtl_query *query; /* these two are for a revisit */
    const struct pool *names;
    struct job *jobs;
    size_t window;
};

static struct job *start_job(struct pass *pass, size_t unit)
{
    struct job *job = &pass->jobs[unit % pass->window];
    *job = (struct job){.run = pass->run, .file = pass->run->plan.units.items[unit]};
    return job;
}

static gtl_error *produce_reduction(void *context, size_t unit)
{
    struct job *job = start_job(context, unit);
    job->is_all = job->run->plan.units.count == 1 && !job->run->merged.files_read;
    return reduce_unit(job, threads_for(job->run, job->file));
}

static gtl_error *merge_reduction(void *context, size_t unit)
{
    struct pass *pass = context;
    gtl_run *run = pass->run;
    struct job *job = &pass->jobs[unit % pass->window];
    if (job->has_view) {
        memcpy(job->view.ranges_before, run->ranges_listed, sizeof run->ranges_listed);
        for (size_t i = 0; i < job->profile.ranges.count && !range_is_copy(&job->profile, i); i++)
            run->ranges_listed[job->profile.ranges.items[i].kind == RANGE_FRAME]++;
        for (size_t i = 0; i < run->queries.count; i++)
            if (run->queries.items[i]->list &&
                !query_lacks_timeline(run->queries.items[i], &job->view))
                TRY(run->queries.items[i]->list(run->queries.items[i], &job->view));
        TRY(retire_profile(job));
    }
    TRY(reduction_merge(pass->merged, &job->reduction));
    if (!run->first_failure) {
        run->first_failure = job->failure;
        job->failure = NULL;
    }
    job_free(job);
    return NULL;
}

static gtl_error *produce_survey(void *context, size_t unit)
{
    struct job *job = start_job(context, unit);
    const gtl_run *run = job->run;
    size_t threads = threads_for(run, job->file);
    TRY(reduction_init(&job->reduction, run->shapes.items, MEMBERS_TALLY + 1));
    TRY(read_unit(job, PART_FIRST_EVENT | PART_OPS | (run->surveys_calls ? PART_CALLS : 0),
                  threads));
    /* A file without GPU work is known by its other events. */
    if (!job->failure && !job->profile.ops.count) {
        profile_free(&job->profile);
        TRY(read_unit(job, PART_FIRST_EVENT | run->needs, threads));
    }
    if (job->failure)
        return NULL;
    struct view_setup setup = {job->file->name, .selection = &run->selection};
    TRY(view_build(&job->view, &job->profile, &setup));
    TRY(reduce_identity(job));
    return retire_profile(job);
}

static gtl_error *produce_revisit(void *context, size_t unit)
{
    const struct pass *pass = context;
    struct job *job = start_job(context, unit);
    gtl_run *run = job->run;
    TRY(reduction_init(&job->reduction, run->shapes.items, run->shapes.count));
    if (!pool_find(pass->names, slice_of(job->file->name)))
        return advance(job, UINT64_MAX);
    TRY(read_and_view(job, run->needs, max_size(run->threads / pass->names->entries.count, 1)));
    if (job->failure)
        return error_failed("%s", gtl_error_message(job->failure));
    TRY(pass->query->revisit(pass->query, &job->view,
                             job->reduction.tallies.items + pass->query->first_tally));
    notes_free(&job->profile.notes);
    return retire_profile(job);
}

static gtl_error *merge_job(void *context, size_t unit)
{
    struct pass *pass = context;
    struct job *job = &pass->jobs[unit % pass->window];
    TRY(reduction_merge(pass->merged, &job->reduction));
    job_free(job);
    return NULL;
}

typedef gtl_error *pass_fn(void *context, size_t unit);

static gtl_error *run_pass(struct pass pass, pass_fn *produce, pass_fn *consume)
{
    gtl_run *run = pass.run;
    run->bytes_total += run->plan.total_bytes;
    /* A listing keeps each whole profile until it is merged, so fewer may be in flight. */
    pass.window = run->threads * (run->has_listing ? 1 : 4);
    pass.window = max_size(min_size(pass.window, run->plan.units.count), 1);
    CHECK_ALLOC(pass.jobs = calloc(pass.window, sizeof *pass.jobs));
    gtl_error *error =
        pipeline_run(&(struct pipeline){&pass, run->plan.units.count, run->threads, pass.window,
                                        .produce = produce, .consume = consume});
    for (size_t i = 0; i < pass.window; i++)
        job_free(&pass.jobs[i]);
    free(pass.jobs);
    return error;
}

static bool can_start_again(const gtl_run *run)
{
    for (size_t i = 0; i < run->queries.count; i++)
        if (run->queries.items[i]->list && !run->queries.items[i]->restart)
            return false;
    return true;
}

/* Listings and time windows need time zero, and the repeats, before the first file is analysed. */
static gtl_error *survey_first(gtl_run *run)
{
    if ((!(run->needs & NEED_TIME_ZERO) && can_start_again(run)) || run->plan.units.count == 1 ||
        run->has_clock)
        return NULL;
    struct reduction survey;
    bool has_news = false;
    gtl_error *error = reduction_init(&survey, run->shapes.items, MEMBERS_TALLY + 1);
    if (!error)
        error = run_pass((struct pass){run, .merged = &survey}, produce_survey, merge_job);
    /* Calls take long to read, so captures are sought only once some file has replays. */
    if (!error && survey.tallies.items[GRAPH_FILES_TALLY].count && !run->surveys_calls) {
        reduction_free(&survey);
        run->surveys_calls = true;
        return survey_first(run);
    }
    if (!error)
        error = find_repeats(run, &survey, &has_news);
    if (!error)
        error = find_capture_files(run, &survey, &has_news);
    run->clock = survey.clock;
    run->has_clock = run->knows_repeats = true;
    reduction_free(&survey);
    return error;
}

gtl_error *run_all_units(gtl_run *run)
{
    TRY(survey_first(run));
    return run_pass((struct pass){run, .merged = &run->merged}, produce_reduction, merge_reduction);
}

gtl_error *revisit_units(void *context, const gtl_query *query, const struct pool *names)
{
    gtl_run *run = context;
    return run_pass((struct pass){run, &run->merged, query, .names = names}, produce_revisit,
                    merge_job);
}

gtl_error *settle_identity(gtl_run *run)
{
    struct reduction *merged = &run->merged;
    bool has_news = false;
    if (seeks_repeats(run) && !run->knows_repeats)
        TRY(find_repeats(run, merged, &has_news));
    TRY(find_capture_files(run, merged, &has_news));
    if (has_news && !run->judges_files) {
        reduction_free(merged);
        TRY(reduction_init(merged, run->shapes.items, run->shapes.count));
        memset(run->ranges_listed, 0, sizeof run->ranges_listed);
        for (size_t i = 0; i < run->queries.count; i++)
            if (run->queries.items[i]->restart)
                run->queries.items[i]->restart(run->queries.items[i]);
        TRY(run_all_units(run));
    }
    if (!(run->needs & NEED_RUNS))
        return NULL;
    bool *is_left_out = arena_array(&run->arena, bool, pool_id_limit(&merged->strings));
    CHECK_ALLOC(is_left_out);
    for (size_t i = 0; i < run->plan.files.count; i++) {
        const struct input_file *file = &run->plan.files.items[i];
        is_left_out[pool_find(&merged->strings, slice_of(file->name))] =
            file->repeats || file->is_log;
    }
    return group_into_runs(merged, &merged->tallies.items[MEMBERS_TALLY], is_left_out, &run->arena,
                           &run->runs);
}

gtl_error *run_one_unit(gtl_run *run, size_t unit, struct reduction *reduction)
{
    struct job job = {.run = run, .file = run->plan.units.items[unit]};
    run->bytes_total += (uint64_t)job.file->status.st_size;
    TRY(survey_first(run));
    gtl_error *error = reduce_unit(&job, run->threads);
    *reduction = job.reduction;
    job.reduction = (struct reduction){0};
    job_free(&job);
    return error;
}
