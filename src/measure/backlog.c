#include "measure/backlog.h"

#include "base/intervals.h"
#include "base/units.h"

#define SHORTEST_WAIT_NS 500000    /* far longer than work takes to start on an idle GPU */
#define LONGEST_WAKE_UP_NS 1000000 /* of a GPU that has rested, or of a first launch */
#define CONVINCING_WAIT_NS 5000000 /* far longer than that */
#define MOST_HIDDEN_PER_WAIT 16    /* a backlog seldom ends so soon after a long time's work */
#define STAGED_BYTES_PER_NS 4      /* a slow host fills the driver's pinned buffer at this rate */
#define MOST_STREAMS 32     /* only the first to get work are looked at, which bounds the time */
#define MOST_STEPS_BEHIND 2 /* a wait far longer than the step itself stays unexplained */

static bool is_own(const struct steps *steps, const struct step *step, size_t op)
{
    return steps->of_op[op] == (uint32_t)(step - steps->items);
}

/*
 * When an idle GPU would have started the operation. A copy that blocks the host waits for its turn
 * inside its call. Any other slow call is the host's own work, such as loading a kernel's module.
 */
static int64_t time_submitted(const struct view *view, uint32_t index)
{
    const struct gpu_op *op = &view->profile->ops.items[index];
    const struct api_call *launch = op_launch(view, index);
    if (op->kind != OP_COPY || op->direction == COPY_DTOD ||
        (!op->is_pageable && strstr(profile_string(view->profile, launch->name), "Async")))
        return launch->end;
    int64_t staging = op->direction == COPY_HTOD ? max_i64(op->bytes, 0) / STAGED_BYTES_PER_NS : 0;
    return launch->start + min_i64(staging, launch->end - launch->start);
}

/* The step's own work on any GPU can hold an operation up, and so can anyone's work on its GPU. */
static bool can_hold_up(const struct steps *steps, const struct step *step,
                        const struct gpu_op *other, const struct gpu_op *op)
{
    /* A kernel that starts in the middle of a copy, such as a prefetch, did not wait for it. */
    if (other->kind == OP_COPY && op->kind != OP_COPY && other->end - op->start > SHORTEST_WAIT_NS)
        return false;
    return other->device == op->device || steps->host_of[other->process] == step->process;
}

/* The time between an operation's launch and its start in which nothing ran that could hold it. */
static int64_t unexplained_wait(const struct view *view, const struct steps *steps,
                                const struct step *step, uint32_t index)
{
    const struct gpu_op *ops = view->profile->ops.items;
    int64_t submitted = min_i64(time_submitted(view, index), ops[index].start);
    struct coverage held = {0, submitted};
    for (uint32_t i = 0; i < index; i++)
        if (can_hold_up(steps, step, &ops[i], &ops[index]))
            cover(&held, ops[i].start, min_i64(ops[i].end, ops[index].start));
    return ops[index].start - submitted - held.total;
}

struct first_wait find_first_wait(const struct view *view, const struct steps *steps,
                                  const struct step *step)
{
    const struct profile *profile = view->profile;
    struct first_wait longest = {NO_INDEX, 0};
    struct coverage busy = NO_COVERAGE;
    int64_t streams[MOST_STREAMS];
    size_t count = 0;
    /* Side streams may prefetch beside a backlog: any copies, and kernels for a tenth of a step. */
    for (uint32_t i = 0; i < profile->ops.count && profile->ops.items[i].start < step->end &&
                         count < MOST_STREAMS && busy.total <= (step->end - step->start) / 10;
         i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (steps->host_of[op->process] != step->process)
            continue;
        if (op->kind != OP_COPY)
            cover(&busy, op->start, op->end);
        size_t seen = 0;
        while (seen < count && streams[seen] != stream_of(op))
            seen++;
        if (seen < count)
            continue;
        streams[count++] = stream_of(op);
        int64_t wait = is_own(steps, step, i) && op_launch(view, i)
                           ? unexplained_wait(view, steps, step, i)
                           : 0;
        /* A stream that merely follows the one that waited has waited about as long. */
        if (wait - wait / 5 > longest.length)
            longest = (struct first_wait){i, wait};
    }
    return longest;
}

/* How long the thread of a launch was blocked in calls, from that launch until `end`. */
static int64_t time_blocked(const struct profile *profile, const struct api_call *launch,
                            int64_t end)
{
    struct coverage blocked = {0, launch->start};
    for (const struct api_call *call = profile->calls.items;
         call < profile->calls.items + profile->calls.count; call++)
        if (call->thread == launch->thread && call->end - call->start > SHORTEST_WAIT_NS)
            cover(&blocked, call->start, min_i64(call->end, end));
    return blocked.total;
}

/*
 * Only a loop that the GPU limits builds up a backlog. So the GPU must be busy for 80% of the rest
 * of the step, and the host must launch all the work in that time. A full launch queue holds the
 * host to the GPU's own pace, so it may take a tenth longer.
 */
static bool is_backlog(const struct view *view, const struct steps *steps, const struct step *step,
                       struct first_wait wait)
{
    const struct profile *profile = view->profile;
    int64_t start = profile->ops.items[wait.op].start;
    int64_t rest = step->end - start;
    int64_t last_launch = step->start;
    struct coverage busy = {0, start};
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!is_own(steps, step, i))
            continue;
        /* The copy that fetches a result may come only after the host has waited for that. */
        if (op_launch(view, i) && op->kind != OP_COPY)
            last_launch = max_i64(last_launch, op_launch(view, i)->start);
        cover(&busy, op->start, op->end);
    }
    int64_t launching =
        last_launch - step->start - time_blocked(profile, op_launch(view, wait.op), last_launch);
    /* A decode step may be queued behind a prefill, which can take any multiple of its time. */
    bool could_last_so_long =
        step->phase == PHASE_DECODE || wait.length / MOST_STEPS_BEHIND <= rest;
    return busy.total >= rest - rest / 5 && launching - rest <= rest / 10 &&
           wait.length > rest / 100 && could_last_so_long;
}

/*
 * A backlog also hid all that the step did before the wait, such as loading data. But a delay of
 * another kind must not erase a real stall, so a wait shorter than that time needs more evidence.
 */
static bool hid_time_before(const struct profile *profile, const struct step *step,
                            struct first_wait wait)
{
    int64_t before = profile->ops.items[wait.op].start - step->start - wait.length;
    /* The step before probably left as much work queued as this one. A loop that syncs has none. */
    int64_t left_queued = step->end - profile->ranges.items[step->range].end;
    return before <= wait.length ||
           (wait.length > LONGEST_WAKE_UP_NS && before / MOST_HIDDEN_PER_WAIT <= wait.length &&
            before - wait.length <= left_queued) ||
           (wait.length > CONVINCING_WAIT_NS && before / 4 <= wait.length);
}

void skip_unseen_backlog(struct view *view, const struct steps *steps, struct step *step)
{
    struct first_wait wait = find_first_wait(view, steps, step);
    if (wait.length <= SHORTEST_WAIT_NS || !is_backlog(view, steps, step, wait) ||
        !hid_time_before(view->profile, step, wait))
        return;
    int64_t skipped = view->profile->ops.items[wait.op].start - step->start;
    step->ready = step->start = view->profile->ops.items[wait.op].start;
    step->first_op = wait.op;
    /* Steps may be found more than once, so the note is added only the first time. */
    struct notes *notes = &view->profile->notes;
    notes_add(notes, NOTE_EARLIER_WORK, !notes->counts[NOTE_EARLIER_WORK],
              "its first work waited %s, and %s in all are left out",
              readable_ns((double)wait.length).text, readable_ns((double)skipped).text);
}
