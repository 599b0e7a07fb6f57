/*
 * This file counts the kernel and graph launches whose work the profiler lost.
 *
 * A launch rightly has no work if it failed, if it was captured into a graph, or if its work was
 * still queued when the profile ended. Most formats do not say which calls failed, so a few
 * launches without work prove nothing.
 */
#include "base/intmap.h"
#include "base/sort.h"
#include "model/faults/evidence.h"

#define LEAST_SHARE 1000      /* a loss matters from one launch in this many */
#define FEWEST_LOST_KERNELS 2 /* a graph is many kernels, so one is enough */
#define LAST_PART 10          /* a stream that works in the last 1/10 may have a queue left */
#define SILENCE_FACTOR 10     /* times the longest operation */
#define SHORTEST_SILENCE_NS 5000000

struct process_work {
    int64_t unmatched;        /* launches without work, for whatever reason */
    int64_t orphans;          /* work without a launch, which may belong to one of those */
    int64_t first_id;         /* work with a lower correlation id was launched before the profile */
    struct interval launches; /* from the first to the last, with or without work */
    int64_t queued_from;      /* later launches may have been queued when the profile ended */
    struct interval gpu;      /* the span of its operations */
    int64_t lost_graphs;
};

struct search {
    const struct profile *profile;
    struct host_evidence *host;
    struct launch_count *counts;    /* by process */
    struct process_work *processes; /* likewise */
    bool *has_work;                 /* by call */
    int64_t longest_op;
    int64_t orphans; /* of no known process */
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

static bool matters(int64_t lost, int64_t all)
{
    return lost > 0 && lost >= all / LEAST_SHARE;
}

/* Returns whether any process has enough launches without work to look closer. */
static bool count_launches(struct search *search)
{
    const struct profile *profile = search->profile;
    bool has_kernels = false;
    for (size_t i = 0; i < profile->ops.count && !has_kernels; i++)
        has_kernels = profile->ops.items[i].kind <= OP_GRAPH;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (profile->call_of_op[i] != NO_INDEX)
            search->has_work[profile->call_of_op[i]] = true;
    for (size_t i = 0; i < profile->processes.count; i++)
        search->processes[i] = (struct process_work){.first_id = INT64_MAX,
                                                     .launches = {TIME_LIMIT, -TIME_LIMIT},
                                                     .queued_from = INT64_MAX,
                                                     .gpu = {TIME_LIMIT, -TIME_LIMIT}};
    for (size_t k = 0; k < search->host->launches.count; k++) {
        uint32_t i = search->host->launches.items[k];
        const struct api_call *call = &profile->calls.items[i];
        if (!is_launch(search, i))
            continue;
        struct process_work *work = &search->processes[process_of_call(profile, call)];
        search->counts[process_of_call(profile, call)].all++;
        work->unmatched += !search->has_work[i];
        work->first_id = min_i64(work->first_id, call->correlation);
        widen(&work->launches, call->start, call->start);
    }
    /* A profile without any kernel was made without tracing them, and `check` says that. */
    for (size_t i = 0; has_kernels && i < profile->processes.count; i++)
        if (matters(search->processes[i].unmatched, search->counts[i].all))
            return true;
    return false;
}

static void survey_ops(struct search *search)
{
    const struct profile *profile = search->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct process_work *work = &search->processes[op->process];
        widen(&work->gpu, op->start, op->end);
        search->longest_op = max_i64(search->longest_op, op->end - op->start);
        if (op->kind > OP_GRAPH || timed_launch(profile, i))
            continue;
        if (!search->counts[op->process].all)
            search->orphans += profile->processes.items[op->process].pid == UNKNOWN;
        else
            work->orphans += op->correlation <= 0 || op->correlation >= work->first_id;
    }
}

/* Calls do not name their stream, so any stream that worked until the end may hold their work. */
static gtl_error *find_queues(struct search *search, struct intmap *seen)
{
    const struct profile *profile = search->profile;
    for (size_t i = profile->ops.count; i-- > 0;) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct process_work *work = &search->processes[op->process];
        if (work->gpu.end - op->end > (work->gpu.end - work->gpu.start) / LAST_PART ||
            intmap_get(seen, stream_key(op)) != NO_INDEX)
            continue;
        const struct api_call *launch = timed_launch(profile, i);
        if (!launch && op->correlation >= work->first_id)
            continue;
        CHECK_ALLOC(intmap_set(seen, stream_key(op), 0));
        work->queued_from = min_i64(work->queued_from, launch ? launch->start : -TIME_LIMIT);
    }
    return NULL;
}

/* Whether the work of a launch would have ended before the profile did. */
static bool was_due(const struct search *search, const struct api_call *launch)
{
    const struct process_work *work = &search->processes[process_of_call(search->profile, launch)];
    bool has_ops = work->gpu.start <= work->gpu.end;
    if (has_ops && work->queued_from != INT64_MAX && launch->start < work->queued_from)
        return true;
    /* An export of a part of the time keeps a sync that ends after it. */
    if (!search->profile->notes.counts[NOTE_PARTIAL_EXPORT] &&
        finished_by(search->host, launch) != INT64_MAX)
        return true;
    /* A kernel that still ran at the end would explain a short silence of the GPU. */
    int64_t silence = work->launches.end - (has_ops ? work->gpu.end : work->launches.start);
    return silence > SHORTEST_SILENCE_NS && silence / SILENCE_FACTOR > search->longest_op;
}

static bool call_before(const void *a, const void *b, const void *context)
{
    const struct profile *profile = context;
    const struct api_call *left = &profile->calls.items[*(const uint32_t *)a];
    const struct api_call *right = &profile->calls.items[*(const uint32_t *)b];
    int order = compare_i64(process_of_call(profile, left), process_of_call(profile, right));
    order = order ? order : compare_i64(left->start, right->start);
    return order ? order < 0 : left->end > right->end;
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
            search->has_work[*outer] |= search->has_work[i];
            continue;
        }
        *outer = is_launch(search, i) ? i : *outer;
        calls[kept++] = i;
    }
    return kept;
}

/* How many captures are open after the last of a process's calls. */
static int64_t captures_left_open(const struct search *search, const uint32_t *calls, size_t count,
                                  bool *has_captures)
{
    int64_t open = 0;
    for (size_t k = 0; k < count; k++) {
        enum call_role role = role_of(search, calls[k]);
        *has_captures |= role == CALL_BEGIN_CAPTURE || role == CALL_END_CAPTURE;
        open = max_i64(open + (role == CALL_BEGIN_CAPTURE) - (role == CALL_END_CAPTURE), 0);
    }
    return open;
}

/* Goes backwards through the calls of one process, since a capture may begin before the profile. */
static void judge_launches(struct search *search, uint32_t process, const uint32_t *calls,
                           size_t count)
{
    struct launch_count *launches = &search->counts[process];
    struct process_work *work = &search->processes[process];
    bool has_captures = false;
    int64_t open = captures_left_open(search, calls, count, &has_captures);
    /* Where captures are not recorded, launches without work just before a graph are in it. */
    bool precedes_graph = false;
    *launches = (struct launch_count){0, 0};
    for (size_t k = count; k-- > 0;) {
        enum call_role role = role_of(search, calls[k]);
        bool has_work = search->has_work[calls[k]];
        open = max_i64(open + (role == CALL_END_CAPTURE) - (role == CALL_BEGIN_CAPTURE), 0);
        if (role != CALL_KERNEL_LAUNCH || has_work)
            precedes_graph = !has_captures && role != CALL_KERNEL_LAUNCH;
        if (!is_launch(search, calls[k]))
            continue;
        bool is_captured = open || (precedes_graph && role == CALL_KERNEL_LAUNCH);
        bool is_lost =
            !has_work && !is_captured && was_due(search, &search->profile->calls.items[calls[k]]);
        launches->all += has_work || is_lost;
        launches->lost += is_lost;
        work->lost_graphs += is_lost && role == CALL_GRAPH_LAUNCH;
    }
    launches->lost -= work->orphans + search->orphans;
    if (!matters(launches->lost, launches->all) ||
        (launches->lost < FEWEST_LOST_KERNELS && !work->lost_graphs))
        launches->lost = 0;
}

gtl_error *find_lost_launches(struct host_evidence *host, struct launch_count *counts)
{
    const struct profile *profile = host->profile;
    struct search search = {
        profile, host, counts,
        arena_array(&host->arena, struct process_work, profile->processes.count),
        .has_work = arena_array(&host->arena, bool, profile->calls.count)};
    uint32_t *outer_of_thread = arena_array(&host->arena, uint32_t, profile->threads.count);
    CHECK_ALLOC(search.processes && search.has_work && outer_of_thread);
    if (!count_launches(&search))
        return NULL;
    survey_ops(&search);
    struct intmap streams = {0};
    gtl_error *error = find_queues(&search, &streams);
    intmap_free(&streams);
    TRY(error);

    CHECK_ALLOC(sort_vec(&host->launches, call_before, profile));
    uint32_t *calls = host->launches.items;
    memset(outer_of_thread, 0xff, profile->threads.count * sizeof *outer_of_thread);
    size_t count = merge_nested(&search, calls, host->launches.count, outer_of_thread);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t process = process_of_call(profile, &profile->calls.items[calls[first]]);
        while (end < count &&
               process_of_call(profile, &profile->calls.items[calls[end]]) == process)
            end++;
        judge_launches(&search, process, calls + first, end - first);
    }
    return NULL;
}
