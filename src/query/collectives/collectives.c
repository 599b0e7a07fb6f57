#include "query/collectives/collectives.h"

#include "base/pattern.h"
#include "base/sort.h"
#include "measure/busy.h"
#include "query/collectives/point_to_point.h"

/* The first match wins. Patterns see a name's letters and digits alone, in lower case. */
static const struct {
    const char *name;
    const char *patterns;
} kinds[KIND_COUNT] = {
    [KIND_OTHER] = {"other", ""},
    [KIND_REDUCE_SCATTER] = {"reduce_scatter", "*reducescatter*|userbuffers*rs*"},
    [KIND_ALL_REDUCE] =
        {"all_reduce",
         "*allreduce*|*crossdevicereduce*|*quickreduce*|*twoshot*|arrmsnorm*|rdxnonstream*"},
    [KIND_ALL_GATHER] = {"all_gather", "*allgather*|userbuffers*ag|fcollect*"},
    [KIND_EXPERTS] = {"expert_all_to_all",
                      "*dispatch*|*combine*|*notify*|*a2a*|moealltoall*|raggedalltoall*"},
    [KIND_ALL_TO_ALL] = {"all_to_all", "*alltoall*|*all2all*"},
    [KIND_BROADCAST] = {"broadcast", "*broadcast*"},
    [KIND_BARRIER] = {"barrier", "*barrier*|synconstream*|devicesync*"},
    [KIND_POINT_TO_POINT] = {"point_to_point", "*send*|*recv*|*signal*|lsaput*|lsaget*"},
    [KIND_REDUCE] = {"reduce", "*reduce*"},
    [KIND_GATHER] = {"gather", "*gather*"},
    [KIND_SCATTER] = {"scatter", "*scatter*"},
};

const char *collective_kind_name(enum collective_kind kind)
{
    return kinds[kind].name;
}

static enum collective_kind kind_named(struct slice name)
{
    char letters[128];
    size_t length = 0;
    for (size_t i = 0; i < name.length && length < sizeof letters; i++)
        if (is_word_char(name.start[i]) && name.start[i] != '_')
            letters[length++] = to_lower(name.start[i]);
    for (enum collective_kind kind = KIND_OTHER + 1; kind < KIND_COUNT; kind++)
        if (any_pattern_matches(kinds[kind].patterns, (struct slice){letters, length}))
            return kind;
    return KIND_OTHER;
}

struct comm_op {
    int64_t launched;
    uint32_t op;
};

/* The whole message, as nccl-tests counts it. */
static int64_t message_size(const int64_t *arguments, const struct collective_call *call)
{
    if (call->kind != KIND_ALL_GATHER || arguments[ATTRIBUTE_OUT_BYTES] != UNKNOWN)
        return max_i64(arguments[ATTRIBUTE_IN_BYTES], arguments[ATTRIBUTE_OUT_BYTES]);
    bool is_known =
        arguments[ATTRIBUTE_IN_BYTES] >= 0 && call->group_size > 0 && call->group_size < 1 << 18;
    return is_known ? arguments[ATTRIBUTE_IN_BYTES] * call->group_size : UNKNOWN;
}

static enum collective_kind cached_kind(const struct profile *profile, uint8_t *cache,
                                        string_id name)
{
    if (!cache[name])
        cache[name] = (uint8_t)(1 + kind_named(profile_slice(profile, name)));
    return cache[name] - 1;
}

/* What is known of one communication kernel beyond its own record. */
struct context {
    uint32_t attributes; /* its own, unless only a range has the collective's arguments */
    uint8_t kind;        /* of the innermost range that is named after a collective */
    int64_t step;
};

struct listing {
    struct view *view;
    unsigned marks;
    uint8_t *kind_cache;      /* by string id */
    struct comm_op *comm;     /* in launch order */
    struct context *contexts; /* likewise */
    size_t count;
};

static bool is_listed(const struct listing *listing, size_t op)
{
    return !listing->marks || listing->view->op_marks[op] & listing->marks;
}

static bool is_collective(const struct profile *profile, uint32_t attributes)
{
    return get_attribute(profile, attributes, ATTRIBUTE_COLLECTIVE) != UNKNOWN;
}

/* Operators such as aten::gather, and ranges such as "reduce_loss", need not be collectives. */
static enum collective_kind kind_of_range(const struct listing *listing, const struct range *range)
{
    const struct profile *profile = listing->view->profile;
    enum collective_kind kind = cached_kind(profile, listing->kind_cache, range->name);
    if (kind <= KIND_ALL_TO_ALL)
        return kind == KIND_EXPERTS ? KIND_OTHER : kind;
    return any_pattern_matches("nccl*|rccl*|c10d*", profile_slice(profile, range->name))
               ? kind
               : KIND_OTHER;
}

/* Ranges come outermost first, so the innermost has the last word. */
static void add_context(struct listing *listing, const struct range *range)
{
    const struct profile *profile = listing->view->profile;
    int64_t step = profiler_step_number(profile, range);
    enum collective_kind kind = kind_of_range(listing, range);
    bool has_arguments = is_collective(profile, range->attributes);
    if (step == UNKNOWN && kind == KIND_OTHER && !has_arguments)
        return;
    for (size_t i = items_below(listing->comm, listing->count, launched, range->start);
         i < listing->count && listing->comm[i].launched <= range->end; i++) {
        const struct api_call *launch = op_launch(listing->view, listing->comm[i].op);
        struct context *context = &listing->contexts[i];
        if (launch && step != UNKNOWN &&
            thread_process(profile, launch->thread) == thread_process(profile, range->thread))
            context->step = step;
        if (!launch || launch->thread != range->thread)
            continue;
        /* An all-to-all is often written as sends and receives. */
        if (kind != KIND_OTHER && (kind != KIND_POINT_TO_POINT || context->kind != KIND_ALL_TO_ALL))
            context->kind = (uint8_t)kind;
        if (has_arguments &&
            get_attribute(profile, context->attributes, ATTRIBUTE_GROUP_SIZE) == UNKNOWN)
            context->attributes = range->attributes;
    }
}

static enum collective_kind choose_kind(const struct listing *listing, size_t index, int64_t stated)
{
    const struct profile *profile = listing->view->profile;
    enum collective_kind kind =
        cached_kind(profile, listing->kind_cache, (string_id)max_i64(stated, 0));
    if (kind != KIND_OTHER)
        return kind;
    kind = cached_kind(profile, listing->kind_cache,
                       op_label(listing->view, listing->comm[index].op)->short_name);
    enum collective_kind of_range = listing->contexts[index].kind;
    /* The kernel's name may be the poorer guide: an all-to-all runs as SendRecv. */
    return kind == KIND_OTHER || (kind == KIND_POINT_TO_POINT && of_range == KIND_ALL_TO_ALL)
               ? of_range
               : kind;
}

void set_group(const struct profile *profile, uint32_t attributes, struct collective_call *call)
{
    int64_t description =
        max_i64(get_attribute(profile, attributes, ATTRIBUTE_GROUP_DESCRIPTION), 0);
    /* That is PyTorch's word for a group that was made without a description. */
    bool is_described =
        description && !slice_is(profile_slice(profile, (string_id)description), "undefined");
    call->group = max_i64(get_attribute(profile, attributes, ATTRIBUTE_GROUP), 0);
    call->group_label = is_described ? description : call->group;
    call->group_size = get_attribute(profile, attributes, ATTRIBUTE_GROUP_SIZE);
}

static struct collective_call describe(const struct listing *listing, size_t index)
{
    const struct profile *profile = listing->view->profile;
    const struct gpu_op *op = &profile->ops.items[listing->comm[index].op];
    struct attributes set = get_attributes(profile, listing->contexts[index].attributes);
    const int64_t *arguments = set.values;
    struct collective_call call = {
        .file = listing->view->file,
        .process = op->process,
        .op = listing->comm[index].op,
        .sequence = arguments[ATTRIBUTE_SEQUENCE],
        .kind = choose_kind(listing, index, arguments[ATTRIBUTE_COLLECTIVE]),
        .step = listing->contexts[index].step,
        .start = profile->origin + op->start,
        .duration = op->end - op->start,
    };
    set_group(profile, listing->contexts[index].attributes, &call);
    if (call.group_size == UNKNOWN && !call.group)
        call.group_size = profile->processes.items[op->process].world_size;
    call.bytes = message_size(arguments, &call);
    return call;
}

static gtl_error *list_comm_ops(struct listing *listing)
{
    struct view *view = listing->view;
    const struct profile *profile = view->profile;
    CHECK_ALLOC(listing->comm = arena_array(&view->arena, struct comm_op, profile->ops.count));
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        if (!is_listed(listing, i) || op_label(view, i)->op_class != CLASS_COMM)
            continue;
        /* Ranks launch in the same order, even where their streams run in another. */
        const struct api_call *launch = op_launch(view, i);
        listing->comm[listing->count++] =
            (struct comm_op){launch ? inner_part(*launch).start : profile->ops.items[i].start, i};
    }
    listing->contexts = arena_array(&view->arena, struct context, listing->count);
    listing->kind_cache = arena_array(&view->arena, uint8_t, pool_id_limit(&profile->strings));
    CHECK_ALLOC(listing->contexts && listing->kind_cache &&
                sort_by_member(listing->comm, listing->count, launched));
    for (size_t i = 0; i < listing->count; i++)
        listing->contexts[i] =
            (struct context){profile->ops.items[listing->comm[i].op].attributes, .step = UNKNOWN};
    for (size_t i = 0; listing->count && i < profile->ranges.count; i++)
        add_context(listing, &profile->ranges.items[i]);
    return NULL;
}

/* A process's time on one GPU. */
struct usage {
    int64_t process, device;
    int64_t first, last;
    struct coverage busy, comm; /* FOLD_SUM and FOLD_MAX make them start as NO_COVERAGE */
    int64_t shown_device;       /* the number under which its participant goes */
};

static gtl_error *tally_usages(const struct listing *listing, struct tally *usages)
{
    const struct view *view = listing->view;
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!is_listed(listing, i))
            continue;
        struct usage *usage = tally_find(usages, (int64_t[]){op->process, op->device});
        CHECK_ALLOC(usage);
        fold_cell(FOLD_MIN, &usage->first, op->start);
        usage->last = max_i64(usage->last, op->end);
        cover(&usage->busy, op->start, op->end);
        if (op_label(view, i)->op_class == CLASS_COMM)
            cover(&usage->comm, op->start, op->end);
    }
    return NULL;
}

struct process_facts {
    const struct usage *main; /* the GPU on which it communicates, or else works, most */
    int64_t communicating_gpus;
    int64_t began;
};

static void find_beginnings(const struct profile *profile, struct process_facts *processes)
{
    for (size_t i = 0; i < profile->processes.count; i++)
        processes[i].began = UNKNOWN;
    for (size_t i = 0; i < profile->ops.count; i++)
        fold_cell(FOLD_MIN, &processes[profile->ops.items[i].process].began,
                  profile->ops.items[i].start);
    /* A profiler writes zeros for a call or range that it failed to time. */
    for (const struct api_call *call = profile->calls.items;
         call < profile->calls.items + profile->calls.count; call++)
        if (call->end)
            fold_cell(FOLD_MIN, &processes[profile->threads.items[call->thread].process].began,
                      call->start);
    for (const struct range *range = profile->ranges.items;
         range < profile->ranges.items + profile->ranges.count; range++)
        if (range->end)
            fold_cell(FOLD_MIN, &processes[profile->threads.items[range->thread].process].began,
                      range->start);
}

static gtl_error *reduce_participants(struct view *view, bool communicates, struct tally *usages,
                                      struct tally *participants)
{
    const struct profile *profile = view->profile;
    struct process_facts *processes =
        arena_array(&view->arena, struct process_facts, profile->processes.count);
    CHECK_ALLOC(processes);
    if (communicates)
        find_beginnings(profile, processes);
    for (size_t i = 0; i < usages->count; i++) {
        const struct usage *usage = tally_row(usages, i);
        struct process_facts *process = &processes[usage->process];
        process->communicating_gpus += usage->comm.total > 0;
        if (!process->main || usage->comm.total > process->main->comm.total ||
            (!process->main->comm.total && usage->busy.total > process->main->busy.total))
            process->main = usage;
    }
    for (size_t i = 0; i < usages->count; i++) {
        struct usage *usage = tally_row(usages, i);
        const struct process_facts *process = &processes[usage->process];
        usage->shown_device = device_number(
            profile, (uint32_t)(process->communicating_gpus > 1 ? usage : process->main)->device);
        struct participant row = {view->file,
                                  usage->process,
                                  usage->shown_device,
                                  usage->last - usage->first,
                                  usage->busy.total,
                                  usage->comm.total,
                                  profile->origin + process->began};
        CHECK_ALLOC(tally_fold(participants, &row));
    }
    return NULL;
}

static gtl_error *reduce_calls(struct view *view, unsigned marks, struct tally *usages,
                               struct tally *tallies)
{
    struct listing listing = {.view = view, .marks = marks};
    TRY(list_comm_ops(&listing));
    TRY(tally_usages(&listing, usages));
    TRY(reduce_participants(view, listing.count, usages, &tallies[PARTICIPANTS]));
    for (size_t i = 0; i < listing.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[listing.comm[i].op];
        struct usage *usage = tally_find(usages, (int64_t[]){op->process, op->device});
        struct collective_call call = describe(&listing, i);
        int64_t hidden;
        CHECK_ALLOC(usage);
        TRY(compute_beside(view, op, &hidden));
        call.device = usage->shown_device;
        call.exposed = call.duration - hidden;
        CHECK_ALLOC(tally_find(&tallies[COLLECTIVE_CALLS], &call));
    }
    const struct tally *calls = &tallies[COLLECTIVE_CALLS];
    return listing.count
               ? describe_sends(view, tally_row(calls, calls->count - listing.count), listing.count)
               : NULL;
}

gtl_error *reduce_collectives(struct view *view, unsigned marks, struct tally *tallies)
{
    static const struct usage folds = {
        FOLD_KEY, FOLD_KEY, FOLD_MIN, FOLD_MAX, {FOLD_SUM, FOLD_MAX}, {FOLD_SUM, FOLD_MAX},
        FOLD_MAX};
    struct tally_shape shape = SHAPE_OF(TALLY_GROUPS, folds);
    struct tally usages = {.shape = &shape};
    gtl_error *error = reduce_calls(view, marks, &usages, tallies);

    tally_free(&usages);
    return error;
}

void prepare_collectives(gtl_query *query)
{
    static const struct participant participant = {.file = FOLD_TEXT_KEY,
                                                   .span = FOLD_MAX,
                                                   .busy = FOLD_SUM,
                                                   .comm = FOLD_SUM,
                                                   .began = FOLD_MIN};
    static const struct collective_call call = {
        .file = FOLD_TEXT_KEY, .group = FOLD_TEXT_KEY, .group_label = FOLD_TEXT_KEY};
    query->needs |= PART_LAUNCHES | PART_RANGES | NEED_RUNS | NEED_RUN_NOTES;

    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, participant));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, call));
}
