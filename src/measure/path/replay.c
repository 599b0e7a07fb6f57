#include "measure/path/replay.h"

#include "base/pattern.h"

/*
 * A node's shift is the largest of a few terms. A node with more terms than this becomes a node of
 * the outline itself. A lane's terms pass to all the work that it launches, so it may keep fewer.
 */
#define MOST_TERMS 6
#define MOST_LANE_TERMS 2

/* The ranges of one target, by lane. */
struct targeted_time {
    struct timeline timeline;
    const struct target *target;
};

struct replayer {
    const struct graph *graph;
    const struct change_set *changes;
    struct outline *outline;
    struct arena arena;
    double factors[PATH_CLASS_COUNT];
    bool changes_host;
    double *of_label;
    struct targeted_time *times;
    size_t time_count;
    uint32_t outline_nodes;
};

struct change_set no_change(void)
{
    struct change_set changes = {.launch_overhead = 1};
    for (size_t i = 0; i < PATH_CLASS_COUNT; i++)
        changes.of_class[i] = 1;
    return changes;
}

static bool names_label(const struct profile *profile, const struct target *target,
                        const struct label *label)
{
    bool is_kernel = target->kind == TARGET_KERNEL;
    return pattern_matches(slice_of(target->pattern),
                           profile_slice(profile, is_kernel ? label->name : label->category)) ||
           pattern_matches(
               slice_of(target->pattern),
               profile_slice(profile, is_kernel ? label->short_name : label->class_name));
}

static gtl_error *find_targets(struct replayer *replayer, bool *is_found)
{
    /* A timeline without roles is one of API calls. */
    static const unsigned roles[] = {[TARGET_OPERATOR] = ROLE_BIT(ROLE_OPERATOR),
                                     [TARGET_RANGE] = ROLE_BIT(ROLE_USER_RANGE),
                                     [TARGET_MODULE] = ROLE_BIT(ROLE_MODULE),
                                     [TARGET_CALL] = 0};
    const struct change_set *changes = replayer->changes;
    struct view *view = replayer->graph->view;
    replayer->of_label = arena_array(&replayer->arena, double, view->labels.distinct.count);
    replayer->times = arena_array(&replayer->arena, struct targeted_time, changes->target_count);
    CHECK_ALLOC(replayer->of_label && replayer->times);
    for (size_t i = 0; i < view->labels.distinct.count; i++)
        replayer->of_label[i] = changes->of_class[view->labels.distinct.items[i].op_class];
    for (size_t k = 0; k < changes->target_count; k++) {
        const struct target *target = &changes->targets[k];
        for (size_t i = 0; target->kind <= TARGET_CATEGORY && i < view->labels.distinct.count; i++)
            if (names_label(view->profile, target, &view->labels.distinct.items[i]))
                replayer->of_label[i] *= target->factor, is_found[k] = true;
        if (target->kind <= TARGET_CATEGORY)
            continue;
        struct targeted_time *time = &replayer->times[replayer->time_count++];
        struct timeline_filter filter = {roles[target->kind], OUTERMOST,
                                         .lane_of = replayer->graph->lanes.of_thread,
                                         .named = target->pattern};
        TRY(build_timeline(view, filter, &time->timeline));
        time->target = target;
        is_found[k] |= time->timeline.first[view->profile->threads.count] > 0;
    }
    return NULL;
}

static double scale_classes(struct replayer *replayer, uint32_t lane, int64_t start, int64_t end)
{
    const struct lane_stretch *last;
    const struct lane_stretch *stretch = stretch_at(&replayer->graph->lanes, lane, start, &last);
    double time = 0;
    for (; stretch + 1 < last && stretch[1].start < end; stretch++) {
        time += replayer->factors[stretch->path_class] * (double)(stretch[1].start - start);
        start = stretch[1].start;
    }
    return time + replayer->factors[stretch->path_class] * (double)(end - start);
}

/* The new length of a part of a lane, given the targets from number `first` on. */
static double scale_lane(struct replayer *replayer, size_t first, uint32_t lane, int64_t start,
                         int64_t end)
{
    if (start >= end || first == replayer->time_count)
        return start < end ? scale_classes(replayer, lane, start, end) : 0;
    const struct targeted_time *target = &replayer->times[first];
    const struct segment *last;
    double time = 0;
    for (const struct segment *segment = segments_from(&target->timeline, lane, start, &last);
         segment < last && segment->start < end; segment++) {
        time += scale_lane(replayer, first + 1, lane, start, segment->start);
        time += target->target->factor * scale_lane(replayer, first + 1, lane,
                                                    max_i64(start, segment->start),
                                                    min_i64(end, segment->end));
        start = segment->end;
    }
    return time + scale_lane(replayer, first + 1, lane, start, end);
}

/* A kernel that a graph replays has the operator and the modules of the graph's capture. */
static bool was_captured_in(const struct view *view, uint32_t op, const struct target *target)
{
    if (!view->replay_links || !view->replay_links[op] || target->kind == TARGET_RANGE)
        return false;
    const struct range *owner = op_owner(view, op, ROLE_OPERATOR);
    if (target->kind == TARGET_OPERATOR)
        return owner && pattern_matches(slice_of(target->pattern),
                                        profile_slice(view->profile, owner->name));
    uint32_t module = op_frame(view, op, ROLE_MODULE);
    while (module != NO_INDEX && !frame_matches(view, module, target->pattern))
        module = outer_frame(view, module, ROLE_MODULE);
    return module != NO_INDEX;
}

static double op_factor(const struct replayer *replayer, uint32_t op)
{
    const struct view *view = replayer->graph->view;
    const struct api_call *launch = replayer->time_count ? op_launch(view, op) : NULL;
    double factor = replayer->of_label[view->labels.of_op[op]];
    for (size_t i = 0; launch && i < replayer->time_count; i++)
        if (replayer->times[i].target->kind != TARGET_CALL &&
            (timeline_name_at(&replayer->times[i].timeline, lane_of_launch(replayer->graph, op),
                              inner_part(*launch).start) ||
             was_captured_in(view, op, replayer->times[i].target)))
            factor *= replayer->times[i].target->factor;
    return factor;
}

/* A call that is scaled to nothing is no longer made, so it waits for nothing either. */
static bool is_call_removed(const struct replayer *replayer, uint32_t call)
{
    const struct profile *profile = replayer->graph->view->profile;
    for (size_t i = 0; i < replayer->time_count; i++) {
        const struct target *target = replayer->times[i].target;
        if (target->kind == TARGET_CALL && target->factor == 0 &&
            pattern_matches(slice_of(target->pattern),
                            profile_slice(profile, profile->calls.items[call].name)))
            return true;
    }
    return false;
}

static double new_weight(struct replayer *replayer, const struct edge *edge,
                         const struct node *node)
{
    if (replayer->changes->reweigh)
        return replayer->changes->reweigh(replayer->changes->context, edge,
                                          (uint32_t)(node - replayer->graph->nodes.items));
    int64_t start = replayer->graph->nodes.items[edge->from].time;
    double weight = (double)edge->weight;
    double overhead = replayer->changes->launch_overhead;
    if ((edge->kind == EDGE_QUEUE && overhead == 0) ||
        (edge->kind == EDGE_SYNC && is_call_removed(replayer, edge->about)))
        return -INFINITY;
    if (edge->weight <= 0)
        return weight;
    if (is_of_work(edge))
        return weight * op_factor(replayer, edge->about);
    if (edge->kind == EDGE_HOST)
        return replayer->changes_host
                   ? scale_lane(replayer, 0, edge->about, start, start + edge->weight)
                   : weight;
    enum path_class path_class = class_of_edge(replayer->graph, edge);
    /*
     * A kernel can start before its launch returns. Most of a slow launch then lies on this edge
     * too. The call of a copy may instead have waited for the copy's turn.
     */
    int64_t in_call = edge->kind == EDGE_LAUNCH && replayer->changes_host &&
                              replayer->graph->view->profile->ops.items[edge->about].kind != OP_COPY
                          ? time_in_launch(replayer->graph, edge)
                          : 0;
    weight -= (double)in_call;
    if (path_class == PATH_LAUNCH_LATENCY && weight > edge->usual)
        weight = edge->usual + overhead * (weight - edge->usual);
    if (in_call)
        weight += scale_lane(replayer, 0, lane_of_launch(replayer->graph, edge->about), start,
                             start + in_call);
    return weight * replayer->factors[path_class];
}

/* Makes the terms from `first` on a node of the outline, which is then their only term. */
static gtl_error *add_to_outline(struct replayer *replayer, size_t first, size_t end,
                                 uint32_t collective, uint32_t *node)
{
    *node = replayer->outline_nodes++;
    for (const struct term *term = replayer->outline->terms.items + first;
         term < replayer->outline->terms.items + end; term++)
        CHECK_ALLOC(vec_push(&replayer->outline->links,
                             (struct link){*node, term->node, collective, term->shift}));
    return NULL;
}

static gtl_error *cut_at_collective(struct replayer *replayer, uint32_t op, uint32_t start,
                                    double change)
{
    uint32_t node;
    TRY(add_to_outline(replayer, replayer->outline->first_term[start],
                       replayer->outline->first_term[start + 1], NO_INDEX, &node));
    CHECK_ALLOC(vec_push(&replayer->outline->links, (struct link){node + 1, node, op, change}) &&
                vec_push(&replayer->outline->terms, (struct term){replayer->outline_nodes++, 0}));
    return NULL;
}

static gtl_error *shift_node(struct replayer *replayer, const struct node *node, size_t first)
{
    const struct graph *graph = replayer->graph;
    size_t most = MOST_TERMS;
    CHECK_ALLOC(vec_reserve(&replayer->outline->terms,
                            1 + MOST_TERMS * (size_t)(node[1].first_edge - node->first_edge)));
    struct term *terms = replayer->outline->terms.items;
    size_t end = first;
    for (const struct edge *edge = graph->edges.items + node->first_edge;
         edge < graph->edges.items + node[1].first_edge; edge++) {
        int64_t start = graph->nodes.items[edge->from].time;
        double change = new_weight(replayer, edge, node) - (double)(node->time - start);
        most = edge->kind == EDGE_HOST ? MOST_LANE_TERMS : most;
        for (size_t i = replayer->outline->first_term[edge->from];
             i < replayer->outline->first_term[edge->from + 1]; i++) {
            struct term term = {terms[i].node, terms[i].shift + change};
            uint32_t *place = &replayer->outline->place_of[term.node];
            if (*place < first || *place >= end || terms[*place].node != term.node)
                terms[ *place = (uint32_t)end++] = term;
            else if (term.shift > terms[*place].shift)
                terms[*place].shift = term.shift;
        }
    }
    if (end == first || end - first > most) {
        uint32_t joint = 0;
        if (end > first)
            TRY(add_to_outline(replayer, first, end, NO_INDEX, &joint));
        terms[first] = (struct term){joint, 0};
        end = first + 1;
    }
    replayer->outline->terms.count = end;
    return NULL;
}

/* The graph's node for one of the outline's `of_steps`. */
static uint32_t node_of_step(const struct graph *graph, size_t index)
{
    const struct path_step *step = &graph->steps.items[index / 2];
    return index % 2 ? step->end_node : step->start_node;
}

/* Without cuts, each node has one term, on node 0 of the outline, so a number for each will do. */
static gtl_error *shift_uncut_nodes(struct replayer *replayer, bool has_changes)
{
    const struct graph *graph = replayer->graph;
    struct outline *outline = replayer->outline;
    if (has_changes && !outline->shifts)
        CHECK_ALLOC(outline->shifts = arena_array(&graph->view->arena, double, graph->nodes.count));
    for (uint32_t i = 0; has_changes && i + 1 < graph->nodes.count; i++) {
        const struct node *node = &graph->nodes.items[i];
        double shift = node->binding == NO_INDEX ? 0 : -INFINITY;
        for (const struct edge *edge = graph->edges.items + node->first_edge;
             edge < graph->edges.items + node[1].first_edge; edge++) {
            int64_t start = graph->nodes.items[edge->from].time;
            double by_edge = outline->shifts[edge->from] +
                             (new_weight(replayer, edge, node) - (double)(node->time - start));
            shift = by_edge > shift ? by_edge : shift;
        }
        outline->shifts[i] = shift;
    }
    for (uint32_t i = 0; i < 2 * graph->steps.count; i++)
        CHECK_ALLOC(
            vec_push(&outline->links,
                     (struct link){outline->of_steps[i] = i + 1, 0, NO_INDEX,
                                   has_changes ? outline->shifts[node_of_step(graph, i)] : 0}));
    return NULL;
}

static gtl_error *shift_cut_nodes(struct replayer *replayer)
{
    const struct graph *graph = replayer->graph;
    struct outline *outline = replayer->outline;
    if (!outline->first_term) {
        outline->first_term = arena_array(&graph->view->arena, uint32_t, graph->nodes.count);
        outline->place_of = arena_array(&graph->view->arena, uint32_t, 2 * graph->nodes.count);
    }
    CHECK_ALLOC(outline->first_term && outline->place_of &&
                vec_reserve(&outline->terms, graph->nodes.count + MOST_TERMS));
    for (size_t i = 0; i + 1 < graph->nodes.count; i++) {
        const struct node *node = &graph->nodes.items[i];
        uint32_t op = collective_ending_at(graph, node);
        if (op == NO_INDEX) {
            TRY(shift_node(replayer, node, outline->terms.count));
        } else {
            const struct edge *edge = &graph->edges.items[node->binding];
            TRY(cut_at_collective(replayer, op, edge->from,
                                  new_weight(replayer, edge, node) - (double)edge->weight));
        }
        outline->first_term[i + 1] = (uint32_t)outline->terms.count;
    }
    for (size_t i = 0; i < 2 * graph->steps.count; i++) {
        uint32_t node = node_of_step(graph, i);
        TRY(add_to_outline(replayer, outline->first_term[node], outline->first_term[node + 1],
                           NO_INDEX, &outline->of_steps[i]));
    }
    return NULL;
}

static gtl_error *start_replay(struct replayer *replayer, bool *is_found)
{
    const struct graph *graph = replayer->graph;
    struct outline *outline = replayer->outline;
    TRY(find_targets(replayer, is_found));
    replayer->changes_host = replayer->time_count;
    for (enum path_class i = 0; i < PATH_CLASS_COUNT; i++) {
        bool is_launching = i >= PATH_HOST_OP && i <= PATH_HOST_OTHER;
        replayer->factors[i] = replayer->changes->of_class[i] *
                               (is_launching ? replayer->changes->launch_overhead : 1);
        replayer->changes_host |=
            (is_launching || i == PATH_DATA_LOADING) && replayer->factors[i] != 1;
    }
    outline->links.count = outline->terms.count = 0;
    if (!outline->of_steps)
        outline->of_steps = arena_array(&graph->view->arena, uint32_t, 2 * graph->steps.count);
    CHECK_ALLOC(outline->of_steps);
    return NULL;
}

gtl_error *replay(const struct graph *graph, bool is_cut, const struct change_set *changes,
                  bool *is_found, struct outline *outline)
{
    struct change_set none = no_change();
    struct replayer replayer = {graph, changes ? changes : &none, outline, .outline_nodes = 1};
    gtl_error *error = start_replay(&replayer, is_found);
    if (!error)
        error = is_cut ? shift_cut_nodes(&replayer) : shift_uncut_nodes(&replayer, changes);
    arena_free(&replayer.arena);
    return error;
}

void outline_free(struct outline *outline)
{
    vec_free(&outline->links);
    vec_free(&outline->terms);
}
