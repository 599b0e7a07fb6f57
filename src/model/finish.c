/* This file sorts, links and checks every profile after reading, so that no reader has to. */
#include "base/memory_limit.h"
#include "base/pipeline.h"
#include "base/sort.h"
#include "model/faults/evidence.h"
#include "model/links.h"
#include "model/sample_checks.h"

#define FEWEST_FOR_TWO_THREADS 100000 /* ranges */
#define RANGES_PER_DISCARD (1 << 17)  /* these fill whole huge pages */
#define LONGEST_NAME MIB

static bool range_before(const void *a, const void *b, const void *context)
{
    const struct range *left = a;
    const struct range *right = b;
    (void)context;
    if (left->start != right->start)
        return left->start < right->start;
    /* If two ranges have the same times, the annotation is taken to contain the operator. */
    return left->end != right->end ? left->end > right->end : left->kind < right->kind;
}

/* Deals the ranges out by thread. The old array shrinks as the new one fills. */
static gtl_error *move_ranges(struct profile *profile, size_t *next)
{
    __typeof__(profile->ranges) dealt = {0};
    CHECK_ALLOC(vec_reserve(&dealt, profile->ranges.capacity));
    while (dealt.count < profile->ranges.count) {
        const struct range *range = &profile->ranges.items[dealt.count++];
        dealt.items[next[range->thread]++] = *range;
        if (dealt.count % RANGES_PER_DISCARD == 0)
            vec_discard(&profile->ranges, dealt.count - RANGES_PER_DISCARD, dealt.count);
    }
    vec_free(&profile->ranges);
    profile->ranges = dealt;
    return NULL;
}

/* The new array takes the old one's place in the memory limit, so only their overlap counts. */
static gtl_error *deal_ranges(struct profile *profile, size_t *next)
{
    size_t size = sizeof *profile->ranges.items;
    size_t overlap = min_size(profile->ranges.count * size,
                              RANGES_PER_DISCARD * size + profile->threads.count * 2 * MIB);
    CHECK_ALLOC(memory_take(overlap));
    struct memory_limit *limit = current_memory_limit();
    use_memory_limit(NULL);
    gtl_error *error = move_ranges(profile, next);
    use_memory_limit(limit);
    memory_give_back(overlap);
    return error;
}

/* Each thread's ranges are nearly in order already, so they are grouped by thread first. */
static gtl_error *sort_ranges(struct profile *profile, struct arena *arena)
{
    size_t *next = arena_array(arena, size_t, profile->threads.count + 1);
    CHECK_ALLOC(next);
    bool is_grouped = true;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        next[profile->ranges.items[i].thread + 1]++;
        is_grouped &= !i || profile->ranges.items[i - 1].thread <= profile->ranges.items[i].thread;
    }
    for (size_t thread = 0; thread < profile->threads.count; thread++)
        next[thread + 1] += next[thread];
    if (!is_grouped)
        TRY(deal_ranges(profile, next));
    const size_t *ends = is_grouped ? next + 1 : next;
    for (size_t thread = 0, first = 0; first < profile->ranges.count; first = ends[thread++])
        CHECK_ALLOC(sort_items(profile->ranges.items + first, ends[thread] - first,
                               sizeof(struct range), range_before, NULL));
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

#define NO_EXTENT ((struct extent){INT64_MAX, -TIME_LIMIT, 0})

static struct extent extent_of_ranges(const struct profile *profile)
{
    struct extent extent = NO_EXTENT;
    for (size_t i = 0; i < profile->ranges.count; i++)
        extend(&extent, profile->ranges.items[i].start, profile->ranges.items[i].end);
    return extent;
}

static bool lies_within(int64_t first, int64_t last, struct interval times)
{
    return first > last || (first >= times.start && last <= times.end);
}

static int128 weight_of(const struct summary_row *rows, size_t count)
{
    int128 weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += (int128)max_i64(rows[i].time, 0) + rows[i].count;
    return weight;
}

enum name_role { NAME_PLAIN, NAME_STEP, NAME_AUTOGRAD };

struct thread_evidence {
    size_t ranges;
    bool has_steps;
};

/* Ranges can fill a gigabyte, so one pass over them finds all of this. */
struct range_facts {
    struct extent extent;
    bool has_operators;
    bool has_untimed;
    bool is_sorted;
};

/* Fills `roles`, by string id, and what the names tell of the whole profile. */
static void read_names(struct profile *profile, uint8_t *roles)
{
    bool is_jax = false, has_jax_frames = false;
    for (string_id id = 1; id < pool_id_limit(&profile->strings); id++) {
        const char *name = profile_string(profile, id);
        if (starts_with(name, STEP_NAME "#"))
            roles[id] = NAME_STEP;
        else if (starts_with(name, "autograd::engine"))
            roles[id] = NAME_AUTOGRAD;
        profile->has_named_waits |= names_a_wait(profile_slice(profile, id));
        is_jax |= starts_with(name, "PjRt");
        has_jax_frames |= *name == '$';
    }
    profile->lacks_jax_frames = is_jax && !has_jax_frames;
}

static gtl_error *read_ranges(struct profile *profile, const uint8_t *roles,
                              struct thread_evidence *evidence, index_list *steps,
                              struct range_facts *result)
{
    struct range_facts facts = {NO_EXTENT, .is_sorted = true};
    string_id step_name = pool_find(&profile->strings, slice_of(STEP_NAME));
    for (uint32_t i = 0; i < profile->ranges.count; i++) {
        struct range *range = &profile->ranges.items[i];
        evidence[range->thread].ranges += range->kind != RANGE_FRAME;
        if (roles[range->name] == NAME_AUTOGRAD) {
            profile->threads.items[range->thread].is_autograd = true;
        } else if (roles[range->name] == NAME_STEP) {
            evidence[range->thread].has_steps = true;
            range->detail = range->name;
            range->name = step_name;
            range->kind = RANGE_ANNOTATION;
            CHECK_ALLOC(vec_push(steps, i));
        }
        extend(&facts.extent, range->start, range->end);
        facts.has_untimed |= is_untimed(range->start, range->end);
        facts.has_operators |= range->kind == RANGE_OPERATOR;
        facts.is_sorted &=
            !i || (range[-1].thread != range->thread ? range[-1].thread < range->thread
                                                     : !range_before(range, range - 1, NULL));
    }
    *result = facts;
    return NULL;
}

/* The forward thread is the one with steps, or else with the most ranges, or else the main one. */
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

/* Drops untimed operations. One whose reader named no process or device gets the unknown one. */
static gtl_error *complete_ops(struct profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->ops.count; i++) {
        struct gpu_op *op = &profile->ops.items[i];
        if (is_untimed(op->start, op->end) && !op->is_summary)
            continue;
        if (op->process == NO_INDEX)
            CHECK_ALLOC((op->process = profile_process(profile, UNKNOWN, UNKNOWN)) != NO_INDEX);
        if (op->device == NO_INDEX)
            CHECK_ALLOC((op->device = profile_device(profile, UNKNOWN)) != NO_INDEX);
        if (kept++ != i)
            profile->ops.items[kept - 1] = *op;
    }
    notes_count(&profile->notes, NOTE_UNTIMED, (int64_t)(profile->ops.count - kept));
    profile->ops.count = kept;
    return NULL;
}

/* The GPU half and the host half write to different data, so they can run in parallel. */
struct finishing {
    struct profile *profile;
    unsigned parts;
    struct interval plausible; /* for ranges */
    struct extent extents[2];
    struct host_evidence calls; /* of the GPU half */
    struct arena arena;         /* this and the rest are the host half's */
    struct notes notes;
    index_list steps;
};

static gtl_error *finish_gpu_half(struct finishing *finishing, struct extent *extent)
{
    struct profile *profile = finishing->profile;
    struct host_evidence *calls = &finishing->calls;
    TRY(gather_evidence(profile, calls));
    /* GPU work is repaired by the calls, so which of them stay must not depend on other parts. */
    struct interval plausible =
        finishing->parts & PART_REPAIRS ? plausible_times(profile, PART_CALLS) : ANY_TIME;
    if (calls->has_untimed || !lies_within(calls->span.start, calls->span.end, plausible)) {
        drop_off_clock_calls(profile, plausible, &profile->notes);
        free_evidence(calls);
        TRY(gather_evidence(profile, calls));
    }
    profile->captures_graphs =
        memchr(calls->roles, CALL_END_CAPTURE, pool_id_limit(&profile->strings));
    profile->launches_graphs =
        memchr(calls->roles, CALL_GRAPH_LAUNCH, pool_id_limit(&profile->strings));
    TRY(sort_stated_launches(profile));
    const struct condensed_calls *condensed = &profile->condensed_calls;
    for (size_t i = 0; i < condensed->durations.count; i++)
        CHECK_ALLOC(distribution_settle(&condensed->durations.items[i]));
    if (condensed->count)
        *extent = (struct extent){condensed->first, condensed->last, condensed->time};
    else if (calls->span.start <= calls->span.end)
        *extent = (struct extent){calls->span.start, calls->span.end, calls->call_time};
    CHECK_ALLOC(sort_by_member(profile->ops.items, profile->ops.count, start));
    if (finishing->parts & PART_LAUNCHES) {
        TRY(link_ops_to_calls(profile));
        if (finishing->parts & PART_REPAIRS)
            TRY(mend_gpu_work(profile, calls));
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        if (!profile->ops.items[i].is_summary)
            extend(extent, profile->ops.items[i].start, profile->ops.items[i].end);
        extent->weight += max_i64(profile->ops.items[i].bytes, 0);
    }
    extent->last = max_i64(extent->last, profile->condensed_ops.last_end);
    extent->weight += profile->condensed_ops.weight +
                      weight_of(profile->op_summaries.items, profile->op_summaries.count) +
                      weight_of(profile->call_summaries.items, profile->call_summaries.count) +
                      weight_of(profile->range_summaries.items, profile->range_summaries.count);
    for (struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        TRY(track_finish(track));
        if (profile->is_log && track->times.count)
            extend(extent, track->times.items[0], track_end(track));
    }
    return NULL;
}

static gtl_error *finish_host_half(struct finishing *finishing, struct extent *extent)
{
    struct profile *profile = finishing->profile;
    uint8_t *roles = arena_array(&finishing->arena, uint8_t, pool_id_limit(&profile->strings));
    struct thread_evidence *evidence =
        arena_array(&finishing->arena, struct thread_evidence, profile->threads.count);
    CHECK_ALLOC(roles && evidence);
    read_names(profile, roles);
    struct range_facts facts;
    TRY(read_ranges(profile, roles, evidence, &finishing->steps, &facts));
    if (finishing->parts & PART_REPAIRS)
        TRY(end_overlong_steps(profile, finishing->steps.items, finishing->steps.count,
                               &finishing->notes));
    bool is_changed = finishing->notes.counts[NOTE_OVERLONG];
    *extent = is_changed ? extent_of_ranges(profile) : facts.extent;
    if (facts.has_untimed || !lies_within(extent->first, extent->last, finishing->plausible)) {
        drop_off_clock_ranges(profile, finishing->plausible, &finishing->notes);
        *extent = extent_of_ranges(profile);
        is_changed = true;
    }
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        extend(extent, event->time, event->time);
        extent->weight += event->is_failure ? 0 : max_i64(event->bytes, -event->bytes);
    }
    find_forward_threads(profile, evidence);
    CHECK_ALLOC(sort_by_member(profile->memory_events.items, profile->memory_events.count, time));
    if (is_changed || !facts.is_sorted)
        TRY(sort_ranges(profile, &finishing->arena));
    int64_t aligned =
        finishing->parts & PART_REPAIRS && facts.has_operators ? align_early_operators(profile) : 0;
    notes_count(&finishing->notes, NOTE_OVERHANG, aligned);
    return aligned ? sort_ranges(profile, &finishing->arena) : NULL;
}

static gtl_error *finish_half(void *context, size_t half)
{
    struct finishing *finishing = context;
    struct extent extent = NO_EXTENT;
    gtl_error *error = (half ? finish_gpu_half : finish_host_half)(finishing, &extent);
    finishing->extents[half] = extent;
    return error;
}

gtl_error *profile_finish(struct profile *profile, unsigned parts, size_t threads)
{
    for (size_t i = 0; i < profile->strings.entries.count; i++)
        if (profile->strings.entries.items[i].length > LONGEST_NAME)
            return error_failed("it holds a name longer than the limit of %zu MiB",
                                LONGEST_NAME / MIB);
    TRY(complete_ops(profile));
    /* Both halves read the strings, so neither may add one. */
    CHECK_ALLOC(pool_add_string(&profile->strings, STEP_NAME));
    struct finishing finishing = {
        profile, parts,
        .plausible = parts & PART_REPAIRS ? plausible_times(profile, parts) : ANY_TIME};
    bool is_large = profile->ranges.count >= FEWEST_FOR_TWO_THREADS;
    gtl_error *error = pipeline_run(
        &(struct pipeline){&finishing, 2, is_large ? threads : 1, 2, .produce = finish_half});
    arena_free(&finishing.arena);
    vec_free(&finishing.steps);
    free_evidence(&finishing.calls);
    notes_take(&profile->notes, &finishing.notes);
    TRY(error);
    TRY(drop_impossible_readings(profile));
    TRY(note_missing_samples(profile));
    CHECK_ALLOC(!profile->strings.failed && !profile->configs.failed &&
                !profile->attributes.failed);

    /* After these checks, no later sum or difference of times or sizes can overflow. */
    const struct extent *halves = finishing.extents;
    profile->last_event = max_i64(halves[0].last, halves[1].last);
    if (profile->origin < 0 || profile->origin > TIME_LIMIT - max_i64(profile->last_event, 0))
        return error_failed("its times lie outside the years 1970 to 2116");
    if (halves[0].weight + halves[1].weight > TIME_LIMIT)
        return error_failed("its durations or sizes add up to more than 2^62");
    /* The reader's own first event stands for the parts that are not loaded, if it can be true. */
    if (profile->first_event < finishing.plausible.start && parts & PART_RANGES)
        profile->first_event = INT64_MAX;
    profile->first_event = min_i64(profile->first_event, min_i64(halves[0].first, halves[1].first));
    profile->total_weight = (int64_t)(halves[0].weight + halves[1].weight);
    return NULL;
}
