/*
 * This file reads the profiles of ONNX Runtime. Each node of the model becomes a range, with an
 * operator of the node's type inside it. A kernel names its node, and the file has no API calls.
 * So a node that launched work also gets one call, as long as itself, that stands for its launches.
 */
#include "base/pattern.h"
#include "read/common/copies.h"
#include "read/trace/trace.h"

#define LAUNCH_NAME "[launches of a node]"

struct nodes {
    uint32_t *latest; /* by a node's name or type: the last such event so far, plus one */
    bool *has_launch; /* by event */
};

static gtl_error *add_node(struct assembler *assembler, const struct loose_event *node)
{
    struct profile *profile = assembler->profile;
    struct range range = {node->start, node->end, node->name, .thread = node->thread};
    profile->first_event = min_i64(profile->first_event, node->start);
    if (!(assembler->parts & PART_RANGES))
        return NULL;
    CHECK_ALLOC(vec_push(&profile->ranges, range));
    range.name = node->details;
    range.kind = RANGE_OPERATOR;
    CHECK_ALLOC(vec_push(&profile->ranges, range));
    return NULL;
}

static gtl_error *add_launch(struct assembler *assembler, uint32_t index)
{
    struct profile *profile = assembler->profile;
    const struct loose_event *node = &assembler->loose_events.items[index];
    struct api_call call = {node->start, node->end, index,
                            pool_add_string(&profile->strings, LAUNCH_NAME), node->thread};
    assembler->pids.items[profile->threads.items[node->thread].process].makes_calls = true;
    CHECK_ALLOC(vec_push(&profile->calls, call));
    return NULL;
}

/* Work follows its node in the file. Older releases give only the node's type. */
static gtl_error *add_work(struct assembler *assembler, struct nodes *nodes,
                           const struct loose_event *event)
{
    struct slice name = profile_slice(assembler->profile, event->name);
    struct gpu_op op = new_gpu_op(OP_KERNEL, event->name);
    op.stream = event->stream;
    if (any_pattern_matches("Memcpy*|hipMemcpy*", name)) {
        op.kind = OP_COPY;
        describe_copy(&op, name);
    } else if (slice_starts_with(name, "hipMemset")) {
        op.kind = OP_FILL;
    }
    string_id owner = event->owner ? event->owner : event->details;
    if (profile_slice(assembler->profile, owner).length && nodes->latest[owner]) {
        uint32_t node = nodes->latest[owner] - 1;
        if (!nodes->has_launch[node])
            TRY(add_launch(assembler, node));
        nodes->has_launch[node] = true;
        op.correlation = node;
    }
    return add_loose_op(assembler, event, op, UNKNOWN);
}

gtl_error *place_onnx_events(struct assembler *assembler, struct arena *arena)
{
    struct nodes nodes = {arena_array(arena, uint32_t, pool_id_limit(&assembler->profile->strings)),
                          arena_array(arena, bool, assembler->loose_events.count)};
    CHECK_ALLOC(nodes.latest && nodes.has_launch);
    for (uint32_t i = 0; i < assembler->loose_events.count; i++) {
        const struct loose_event *event = &assembler->loose_events.items[i];
        if (event->kind == LOOSE_ONNX_NODE) {
            nodes.latest[event->name] = nodes.latest[event->details] = i + 1;
            TRY(add_node(assembler, event));
        } else if (event->kind == LOOSE_ONNX_WORK) {
            TRY(add_work(assembler, &nodes, event));
        }
    }
    return NULL;
}
