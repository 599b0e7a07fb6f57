#include "query/members.h"

struct tally_shape members_shape(void)
{
    static const struct run_member shape = {.file = FOLD_TEXT_KEY};
    return SHAPE_OF(TALLY_LIST, shape);
}

struct survey {
    const struct profile *profile;
    struct run_member *members; /* by process */
    uint64_t *name_hashes;      /* by string id, 0 until used; NULL if no fingerprint is wanted */
};

static uint64_t stir(uint64_t hash, int64_t value)
{
    hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* The events' hashes are added up, so that their order in the file does not matter. */
static void add_event(struct survey *survey, struct run_member *member, string_id name,
                      int64_t start, int64_t duration)
{
    member->events++;
    if (!survey->name_hashes)
        return;
    uint64_t *hash = &survey->name_hashes[name];
    if (!*hash)
        *hash = hash_bytes(profile_slice(survey->profile, name), 0);
    member->fingerprint = (int64_t)((uint64_t)member->fingerprint + stir(stir(*hash, duration), 0));
    member->timing = (int64_t)((uint64_t)member->timing + stir(stir(0, start), duration));
    member->durations |= (int64_t)((uint64_t)1 << (stir(stir(0, duration), 0) >> 58));
}

static void widen(int64_t *first, int64_t *last, int64_t start, int64_t end)
{
    *first = *first == UNKNOWN || (start != UNKNOWN && start < *first) ? start : *first;
    *last = max_i64(*last, end);
}

static gtl_error *survey_ops(struct survey *survey, const struct view *view)
{
    const struct profile *profile = survey->profile;
    struct pool gpus = {0};
    uint32_t gpu[] = {NO_INDEX, NO_INDEX};
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct run_member *member = &survey->members[op->process];
        if (gpu[0] != op->process || gpu[1] != op->device) {
            size_t known = gpus.entries.count;
            gpu[0] = op->process, gpu[1] = op->device;
            member->device = member->gpus ? member->device : device_number(profile, op->device);
            member->gpus += pool_add_value(&gpus, &gpu) > known;
        }
        if (op->is_summary) {
            add_event(survey, member, op->name, op_count(profile, i), op_time(profile, i));
            continue;
        }
        widen(&member->first, &member->last, op->start, op->end);
        widen(&member->first_id, &member->last_id, op->correlation, op->correlation);
        /* Formats name copies and fills in their own ways. */
        add_event(survey, member, op->kind == OP_KERNEL ? op->name : 0, op->start - member->first,
                  op->end - op->start);
        if (view->labels.of_op && op_label(view, i)->op_class == CLASS_COMM) {
            member->comm_kernels++;
            widen(&member->first_comm_end, &member->last_comm_end, op->end, op->end);
        }
    }
    bool has_failed = gpus.failed;
    pool_free(&gpus);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

static struct run_member *member_of_thread(const struct survey *survey, uint32_t thread)
{
    return &survey->members[survey->profile->threads.items[thread].process];
}

static void add_host_event(struct survey *survey, uint32_t thread, string_id name, int64_t start,
                           int64_t end)
{
    struct run_member *member = member_of_thread(survey, thread);
    widen(&member->first, &member->last, start, end);
    add_event(survey, member, name, start - survey->profile->first_event, end - start);
}

static void survey_host(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        add_host_event(survey, call->thread, call->name, call->start, call->end);
    }
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        add_host_event(survey, range->thread, range->name, range->start, range->end);
    }
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        add_host_event(survey, event->thread, 0, event->time, event->time);
        /* Snapshots of different ranks may have no times, and differ only in this. */
        if (profile->dumps.count)
            add_event(survey, survey->members, 0, event->allocated, event->address);
    }
}

/* Rows that state totals or counters belong to no process, so the first one takes them. */
static void survey_totals(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    for (size_t i = 0; i < profile->call_summaries.count; i++) {
        const struct summary_row *row = &profile->call_summaries.items[i];
        add_event(survey, survey->members, row->name, row->count, row->time);
    }
    for (size_t i = 0; i < profile->range_summaries.count; i++) {
        const struct summary_row *row = &profile->range_summaries.items[i];
        add_event(survey, survey->members, row->name, row->count, row->time);
    }
    for (size_t i = 0; i < profile->kernel_metrics.count; i++) {
        const struct kernel_metric *metric = &profile->kernel_metrics.items[i];
        add_event(survey, survey->members, metric->name, metric->count, real_to_cell(metric->mean));
    }
}

#define BYTES_IN(vec) ((struct slice){(const char *)(vec).items, (vec).count * sizeof *(vec).items})

uint64_t log_fingerprint(const struct profile *log)
{
    uint64_t hash = stir(log->host.id, log->origin);
    for (size_t i = 0; i < log->devices.count; i++)
        hash = hash_bytes(profile_slice(log, log->devices.items[i].uuid),
                          stir(hash, log->devices.items[i].number));
    for (const struct track *track = log->tracks.items;
         track < log->tracks.items + log->tracks.count; track++) {
        hash = hash_bytes(BYTES_IN(track->times), hash);
        for (size_t i = 0; i < track->series.count; i++)
            hash = hash_bytes(BYTES_IN(track->series.items[i].reals),
                              hash_bytes(BYTES_IN(track->series.items[i].thousandths), hash));
    }
    return hash;
}

static void survey_steps(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        int64_t step = profiler_step_number(profile, &profile->ranges.items[i]);
        if (step == UNKNOWN)
            continue;
        struct run_member *member = member_of_thread(survey, profile->ranges.items[i].thread);
        widen(&member->first_step, &member->last_step, step, step);
    }
}

static struct run_member new_member(const struct view *view, size_t index, bool is_lossy)
{
    const struct profile *profile = view->profile;
    struct process process = index < profile->processes.count
                                 ? profile->processes.items[index]
                                 : (struct process){UNKNOWN, UNKNOWN, .world_size = UNKNOWN};
    return (struct run_member){
        .file = view->file,
        .process = (int64_t)index,
        .pid = process.pid,
        .rank = process.rank,
        .world_size = process.world_size,
        .host = (int64_t)profile->host.name_hash,
        .recording = (int64_t)profile->host.recording,
        .stated_run = process.stated_run,
        .stated_window = process.stated_window,
        .is_lossy = is_lossy,
        .origin = profile->origin,
        .has_boot_clock = profile->has_boot_clock,
        .first = UNKNOWN,
        .last = UNKNOWN,
        .file_start = profile->first_event == INT64_MAX ? UNKNOWN : profile->first_event,
        .file_end = profile->last_event,
        .summed_from = profile->summed_from,
        .summed_to = profile->summed_to,
        .device = UNKNOWN,
        .first_comm_end = UNKNOWN,
        .last_comm_end = UNKNOWN,
        .first_step = UNKNOWN,
        .last_step = UNKNOWN,
        .first_id = UNKNOWN,
        .last_id = UNKNOWN,
    };
}

gtl_error *reduce_members(struct view *view, bool is_alone, struct tally *members)
{
    const struct profile *profile = view->profile;
    size_t count = max_size(profile->processes.count, 1);
    struct survey survey = {profile, arena_array(&view->arena, struct run_member, count), NULL};
    CHECK_ALLOC(survey.members);
    if (!is_alone)
        CHECK_ALLOC(survey.name_hashes =
                        arena_array(&view->arena, uint64_t, pool_id_limit(&profile->strings)));
    bool is_lossy = false;
    for (enum note_kind kind = 0; kind < NOTE_KIND_COUNT; kind++)
        is_lossy |= profile->notes.counts[kind] && note_means_loss(kind);
    for (size_t i = 0; i < count; i++)
        survey.members[i] = new_member(view, i, is_lossy);

    TRY(survey_ops(&survey, view));
    if (!profile->ops.count)
        survey_host(&survey);
    if (profile->ops.count == profile->op_summaries.count)
        survey_totals(&survey);
    if (!is_alone)
        survey_steps(&survey);
    if (!is_alone && profile->is_log)
        survey.members->fingerprint = (int64_t)log_fingerprint(profile);
    for (size_t i = 0; i < count; i++)
        CHECK_ALLOC(tally_find(members, &survey.members[i]));
    return NULL;
}
