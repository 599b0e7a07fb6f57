/*
 * This file gives the work that a graph replays the operators and frames under which it was
 * captured. It changes only `ownership` and `code.of_op`: a replayed operation keeps the graph's
 * launch as its call, and the user's ranges around that launch.
 */
#include "base/pattern.h"
#include "model/graphs.h"
#include "view/view.h"

/* These are positions among the nodes of all captures, which say who owns a replayed operation. */
struct owners {
    uint32_t operator_from, code_from; /* NO_INDEX where the captures that fit disagree */
    bool shapes_differ;
};

#define NO_OWNERS ((struct owners){NO_INDEX, NO_INDEX, false})

/* Replays with the same work are matched once. */
struct replay_kind {
    size_t captures_tried;
    size_t captures_fitting;
    size_t capture;        /* the first that fits */
    struct owners *owners; /* by operation of a replay */
};

struct linker {
    struct view *view;
    struct graphs graphs;
    uint32_t *first_node;   /* by capture */
    struct ownership nodes; /* of a profile whose operations are the nodes */
    uint32_t *code_of_node;
    struct pool signatures;
    VEC(struct replay_kind) kinds; /* in the order of `signatures` */
    VEC(int64_t) signature;
    uint32_t *node_of; /* room for a replay */
    uint32_t *claims;  /* by capture: how many kinds of replay fit no other */
};

static gtl_error *find_owners_of_nodes(struct linker *linker)
{
    struct view *view = linker->view;
    struct graphs *graphs = &linker->graphs;
    struct arena *arena = &graphs->arena;
    size_t count = 0;
    CHECK_ALLOC(linker->first_node = arena_array(arena, uint32_t, graphs->captures.count));
    for (size_t i = 0; i < graphs->captures.count; count += graphs->captures.items[i++].count)
        linker->first_node[i] = (uint32_t)count;
    struct profile nodes = *view->profile;
    nodes.ops.count = nodes.calls.count = count;
    nodes.calls.items = arena_array(arena, struct api_call, count);
    nodes.call_of_op = arena_array(arena, uint32_t, count);
    linker->code_of_node = arena_array(arena, uint32_t, count);
    uint32_t *stack = arena_array(arena, uint32_t, nodes.ranges.count);
    CHECK_ALLOC(nodes.calls.items && nodes.call_of_op && linker->code_of_node && stack);
    for (uint32_t i = 0, node = 0; i < graphs->captures.count; i++)
        for (size_t k = 0; k < graphs->captures.items[i].count; k++, node++)
            nodes.calls.items[nodes.call_of_op[node] = node] =
                graphs->captures.items[i].nodes[k].call;
    TRY(find_ownership(&nodes, &view->roles, true, arena, &linker->nodes));
    find_innermost(&nodes, &view->roles, ROLE_FRAME, &linker->nodes, stack, linker->code_of_node);
    return NULL;
}

static const struct range *operator_of_node(const struct linker *linker, uint32_t node)
{
    uint32_t range = node == NO_INDEX ? NO_INDEX : linker->nodes.innermost[ROLE_OPERATOR][node];
    return range == NO_INDEX ? NULL : &linker->view->profile->ranges.items[range];
}

static bool share_operator(const struct linker *linker, uint32_t a, uint32_t b)
{
    const struct range *left = operator_of_node(linker, a);
    const struct range *right = operator_of_node(linker, b);
    return left && right && left->name == right->name;
}

static string_id text_of_node(const struct linker *linker, uint32_t node, enum role role)
{
    uint32_t frame = frame_at(linker->view, linker->code_of_node[node], role);
    return frame == NO_INDEX ? 0 : frame_text(linker->view->profile, frame);
}

static bool share_code(const struct linker *linker, uint32_t a, uint32_t b)
{
    return a != NO_INDEX && b != NO_INDEX &&
           text_of_node(linker, a, ROLE_MODULE) == text_of_node(linker, b, ROLE_MODULE) &&
           text_of_node(linker, a, ROLE_SOURCE) == text_of_node(linker, b, ROLE_SOURCE);
}

#define PRODUCTS "aten::mm|aten::addmm|aten::bmm|aten::baddbmm|aten::_scaled_mm"
#define POINTWISE                                                                            \
    "aten::add|aten::add_|aten::sub|aten::mul|aten::mul_|aten::div|aten::relu*|aten::gelu*|" \
    "aten::silu*|aten::clamp*|aten::fill_"
#define WITH_KNOWN_KERNELS POINTWISE "|aten::*softmax*|aten::sum|aten::mean"
#define NEVER_MATRIX_WORK \
    WITH_KNOWN_KERNELS "|aten::copy_|aten::cat|aten::index*|aten::embedding*|aten::*_norm*"

/* Inductor names its operators after their kernels, and PyTorch's own have kernels of a kind. */
static bool cannot_launch(struct slice operator_name, struct slice kernel, struct slice category)
{
    if (slice_starts_with(operator_name, "triton_"))
        return !slice_starts_with(kernel, "triton_");
    if (slice_is(category, "other"))
        return any_pattern_matches(WITH_KNOWN_KERNELS, operator_name) &&
               !slice_find(kernel, "at::") && !slice_starts_with(kernel, "_ZN2at");
    return slice_is(category, "collective")
               ? slice_starts_with(operator_name, "aten::")
               : any_pattern_matches("gemm|convolution|attention", category) &&
                     any_pattern_matches(NEVER_MATRIX_WORK, operator_name);
}

/* This checks a match where calls name no kernels, so that the nodes are in the replay's order. */
static bool has_wrong_kernel(const struct linker *linker, size_t capture,
                             const struct graph_replay *replay)
{
    const struct profile *profile = linker->view->profile;
    const struct range *previous = NULL;
    bool lacks_product = false;
    for (size_t i = 0; i < replay->count; i++) {
        const struct gpu_op *op = &profile->ops.items[replay->ops[i]];
        const struct range *owner = operator_of_node(linker, linker->first_node[capture] + i);
        if (!owner || op->kind != OP_KERNEL)
            continue;
        struct slice name = profile_slice(profile, owner->name);
        struct slice category =
            profile_slice(profile, op_label(linker->view, replay->ops[i])->category);
        if ((owner != previous && lacks_product) ||
            cannot_launch(name, profile_slice(profile, op->name), category))
            return true;
        lacks_product = (owner == previous ? lacks_product : any_pattern_matches(PRODUCTS, name)) &&
                        !any_pattern_matches("gemm|reduction|other", category);
        previous = owner;
    }
    return lacks_product;
}

static bool share_inputs(const struct linker *linker, uint32_t a, uint32_t b)
{
    const struct profile *profile = linker->view->profile;
    const struct range *left = operator_of_node(linker, a);
    const struct range *right = operator_of_node(linker, b);
    return left == right || (left->detail && left->detail == right->detail &&
                             get_attribute(profile, left->attributes, ATTRIBUTE_TYPES) ==
                                 get_attribute(profile, right->attributes, ATTRIBUTE_TYPES));
}

/* Tries the captures that ended since the last replay of this kind. */
static gtl_error *try_captures(struct linker *linker, struct replay_kind *kind,
                               const struct graph_replay *replay)
{
    const struct profile *profile = linker->view->profile;
    const struct graph_capture *captures = linker->graphs.captures.items;
    for (; kind->captures_tried < linker->graphs.captures.count &&
           captures[kind->captures_tried].end <= profile->calls.items[replay->call].start;
         kind->captures_tried++) {
        size_t capture = kind->captures_tried;
        bool fits;
        TRY(match_replay(profile, &linker->graphs, &captures[capture], replay, linker->node_of,
                         &fits));
        if (!fits ||
            (!names_its_kernels(&captures[capture]) && has_wrong_kernel(linker, capture, replay)))
            continue;
        if (!kind->captures_fitting++) {
            kind->capture = capture;
            CHECK_ALLOC(kind->owners =
                            arena_array(&linker->graphs.arena, struct owners, replay->count));
        }
        for (size_t i = 0; i < replay->count; i++) {
            struct owners *owners = &kind->owners[i];
            uint32_t node = linker->node_of[i];
            node += node == NO_INDEX ? 0 : linker->first_node[capture];
            if (kind->captures_fitting == 1)
                *owners = (struct owners){node, node, false};
            if (!share_operator(linker, owners->operator_from, node))
                owners->operator_from = NO_INDEX;
            else
                owners->shapes_differ |= !share_inputs(linker, owners->operator_from, node);
            if (!share_code(linker, owners->code_from, node))
                owners->code_from = NO_INDEX;
        }
    }
    return NULL;
}

static gtl_error *find_kind(struct linker *linker, const struct graph_replay *replay,
                            struct replay_kind **kind)
{
    const struct profile *profile = linker->view->profile;
    linker->signature.count = 0;
    CHECK_ALLOC(vec_reserve(&linker->signature, 2 * replay->count + 2));
    int64_t *cells = linker->signature.items;
    const struct gpu_op *first = &profile->ops.items[replay->ops[0]];
    for (size_t i = 0; i < replay->count; i++) {
        const struct gpu_op *op = &profile->ops.items[replay->ops[i]];
        *cells++ = (int64_t)((uint64_t)op->name << 32 | op->config);
        *cells++ = (int64_t)((uint64_t)op->stream - (uint64_t)first->stream);
    }
    *cells++ = profile->processes.items[first->process].pid;
    *cells++ = op_rank(profile, first);
    string_id id =
        pool_add(&linker->signatures,
                 slice_between((const char *)linker->signature.items, (const char *)cells));
    CHECK_ALLOC(id && vec_extend_to(&linker->kinds, id));
    *kind = &linker->kinds.items[id - 1];
    return NULL;
}

/* Fills `owners`, by operation of the profile. Counts the replays that fit no capture. */
static gtl_error *match_replays(struct linker *linker, struct owners *owners, int64_t *unmatched)
{
    const struct graphs *graphs = &linker->graphs;
    size_t *kind_of = arena_array(&linker->graphs.arena, size_t, graphs->replays.count);
    CHECK_ALLOC(kind_of);
    for (size_t i = 0; i < graphs->replays.count; i++) {
        const struct graph_replay *replay = &graphs->replays.items[i];
        struct replay_kind *kind;
        TRY(find_kind(linker, replay, &kind));
        TRY(try_captures(linker, kind, replay));
        kind_of[i] = kind->captures_fitting ? (size_t)(kind - linker->kinds.items) : SIZE_MAX;
        for (size_t k = 0; kind->captures_fitting && k < replay->count; k++)
            owners[replay->ops[k]] = kind->owners[k];
    }
    /* Without names, graphs of equal length fit the same capture, and at most one of them is it. */
    for (size_t i = 0; i < linker->kinds.count; i++)
        linker->claims[linker->kinds.items[i].capture] +=
            linker->kinds.items[i].captures_fitting == 1 &&
            !names_its_kernels(&graphs->captures.items[linker->kinds.items[i].capture]);
    for (size_t i = 0; i < graphs->replays.count; i++) {
        const struct graph_replay *replay = &graphs->replays.items[i];
        if (kind_of[i] != SIZE_MAX && linker->claims[linker->kinds.items[kind_of[i]].capture] < 2)
            continue;
        ++*unmatched;
        for (size_t k = 0; k < replay->count; k++)
            owners[replay->ops[k]] = NO_OWNERS;
    }
    return NULL;
}

/* Lists the replayed work in a lane of its own, in the order of its nodes, for their operators. */
static gtl_error *add_replay_lane(struct linker *linker, const struct owners *owners)
{
    struct view *view = linker->view;
    struct ownership *ownership = &view->ownership;
    const struct ownership *nodes = &linker->nodes;
    uint32_t *next = arena_array(&linker->graphs.arena, uint32_t, nodes->launch_count);
    uint32_t *starts = arena_array(&linker->graphs.arena, uint32_t, nodes->launch_count + 1);
    CHECK_ALLOC(next && starts);
    TRY(reserve_lane(view->profile, &view->arena, ownership));
    for (size_t op = 0; op < view->profile->ops.count; op++)
        if (owners[op].operator_from != NO_INDEX)
            next[owners[op].operator_from]++;
    starts[0] = (uint32_t)ownership->launch_count;
    for (size_t i = 0; i < nodes->launch_count; i++) {
        starts[i + 1] = starts[i] + next[nodes->launches[i].op];
        next[nodes->launches[i].op] = starts[i];
    }
    for (uint32_t op = 0; op < view->profile->ops.count; op++)
        if (owners[op].operator_from != NO_INDEX)
            ownership->launches[next[owners[op].operator_from]++] =
                (struct launch){.op = op, .lane = NO_INDEX};
    ownership->launch_count = starts[nodes->launch_count];
    for (size_t i = 0; i < view->profile->ranges.count; i++)
        if (view->profile->ranges.items[i].kind == RANGE_OPERATOR &&
            ownership->of_range[i].first == ownership->of_range[i].end)
            ownership->of_range[i] =
                (struct stretch){starts[nodes->of_range[i].first], starts[nodes->of_range[i].end]};
    return NULL;
}

static gtl_error *link_to_captures(struct linker *linker)
{
    struct view *view = linker->view;
    struct profile *profile = view->profile;
    struct graphs *graphs = &linker->graphs;
    TRY(list_captures(profile, graphs));
    TRY(list_replays(profile, graphs));
    TRY(find_owners_of_nodes(linker));
    bool has_owners = profile->copied_captures;
    for (uint32_t node = 0; node < linker->nodes.launch_count; node++)
        has_owners |= operator_of_node(linker, node) || linker->code_of_node[node] != NO_INDEX;
    if (!has_owners || !graphs->replays.count)
        return NULL;

    struct owners *owners = arena_array(&graphs->arena, struct owners, profile->ops.count);
    linker->node_of = arena_array(&graphs->arena, uint32_t, profile->ops.count);
    linker->claims = arena_array(&graphs->arena, uint32_t, graphs->captures.count);
    view->replay_links = arena_array(&view->arena, uint8_t, profile->ops.count);
    CHECK_ALLOC(owners && linker->node_of && linker->claims && view->replay_links);
    for (size_t op = 0; op < profile->ops.count; op++)
        owners[op] = NO_OWNERS;
    TRY(view_find_owners(view));
    TRY(match_replays(linker, owners, &profile->notes.counts[NOTE_UNKNOWN_GRAPH]));
    for (size_t op = 0; op < profile->ops.count; op++) {
        view->replay_links[op] = owners[op].operator_from == NO_INDEX ? NOT_LINKED
                                 : owners[op].shapes_differ           ? LINKED_BY_NAME
                                                                      : LINKED;
        if (view->replay_links[op])
            view->ownership.innermost[ROLE_OPERATOR][op] =
                linker->nodes.innermost[ROLE_OPERATOR][owners[op].operator_from];
        if (view->code.of_op && owners[op].code_from != NO_INDEX &&
            linker->code_of_node[owners[op].code_from] != NO_INDEX)
            view->code.of_op[op] = linker->code_of_node[owners[op].code_from];
    }
    return add_replay_lane(linker, owners);
}

gtl_error *link_replays(struct view *view)
{
    const struct profile *profile = view->profile;
    if (!profile->launches_graphs || !(profile->captures_graphs || profile->copied_captures) ||
        !profile->call_of_op || !profile->ranges.count)
        return NULL;
    struct linker linker = {.view = view};
    gtl_error *error = link_to_captures(&linker);
    graphs_free(&linker.graphs);
    pool_free(&linker.signatures);
    vec_free(&linker.kinds);
    vec_free(&linker.signature);
    return error;
}

gtl_error *note_missing_captures(struct view *view)
{
    struct profile *profile = view->profile;
    if (!profile->launches_graphs || !profile->call_of_op || view->replay_links)
        return NULL;
    struct graphs graphs = {0};
    gtl_error *error = list_replays(profile, &graphs);
    profile->notes.counts[NOTE_UNKNOWN_GRAPH] = (int64_t)graphs.replays.count;
    graphs_free(&graphs);
    return error;
}
