/* This file replays what a rule advises, by giving the graph's edges new weights. */
#include "commands/findings/rules/rules.h"

struct fix {
    const struct file_facts *file;
    const struct gpu_facts *const *gpus;
    enum kind kind;
    float *of_op;      /* the factor for each operation */
    bool *is_dispatch; /* by node: the host's time before it launches a kernel that is fused away */
};

static const struct gpu_facts *gpu_of_thread(const struct fix *fix, uint32_t thread)
{
    return fix->gpus[fix->file->view->profile->threads.items[thread].process];
}

/* How much of a lane's time has one of the rule's reasons, other than following a sync. */
static int64_t removed_time(const struct fix *fix, uint32_t lane, int64_t start, int64_t length)
{
    const struct gpu_facts *gpu = gpu_of_thread(fix, lane);
    int64_t inside = gpu && length > 0 ? union_between(&gpu->changed, start, start + length) : 0;
    if (!inside)
        return 0;
    unsigned reasons = gpu->reasons[fix->kind];
    int64_t loading =
        timeline_overlap(&fix->file->graph->lanes.loading, lane, start, start + length);
    int64_t allocating = min_i64(
        timeline_overlap(&fix->file->allocator, lane, start, start + length), length - loading);
    bool takes_rest =
        reasons & REASON_BIT(length > LONGEST_LAUNCH_GAP_NS ? IN_STALL : BETWEEN_LAUNCHES);
    return min_i64(inside, (reasons & REASON_BIT(FOR_DATA) ? loading : 0) +
                               (reasons & REASON_BIT(FOR_ALLOCATOR) ? allocating : 0) +
                               (takes_rest ? length - loading - allocating : 0));
}

static bool stops_waiting(const struct fix *fix, const struct api_call *call)
{
    const struct gpu_facts *gpu = gpu_of_thread(fix, call->thread);
    bool frees =
        timeline_overlap(&fix->file->allocator, fix->file->graph->lanes.of_thread[call->thread],
                         call->start, call->end);
    return gpu && fix->kind == (frees ? ALLOCATOR_CHURN : BLOCKING_SYNC) &&
           union_between(&gpu->changed, call->start, call->end + 1);
}

static double reweigh_host(const void *context, const struct edge *edge, uint32_t node)
{
    const struct fix *fix = context;
    const struct graph *graph = fix->file->graph;
    const struct view *view = graph->view;
    int64_t start = graph->nodes.items[edge->from].time;
    (void)node;
    if (edge->kind == EDGE_HOST)
        return (double)(edge->weight - removed_time(fix, edge->about, start, edge->weight));
    if (edge->kind == EDGE_LAUNCH)
        return (double)(edge->weight - removed_time(fix, lane_of_launch(graph, edge->about), start,
                                                    time_in_launch(graph, edge)));
    /* A pageable copy's call waits for the copy's turn on its stream. */
    const struct api_call *waiter =
        edge->kind == EDGE_SYNC ? &view->profile->calls.items[edge->about]
        : edge->kind == EDGE_STAGE && edge->from == graph->start_of_op[edge->about]
            ? op_launch(view, edge->about)
            : NULL;
    return waiter && stops_waiting(fix, waiter) ? -INFINITY : (double)edge->weight;
}

static double reweigh_work(const void *context, const struct edge *edge, uint32_t node)
{
    const struct fix *fix = context;
    if (edge->weight > 0 && is_of_work(edge))
        return (double)edge->weight * fix->of_op[edge->about];
    bool is_gone =
        edge->kind == EDGE_HOST && fix->is_dispatch[node] && edge->weight <= LONGEST_LAUNCH_GAP_NS;
    return is_gone ? 0 : (double)edge->weight;
}

/* A kernel that is fused away also saves its launch, and the host's time just before that. */
static void drop_launch(struct fix *fix, uint32_t op)
{
    const struct graph *graph = fix->file->graph;
    const struct node *start = &graph->nodes.items[graph->start_of_op[op]];
    for (const struct edge *edge = graph->edges.items + start->first_edge;
         edge < graph->edges.items + start[1].first_edge; edge++) {
        if (edge->kind != EDGE_LAUNCH)
            continue;
        const struct node *from = &graph->nodes.items[edge->from];
        fix->is_dispatch[edge->from] = true;
        if (from->time >= op_launch(graph->view, op)->end && from->binding != NO_INDEX)
            fix->is_dispatch[graph->edges.items[from->binding].from] = true;
    }
}

static gtl_error *list_factors(struct fix *fix, struct arena *arena)
{
    const struct file_facts *file = fix->file;
    const struct profile *profile = file->view->profile;
    fix->of_op = arena_array(arena, float, profile->ops.count);
    fix->is_dispatch = arena_array(arena, bool, file->graph->nodes.count);
    CHECK_ALLOC(fix->of_op && fix->is_dispatch);
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct gpu_facts *gpu = fix->gpus[file->host_of[op->process]];
        bool is_fixed = file->marks.of_op[i].kind == fix->kind && gpu &&
                        op_is_selected(file->view, i) &&
                        union_between(&gpu->changed, op->start, op->start + 1);
        fix->of_op[i] = is_fixed ? file->marks.of_op[i].factor : 1;
        if (fix->of_op[i] == 0 &&
            (fix->kind == UNFUSED_ATTENTION || fix->kind == UNFUSED_ELEMENTWISE) &&
            !is_in_graph(file->view, i))
            drop_launch(fix, i);
    }
    return NULL;
}

gtl_error *replay_fix(struct trials *trials, struct file_facts *file,
                      const struct gpu_facts *const *gpus, enum kind kind)
{
    struct fix fix = {file, gpus, .kind = kind};
    struct change_set changes = no_change();
    struct arena arena = {0};
    changes.reweigh = finding_rules[kind]->mark ? reweigh_work : reweigh_host;
    changes.context = &fix;
    gtl_error *error = finding_rules[kind]->mark ? list_factors(&fix, &arena) : NULL;
    if (!error)
        error = run_trial(trials, trial_of_kind(kind), 0, &changes, NULL);
    arena_free(&arena);
    return error;
}
