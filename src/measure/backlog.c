#include "measure/backlog.h"

#include "base/intervals.h"
#include "base/intmap.h"
#include "base/units.h"

#define SHORTEST_WAIT_NS 500000 /* far longer than work takes to start on an idle GPU */
#define PRELUDE_DIVISOR 100 /* under 1% of a step, a wait or the work before it does not count */
#define MOST_STEPS_BEHIND 2 /* a wait far longer than the step itself stays unexplained */

static bool is_own(const struct steps *steps, const struct step *step, size_t op)
{
    return steps->of_op[op] == (uint32_t)(step - steps->items);
}

/*
 * Finds the first operation of a stream that waited long on a GPU that had done next to nothing.
 * `*found` is NO_INDEX if there is none. Other processes' work on that GPU explains a wait too.
 */
static gtl_error *find_waiting_op(const struct view *view, const struct steps *steps,
                                  const struct step *step, uint32_t *found, int64_t *wait)
{
    const struct profile *profile = view->profile;
    uint32_t first = 0;
    while (first < profile->ops.count && !is_own(steps, step, first))
        first++;
    struct coverage busy = NO_COVERAGE;
    struct intmap used_streams = {0};
    bool has_memory = true;
    *found = NO_INDEX;
    for (uint32_t i = 0; has_memory && first < profile->ops.count && i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct api_call *launch = op_launch(view, i);
        if (op->device != profile->ops.items[first].device &&
            steps->host_of[op->process] != step->process)
            continue;
        *wait = launch ? op->start - max_i64(launch->end, busy.covered_to) : 0;
        if (*wait > SHORTEST_WAIT_NS && is_own(steps, step, i) &&
            intmap_get(&used_streams, stream_of(op)) == NO_INDEX) {
            *found = i;
            break;
        }
        cover(&busy, op->start, op->end);
        if (busy.total > (step->end - step->start) / PRELUDE_DIVISOR)
            break;
        has_memory = intmap_set(&used_streams, stream_of(op), i);
    }
    intmap_free(&used_streams);
    return has_memory ? NULL : out_of_memory();
}

/* How long the operation's thread had been blocked in one call when the operation started. */
static int64_t time_blocked_before(const struct view *view, uint32_t op)
{
    const struct profile *profile = view->profile;
    int64_t start = profile->ops.items[op].start;
    uint32_t thread = op_launch(view, op)->thread;
    for (const struct api_call *call = profile->calls.items;
         call < profile->calls.items + profile->calls.count; call++)
        if (call->thread == thread && call->start < start && call->end >= start)
            return start - call->start;
    return 0;
}

/*
 * Only a loop that the GPU limits builds up a backlog. So the GPU must be busy for 80% of the rest
 * of the step, and the host must launch all the work in that time. A full launch queue holds the
 * host to the GPU's own pace, so it may take a tenth longer.
 */
static bool is_backlog(const struct view *view, const struct steps *steps, const struct step *step,
                       uint32_t first, int64_t wait)
{
    const struct profile *profile = view->profile;
    int64_t start = profile->ops.items[first].start;
    int64_t rest = step->end - start;
    int64_t last_launch = step->start;
    struct coverage busy = NO_COVERAGE;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!is_own(steps, step, i))
            continue;
        /* The copy that fetches a result may come only after the host has waited for that. */
        if (op_launch(view, i) && op->kind != OP_COPY)
            last_launch = max_i64(last_launch, op_launch(view, i)->start);
        if (i >= first)
            cover(&busy, op->start, op->end);
    }
    int64_t launching = last_launch - step->start - time_blocked_before(view, first);
    /* A decode step may be queued behind a prefill, which can take any multiple of its time. */
    bool could_last_so_long = step->phase == PHASE_DECODE || wait / MOST_STEPS_BEHIND <= rest;
    return busy.total >= rest - rest / 5 && launching - rest <= rest / 10 &&
           wait > rest / PRELUDE_DIVISOR && could_last_so_long;
}

gtl_error *skip_unseen_backlog(struct view *view, const struct steps *steps, struct step *step)
{
    uint32_t op;
    int64_t wait = 0;
    TRY(find_waiting_op(view, steps, step, &op, &wait));
    if (op == NO_INDEX || !is_backlog(view, steps, step, op, wait))
        return NULL;
    /*
     * The backlog also hid the host's work before the launch. But a short wait is weak evidence for
     * that, so it excuses only a quarter of its own length. No small change then makes a jump.
     */
    int64_t before = view->profile->ops.items[op].start - step->start;
    int64_t skipped = wait + min_i64(wait / 4, before - wait);
    step->ready = step->start += skipped;
    step->first_op = skipped == before ? op : NO_INDEX;
    /* Steps may be found more than once, so the note is added only the first time. */
    struct notes *notes = &view->profile->notes;
    notes_add(notes, NOTE_EARLIER_WORK, !notes->counts[NOTE_EARLIER_WORK],
              "its first work waited %s", readable_ns((double)wait).text);
    return NULL;
}
