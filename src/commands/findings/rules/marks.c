/* This file has what the rules about GPU work share to find the operations that they blame. */
#include "commands/findings/rules/rules.h"

gtl_error *find_traits(struct view *view, trait_fn *trait_of, const uint8_t **result)
{
    uint8_t *traits = arena_array(&view->arena, uint8_t, view->labels.distinct.count);
    struct text lower = {0};
    CHECK_ALLOC(traits);
    *result = NULL;
    for (size_t i = 0; i < view->labels.distinct.count; i++) {
        const struct label *label = &view->labels.own[i];
        text_truncate(&lower, 0);
        text_add_slice(&lower, profile_slice(view->profile, label->name));
        text_to_lower(&lower);
        if ((traits[i] =
                 trait_of(profile_string(view->profile, label->category), text_slice(&lower))))
            *result = traits;
    }
    bool has_failed = lower.failed;
    text_free(&lower);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

gtl_error *link_streams(struct blame_marks *marks)
{
    const struct profile *profile = marks->view->profile;
    struct intmap latest = {0};
    bool has_room = true;
    if (marks->next)
        return NULL;
    marks->next = arena_array(&marks->view->arena, uint32_t, profile->ops.count);
    marks->previous = arena_array(&marks->view->arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(marks->next && marks->previous);
    for (uint32_t i = 0; has_room && i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        int64_t stream = stream_key(op->process, op->device, op->stream);
        marks->next[i] = NO_INDEX;
        if ((marks->previous[i] = intmap_get(&latest, stream)) != NO_INDEX)
            marks->next[marks->previous[i]] = i;
        has_room = intmap_set(&latest, stream, i);
    }
    intmap_free(&latest);
    CHECK_ALLOC(has_room);
    return NULL;
}

bool is_in_graph(const struct view *view, uint32_t op)
{
    const struct api_call *launch = op_launch(view, op);
    return launch && slice_find(profile_slice(view->profile, launch->name), "Graph");
}
