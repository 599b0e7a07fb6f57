#include "commands/ranks/collectives.h"

#include "base/pattern.h"
#include "base/sort.h"
#include "measure/busy.h"

/* The first match wins. Patterns see a name's letters and digits alone, in lower case. */
static const struct {
    const char *name;
    const char *patterns;
} kinds[KIND_COUNT] = {
    [KIND_OTHER] = {"other", ""},
    [KIND_ALL_REDUCE] = {"all_reduce", "*allreduce*|*crossdevicereduce*|*quickreduce*"},
    [KIND_REDUCE_SCATTER] = {"reduce_scatter", "*reducescatter*"},
    [KIND_ALL_GATHER] = {"all_gather", "*allgather*"},
    [KIND_ALL_TO_ALL] = {"all_to_all", "*alltoall*|*all2all*"},
    [KIND_BROADCAST] = {"broadcast", "*broadcast*"},
    [KIND_BARRIER] = {"barrier", "*barrier*"},
    [KIND_POINT_TO_POINT] = {"point_to_point", "*send*|*recv*"},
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

static bool launched_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct comm_op *)a)->launched < ((const struct comm_op *)b)->launched;
}

static bool is_collective(const struct profile *profile, uint32_t attributes)
{
    return get_attribute(profile, attributes, ATTRIBUTE_COLLECTIVE) != UNKNOWN;
}

/* In older traces, only the range around a kernel's launch has the collective's arguments. */
static gtl_error *inherit_arguments(struct view *view, uint32_t *attributes_of_op)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (!is_collective(profile, range->attributes))
            continue;
        TRY(view_find_owners(view));
        struct stretch stretch = view->ownership.of_range[i];
        for (size_t k = stretch.first; k < stretch.end; k++) {
            uint32_t op = view->ownership.launches[k].op;
            if (op_launch(view, op)->thread == range->thread &&
                get_attribute(profile, attributes_of_op[op], ATTRIBUTE_GROUP_SIZE) == UNKNOWN)
                attributes_of_op[op] = range->attributes;
        }
    }
    return NULL;
}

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

static struct collective_call describe(const struct view *view, uint32_t index, uint32_t attributes,
                                       uint8_t *kind_cache)
{
    const struct profile *profile = view->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    struct attributes set = get_attributes(profile, attributes);
    const int64_t *arguments = set.values;
    struct collective_call call = {
        .file = view->file,
        .process = op->process,
        .group = max_i64(arguments[ATTRIBUTE_GROUP], 0),
        .sequence = arguments[ATTRIBUTE_SEQUENCE],
        .kind = cached_kind(profile, kind_cache,
                            (string_id)max_i64(arguments[ATTRIBUTE_COLLECTIVE], 0)),
        .group_size = arguments[ATTRIBUTE_GROUP_SIZE],
        .duration = op->end - op->start,
    };
    /* The kernel's name is the poorer guide: an all-to-all runs as SendRecv. */
    if (call.kind == KIND_OTHER)
        call.kind = cached_kind(profile, kind_cache, op_label(view, index)->short_name);
    if (call.group_size == UNKNOWN && !call.group)
        call.group_size = profile->processes.items[op->process].world_size;
    call.bytes = message_size(arguments, &call);
    return call;
}

static gtl_error *reduce_calls(struct view *view, struct tally *calls)
{
    const struct profile *profile = view->profile;
    struct comm_op *comm = arena_array(&view->arena, struct comm_op, profile->ops.count);
    uint32_t *attributes_of_op = arena_array(&view->arena, uint32_t, profile->ops.count);
    uint8_t *kind_cache = arena_array(&view->arena, uint8_t, pool_id_limit(&profile->strings));
    CHECK_ALLOC(comm && attributes_of_op && kind_cache);
    size_t count = 0;
    bool lacks_arguments = false;
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        attributes_of_op[i] = op->attributes;
        if (!op_is_selected(view, i) || op_label(view, i)->op_class != CLASS_COMM)
            continue;
        /* Ranks launch in the same order, even where their streams run in another. */
        comm[count++] =
            (struct comm_op){op_launch(view, i) ? op_launch(view, i)->start : op->start, i};
        lacks_arguments |= !is_collective(profile, op->attributes);
    }
    if (lacks_arguments)
        TRY(inherit_arguments(view, attributes_of_op));
    CHECK_ALLOC(sort_items(comm, count, sizeof *comm, launched_before, NULL));
    for (size_t i = 0; i < count; i++) {
        struct collective_call call =
            describe(view, comm[i].op, attributes_of_op[comm[i].op], kind_cache);
        int64_t hidden;
        TRY(compute_beside(view, &profile->ops.items[comm[i].op], &hidden));
        call.exposed = call.duration - hidden;
        CHECK_ALLOC(tally_find(calls, &call));
    }
    return NULL;
}

/* A process's time on one GPU. */
struct usage {
    int64_t process, device;
    int64_t first, last;
    struct coverage busy, comm; /* FOLD_SUM and FOLD_MAX make them start as NO_COVERAGE */
};

static gtl_error *reduce_participants(const struct view *view, struct tally *usages,
                                      struct tally *participants)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!op_is_selected(view, i))
            continue;
        struct usage *usage = tally_find(usages, (int64_t[]){op->process, op->device});
        CHECK_ALLOC(usage);
        fold_cell(FOLD_MIN, &usage->first, op->start);
        usage->last = max_i64(usage->last, op->end);
        cover(&usage->busy, op->start, op->end);
        if (op_label(view, i)->op_class == CLASS_COMM)
            cover(&usage->comm, op->start, op->end);
    }
    for (size_t i = 0; i < usages->count; i++) {
        const struct usage *usage = tally_row(usages, i);
        struct participant row = {view->file,
                                  usage->process,
                                  profile->processes.items[usage->process].rank,
                                  usage->last - usage->first,
                                  usage->busy.total,
                                  usage->comm.total};
        CHECK_ALLOC(tally_fold(participants, &row));
    }
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    static const struct usage folds = {
        FOLD_KEY, FOLD_KEY, FOLD_MIN, FOLD_MAX, {FOLD_SUM, FOLD_MAX}, {FOLD_SUM, FOLD_MAX}};
    struct tally_shape shape = SHAPE_OF(TALLY_GROUPS, folds);
    struct tally usages = {.shape = &shape};
    gtl_error *error = reduce_participants(view, &usages, &tallies[PARTICIPANTS]);
    (void)query;
    tally_free(&usages);
    return error ? error : reduce_calls(view, &tallies[COLLECTIVE_CALLS]);
}

void prepare_collectives(gtl_query *query)
{
    static const struct participant participant = {
        .file = FOLD_TEXT_KEY, .span = FOLD_MAX, .busy = FOLD_SUM, .comm = FOLD_SUM};
    static const struct collective_call call = {.file = FOLD_TEXT_KEY, .group = FOLD_TEXT_KEY};
    query->needs |= PART_LAUNCHES | PART_RANGES;
    query->reduce = reduce;
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, participant));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, call));
}
