/*
 * This file counts the kernel and graph launches whose work the profiler lost.
 *
 * A launch rightly has no work if it failed, if it was captured into a graph, or if its work was
 * still queued when the profile ended. Most formats do not say which calls failed, so a few
 * launches without work prove nothing.
 */
#include "base/intmap.h"
#include "model/faults/evidence.h"

#define FEWEST_LOST_KERNELS 2 /* a graph is many kernels, so one is enough */
#define LAST_PART 10          /* a stream that works in the last 1/10 may have a queue left */

/* Launches after the last operation must go on this long, or half as long as all work took. */
#define LONG_SILENCE_NS 5000000
#define SHORTEST_SILENCE_NS 1000000
#define FEWEST_IN_SILENCE 8 /* launches, for the shorter silence */

enum outcome { NO_WORK, HAS_WORK, CAPTURED };

struct process_work {
    int64_t orphans;     /* work without a launch, which may belong to a launch without work */
    int64_t first_id;    /* work with a lower correlation id was launched before the profile */
    int64_t last_launch; /* its start */
    int64_t queued_from; /* later launches may have been queued when the profile ended */
    int64_t silence;     /* how long launches went on after the last operation */
    int64_t in_silence;  /* how many those are */
    struct interval gpu; /* the span of its operations */
    int64_t last_stream;
    int64_t open_captures;
    bool has_captures;
    bool has_several_streams;
};

struct search {
    const struct profile *profile;
    struct host_evidence *host;
    struct process_work *processes;
    uint8_t *outcomes; /* by call */
    index_list idle_calls;
    struct intmap streams; /* those whose last operation has been seen */
    int64_t longest_op;
    int64_t orphans; /* of no known process */
    bool has_kernels;
};

static enum call_role role_of(const struct search *search, uint32_t call)
{
    return search->host->roles[search->profile->calls.items[call].name];
}

static bool is_launch(const struct search *search, uint32_t call)
{
    return (role_of(search, call) == CALL_KERNEL_LAUNCH ||
            role_of(search, call) == CALL_GRAPH_LAUNCH) &&
           search->profile->calls.items[call].correlation != UNKNOWN;
}

static bool has_ops(const struct process_work *work)
{
    return work->gpu.start <= work->gpu.end;
}

static struct process_work *work_of(const struct search *search, uint32_t call)
{
    return &search
                ->processes[process_of_call(search->profile, &search->profile->calls.items[call])];
}

/* Lists the calls that have no work, by process and start. */
static gtl_error *list_idle_calls(struct search *search)
{
    const struct profile *profile = search->profile;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (profile->call_of_op[i] != NO_INDEX)
            search->outcomes[profile->call_of_op[i]] = HAS_WORK;
    for (size_t k = 0; k < search->host->launches.count; k++) {
        uint32_t i = search->host->launches.items[k];
        if (search->outcomes[i] == NO_WORK)
            CHECK_ALLOC(vec_push(&search->idle_calls, i));
    }
    CHECK_ALLOC(sort_calls(profile, &search->idle_calls));
    return NULL;
}

/* A capture may begin before the profile or end after it. Returns how many launches are left. */
static int64_t excuse_captured(struct search *search)
{
    const index_list *calls = &search->idle_calls;
    int64_t left = 0;
    for (size_t k = 0; k < calls->count; k++) {
        struct process_work *work = work_of(search, calls->items[k]);
        enum call_role role = role_of(search, calls->items[k]);
        int change = (role == CALL_BEGIN_CAPTURE) - (role == CALL_END_CAPTURE);
        work->has_captures |= change != 0;
        work->open_captures = max_i64(work->open_captures + change, 0);
    }
    for (size_t k = calls->count; k-- > 0;) {
        struct process_work *work = work_of(search, calls->items[k]);
        enum call_role role = role_of(search, calls->items[k]);
        int change = (role == CALL_END_CAPTURE) - (role == CALL_BEGIN_CAPTURE);
        work->open_captures = max_i64(work->open_captures + change, 0);
        if (work->open_captures)
            search->outcomes[calls->items[k]] = CAPTURED;
        else
            left += is_launch(search, calls->items[k]);
    }
    return left;
}

static void survey_launches(struct search *search)
{
    for (size_t k = 0; k < search->host->launches.count; k++) {
        uint32_t i = search->host->launches.items[k];
        const struct api_call *call = &search->profile->calls.items[i];
        struct process_work *work = work_of(search, i);
        if (!is_launch(search, i))
            continue;
        work->first_id = min_i64(work->first_id, call->correlation);
        work->last_launch = max_i64(work->last_launch, call->start);
    }
}

static void survey_ops(struct search *search)
{
    const struct profile *profile = search->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct process_work *work = &search->processes[op->process];
        work->has_several_streams |= has_ops(work) && stream_of(op) != work->last_stream;
        work->last_stream = stream_of(op);
        widen_interval(&work->gpu, op->start, op->end);
        search->longest_op = max_i64(search->longest_op, op->end - op->start);
        bool is_kernel = op->kind == OP_KERNEL || op->kind == OP_GRAPH;
        search->has_kernels |= is_kernel;
        if (!is_kernel || launch_of(profile, i))
            continue;
        if (work->first_id == INT64_MAX)
            search->orphans += profile->processes.items[op->process].pid == UNKNOWN;
        else
            work->orphans += op->correlation <= 0 || op->correlation >= work->first_id;
    }
}

/* Calls do not name their stream, so any stream that worked until the end may hold their work. */
static gtl_error *find_queues(struct search *search)
{
    const struct profile *profile = search->profile;
    for (size_t i = profile->ops.count; i-- > 0;) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct process_work *work = &search->processes[op->process];
        if (work->gpu.end - op->end > (work->gpu.end - work->gpu.start) / LAST_PART ||
            intmap_get(&search->streams, stream_of(op)) != NO_INDEX)
            continue;
        const struct api_call *launch = launch_of(profile, i);
        if (!launch && op->correlation >= work->first_id)
            continue;
        CHECK_ALLOC(intmap_set(&search->streams, stream_of(op), 0));
        work->queued_from = min_i64(work->queued_from, launch ? launch->start : -TIME_LIMIT);
    }
    return NULL;
}

/* Whether the work of a launch would have ended before the profile did. */
static bool was_due(const struct search *search, const struct process_work *work,
                    const struct api_call *launch)
{
    bool has_queue = work->queued_from != INT64_MAX;
    /* Another stream may be a little behind, or in the middle of a long kernel. */
    int64_t margin = work->has_several_streams ? search->longest_op : 0;
    if (has_queue && work->queued_from - launch->start > margin)
        return true;
    /* An export of a part of the time keeps a sync that ends after it. */
    if (!search->profile->notes.counts[NOTE_PARTIAL_EXPORT] &&
        finished_by(search->profile, &search->host->device_syncs, launch) != INT64_MAX)
        return true;
    /* A kernel that still ran at the end would explain a silence, and so would a queue. */
    int64_t backlog = has_queue ? work->gpu.end - work->queued_from : 0;
    int64_t explained = max_i64(search->longest_op, backlog);
    if (work->silence > LONG_SILENCE_NS && work->silence / 10 > explained)
        return true;
    return work->silence > max_i64(SHORTEST_SILENCE_NS, (work->gpu.end - work->gpu.start) / 2) &&
           work->silence / 5 > explained && work->in_silence >= FEWEST_IN_SILENCE;
}

/*
 * A driver call inside a runtime call is the same launch. This keeps only the outer one, which
 * then has the work of either. `calls` are by start. Returns how many are left.
 */
static size_t merge_nested(struct search *search, uint32_t *calls, size_t count,
                           uint32_t *outer_of_thread)
{
    const struct api_call *all = search->profile->calls.items;
    size_t kept = 0;
    for (size_t k = 0; k < count; k++) {
        uint32_t i = calls[k];
        uint32_t *outer = &outer_of_thread[all[i].thread];
        if (is_launch(search, i) && *outer != NO_INDEX && all[i].end <= all[*outer].end &&
            all[i].name != all[*outer].name) {
            if (search->outcomes[i] == HAS_WORK)
                search->outcomes[*outer] = HAS_WORK;
            continue;
        }
        *outer = is_launch(search, i) ? i : *outer;
        calls[kept++] = i;
    }
    return kept;
}

/* `calls` are those of one process, by start. */
static struct launch_count judge_launches(struct search *search, const uint32_t *calls,
                                          size_t count)
{
    const struct api_call *all = search->profile->calls.items;
    struct process_work *work = work_of(search, calls[0]);
    for (size_t k = count; k-- > 0 && all[calls[k]].start > work->gpu.end;)
        if (is_launch(search, calls[k]) && search->outcomes[calls[k]] == NO_WORK) {
            work->silence = work->last_launch - all[calls[k]].start;
            work->in_silence++;
        }
    struct launch_count launches = {0};
    bool has_lost_graph = false;
    /* Where captures are not recorded, launches without work just before a new graph are in it. */
    bool precedes_graph = false;
    for (size_t k = count; k-- > 0;) {
        enum call_role role = role_of(search, calls[k]);
        enum outcome outcome = search->outcomes[calls[k]];
        if (role != CALL_KERNEL_LAUNCH || outcome == HAS_WORK)
            precedes_graph = !work->has_captures && role == CALL_INSTANTIATE;
        if (!is_launch(search, calls[k]) || (precedes_graph && role == CALL_KERNEL_LAUNCH))
            continue;
        bool is_lost = outcome == NO_WORK && was_due(search, work, &all[calls[k]]);
        launches.all += outcome == HAS_WORK || is_lost;
        launches.lost += is_lost;
        has_lost_graph |= is_lost && role == CALL_GRAPH_LAUNCH;
    }
    launches.lost -= work->orphans + search->orphans;
    if (launches.lost <
        max_i64(launches.all / LEAST_LOST_SHARE, has_lost_graph ? 1 : FEWEST_LOST_KERNELS))
        launches.lost = 0;
    return launches;
}

static gtl_error *search_profile(struct search *search, struct launch_count *counts)
{
    const struct profile *profile = search->profile;
    index_list *calls = &search->host->launches;
    for (size_t i = 0; i < profile->processes.count; i++)
        search->processes[i] = (struct process_work){.first_id = INT64_MAX,
                                                     .last_launch = -TIME_LIMIT,
                                                     .queued_from = INT64_MAX,
                                                     .gpu = {TIME_LIMIT, -TIME_LIMIT}};
    TRY(list_idle_calls(search));
    if (!excuse_captured(search))
        return NULL;
    survey_launches(search);
    survey_ops(search);
    /* A profile without any kernel was made without tracing them, and `check` says that. */
    if (!search->has_kernels)
        return NULL;
    TRY(find_queues(search));

    uint32_t *outer_of_thread = arena_array(&search->host->arena, uint32_t, profile->threads.count);
    CHECK_ALLOC(outer_of_thread && sort_calls(profile, calls));
    memset(outer_of_thread, 0xff, profile->threads.count * sizeof *outer_of_thread);
    size_t count = merge_nested(search, calls->items, calls->count, outer_of_thread);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct process_work *work = work_of(search, calls->items[first]);
        while (end < count && work_of(search, calls->items[end]) == work)
            end++;
        counts[work - search->processes] =
            judge_launches(search, calls->items + first, end - first);
    }
    return NULL;
}

gtl_error *find_lost_launches(struct host_evidence *host, struct launch_count *counts)
{
    const struct profile *profile = host->profile;
    struct search search = {
        profile, host, arena_array(&host->arena, struct process_work, profile->processes.count),
        .outcomes = arena_array(&host->arena, uint8_t, profile->calls.count)};
    CHECK_ALLOC(search.processes && search.outcomes);
    gtl_error *error = search_profile(&search, counts);
    vec_free(&search.idle_calls);
    intmap_free(&search.streams);
    return error ? error : find_lost_nodes(host, counts);
}
