#include "model/graphs.h"

#include "base/pattern.h"
#include "base/sort.h"
#include "model/demangle.h"
#include "model/faults/evidence.h"

enum capture_role { UNSEEN, IGNORED, BEGINS, ENDS, WAITS, ADDS_KERNEL, ADDS_COPY, ADDS_FILL };

static enum capture_role capture_role_of(struct slice name)
{
    enum call_role role = role_of_call(name);
    return role == CALL_BEGIN_CAPTURE                    ? BEGINS
           : role == CALL_END_CAPTURE                    ? ENDS
           : role == CALL_KERNEL_LAUNCH                  ? ADDS_KERNEL
           : any_pattern_matches("*Memcpy*Async*", name) ? ADDS_COPY
           : any_pattern_matches("*Memset*Async*", name) ? ADDS_FILL
           : slice_find(name, "StreamWaitEvent")         ? WAITS
                                                         : IGNORED;
}

static string_id add_demangled_name(struct profile *profile, string_id name)
{
    struct text text = {0};
    if (!slice_starts_with(profile_slice(profile, name), "_Z"))
        return name;
    add_demangled(&text, profile_string(profile, name));
    profile->strings.failed |= text.failed;
    name = profile_add_text(profile, text_slice(&text));
    text_free(&text);
    return name;
}

static struct graph_node new_node(struct profile *profile, const struct api_call *call,
                                  enum capture_role role)
{
    struct stated_launch stated = stated_launch_of(profile, call);
    const struct launch_config *config = profile_config(profile, stated.config);
    struct graph_node node = {.call = *call,
                              .kernel = add_demangled_name(profile, stated.kernel),
                              .kind = role == ADDS_COPY   ? OP_COPY
                                      : role == ADDS_FILL ? OP_FILL
                                                          : OP_KERNEL};
    memcpy(node.grid, config->grid, sizeof node.grid);
    memcpy(node.block, config->block, sizeof node.block);
    return node;
}

struct capture_search {
    struct profile *profile;
    uint8_t *roles;   /* by name: enum capture_role */
    bool *has_work;   /* by call */
    index_list calls; /* those with a role, by process and start */
};

static gtl_error *list_capture_calls(struct capture_search *search)
{
    const struct profile *profile = search->profile;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (profile->call_of_op[i] != NO_INDEX)
            search->has_work[profile->call_of_op[i]] = true;
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        string_id name = profile->calls.items[i].name;
        if (search->roles[name] == UNSEEN)
            search->roles[name] = (uint8_t)capture_role_of(profile_slice(profile, name));
        CHECK_ALLOC(search->roles[name] == IGNORED || vec_push(&search->calls, i));
    }
    CHECK_ALLOC(sort_calls(profile, &search->calls));
    return NULL;
}

/* Calls do not name their stream, so captures that overlap in one process are left out. */
static gtl_error *gather_captures(struct capture_search *search, struct graphs *graphs)
{
    struct profile *profile = search->profile;
    struct graph_node *next = arena_array(&graphs->arena, struct graph_node, search->calls.count);
    struct graph_capture capture = {0};
    const struct api_call *last = NULL;
    size_t open = 0;
    bool is_alone = false;
    CHECK_ALLOC(next);
    for (size_t i = 0; i < search->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[search->calls.items[i]];
        const struct process *process = thread_process(profile, call->thread);
        enum capture_role role = search->roles[call->name];
        /* A runtime call may show with the driver's call inside it. */
        if (last && last->thread == call->thread && call->start < last->end &&
            call->end <= last->end)
            continue;
        open = last && thread_process(profile, last->thread) == process ? open : 0;
        last = call;
        if (role == BEGINS) {
            is_alone = !open++;
            capture = (struct graph_capture){next, .start = call->start, .pid = process->pid,
                                             .rank = process->rank};
        } else if (role == ENDS && open) {
            open--;
            capture.end = call->end;
            CHECK_ALLOC(!is_alone || !capture.count || vec_push(&graphs->captures, capture));
        } else if (role == WAITS) {
            capture.has_waits = true;
        } else if (open && !search->has_work[search->calls.items[i]]) {
            *next++ = new_node(profile, call, role);
            capture.count++;
        }
    }
    return NULL;
}

gtl_error *list_captures(struct profile *profile, struct graphs *graphs)
{
    struct capture_search search = {
        profile, arena_array(&graphs->arena, uint8_t, pool_id_limit(&profile->strings)),
        .has_work = arena_array(&graphs->arena, bool, profile->calls.count)};
    CHECK_ALLOC(search.roles && search.has_work);
    gtl_error *error = list_capture_calls(&search);
    if (!error)
        error = gather_captures(&search, graphs);
    vec_free(&search.calls);
    TRY(error);
    for (const struct copied_capture *copy = profile->copied_captures; copy; copy = copy->next)
        CHECK_ALLOC(vec_push(&graphs->captures, copy->capture));
    CHECK_ALLOC(!profile->strings.failed &&
                sort_by_member(graphs->captures.items, graphs->captures.count, end));
    return NULL;
}

static bool launched_before(const void *a, const void *b, const void *context)
{
    const struct profile *profile = context;
    uint32_t left = profile->call_of_op[*(const uint32_t *)a];
    uint32_t right = profile->call_of_op[*(const uint32_t *)b];
    int order = compare_i64(profile->calls.items[left].start, profile->calls.items[right].start);
    return order ? order < 0 : left < right;
}

gtl_error *list_replays(struct profile *profile, struct graphs *graphs)
{
    size_t limit = pool_id_limit(&profile->strings);
    uint8_t *roles = arena_array(&graphs->arena, uint8_t, limit);
    uint32_t *ops = arena_array(&graphs->arena, uint32_t, profile->ops.count);
    size_t count = 0;
    CHECK_ALLOC(roles && ops &&
                (graphs->demangled = arena_array(&graphs->arena, string_id, limit)));
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (profile->call_of_op[i] == NO_INDEX || op->kind == OP_GRAPH)
            continue;
        string_id call = profile->calls.items[profile->call_of_op[i]].name;
        roles[call] =
            roles[call] ? roles[call] : (uint8_t)role_of_call(profile_slice(profile, call));
        if (roles[call] != CALL_GRAPH_LAUNCH)
            continue;
        ops[count++] = i;
        if (!graphs->demangled[op->name])
            graphs->demangled[op->name] = add_demangled_name(profile, op->name);
    }
    CHECK_ALLOC(!profile->strings.failed &&
                sort_items(ops, count, sizeof *ops, launched_before, profile));
    for (size_t i = 0; i < count; i++) {
        uint32_t call = profile->call_of_op[ops[i]];
        if (!i || call != vec_last(&graphs->replays)->call)
            CHECK_ALLOC(vec_push(&graphs->replays, (struct graph_replay){ops + i, 0, call}));
        vec_last(&graphs->replays)->count++;
    }
    return NULL;
}

void graphs_free(struct graphs *graphs)
{
    vec_free(&graphs->captures);
    vec_free(&graphs->replays);
    arena_free(&graphs->arena);
}

bool names_its_kernels(const struct graph_capture *capture)
{
    bool has_any = false;
    for (size_t i = 0; i < capture->count; i++) {
        if (capture->nodes[i].kind == OP_KERNEL && !capture->nodes[i].kernel)
            return false;
        has_any |= capture->nodes[i].kind == OP_KERNEL;
    }
    return has_any;
}

/* Drivers may run a graph's copies and fills as kernels of their own. */
static enum op_kind node_kind_of(const struct profile *profile, const struct gpu_op *op)
{
    struct slice name = profile_slice(profile, op->name);
    return op->kind != OP_KERNEL                                                        ? op->kind
           : any_pattern_matches("__amd_rocclr_copyBuffer*|memcpy32*|memcpy128*", name) ? OP_COPY
           : any_pattern_matches("__amd_rocclr_fillBuffer*|memset32*", name)            ? OP_FILL
                                                                                        : OP_KERNEL;
}

/* Some of HIP's calls and records count a grid in threads, not in blocks. */
static bool grids_agree(const struct graph_node *node, const struct launch_config *config)
{
    for (size_t i = 0; i < 3; i++) {
        int128 most = max_i64(node->grid[i], config->grid[i]);
        int128 least = min_i64(node->grid[i], config->grid[i]);
        int128 block = max_i64(node->block[i], 1);
        if (least > 0 && least != most && least != (most + block - 1) / block)
            return false;
    }
    return true;
}

static bool node_fits(const struct profile *profile, const struct graphs *graphs,
                      const struct graph_node *node, const struct gpu_op *op)
{
    return (node->kind != OP_KERNEL || !node->kernel ||
            node->kernel == graphs->demangled[op->name]) &&
           node->kind == node_kind_of(profile, op) &&
           (node->kind != OP_KERNEL || grids_agree(node, op_config(profile, op)));
}

/* A node or an operation, by its kind and its kernel. */
struct keyed {
    int64_t key;
    uint32_t index;
};

static int64_t key_of(enum op_kind kind, string_id kernel)
{
    return kind == OP_KERNEL ? (int64_t)kernel : -(int64_t)kind;
}

/*
 * Branches run in any order, but the launches of one kernel on one stream keep theirs. `nodes` has
 * room for twice the replay.
 */
static gtl_error *match_by_name(const struct profile *profile, const struct graphs *graphs,
                                const struct graph_capture *capture,
                                const struct graph_replay *replay, struct keyed *nodes,
                                uint32_t *node_of, bool *fits)
{
    size_t count = replay->count;
    struct keyed *ops = nodes + count;
    for (uint32_t i = 0; i < count; i++) {
        const struct gpu_op *op = &profile->ops.items[replay->ops[i]];
        nodes[i] = (struct keyed){key_of(capture->nodes[i].kind, capture->nodes[i].kernel), i};
        ops[i] = (struct keyed){key_of(node_kind_of(profile, op), graphs->demangled[op->name]), i};
    }
    CHECK_ALLOC(sort_by_member(nodes, count, key) && sort_by_member(ops, count, key));
    *fits = true;
    for (size_t first = 0, end; *fits && first < count; first = end) {
        const struct gpu_op *leader = &profile->ops.items[replay->ops[ops[first].index]];
        bool is_in_order = true;
        for (end = first; end < count && ops[end].key == ops[first].key; end++)
            is_in_order &= share_stream(leader, &profile->ops.items[replay->ops[ops[end].index]]);
        for (size_t i = first; i < end; i++) {
            const struct gpu_op *op = &profile->ops.items[replay->ops[ops[i].index]];
            *fits &=
                nodes[i].key == ops[i].key &&
                (!is_in_order || node_fits(profile, graphs, &capture->nodes[nodes[i].index], op));
            node_of[ops[i].index] = is_in_order ? nodes[i].index : NO_INDEX;
        }
    }
    return NULL;
}

gtl_error *match_replay(const struct profile *profile, const struct graphs *graphs,
                        const struct graph_capture *capture, const struct graph_replay *replay,
                        uint32_t *node_of, bool *fits)
{
    const struct api_call *launch = &profile->calls.items[replay->call];
    const struct process *process = thread_process(profile, launch->thread);
    *fits = false;
    if (capture->count != replay->count || capture->end > launch->start ||
        !may_be_one_rank(capture->rank, process->rank))
        return NULL;
    bool is_named = names_its_kernels(capture);
    bool has_one_stream = true;
    bool overlaps = false;
    for (size_t i = 1; i < replay->count; i++) {
        const struct gpu_op *op = &profile->ops.items[replay->ops[i]];
        const struct gpu_op *previous = &profile->ops.items[replay->ops[i - 1]];
        has_one_stream &= share_stream(op, previous);
        overlaps |= op->start < previous->end;
    }
    if (is_named && !has_one_stream) {
        size_t size = 2 * replay->count * sizeof(struct keyed);
        struct keyed *room = block_zeroed(size);
        CHECK_ALLOC(room);
        gtl_error *error = match_by_name(profile, graphs, capture, replay, room, node_of, fits);
        block_free(room, size);
        return error;
    }
    /* Some profilers show all branches on the stream of the launch, where they then overlap. */
    *fits = is_named ||
            (capture->pid == process->pid && has_one_stream && !(capture->has_waits && overlaps));
    for (uint32_t i = 0; *fits && i < replay->count; i++) {
        *fits = node_fits(profile, graphs, &capture->nodes[i], &profile->ops.items[replay->ops[i]]);
        node_of[i] = i;
    }
    return NULL;
}
