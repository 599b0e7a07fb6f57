#include "measure/steps.h"

#include <stdlib.h>

#include "base/folded_name.h"
#include "base/intmap.h"
#include "base/sort.h"
#include "measure/backlog.h"

#define STUB_RATIO 10 /* a stub is more than this many times shorter than the step before */
/* A wait counts as none if it is within a launch's latency, or this part of a step's time. */
#define LONGEST_LATENCY_NS 20000
#define SLACK_DIVISOR 100
#define SHORTEST_IDLE_SERVER_NS 20000000 /* longer than a scheduler takes between two steps */

/* When the first range or call of each thread starts. NULL when out of memory. */
static int64_t *find_thread_starts(struct view *view)
{
    const struct profile *profile = view->profile;
    int64_t *starts = arena_array(&view->arena, int64_t, profile->threads.count);
    if (!starts)
        return NULL;
    for (size_t i = 0; i < profile->threads.count; i++)
        starts[i] = INT64_MAX;
    for (size_t i = profile->ranges.count; i--;)
        if (profile->ranges.items[i].kind != RANGE_FRAME)
            starts[profile->ranges.items[i].thread] = profile->ranges.items[i].start;
    for (size_t i = 0; i < profile->calls.count; i++) {
        const struct api_call *call = &profile->calls.items[i];
        starts[call->thread] = min_i64(starts[call->thread], call->start);
    }
    return starts;
}

/* Makes a step of each mark, and counts them in `first`. */
static gtl_error *gather(struct view *view, struct range_list marks, struct steps *steps)
{
    const struct profile *profile = view->profile;
    const int64_t *thread_starts = NULL;
    CHECK_ALLOC(steps->items = arena_array(&view->arena, struct step, marks.count));
    if (steps->source == STEPS_OPTIMIZER)
        CHECK_ALLOC(thread_starts = find_thread_starts(view));
    for (steps->count = 0; steps->count < marks.count; steps->count++) {
        const struct range *range = &profile->ranges.items[marks.items[steps->count]];
        struct step *step = &steps->items[steps->count];
        uint32_t number = steps->first[range->thread + 1]++;
        int64_t stated = profiler_step_number(profile, range);
        if (stated == UNKNOWN)
            stated = get_attribute(profile, range->attributes, ATTRIBUTE_STEP);
        int64_t opened = !thread_starts ? range->start
                         : number       ? profile->ranges.items[step[-1].range].end
                                        : thread_starts[range->thread];
        *step = (struct step){.start = opened,
                              .end = range->end,
                              .opened = opened,
                              .range = marks.items[steps->count],
                              .process = profile->threads.items[range->thread].process,
                              .number = number,
                              .label = stated == UNKNOWN ? number : stated,
                              .batch = UNKNOWN,
                              .tokens = UNKNOWN,
                              .first_op = NO_INDEX};
    }
    return NULL;
}

static void find_leaders(struct steps *steps)
{
    const struct profile *profile = steps->profile;
    uint32_t only = NO_INDEX;
    size_t with_steps = 0;
    memset(steps->leader, 0xff, profile->processes.count * sizeof *steps->leader);
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        uint32_t count = steps->first[thread + 1];
        uint32_t *leader = &steps->leader[profile->threads.items[thread].process];
        steps->first[thread + 1] += steps->first[thread];
        if (count && *leader == NO_INDEX) {
            only = profile->threads.items[thread].process;
            with_steps++;
        }
        if (count > (*leader == NO_INDEX ? 0 : steps->first[*leader + 1] - steps->first[*leader]))
            *leader = thread;
    }
    for (uint32_t i = 0; i < profile->processes.count; i++)
        steps->host_of[i] =
            with_steps == 1 && profile->processes.items[i].pid == UNKNOWN ? only : i;
}

static const struct range *range_of(const struct steps *steps, const struct step *step)
{
    return &steps->profile->ranges.items[step->range];
}

/* The thread whose steps apply to `thread`: itself, or else its process's leader, or NO_INDEX. */
static uint32_t stepping_thread(const struct steps *steps, uint32_t thread)
{
    return thread != NO_INDEX && steps->first[thread] == steps->first[thread + 1]
               ? steps->leader[steps->profile->threads.items[thread].process]
               : thread;
}

/* The thread's first step whose range starts after `time`, or the index past its last step. */
static uint32_t step_after(const struct steps *steps, uint32_t thread, int64_t time)
{
    uint32_t first = steps->first[thread];
    return first + (uint32_t)items_below(steps->items + first, steps->first[thread + 1] - first,
                                         opened, time + 1);
}

/* The step before `next` if its range is still open at `time`; else NO_INDEX. */
static uint32_t open_step(const struct steps *steps, uint32_t thread, uint32_t next, int64_t time)
{
    return next > steps->first[thread] && time <= range_of(steps, &steps->items[next - 1])->end
               ? next - 1
               : NO_INDEX;
}

/* Unless the user or the profiler marked the steps, the time between two counts for the later. */
static uint32_t owning_step(const struct steps *steps, uint32_t thread, uint32_t next, int64_t time)
{
    uint32_t open = open_step(steps, thread, next, time);
    bool is_between = next > steps->first[thread] && next < steps->first[thread + 1];
    return open == NO_INDEX && is_between && steps->source > STEPS_PROFILER ? next : open;
}

uint32_t step_at(const struct steps *steps, uint32_t thread, int64_t time)
{
    thread = stepping_thread(steps, thread);
    uint32_t step = thread == NO_INDEX
                        ? NO_INDEX
                        : owning_step(steps, thread, step_after(steps, thread, time), time);
    return step != NO_INDEX && steps->items[step].is_selected ? step : NO_INDEX;
}

/* Steps whose names differ, as "iteration 7" and "iteration 8" do, get the folded name. */
static gtl_error *name_steps(struct view *view, struct steps *steps)
{
    struct profile *profile = view->profile;
    struct text folded = {0};
    for (size_t i = 0; i < steps->count; i++) {
        const struct range *range = range_of(steps, &steps->items[i]);
        const struct range *other = range_of(steps, &steps->items[i ? i - 1 : steps->count > 1]);
        string_id name = range_name(&view->roles, range);
        const char *pattern = parse_engine_step(profile_slice(profile, name)).pattern;
        if (!pattern && other->name != range->name) {
            text_truncate(&folded, 0);
            add_folded_name(&folded, profile_slice(profile, name));
            pattern = text_string(&folded);
        }
        steps->items[i].name = pattern ? pool_add_string(&profile->strings, pattern) : name;
    }
    bool has_failed = folded.failed || profile->strings.failed;
    text_free(&folded);
    return has_failed ? out_of_memory() : NULL;
}

/* Gives each step what the engine says of its own steps within it. */
static void describe_steps(struct steps *steps, struct range_list engine_steps)
{
    for (size_t i = 0; i < engine_steps.count; i++) {
        const struct range *range = &steps->profile->ranges.items[engine_steps.items[i]];
        uint32_t thread = stepping_thread(steps, range->thread);
        if (thread == NO_INDEX)
            continue;
        int64_t middle = range->start + (range->end - range->start) / 2;
        uint32_t index = open_step(steps, thread, step_after(steps, thread, middle), middle);
        if (index == NO_INDEX)
            continue;
        struct engine_step stated = parse_engine_step(profile_slice(steps->profile, range->name));
        struct step *step = &steps->items[index];
        if (step->batch == UNKNOWN || stated.tokens == UNKNOWN)
            step->tokens = stated.tokens;
        else if (step->tokens != UNKNOWN)
            step->tokens += stated.tokens;
        step->batch = max_i64(step->batch, stated.batch);
        step->phase |= stated.phase;
    }
}

/* Where an operation's launch falls among the steps of a thread. */
struct placement {
    uint32_t thread; /* NO_INDEX if its process has no steps */
    uint32_t next;   /* the first step whose range starts later */
    uint32_t own;    /* the step whose range holds it, or NO_INDEX */
    uint32_t owner;  /* the step that it counts for, or NO_INDEX */
    bool is_aside;   /* another thread than the steps' own, or its autograd threads, launched it */
};

/*
 * Work without a launch is taken to be launched as it starts, unless it comes before all work that
 * has one: then it was launched before the capture began.
 */
static struct placement place_op(const struct view *view, const struct steps *steps,
                                 const size_t *first_launched, size_t index,
                                 struct placement before)
{
    const struct gpu_op *op = &view->profile->ops.items[index];
    const struct api_call *call = op_launch(view, index);
    uint32_t host = steps->host_of[op->process];
    uint32_t thread = stepping_thread(steps, call ? call->thread : steps->leader[host]);
    int64_t launched = call                           ? inner_part(*call).start
                       : index < first_launched[host] ? INT64_MIN
                                                      : op->start;
    if (thread == NO_INDEX || op->is_summary)
        return (struct placement){NO_INDEX, NO_INDEX, NO_INDEX, NO_INDEX, false};
    /* Most operations are of the same step as the one before, which saves the search. */
    uint32_t next = before.next;
    if (thread != before.thread || next == steps->first[thread] ||
        next == steps->first[thread + 1] || launched < steps->items[next - 1].opened ||
        launched >= steps->items[next].opened)
        next = step_after(steps, thread, launched);
    return (struct placement){thread, next, open_step(steps, thread, next, launched),
                              owning_step(steps, thread, next, launched),
                              call && call->thread != thread &&
                                  !view->profile->threads.items[call->thread].is_autograd};
}

/* Gives a placement for each operation, in the view's arena; NULL when out of memory. */
static struct placement *place_ops(struct view *view, const struct steps *steps)
{
    const struct profile *profile = view->profile;
    size_t *first_launched = arena_array(&view->arena, size_t, profile->processes.count);
    struct placement *places = arena_array(&view->arena, struct placement, profile->ops.count);
    if (!first_launched || !places)
        return NULL;
    for (size_t i = profile->ops.count; i--;)
        if (op_launch(view, i))
            first_launched[steps->host_of[profile->ops.items[i].process]] = i;
    for (size_t i = 0; i < profile->ops.count; i++) {
        /* Launches lie scattered among far more calls. */
        __builtin_prefetch(op_launch(view, min_size(i + 8, profile->ops.count - 1)));
        places[i] = place_op(view, steps, first_launched, i,
                             i ? places[i - 1] : (struct placement){.thread = NO_INDEX});
    }
    return places;
}

/* Finds the step that launched each operation, and when each step's own work ends. */
static void find_own_work(const struct view *view, struct steps *steps,
                          const struct placement *places)
{
    for (size_t i = 0; i < steps->count; i++) {
        steps->items[i].own_end = steps->items[i].end;
        steps->items[i].ready = steps->items[i].start;
    }
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[i];
        steps->of_op[i] = places[i].owner;
        if (places[i].own == NO_INDEX)
            continue;
        struct step *step = &steps->items[places[i].own];
        step->own_end = max_i64(step->own_end, op->end);
        step->has_work = true;
    }
}

/* Counts, by stream, the steps at which it gets work from outside the ranges or another thread. */
static gtl_error *count_stream_uses(const struct view *view, const struct placement *places,
                                    struct intmap *uses)
{
    struct intmap last_use = {0};
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < view->profile->ops.count; i++) {
        struct placement place = places[i];
        int64_t key = stream_of(&view->profile->ops.items[i]);
        if (place.thread == NO_INDEX || (place.own != NO_INDEX && !place.is_aside) ||
            intmap_get(&last_use, key) == place.next)
            continue;
        uint32_t count = intmap_get(uses, key);
        has_memory = intmap_set(&last_use, key, place.next) &&
                     intmap_set(uses, key, count == NO_INDEX ? 1 : count + 1);
    }
    intmap_free(&last_use);
    return has_memory ? NULL : out_of_memory();
}

/*
 * Moves each step's end to that of the work launched before it. Work from outside the ranges or
 * from another thread is in the background if its stream is seldom used and it outlasts the step
 * after.
 */
static gtl_error *find_ends(struct view *view, struct steps *steps)
{
    const struct profile *profile = view->profile;
    const struct placement *places = place_ops(view, steps);
    CHECK_ALLOC(places);
    find_own_work(view, steps, places);
    struct intmap uses = {0};
    gtl_error *error = count_stream_uses(view, places, &uses);
    for (size_t i = 0; !error && i < profile->ops.count; i++) {
        int64_t end = profile->ops.items[i].end;
        struct placement place = places[i];
        bool is_outside = place.own == NO_INDEX;
        uint32_t index = is_outside ? place.next : place.own;
        if (place.thread == NO_INDEX || index == steps->first[place.thread + 1])
            continue;
        struct step *step = &steps->items[index];
        const struct step *later = step + (index + 1 < steps->first[place.thread + 1]);
        uint32_t count = steps->first[place.thread + 1] - steps->first[place.thread];
        if ((is_outside || place.is_aside) && later->has_work && end > later->own_end &&
            intmap_get(&uses, stream_of(&profile->ops.items[i])) < max_size(2, count / 3))
            continue;
        step->end = max_i64(step->end, end);
        step->ready = is_outside ? max_i64(step->ready, end) : step->ready;
    }
    intmap_free(&uses);
    return error;
}

/* PyTorch opens a new step even at the last call of step(), which leaves a short, empty stub. */
static bool is_stub(const struct steps *steps, const struct step *step)
{
    if (!step->number || step->has_work || !step[-1].has_work)
        return false;
    const struct range *range = range_of(steps, step);
    const struct range *before = range_of(steps, step - 1);
    return slice_is(profile_slice(steps->profile, range->name), STEP_NAME) &&
           range->end - range->start < (before->end - before->start) / STUB_RATIO;
}

/* A step counts whole or not at all, so --from and --to must include its range and its work. */
static bool is_chosen(const struct view *view, const struct step *step)
{
    const struct range *range = &view->profile->ranges.items[step->range];
    if (step->opened < view->from || step->end > view->to ||
        !view_allows_process(view, step->process))
        return false;
    if (!(view->selection->given & SELECTOR(RANGE)) || scope_holds_range(&view->scope, step->range))
        return true;
    size_t count;
    const struct scope_entry *picked = scope_of_process(&view->scope, step->process, &count);
    size_t earlier = items_below(picked, count, start, step->opened);
    return earlier < count && picked[earlier].start < range->end;
}

static int64_t pause_before(const struct step *step)
{
    return max_i64(step->ready - step->start, 0);
}

/* Compares the first of the selected steps with the one after it, which may be NULL. */
static void judge_first(const struct view *view, const struct steps *steps, struct step *first,
                        const struct step *second)
{
    int64_t time = second ? second->end - second->start : first->end - first->ready;
    int64_t slack = max_i64(time / SLACK_DIVISOR, LONGEST_LATENCY_NS);
    int64_t pause = second ? pause_before(second) : 0;
    /* An unusual pause before it, or work in that, belongs to the steps that were not selected. */
    if (first->number && pause_before(first) > 2 * pause + slack)
        first->start = first->ready;
    if (!second)
        return;
    bool lacks_pause = second->opened > second->start + slack && !pause_before(first) &&
                       first->end - first->start < time;
    /* A capture need not show the earlier work that the first operations queued behind. */
    int64_t wait = first->number ? 0 : find_first_wait(view, steps, first).length;
    bool has_waited = !first->number && max_i64(wait, pause_before(first)) > slack &&
                      first->end == first->own_end && second->start > second->opened + slack;
    first->is_apart =
        lacks_pause || has_waited || (!first->number && steps->source == STEPS_OPTIMIZER);
}

/* A server without requests waits for one, and then starts with a prefill. */
static bool follows_idle_server(const struct step *step)
{
    return step->phase == PHASE_PREFILL &&
           step->opened - step[-1].end > max_i64(step->end - step->opened, SHORTEST_IDLE_SERVER_NS);
}

/* Joins the `count` steps of one thread end to end, and selects among them. */
static void chain_steps(const struct view *view, const struct steps *steps, struct step *own,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        own[i].start = i && !follows_idle_server(&own[i]) ? own[i - 1].end : own[i].start;
        own[i].end = max_i64(own[i].end, own[i].start);
        own[i].is_selected =
            is_chosen(view, &own[i]) && !(i + 1 == count && is_stub(steps, &own[i]));
    }
    for (size_t i = 0; i < count; i++)
        if (own[i].is_selected && (!i || !own[i - 1].is_selected))
            judge_first(view, steps, &own[i],
                        i + 1 < count && own[i + 1].is_selected ? &own[i + 1] : NULL);
}

static gtl_error *measure_steps(struct view *view, const void *pattern, void *result)
{
    struct steps *steps = result;
    const struct profile *profile = view->profile;
    struct arena *arena = &view->arena;
    *steps = (struct steps){.profile = profile,
                            .first = arena_array(arena, uint32_t, profile->threads.count + 1),
                            .leader = arena_array(arena, uint32_t, profile->processes.count),
                            .host_of = arena_array(arena, uint32_t, profile->processes.count),
                            .of_op = arena_array(arena, uint32_t, profile->ops.count)};
    CHECK_ALLOC(steps->first && steps->leader && steps->host_of && steps->of_op);
    struct step_marks marks;
    TRY(find_step_marks(view, pattern, &marks));
    steps->source = marks.source;
    TRY(gather(view, marks.ranges, steps));
    find_leaders(steps);
    if (!steps->count) {
        memset(steps->of_op, 0xff, profile->ops.count * sizeof *steps->of_op);
        return NULL;
    }
    TRY(name_steps(view, steps));
    describe_steps(steps, marks.engine_steps);
    TRY(find_ends(view, steps));
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct step *own = steps->items + steps->first[i];
        size_t count = steps->first[i + 1] - steps->first[i];
        if (count == 1 || (count == 2 && is_stub(steps, own + 1)))
            skip_unseen_backlog(view, steps, own);
        chain_steps(view, steps, own, count);
    }
    for (size_t i = 0; i < profile->ops.count; i++)
        if (steps->of_op[i] != NO_INDEX && !steps->items[steps->of_op[i]].is_selected)
            steps->of_op[i] = NO_INDEX;
    return NULL;
}

gtl_error *find_steps(struct view *view, const char *pattern, const struct steps **steps)
{
    static const struct memoised how = {sizeof **steps, .measure = measure_steps};
    return view_measure(view, &how, pattern, pattern ? strlen(pattern) + 1 : 0,
                        (const void **)steps);
}
