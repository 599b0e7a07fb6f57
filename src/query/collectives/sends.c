/*
 * This file finds between which ranks a kernel sends and receives, and how long it stalled its GPU.
 * PyTorch has an operator for each message. The kernel is launched inside it or, for a batch, after
 * the last one, so an operator's message goes with its thread's next communication kernel.
 */
#include "base/sort.h"
#include "query/collectives/point_to_point.h"

/* Arguments give the job's ranks. Names such as "nccl:send 0->1" give places within the group. */
enum numbering { IN_JOB, IN_GROUP, NUMBERINGS };

struct comm_launch {
    int64_t time;
    uint32_t thread;
    struct collective_call *call; /* NULL if the kernel is not listed */
    int64_t routes[NUMBERINGS][2][MOST_PEERS];
    bool has_too_many;
    uint32_t attributes; /* of a message, for its group */
};

typedef VEC(struct comm_launch) launches;

struct message {
    enum direction direction;
    enum numbering numbering;
    int64_t route; /* 0 if there is no message */
};

static struct message make_message(enum direction direction, enum numbering numbering, int64_t own,
                                   int64_t peer)
{
    if (own < 0 || peer < 0 || own >= INT32_MAX || peer >= INT32_MAX || own == peer)
        return (struct message){0};
    return (struct message){direction, numbering,
                            direction == SENDS ? own << 32 | peer : peer << 32 | own};
}

static struct message stated_message(const struct profile *profile, uint32_t attributes,
                                     int64_t rank)
{
    int64_t destination = get_attribute(profile, attributes, ATTRIBUTE_DESTINATION_RANK);
    return destination != UNKNOWN && destination != rank
               ? make_message(SENDS, IN_JOB, rank, destination)
               : make_message(RECEIVES, IN_JOB, rank,
                              get_attribute(profile, attributes, ATTRIBUTE_SOURCE_RANK));
}

static struct message message_of_range(const struct profile *profile, const struct range *range)
{
    struct message message =
        stated_message(profile, range->attributes, thread_process(profile, range->thread)->rank);
    struct slice name = profile_slice(profile, range->name);
    bool is_send = slice_starts_with(name, "nccl:send ");
    if (message.route || (!is_send && !slice_starts_with(name, "nccl:recv ")))
        return message;
    const char *arrow = slice_find(name, is_send ? "->" : "<-");
    return arrow ? make_message(
                       is_send ? SENDS : RECEIVES, IN_GROUP,
                       parse_integer(slice_between(name.start + strlen("nccl:send "), arrow)),
                       parse_integer(slice_between(arrow + 2, slice_end(name))))
                 : message;
}

static void add_message(struct comm_launch *launch, struct message message)
{
    int64_t *routes = launch->routes[message.numbering][message.direction];
    size_t i = 0;
    while (i < MOST_PEERS && routes[i] && routes[i] != message.route)
        i++;
    if (i < MOST_PEERS)
        routes[i] = message.route;
    launch->has_too_many |= message.route && i == MOST_PEERS;
}

static bool launch_before(const void *a, const void *b, const void *context)
{
    const struct comm_launch *left = a;
    const struct comm_launch *right = b;
    (void)context;
    return left->thread != right->thread ? left->thread < right->thread : left->time < right->time;
}

/* Kernels that are not listed are among them, or their messages would pass to the next. */
static gtl_error *list_launches(struct view *view, struct collective_call *calls, size_t count,
                                launches *list)
{
    const struct profile *profile = view->profile;
    uint32_t *listed = arena_array(&view->arena, uint32_t, profile->ops.count);
    CHECK_ALLOC(listed);
    for (uint32_t i = 0; i < count; i++)
        listed[calls[i].op] = i + 1;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op_label(view, i)->op_class != CLASS_COMM)
            continue;
        const struct api_call *call = op_launch(view, i);
        struct comm_launch launch = {call ? inner_part(*call).start : op->start,
                                     call ? call->thread : NO_INDEX,
                                     .call = listed[i] ? &calls[listed[i] - 1] : NULL};
        add_message(&launch, stated_message(profile, op->attributes, op_rank(profile, op)));
        CHECK_ALLOC(vec_push(list, launch));
    }
    CHECK_ALLOC(sort_vec(list, launch_before, NULL));
    return NULL;
}

/* Ranges and launches are both in order of thread and then time. */
static void read_messages(const struct profile *profile, launches *list)
{
    size_t next = 0;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        struct message message = message_of_range(profile, range);
        if (!message.route)
            continue;
        struct comm_launch here = {range->start, .thread = range->thread};
        while (next < list->count && launch_before(&list->items[next], &here, NULL))
            next++;
        if (next == list->count || list->items[next].thread != range->thread)
            continue;
        add_message(&list->items[next], message);
        if (get_attribute(profile, range->attributes, ATTRIBUTE_GROUP) != UNKNOWN)
            list->items[next].attributes = range->attributes;
    }
}

static bool has_routes(const struct comm_launch *launch, enum numbering numbering)
{
    return launch->routes[numbering][SENDS][0] || launch->routes[numbering][RECEIVES][0];
}

static void apply_messages(const struct profile *profile, const struct comm_launch *launch)
{
    struct collective_call *call = launch->call;
    enum numbering numbering = has_routes(launch, IN_JOB) ? IN_JOB : IN_GROUP;
    /* RCCL has one kernel name for all kinds. */
    if (!call || !has_routes(launch, numbering) ||
        (call->kind != KIND_POINT_TO_POINT && call->kind != KIND_OTHER))
        return;
    call->kind = KIND_POINT_TO_POINT;
    if (!launch->has_too_many)
        memcpy(call->routes, launch->routes[numbering], sizeof call->routes);
    if (!call->group && launch->attributes)
        set_group(profile, launch->attributes, call);
}

struct ending {
    int64_t time;
    struct collective_call *call;
};

/* If compute ran after a kernel had begun to wait, the GPU was not held up by it until then. */
static gtl_error *find_stalls(struct view *view, struct collective_call *calls, size_t count)
{
    const struct profile *profile = view->profile;
    const struct gpu_op *ops = profile->ops.items;
    struct ending *endings = arena_array(&view->arena, struct ending, count);
    int64_t *taken_until = arena_array(&view->arena, int64_t, profile->devices.count);
    CHECK_ALLOC(endings && taken_until);
    size_t sends = 0;
    for (size_t i = 0; i < count; i++)
        if (calls[i].kind == KIND_POINT_TO_POINT)
            endings[sends++] = (struct ending){ops[calls[i].op].end, &calls[i]};
    CHECK_ALLOC(sort_by_member(endings, sends, time));
    for (size_t i = 0; i < profile->devices.count; i++)
        taken_until[i] = INT64_MIN;
    for (size_t i = 0, next = 0; i < sends; i++) {
        const struct gpu_op *op = &ops[endings[i].call->op];
        for (; next < profile->ops.count && ops[next].start < op->end; next++)
            if (op_label(view, next)->op_class == CLASS_COMPUTE)
                fold_cell(FOLD_MAX, &taken_until[ops[next].device], ops[next].end);
        endings[i].call->stall = max_i64(op->end - max_i64(op->start, taken_until[op->device]), 0);
        fold_cell(FOLD_MAX, &taken_until[op->device], op->end);
    }
    return NULL;
}

gtl_error *describe_sends(struct view *view, struct collective_call *calls, size_t count)
{
    bool may_send = false;
    for (size_t i = 0; i < count; i++)
        may_send |= calls[i].kind == KIND_POINT_TO_POINT || calls[i].kind == KIND_OTHER;
    if (!may_send)
        return NULL;
    launches list = {0};
    gtl_error *error = list_launches(view, calls, count, &list);
    if (!error)
        read_messages(view->profile, &list);
    for (size_t i = 0; !error && i < list.count; i++)
        apply_messages(view->profile, &list.items[i]);
    vec_free(&list);
    return error ? error : find_stalls(view, calls, count);
}
