/*
 * This file counts the launches of graphs of whose work the profiler lost only a part.
 *
 * No profiler says how many nodes a graph has, and a small graph may repeat the kernels of a large
 * one. So a launch with only some of a neighbour's work proves nothing by itself. The proof is that
 * the GPU, though it had work to do, seems idle for just as long as the missing work takes.
 */
#include "base/intmap.h"
#include "model/faults/evidence.h"

#define SHORTEST_LOSS_NS 100000 /* shorter pauses are common in sound profiles */
#define NEIGHBOURS 16           /* launches on each side, among which the whole graph is sought */
#define FEWEST_WHOLE 2          /* launches, to know a graph's work */

struct replay {
    uint64_t signature; /* of its process and its work, in any order */
    int64_t time;       /* the sum of its durations */
    int64_t idle;       /* before, within and after it, while the GPU had work to do */
    uint32_t count;
    uint32_t last_op;
    uint32_t kind;
    bool is_last; /* of its process, so that the profile's end may have cut it */
};

/* The replays that have the same work. */
struct replay_kind {
    int64_t count;
    int64_t least_time, least_idle;
    bool is_tried;
};

struct node_search {
    struct host_evidence *host;
    VEC(struct replay) replays; /* by their first operation */
    VEC(struct replay_kind) kinds;
    struct intmap kind_of_signature;
    uint32_t *replay_of_call; /* plus one */
    uint32_t *earlier_op;     /* by operation: the one before it in its replay, or NO_INDEX */
};

static int64_t node_key(const struct gpu_op *op)
{
    return (int64_t)((uint64_t)op->name << 31 ^ op->config);
}

/* These are added up, so they must not be linear in the key. */
static uint64_t hash_of_node(const struct gpu_op *op)
{
    uint64_t mixed = ((uint64_t)node_key(op) ^ (uint64_t)op->process << 52) * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
}

static struct replay *replay_of(const struct node_search *search, uint32_t op)
{
    uint32_t call = search->host->profile->call_of_op[op];
    uint32_t id = call == NO_INDEX ? 0 : search->replay_of_call[call];
    return id ? &search->replays.items[id - 1] : NULL;
}

static gtl_error *gather_replays(struct node_search *search)
{
    const struct profile *profile = search->host->profile;
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct api_call *launch = launch_of(profile, i);
        if (!launch || op->kind == OP_GRAPH ||
            search->host->roles[launch->name] != CALL_GRAPH_LAUNCH)
            continue;
        if (!replay_of(search, i)) {
            CHECK_ALLOC(vec_push(&search->replays, (struct replay){.last_op = NO_INDEX}));
            search->replay_of_call[profile->call_of_op[i]] = (uint32_t)search->replays.count;
        }
        struct replay *replay = replay_of(search, i);
        replay->signature += hash_of_node(op);
        replay->time = min_i64(replay->time + min_i64(op->end - op->start, DAY_NS), DAY_NS);
        replay->count++;
        search->earlier_op[i] = replay->last_op;
        replay->last_op = i;
    }
    return NULL;
}

/* How long the host waited for `launch` within `gap`. */
static int64_t time_blocked(const struct host_evidence *host, const struct api_call *launch,
                            struct interval gap)
{
    const struct api_call *syncs[] = {next_sync(host->profile, &host->device_syncs, launch),
                                      next_sync(host->profile, &host->stream_syncs, launch)};
    int64_t longest = 0;
    for (size_t i = 0; i < COUNT_OF(syncs); i++)
        if (syncs[i])
            longest = max_i64(longest, min_i64(syncs[i]->end, gap.end) -
                                           max_i64(syncs[i]->start, gap.start));
    return longest;
}

/* A gap between two replays counts for both, as either may have lost the work in it. */
static void add_gap(struct node_search *search, uint32_t before, uint32_t after)
{
    const struct profile *profile = search->host->profile;
    struct interval gap = {profile->ops.items[before].end, profile->ops.items[after].start};
    struct replay *ending = replay_of(search, before);
    struct replay *starting = replay_of(search, after);
    const struct api_call *launch = launch_of(profile, after);
    int64_t queued = launch ? max_i64(gap.end - max_i64(gap.start, launch->end), 0) : 0;
    if (starting)
        starting->idle += queued;
    if (ending && ending != starting)
        ending->idle +=
            max_i64(queued, time_blocked(search->host, launch_of(profile, before), gap));
}

static gtl_error *measure_idle_time(struct node_search *search)
{
    const struct profile *profile = search->host->profile;
    const struct gpu_op *ops = profile->ops.items;
    /* By process: the operation that has ended last so far, plus one. */
    uint32_t *latest = arena_array(&search->host->arena, uint32_t, profile->processes.count);
    CHECK_ALLOC(latest);
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        uint32_t *last = &latest[ops[i].process];
        if (*last && ops[*last - 1].end < ops[i].start)
            add_gap(search, *last - 1, i);
        *last = !*last || ops[i].end >= ops[*last - 1].end ? i + 1 : *last;
    }
    for (size_t i = 0; i < profile->processes.count; i++)
        if (latest[i] && replay_of(search, latest[i] - 1))
            replay_of(search, latest[i] - 1)->is_last = true;
    return NULL;
}

static gtl_error *gather_kinds(struct node_search *search)
{
    for (size_t i = 0; i < search->replays.count; i++) {
        struct replay *replay = &search->replays.items[i];
        int64_t key = (int64_t)(replay->signature >> 1);
        replay->kind = intmap_get(&search->kind_of_signature, key);
        if (replay->kind == NO_INDEX) {
            replay->kind = (uint32_t)search->kinds.count;
            CHECK_ALLOC(intmap_set(&search->kind_of_signature, key, replay->kind) &&
                        vec_push(&search->kinds, (struct replay_kind){0, DAY_NS, DAY_NS, false}));
        }
        struct replay_kind *kind = &search->kinds.items[replay->kind];
        if (replay->is_last)
            continue;
        kind->count++;
        kind->least_time = min_i64(kind->least_time, replay->time);
        kind->least_idle = min_i64(kind->least_idle, replay->idle);
    }
    return NULL;
}

/* Every launch of the part must show the pause; a small graph's do so only now and then. */
static bool pause_fits(const struct replay_kind *part, const struct replay_kind *whole)
{
    int64_t missing = whole->least_time - part->least_time;
    int64_t pause = part->least_idle - whole->least_idle;
    return whole->count >= FEWEST_WHOLE && missing >= SHORTEST_LOSS_NS &&
           4 * pause >= 3 * missing && 2 * pause <= 3 * missing;
}

static gtl_error *is_part_of(const struct node_search *search, const struct replay *part,
                             const struct replay *whole, bool *is_part)
{
    const struct gpu_op *ops = search->host->profile->ops.items;
    struct intmap left = {0}; /* by node: how many of the whole's are still unpaired */
    bool has_room = true;
    for (uint32_t i = whole->last_op; has_room && i != NO_INDEX; i = search->earlier_op[i]) {
        uint32_t count = intmap_get(&left, node_key(&ops[i]));
        has_room = intmap_set(&left, node_key(&ops[i]), count == NO_INDEX ? 1 : count + 1);
    }
    *is_part = has_room && ops[part->last_op].process == ops[whole->last_op].process;
    for (uint32_t i = part->last_op; *is_part && i != NO_INDEX; i = search->earlier_op[i]) {
        uint32_t count = intmap_get(&left, node_key(&ops[i]));
        *is_part = count && count != NO_INDEX && intmap_set(&left, node_key(&ops[i]), count - 1);
    }
    intmap_free(&left);
    CHECK_ALLOC(has_room);
    return NULL;
}

static gtl_error *judge_kinds(struct node_search *search, struct launch_count *counts)
{
    const struct replay *replays = search->replays.items;
    for (size_t i = 0; i < search->replays.count; i++) {
        struct replay_kind *kind = &search->kinds.items[replays[i].kind];
        if (kind->is_tried || !kind->count)
            continue;
        kind->is_tried = true;
        bool is_part = false;
        size_t end = min_size(i + NEIGHBOURS + 1, search->replays.count);
        for (size_t k = i - min_size(i, NEIGHBOURS); k < end && !is_part; k++)
            if (replays[k].count > replays[i].count &&
                pause_fits(kind, &search->kinds.items[replays[k].kind]))
                TRY(is_part_of(search, &replays[i], &replays[k], &is_part));
        uint32_t process = search->host->profile->ops.items[replays[i].last_op].process;
        counts[process].incomplete += is_part ? kind->count : 0;
    }
    for (size_t i = 0; i < search->host->profile->processes.count; i++)
        if (counts[i].incomplete < (int64_t)search->replays.count / LEAST_LOST_SHARE)
            counts[i].incomplete = 0;
    return NULL;
}

static gtl_error *search_replays(struct node_search *search, struct launch_count *counts)
{
    TRY(gather_replays(search));
    bool sizes_differ = false;
    for (size_t i = 1; i < search->replays.count; i++)
        sizes_differ |= search->replays.items[i].count != search->replays.items[0].count;
    if (!sizes_differ)
        return NULL;
    TRY(measure_idle_time(search));
    TRY(gather_kinds(search));
    return judge_kinds(search, counts);
}

gtl_error *find_lost_nodes(struct host_evidence *host, struct launch_count *counts)
{
    const struct profile *profile = host->profile;
    if (!profile->launches_graphs)
        return NULL;
    struct node_search search = {
        host, .replay_of_call = arena_array(&host->arena, uint32_t, profile->calls.count),
        .earlier_op = arena_array(&host->arena, uint32_t, profile->ops.count)};
    CHECK_ALLOC(search.replay_of_call && search.earlier_op);
    gtl_error *error = search_replays(&search, counts);
    vec_free(&search.replays);
    vec_free(&search.kinds);
    intmap_free(&search.kind_of_signature);
    return error;
}
