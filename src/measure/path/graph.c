/* This file makes the nodes of a graph, and the edges of lanes, streams, launches and steps. */
#include "base/sort.h"
#include "measure/path/builder.h"

/*
 * The most nodes that one moment adds. A call advances its lane up to three times, each after a
 * node for the lane's leader, and waits once.
 */
#define NODES_OF_A_MOMENT 10
/* Among very few launches, even the median can be one that loaded its kernel. */
#define LONGEST_USUAL_LAUNCH_NS 50000

static_assert((int)PATH_COMPUTE == CLASS_COMPUTE && (int)PATH_COMM == CLASS_COMM &&
                  (int)PATH_COPY == CLASS_COPY,
              "an operation's class is its class on the path");

const char *const path_class_names[] = {
    "compute",      "comm",    "copy",      "gpu_gap",    "launch_latency", "sync_return",
    "data_loading", "host_op", "host_call", "host_other", "unexplained",    "before_capture"};

enum path_class path_class_named(const char *name)
{
    enum path_class path_class = 0;
    while (path_class + 1 < PATH_CLASS_COUNT && !same_string(name, path_class_names[path_class]))
        path_class++;
    return path_class;
}

enum path_class class_of_edge(const struct graph *graph, const struct edge *edge)
{
    if (is_of_work(edge))
        return (enum path_class)op_label(graph->view, edge->about)->op_class;
    if (edge->kind != EDGE_ORDER && edge->kind != EDGE_LAUNCH)
        return PATH_SYNC_RETURN;
    if (edge->weight > edge->usual + UNEXPLAINED_BEYOND)
        return PATH_UNEXPLAINED;
    return edge->kind == EDGE_ORDER ? PATH_GPU_GAP : PATH_LAUNCH_LATENCY;
}

int64_t time_in_launch(const struct graph *graph, const struct edge *edge)
{
    int64_t in_call =
        op_launch(graph->view, edge->about)->end - graph->nodes.items[edge->from].time;
    return max_i64(min_i64(in_call, edge->weight - min_i64(edge->usual, LONGEST_USUAL_LAUNCH_NS)),
                   0);
}

void add_edge(struct builder *builder, enum edge_kind kind, uint32_t from, uint32_t about,
              int64_t usual)
{
    struct edge edge = {0, from, about, (int32_t)min_i64(usual, INT32_MAX / 2), (uint8_t)kind};
    builder->has_failed |= !vec_push(&builder->graph->edges, edge);
}

/* Ends the node that is being made, weighs its edges and returns its index. Room is reserved. */
static uint32_t end_node(struct builder *builder, int64_t time)
{
    struct graph *graph = builder->graph;
    struct node *node = vec_last(&graph->nodes);
    int64_t least_slack = INT64_MAX;
    node->time = time;
    for (uint32_t i = node->first_edge; i < graph->edges.count; i++) {
        struct edge *edge = &graph->edges.items[i];
        int64_t distance = time - graph->nodes.items[edge->from].time;
        edge->weight = min_i64(edge->usual, distance);
        if (distance - edge->usual < least_slack)
            least_slack = distance - edge->usual, node->binding = i;
    }
    if (node->binding != NO_INDEX)
        graph->edges.items[node->binding].weight =
            time - graph->nodes.items[graph->edges.items[node->binding].from].time;
    node[1] = (struct node){0, (uint32_t)graph->edges.count, NO_INDEX};
    return (uint32_t)graph->nodes.count++ - 1;
}

static void make_newest(struct process_state *process, struct stream *stream)
{
    if (process->newest == stream)
        return;
    if (stream->newer)
        stream->newer->older = stream->older;
    if (stream->older)
        stream->older->newer = stream->newer;
    if (process->newest)
        process->newest->newer = stream;
    stream->older = process->newest;
    stream->newer = NULL;
    process->newest = stream;
}

/* The call first fills a pinned buffer from pageable memory, which is part of what a copy costs. */
static bool starts_with_staging(const struct gpu_op *op, int64_t beyond_usual)
{
    return op->kind == OP_COPY && op->direction == COPY_HTOD && op->is_pageable &&
           beyond_usual > NOTICEABLE && beyond_usual <= UNEXPLAINED_BEYOND;
}

/*
 * An only step may start where unrecorded work ends. No change moves that moment, so it is a node
 * without edges, and it holds up the step's first operation in place of the launch.
 */
static void follow_backlog(struct builder *builder, struct process_state *process, uint32_t op)
{
    process->backlog_node = end_node(builder, builder->profile->ops.items[op].start);
    add_edge(builder, EDGE_ORDER, process->backlog_node, op, 0);
}

static void add_op(struct builder *builder, uint32_t index)
{
    const struct gpu_op *op = &builder->profile->ops.items[index];
    struct stream *stream = &builder->streams.items[builder->stream_of_op[index]];
    const struct usual_lags *usual = &builder->usual[stream->process];
    uint32_t call = builder->profile->call_of_op[index];
    uint32_t leader = builder->steps->leader[stream->process];
    if (leader != NO_INDEX &&
        builder->steps->items[builder->steps->first[leader]].first_op == index)
        follow_backlog(builder, &builder->processes[stream->process], index);
    if (stream->launched)
        add_edge(builder, EDGE_ORDER, end_of_op(builder, last_launched(stream)), index, usual->gap);
    if (call != NO_INDEX && builder->moment_of_call[call] != NO_INDEX) {
        const struct moment *launch = &builder->moments.items[builder->moment_of_call[call]];
        int64_t lag = usual->call + usual->launch;
        bool is_staged =
            starts_with_staging(op, op->start - builder->profile->calls.items[call].start - lag);
        if (launch->end_node == NO_INDEX ||
            op->start < builder->graph->nodes.items[launch->end_node].time)
            add_edge(builder, is_staged ? EDGE_STAGE : EDGE_LAUNCH, launch->start_node, index, lag);
        else
            add_edge(builder, EDGE_LAUNCH, launch->end_node, index, usual->launch);
        builder->threads[launch->lane].last_op = index;
        builder->threads[builder->profile->calls.items[call].thread].last_stream =
            builder->stream_of_op[index];
    }
    add_waits_of_op(builder, index);
    builder->graph->start_of_op[index] = end_node(builder, op->start);
    add_edge(builder, EDGE_OP, builder->graph->start_of_op[index], index, 0);
    end_node(builder, op->end);
    stream->launched++;
    stream->latest_node = builder->graph->start_of_op[index];
    make_newest(&builder->processes[stream->process], stream);
}

static void add_ops_until(struct builder *builder, uint32_t *next, uint32_t end)
{
    while (*next < end)
        add_op(builder, builder->by_launch[(*next)++]);
}

static int64_t lane_time(const struct builder *builder, uint32_t lane)
{
    uint32_t tail = builder->threads[lane].tail;
    return tail == NO_INDEX ? INT64_MIN : builder->graph->nodes.items[tail].time;
}

/* A polling loop ends in a node of its own, which the time before the loop leads to. */
static void end_polling(struct builder *builder, uint32_t lane)
{
    uint32_t *tail = &builder->threads[lane].tail;
    struct polling *poll = &builder->polls[lane];
    if (*tail != NO_INDEX && poll->start >= lane_time(builder, lane) &&
        add_polled_wait(builder, lane)) {
        add_edge(builder, EDGE_HOST, *tail, lane, poll->start - lane_time(builder, lane));
        *tail = end_node(builder, poll->end);
    }
    poll->count = 0;
}

/* A range that is known to wait also ends in a node of its own. */
static void end_named_waits(struct builder *builder, uint32_t lane, int64_t time)
{
    uint32_t *tail = &builder->threads[lane].tail;
    for (const struct range *range; (range = take_named_wait(builder, lane, time));) {
        int64_t from = lane_time(builder, lane);
        int64_t end = *tail == NO_INDEX ? INT64_MIN : add_named_wait(builder, range);
        if (end == INT64_MIN)
            continue;
        add_edge(builder, EDGE_HOST, *tail, lane, max_i64(range->start - from, 0));
        *tail = end_node(builder, max_i64(end, from));
    }
}

/* A side thread that has rested is taken to have been woken by the lane that leads it. */
static bool was_woken(const struct builder *builder, uint32_t lane, int64_t time)
{
    const struct lane_stretch *last;
    if (builder->leading_lane[lane] == NO_INDEX ||
        lane_time(builder, lane) >= time - UNEXPLAINED_BEYOND)
        return false;
    return stretch_at(&builder->side_lanes, lane, time - UNEXPLAINED_BEYOND, &last)->path_class ==
           PATH_HOST_OTHER;
}

/* A lane never goes back in time, so what lies inside an earlier call gets that call's end. */
static uint32_t advance_lane(struct builder *builder, uint32_t lane, int64_t time)
{
    uint32_t *tail = &builder->threads[lane].tail;
    if (builder->polls[lane].count)
        end_polling(builder, lane);
    end_named_waits(builder, lane, time);
    if (time <= lane_time(builder, lane))
        return *tail;
    if (was_woken(builder, lane, time)) {
        uint32_t leader = builder->leading_lane[lane];
        /* A leader that is in a call woke it before that. */
        uint32_t waker = lane_time(builder, leader) > time ? builder->threads[leader].call_start
                                                           : advance_lane(builder, leader, time);
        if (waker != NO_INDEX)
            add_edge(builder, EDGE_HOST, waker, leader, 0);
    }
    if (*tail != NO_INDEX) {
        add_silent_wait(builder, lane, lane_time(builder, lane), time);
        add_edge(builder, EDGE_HOST, *tail, lane, 0);
    }
    return *tail = end_node(builder, time);
}

static void add_query(struct polling *poll, const struct api_call *call)
{
    *poll = (struct polling){poll->count + 1, poll->count ? poll->start : call->start, call->end,
                             poll->last_start, call->start};
}

/* What a call does long after all that it waited for, as in freeing memory, is the host's work. */
static int64_t end_of_wait(const struct builder *builder, const struct api_call *call)
{
    const struct graph *graph = builder->graph;
    int64_t end = call->start;
    for (size_t i = vec_last(&graph->nodes)->first_edge; i < graph->edges.count; i++)
        end = max_i64(end, graph->nodes.items[graph->edges.items[i].from].time +
                               graph->edges.items[i].usual);
    return call->end - end > UNEXPLAINED_BEYOND ? end : call->end;
}

static void add_call(struct builder *builder, struct moment *moment, uint32_t *next_op)
{
    const struct api_call *call = &builder->profile->calls.items[moment->call];
    struct thread_state *lane = &builder->threads[moment->lane];
    if (builder->op_of_call[moment->call] == NO_INDEX && kind_of_call(builder, call) == QUERY) {
        add_query(&builder->polls[moment->lane], call);
        return;
    }
    if (call->start >= lane_time(builder, moment->lane) || lane->call_start == NO_INDEX)
        lane->call_start = advance_lane(builder, moment->lane, call->start);
    moment->start_node = lane->call_start;
    if (waits_for_own_copy(builder, moment->call))
        add_ops_until(builder, next_op, moment->ops_end);
    size_t edges = builder->graph->edges.count;
    int64_t from = lane_time(builder, moment->lane);
    add_waits_of_call(builder, moment);
    if (builder->graph->edges.count > edges) {
        uint32_t process = builder->profile->threads.items[call->thread].process;
        add_edge(builder, EDGE_HOST, lane->tail, moment->lane,
                 min_i64(builder->usual[process].call, max_i64(call->end - from, 0)));
        lane->tail = end_node(builder, max_i64(end_of_wait(builder, call), from));
        advance_lane(builder, moment->lane, call->end);
    }
    /* The end of a call that neither launches nor waits is just more of the lane. */
    if (builder->op_of_call[moment->call] != NO_INDEX)
        moment->end_node = advance_lane(builder, moment->lane, call->end);
}

static void add_step_edge(struct builder *builder, const struct moment *moment)
{
    struct path_step *step = &builder->graph->steps.items[moment->step / 2];
    bool follows =
        moment->step > 1 && step[-1].process == step->process && step[-1].end_node != NO_INDEX;
    uint32_t host =
        moment->lane == NO_INDEX ? NO_INDEX : advance_lane(builder, moment->lane, moment->time);
    if (moment->step % 2 == 0) {
        step->start_node = host == NO_INDEX ? end_node(builder, moment->time) : host;
        return;
    }
    if (follows && step[-1].end == step->start)
        step->start_node = step[-1].end_node;
    struct process_state *process = &builder->processes[step->process];
    if (!follows && process->backlog_node)
        step->start_node = process->backlog_node;
    if (host != NO_INDEX)
        add_edge(builder, EDGE_STEP, host, 0, 0);
    if (follows)
        add_edge(builder, EDGE_STEP, step[-1].end_node, 0, 0);
    struct stream *stream = process->newest;
    for (size_t i = 0; is_recent(stream, i, process->stepped_node); i++, stream = stream->older) {
        uint32_t op = last_ended_by(builder, stream, stream->launched, step->end);
        if (op != NO_INDEX && !(follows && op == stream->in_step))
            add_edge(builder, EDGE_STEP, end_of_op(builder, op), 0, 0);
        stream->in_step = op;
    }
    process->stepped_node = step->end_node = end_node(builder, step->end);
}

static gtl_error *add_step(struct builder *builder, struct path_step step, uint32_t lane,
                           int64_t range_start, int64_t range_end)
{
    uint32_t number = 2 * (uint32_t)builder->graph->steps.count;
    step.start_node = step.end_node = NO_INDEX;
    CHECK_ALLOC(
        vec_push(&builder->graph->steps, step) &&
        vec_push(&builder->moments, (struct moment){range_start, NO_INDEX, number, .lane = lane}) &&
        vec_push(&builder->moments,
                 (struct moment){range_end, NO_INDEX, number + 1, .lane = lane}));
    return NULL;
}

/* Without steps, a process's window runs from the host's first event to the last event of all. */
static gtl_error *add_whole_window(struct builder *builder, uint32_t process)
{
    const struct profile *profile = builder->profile;
    struct path_step step = {INT64_MAX, INT64_MIN, UNKNOWN, process,
                             .is_selected = view_allows_process(builder->view, process)};
    uint32_t last_lane = NO_INDEX;
    TRY(find_lane_extents(builder));
    for (uint32_t lane = 0; lane < profile->threads.count; lane++) {
        if (profile->threads.items[lane].process != process)
            continue;
        step.start = min_i64(step.start, builder->extents[lane].start);
        if (builder->extents[lane].end > step.end)
            step.end = builder->extents[lane].end, last_lane = lane;
    }
    int64_t host_end = step.end;
    for (uint32_t i = builder->first_stream[process]; i < builder->first_stream[process + 1]; i++) {
        const struct stream *stream = &builder->streams.items[i];
        if (last_lane == NO_INDEX)
            step.start = min_i64(step.start, profile->ops.items[stream->ops[0]].start);
        for (uint32_t k = 0; k < stream->count; k++)
            step.end = max_i64(step.end, profile->ops.items[stream->ops[k]].end);
    }
    step.start = max_i64(step.start, builder->view->from);
    step.end = min_i64(step.end, builder->view->to);
    if (step.start >= step.end)
        return NULL;
    host_end =
        last_lane == NO_INDEX || host_end < step.start ? step.end : min_i64(host_end, step.end);
    return add_step(builder, step, last_lane, step.start, host_end);
}

/* A process without GPU work gets no path, unless no process has any. */
static gtl_error *add_steps(struct builder *builder, uint32_t process)
{
    const struct steps *steps = builder->steps;
    uint32_t leader = steps->leader[process];
    if (builder->streams.count &&
        builder->first_stream[process] == builder->first_stream[process + 1])
        return NULL;
    if (leader == NO_INDEX)
        return add_whole_window(builder, process);
    int64_t before = INT64_MIN;
    for (const struct step *step = steps->items + steps->first[leader];
         step < steps->items + steps->first[leader + 1]; step++) {
        const struct range *range = &builder->profile->ranges.items[step->range];
        /* The ranges of tasks may overlap, and their steps still follow each other. */
        int64_t start = max_i64(min_i64(step->opened, step->start), before);
        TRY(add_step(
            builder,
            (struct path_step){step->start, step->end, step->label, process, .phase = step->phase,
                               .is_selected = step->is_selected, .is_apart = step->is_apart},
            builder->graph->lanes.of_thread[leader], start, before = max_i64(range->end, start)));
    }
    return NULL;
}

static bool takes_time(const struct moment *moment, const struct api_call *calls)
{
    return moment->call != NO_INDEX && calls[moment->call].end > moment->time;
}

/* A coarse clock gives several calls one start, and only the last of those can have taken time. */
static bool moment_before(const void *a, const void *b, const void *calls)
{
    const struct moment *left = a;
    const struct moment *right = b;
    return left->time != right->time ? left->time < right->time
                                     : takes_time(left, calls) < takes_time(right, calls);
}

static gtl_error *list_moments(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    /* A memory snapshot gets no steps: it has no GPU work, so all its time would be the host's. */
    for (uint32_t i = 0; !profile->dumps.count && i < profile->processes.count; i++)
        TRY(add_steps(builder, i));
    for (uint32_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        uint32_t lane = builder->graph->lanes.of_thread[call->thread];
        enum call_kind kind = kind_of_call(builder, call);
        bool matters = builder->op_of_call[i] != NO_INDEX ||
                       (kind >= DEVICE_SYNC && kind <= STREAM_WAIT) || kind == QUERY ||
                       (kind == EVENT_RECORD && profile->syncs.count) ||
                       is_cut_off_launch(builder, i);
        builder->moment_of_call[i] = NO_INDEX;
        if (matters && lane != NO_INDEX)
            CHECK_ALLOC(vec_push(&builder->moments, (struct moment){call->start, i, .lane = lane,
                                                                    .end_node = NO_INDEX}));
    }
    CHECK_ALLOC(sort_vec(&builder->moments, moment_before, profile->calls.items));
    for (uint32_t i = 0; i < builder->moments.count; i++) {
        const struct moment *moment = &builder->moments.items[i];
        if (moment->call != NO_INDEX)
            builder->moment_of_call[moment->call] = i;
        else if (builder->graph->steps.items[moment->step / 2].label == UNKNOWN)
            builder->processes[builder->graph->steps.items[moment->step / 2].process].last_moment =
                i + 1;
    }
    return NULL;
}

static gtl_error *start_building(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct arena *arena = &builder->arena;
    struct graph *graph = builder->graph;
    builder->kind_of_name = arena_array(arena, uint8_t, pool_id_limit(&profile->strings));
    builder->op_of_call = arena_array(arena, uint32_t, profile->calls.count);
    builder->moment_of_call = arena_array(arena, uint32_t, profile->calls.count);
    builder->threads = arena_array(arena, struct thread_state, profile->threads.count);
    CHECK_ALLOC(builder->processes =
                    arena_array(arena, struct process_state, profile->processes.count));
    CHECK_ALLOC(builder->polls = arena_array(arena, struct polling, profile->threads.count));
    graph->start_of_op = arena_array(&builder->view->arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(builder->kind_of_name && builder->op_of_call && builder->moment_of_call &&
                builder->threads && graph->start_of_op);
    memset(builder->op_of_call, 0xff, profile->calls.count * sizeof *builder->op_of_call);
    memset(builder->threads, 0xff, profile->threads.count * sizeof *builder->threads);
    memset(graph->start_of_op, 0xff, profile->ops.count * sizeof *graph->start_of_op);
    for (uint32_t i = (uint32_t)profile->ops.count; i--;)
        if (profile->call_of_op[i] != NO_INDEX)
            builder->op_of_call[profile->call_of_op[i]] = i;
    TRY(find_lanes(builder));
    TRY(find_streams(builder));
    TRY(find_usual_lags(builder));
    TRY(list_moments(builder));
    TRY(order_ops_by_launch(builder));
    TRY(list_named_waits(builder));
    note_unseen_waits(builder);
    return index_syncs(builder);
}

static gtl_error *build(struct builder *builder)
{
    struct graph *graph = builder->graph;
    TRY(start_building(builder));
    uint32_t count = (uint32_t)builder->profile->ops.count;
    size_t other_nodes =
        2 * (size_t)count + builder->named_waits.count + builder->profile->processes.count + 1;
    CHECK_ALLOC(vec_reserve(&graph->nodes, other_nodes));
    graph->nodes.items[graph->nodes.count++] = (struct node){0, 0, NO_INDEX};
    uint32_t next = 0;
    while (next < count && !builder->moment_of_op[builder->by_launch[next]])
        add_op(builder, builder->by_launch[next++]);
    for (struct moment *moment = builder->moments.items;
         moment < builder->moments.items + builder->moments.count; moment++) {
        /* Most moments make far fewer nodes than they might, so room is made for one at a time. */
        CHECK_ALLOC(!builder->has_failed &&
                    vec_reserve(&graph->nodes, other_nodes - 2 * (size_t)next + NODES_OF_A_MOMENT));
        if (moment->call == NO_INDEX)
            add_step_edge(builder, moment);
        else
            add_call(builder, moment, &next);
        add_ops_until(builder, &next, moment->ops_end);
    }
    CHECK_ALLOC(!builder->has_failed);
    return NULL;
}

static gtl_error *measure_graph(struct view *view, const void *steps, void *result)
{
    struct builder builder = {result, view, view->profile,
                              .steps = *(const struct steps *const *)steps};
    builder.graph->view = view;
    gtl_error *error = build(&builder);
    arena_free(&builder.arena);
    vec_free(&builder.moments);
    vec_free(&builder.streams);
    vec_free(&builder.waits);
    vec_free(&builder.named_waits);
    intmap_free(&builder.sync_of_call);
    intmap_free(&builder.records);
    intmap_free(&builder.stream_numbers);
    return error;
}

static void free_graph(void *result)
{
    struct graph *graph = result;
    vec_free(&graph->nodes);
    vec_free(&graph->edges);
    vec_free(&graph->steps);
    arena_free(&graph->arena);
}

gtl_error *find_bare_graph(struct view *view, const char *per, const struct graph **graph)
{
    static const struct memoised how = {sizeof **graph, measure_graph, free_graph,
                                        .need = NEED_GRAPH};
    const struct criterion *range = selection_value(view->selection, SELECT_RANGE);
    const struct steps *steps;
    TRY(find_steps(view, per, &steps));
    /* Without steps, the selected ranges serve as such. */
    if (!steps->count && !per && range)
        TRY(find_steps(view, range->text, &steps));
    return view_measure(view, &how, (const void *)&steps, sizeof(void *), (const void **)graph);
}

gtl_error *find_graph(struct view *view, const char *per, const struct graph **graph)
{
    TRY(find_bare_graph(view, per, graph));
    struct graph *own = (struct graph *)*graph;
    return classify_lanes(view, &own->lanes, &own->arena);
}
