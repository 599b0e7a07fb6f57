#include "base/pattern.h"
#include "model/frame_names.h"
#include "view/backward.h"
#include "view/view.h"

struct frame_name {
    string_id shown;
    enum frame_origin origin;
};

struct tree_builder {
    struct view *view;
    const struct range *ranges;
    struct code *code;
    uint8_t *passes; /* by range: the enum pass of what is around it */
    uint32_t *stack;
};

static bool has_code(const struct range *range)
{
    return range->kind == RANGE_FRAME || range->has_stack;
}

/* The innermost of a stack's frames with the highest origin. */
static struct slice source_in_stack(struct slice stack)
{
    struct slice source = slice_of("");
    for (struct slice frame; slice_split(&stack, ';', &frame);)
        source = frame_origin(frame) > frame_origin(source) ? frame : source;
    return source;
}

static gtl_error *name_frames(struct view *view)
{
    struct profile *profile = view->profile;
    size_t limit = pool_id_limit(&profile->strings);
    struct frame_name *names = view->code.names =
        arena_array(&view->arena, struct frame_name, limit);
    CHECK_ALLOC(names && (view->roles.classes = arena_array(&view->arena, string_id, limit)));
    struct text shown = {0};
    for (uint32_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        string_id id = frame_text(profile, i);
        if (!has_code(range) || !id || names[id].shown)
            continue;
        struct slice name = profile_slice(profile, id);
        name = range->has_stack ? source_in_stack(name) : name;
        struct slice instance = module_instance(name);
        text_truncate(&shown, 0);
        add_frame_name(&shown, instance.length ? module_class(instance) : name);
        names[id] = (struct frame_name){profile_add_text(profile, text_slice(&shown)),
                                        instance.length ? ORIGIN_RUNTIME : frame_origin(name)};
        view->roles.classes[id] = instance.length ? names[id].shown : 0;
    }
    bool has_failed = shown.failed || profile->strings.failed;
    text_free(&shown);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

static bool is_module(const struct view *view, const struct range *range)
{
    return has_role(&view->roles, range, ROLE_MODULE);
}

static enum frame_origin origin_of(const struct view *view, uint32_t frame)
{
    return view->code.names[frame_text(view->profile, frame)].origin;
}

static enum pass pass_inside(const struct tree_builder *builder, uint32_t index)
{
    const struct range *range = &builder->ranges[index];
    enum pass around = builder->passes[index];
    return range->is_backward                                        ? IN_BACKWARD
           : around != IN_FORWARD && is_module(builder->view, range) ? IN_RECOMPUTATION
                                                                     : around;
}

/*
 * Gives each range the frame or backward operator around it as its caller. Rounded times make
 * neighbours overlap a little, so a frame is inside another if its middle is.
 */
static bool nest_in_frames(struct tree_builder *builder)
{
    bool has_backward = false;
    size_t depth = 0;
    for (uint32_t i = 0; i < builder->view->profile->ranges.count; i++) {
        const struct range *range = &builder->ranges[i];
        int64_t inside = range->start + (is_caller(range) ? (range->end - range->start) / 2 : 0);
        for (; depth; depth--) {
            const struct range *top = &builder->ranges[builder->stack[depth - 1]];
            if (top->thread == range->thread && (top->end > inside || top->end >= range->end))
                break;
        }
        uint32_t caller = depth ? builder->stack[depth - 1] : NO_INDEX;
        builder->code->places[i].caller = caller;
        builder->passes[i] = depth ? pass_inside(builder, caller) : IN_FORWARD;
        if (is_caller(range))
            builder->stack[depth++] = i;
        has_backward |= range->is_backward;
    }
    return has_backward;
}

static void inherit_place(struct view *view, uint32_t index)
{
    const struct range *range = &view->profile->ranges.items[index];
    uint32_t caller = view->code.places[index].caller;
    struct code_place place = caller == NO_INDEX
                                  ? (struct code_place){NO_INDEX, NO_INDEX, NO_INDEX, NO_INDEX}
                                  : view->code.places[caller];
    enum frame_origin least =
        place.source == NO_INDEX ? ORIGIN_LIBRARY : origin_of(view, place.source);
    place.caller = caller;
    place.frame = range->kind == RANGE_FRAME ? index : place.frame;
    place.module = is_module(view, range) ? index : place.module;
    /* A backward operator's own stack, if it has one, is that of the call to backward(). */
    if (has_code(range) && !range->is_backward && origin_of(view, index) >= least)
        place.source = index;
    view->code.places[index] = place;
}

static void fill_places(struct tree_builder *builder, bool *is_done)
{
    struct code *code = builder->code;
    size_t done = 0;
    for (uint32_t i = 0; i < builder->view->profile->ranges.count; i++) {
        size_t depth = 0;
        for (uint32_t at = i; at != NO_INDEX && !is_done[at]; at = code->places[at].caller) {
            builder->stack[depth++] = at;
            is_done[at] = true;
        }
        while (depth)
            inherit_place(builder->view, code->order[done++] = builder->stack[--depth]);
    }
}

static gtl_error *build_tree(struct tree_builder *builder, struct arena *scratch)
{
    struct view *view = builder->view;
    size_t count = view->profile->ranges.count;
    bool *is_done = arena_array(scratch, bool, count);
    builder->passes = arena_array(scratch, uint8_t, count);
    builder->stack = arena_array(scratch, uint32_t, count);
    view->code.places = arena_array(&view->arena, struct code_place, count);
    view->code.order = arena_array(&view->arena, uint32_t, count);
    view->code.of_op = arena_array(&view->arena, uint32_t, view->profile->ops.count);
    CHECK_ALLOC(is_done && builder->passes && builder->stack && view->code.places &&
                view->code.order && view->code.of_op);
    if (nest_in_frames(builder))
        TRY(link_backward(view, builder->passes));
    fill_places(builder, is_done);
    find_innermost(view->profile, &view->roles, ROLE_FRAME, &view->ownership, builder->stack,
                   view->code.of_op);
    return NULL;
}

gtl_error *find_code(struct view *view)
{
    const struct profile *profile = view->profile;
    size_t first = 0;
    while (first < profile->ranges.count && !has_code(&profile->ranges.items[first]))
        first++;
    if (first == profile->ranges.count || view->code.places)
        return NULL;
    TRY(view_find_owners(view));
    TRY(name_frames(view));
    struct tree_builder builder = {view, profile->ranges.items, .code = &view->code};
    struct arena scratch = {0};
    gtl_error *error = build_tree(&builder, &scratch);
    arena_free(&scratch);
    return error;
}

void note_missing_stacks(struct view *view, enum role role)
{
    bool has_any = false;
    for (uint32_t i = 0; view->code.places && !has_any && i < view->profile->ranges.count; i++)
        has_any = role != ROLE_MODULE || frame_at(view, i, ROLE_FRAME) != NO_INDEX;
    view->profile->notes.counts[NOTE_NO_STACKS] |= !has_any && !view->profile->is_log;
}

uint32_t frame_at(const struct view *view, uint32_t range, enum role role)
{
    if (range == NO_INDEX || !view->code.places)
        return NO_INDEX;
    const struct code_place *place = &view->code.places[range];
    return role == ROLE_MODULE ? place->module : role == ROLE_SOURCE ? place->source : place->frame;
}

uint32_t outer_frame(const struct view *view, uint32_t range, enum role role)
{
    return view->code.places ? frame_at(view, view->code.places[range].caller, role) : NO_INDEX;
}

uint32_t op_frame(const struct view *view, size_t op, enum role role)
{
    return view->code.of_op ? frame_at(view, view->code.of_op[op], role) : NO_INDEX;
}

string_id frame_name(const struct view *view, uint32_t frame)
{
    return frame == NO_INDEX ? 0 : view->code.names[frame_text(view->profile, frame)].shown;
}

bool frame_matches(const struct view *view, uint32_t frame, const char *pattern)
{
    const struct profile *profile = view->profile;
    struct slice instance =
        module_instance(profile_slice(profile, profile->ranges.items[frame].name));
    return pattern_matches(slice_of(pattern), profile_slice(profile, frame_name(view, frame))) ||
           (instance.length && pattern_matches(slice_of(pattern), instance));
}

string_id op_module(const struct view *view, size_t op)
{
    return frame_name(view, op_frame(view, op, ROLE_MODULE));
}

string_id op_source(const struct view *view, size_t op)
{
    return frame_name(view, op_frame(view, op, ROLE_SOURCE));
}
