/* What is done to every profile after reading, so that no reader has to. */
#include "base/sort.h"
#include "model/profile.h"

static bool op_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct gpu_op *)a)->start < ((const struct gpu_op *)b)->start;
}

static bool range_before(const void *a, const void *b, const void *context)
{
    const struct range *left = a;
    const struct range *right = b;
    (void)context;
    if (left->thread != right->thread)
        return left->thread < right->thread;
    if (left->start != right->start)
        return left->start < right->start;
    /* Of two that coincide, the user's block holds the operator. */
    return left->end != right->end ? left->end > right->end : left->kind < right->kind;
}

static bool memory_event_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct memory_event *)a)->time < ((const struct memory_event *)b)->time;
}

static bool sample_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct sample *)a)->time < ((const struct sample *)b)->time;
}

static gtl_error *put_in_order(struct profile *profile)
{
    NEED(sort_vec(&profile->ops, op_before, NULL));
    NEED(sort_vec(&profile->ranges, range_before, NULL));
    NEED(sort_vec(&profile->memory_events, memory_event_before, NULL));
    for (size_t i = 0; i < profile->series.count; i++)
        NEED(sort_vec(&profile->series.items[i].samples, sample_before, NULL));
    return NULL;
}

struct extent {
    int64_t first;
    int64_t last;
    int128 weight;
};

static void extend(struct extent *extent, int64_t start, int64_t end)
{
    extent->first = min_i64(extent->first, start);
    extent->last = max_i64(extent->last, end);
    extent->weight += end - start;
}

/* Checks once that no later arithmetic on times, totals or sizes can overflow. */
static gtl_error *measure(struct profile *profile)
{
    struct extent extent = {profile->first_event, 0, 0};
    for (size_t i = 0; i < profile->ops.count; i++) {
        extend(&extent, profile->ops.items[i].start, profile->ops.items[i].end);
        extent.weight += max_i64(profile->ops.items[i].bytes, 0);
    }
    for (size_t i = 0; i < profile->calls.count; i++)
        extend(&extent, profile->calls.items[i].start, profile->calls.items[i].end);
    for (size_t i = 0; i < profile->ranges.count; i++)
        extend(&extent, profile->ranges.items[i].start, profile->ranges.items[i].end);
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        extend(&extent, event->time, event->time);
        extent.weight += event->is_failure ? 0 : max_i64(event->bytes, -event->bytes);
    }
    if (profile->origin < 0 || profile->origin > TIME_LIMIT - extent.last)
        return error_failed("its times lie outside the years 1970 to 2116");
    if (extent.weight > TIME_LIMIT)
        return error_failed("its durations or sizes add up to more than 2^62");
    profile->first_event = extent.first;
    profile->total_weight = (int64_t)extent.weight;
    return NULL;
}

enum name_role { NAME_PLAIN, NAME_STEP, NAME_AUTOGRAD };

struct thread_evidence {
    size_t ranges;
    bool has_steps;
};

static void read_range_names(struct profile *profile, uint8_t *roles,
                             struct thread_evidence *evidence)
{
    for (string_id id = 1; id < pool_id_limit(&profile->strings); id++) {
        const char *name = profile_string(profile, id);
        if (starts_with(name, STEP_NAME "#"))
            roles[id] = NAME_STEP;
        else if (starts_with(name, "autograd::engine"))
            roles[id] = NAME_AUTOGRAD;
    }
    string_id step_name = pool_add_string(&profile->strings, STEP_NAME);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        struct range *range = &profile->ranges.items[i];
        evidence[range->thread].ranges += range->kind != RANGE_FRAME;
        if (roles[range->name] == NAME_AUTOGRAD) {
            profile->threads.items[range->thread].is_autograd = true;
        } else if (roles[range->name] == NAME_STEP) {
            evidence[range->thread].has_steps = true;
            range->detail = range->name;
            range->name = step_name;
            range->kind = RANGE_ANNOTATION;
        }
    }
}

/* Steps mark the forward thread; failing that, the most ranges; failing that, the main thread. */
static int128 forward_claim(const struct profile *profile, const struct thread_evidence *evidence,
                            uint32_t thread)
{
    bool is_main = profile->threads.items[thread].tid == thread_process(profile, thread)->pid;
    return (int128)evidence[thread].has_steps << 64 | evidence[thread].ranges << 1 | is_main;
}

static void find_forward_threads(struct profile *profile, const struct thread_evidence *evidence)
{
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        struct thread *thread = &profile->threads.items[i];
        struct process *process = &profile->processes.items[thread->process];
        /* Backward passes on the CPU run on the thread that asked for them. */
        if (evidence[i].has_steps || (thread->tid == process->pid && thread->tid != UNKNOWN))
            thread->is_autograd = false;
        else if (slice_find(profile_slice(profile, thread->name), "pt_autograd"))
            thread->is_autograd = true;
        if (!thread->is_autograd && (process->forward_thread == NO_INDEX ||
                                     forward_claim(profile, evidence, i) >
                                         forward_claim(profile, evidence, process->forward_thread)))
            process->forward_thread = i;
    }
}

static gtl_error *find_steps_and_threads(struct profile *profile)
{
    struct arena arena = {0};
    uint8_t *roles = arena_array(&arena, uint8_t, pool_id_limit(&profile->strings));
    struct thread_evidence *evidence =
        arena_array(&arena, struct thread_evidence, profile->threads.count);
    if (roles && evidence) {
        read_range_names(profile, roles, evidence);
        find_forward_threads(profile, evidence);
    }
    arena_free(&arena);
    NEED(roles && evidence);
    return NULL;
}

static void drop_untimed_ops(struct profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (profile->ops.items[i].start || profile->ops.items[i].end)
            profile->ops.items[kept++] = profile->ops.items[i];
    notes_count(&profile->notes, NOTE_UNTIMED, (int64_t)(profile->ops.count - kept));
    profile->ops.count = kept;
}

gtl_error *profile_finish(struct profile *profile)
{
    drop_untimed_ops(profile);
    TRY(measure(profile));
    TRY(find_steps_and_threads(profile));
    TRY(put_in_order(profile));
    NEED(!profile->strings.failed && !profile->configs.failed);
    return NULL;
}
