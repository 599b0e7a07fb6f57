/*
 * This file moves operations that are stamped far from their launch. Either a GPU's whole clock is
 * offset from the host's, or some operations stray from the rest.
 *
 * Work cannot start before its launch. It can start long after, but then the GPU is busy with the
 * queue ahead of it, or else it waits for something, and holds up its stream.
 */
#include "base/sort.h"
#include "base/system.h"
#include "base/units.h"
#include "model/faults/evidence.h"

#define FAR_NS 100000000
#define BEYOND_DRIFT_NS 10000000 /* enough where a sync shows that work is late */
#define IDLE_NS 20000            /* longer than the pauses between queued kernels */

/* What a GPU's work says of its clock. A lead is how long before its launch an operation starts. */
struct gpu_clock {
    int64_t launched;
    int64_t early; /* of those */
    int64_t most_lead;
    int64_t first_start;
    int64_t busy_until;
    bool is_right; /* an operation started on the idle GPU just after its launch */
};

struct check {
    struct profile *profile;
    struct host_evidence *host;
    struct gpu_clock *clocks; /* by device */
    int64_t longest_op;
    int64_t longest_wait; /* of launched work, while all GPUs were idle */
    bool *is_stray;       /* by operation */
};

static void read_clocks(struct check *check)
{
    const struct profile *profile = check->profile;
    int64_t busy_until = profile->ops.items[0].start;
    int64_t longest_op = 0;
    int64_t longest_wait = 0;
    for (size_t i = 0; i < profile->devices.count; i++)
        check->clocks[i] = (struct gpu_clock){
            .most_lead = -INT64_MAX, .first_start = TIME_LIMIT, .busy_until = -TIME_LIMIT};
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct api_call *launch = launch_of(profile, i);
        struct gpu_clock *clock = &check->clocks[op->device];
        if (launch) {
            int64_t lead = launch->start - op->start;
            longest_wait = max_i64(longest_wait, op->start - max_i64(busy_until, launch->end));
            clock->launched++;
            clock->early += lead > CLOCK_SLACK_NS;
            clock->most_lead = max_i64(clock->most_lead, lead);
            if (!clock->is_right)
                clock->is_right = lead <= CLOCK_SLACK_NS && -lead <= CLOCK_SLACK_NS &&
                                  op->start - clock->busy_until > IDLE_NS;
        }
        clock->first_start = min_i64(clock->first_start, op->start);
        clock->busy_until = max_i64(clock->busy_until, op->end);
        longest_op = max_i64(longest_op, op->end - op->start);

        busy_until = max_i64(busy_until, op->end);
    }
    check->longest_op = longest_op;
    check->longest_wait = longest_wait;
}

/* Times that would leave the valid range stay as they are. */
static void move_by(struct gpu_op *op, int64_t shift)
{
    int64_t start, end;
    if (__builtin_add_overflow(op->start, shift, &start) ||
        __builtin_add_overflow(op->end, shift, &end) || !is_valid_span(start, end))
        return;
    op->start = start;
    op->end = end;
}

static bool starts_before(const void *a, const void *b, const void *context)
{
    const struct gpu_op *ops = context;
    return ops[*(const uint32_t *)a].start < ops[*(const uint32_t *)b].start;
}

/* Sorts the operations by start again, together with their links. */
static gtl_error *restore_order(struct check *check)
{
    struct profile *profile = check->profile;
    size_t count = profile->ops.count;
    uint32_t *order = arena_array(&check->host->arena, uint32_t, count);
    CHECK_ALLOC(order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, starts_before, profile->ops.items) &&
                sort_by_member(profile->ops.items, count, start));
    for (size_t i = 0; i < count; i++)
        order[i] = profile->call_of_op[order[i]];
    memcpy(profile->call_of_op, order, count * sizeof *order);
    return NULL;
}

/* Whether an idle GPU went on waiting for work long after the host's last call. */
static bool is_after_all_else(const struct check *check, int64_t idle_from, int64_t start)
{
    struct interval calls = check->host->span;
    int64_t wait = start - max_i64(idle_from, calls.end);
    return wait > max_i64(NS_PER_S, calls.end - calls.start) && wait / 100 > check->longest_op;
}

/* Marks the GPUs whose clock is behind: all their work is late, and some is impossibly so. */
static void find_late_clocks(const struct check *check, bool *is_offset)
{
    const struct profile *profile = check->profile;
    int64_t busy_until = -TIME_LIMIT;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct gpu_clock *clock = &check->clocks[op->device];
        const struct api_call *launch = launch_of(profile, i);
        if (launch && !clock->is_right && clock->most_lead < -CLOCK_SLACK_NS) {
            int64_t deadline = finished_by(profile, &check->host->device_syncs, launch);
            /* The shift must explain the fault, or else this operation only strays. */
            int64_t shifted = op->start + clock->most_lead;
            is_offset[op->device] |=
                (deadline < op->start - CLOCK_SLACK_NS && shifted <= deadline) ||
                (is_after_all_else(check, busy_until, clock->first_start) &&
                 shifted <= check->host->span.end);
        }
        /* It may have waited for a GPU whose clock is right. */
        if (clock->is_right)
            busy_until = max_i64(busy_until, op->end);
    }
}

/* Shifts each offset clock until the operation with the shortest wait starts with its launch. */
static gtl_error *shift_clocks(struct check *check)
{
    struct profile *profile = check->profile;
    bool *is_offset = arena_array(&check->host->arena, bool, profile->devices.count);
    bool may_be_late = false;
    bool has_shifted = false;
    CHECK_ALLOC(is_offset);
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct gpu_clock *clock = &check->clocks[i];
        if (!clock->launched || clock->is_right)
            continue;
        /* A deep queue hides a small offset in all but the first operations. */
        is_offset[i] =
            clock->early && (2 * clock->early > clock->launched || clock->most_lead <= FAR_NS);
        may_be_late |= clock->most_lead < -CLOCK_SLACK_NS;
        has_shifted |= is_offset[i];
    }
    if (may_be_late)
        find_late_clocks(check, is_offset);
    for (size_t i = 0; (has_shifted || may_be_late) && i < profile->ops.count; i++) {
        struct gpu_op *op = &profile->ops.items[i];
        int64_t lead = check->clocks[op->device].most_lead;
        if (!is_offset[op->device])
            continue;
        notes_add(&profile->notes, NOTE_MISPLACED, 1,
                  "a GPU's clock was %s %s, and was set by the launches",
                  readable_ns(fabs((double)lead)).text, lead > 0 ? "early" : "late");
        move_by(op, lead);
        has_shifted = true;
    }
    if (!has_shifted)
        return NULL;
    TRY(restore_order(check));
    read_clocks(check);
    return NULL;
}

/* A small lead is drift between the clocks, and moving such work would distort the GPU's gaps. */
static void find_early_strays(struct check *check)
{
    struct profile *profile = check->profile;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        const struct api_call *launch = launch_of(profile, i);
        if (!launch || launch->start - op->start <= CLOCK_SLACK_NS)
            continue;
        check->is_stray[i] = launch->start - op->start > FAR_NS ||
                             op->start < check->host->span.start - CLOCK_SLACK_NS;
        notes_add(&profile->notes, NOTE_MISPLACED, !check->is_stray[i],
                  "'%.60s' starts %s before it, so the causes of such gaps are unknown",
                  profile_string(profile, op->name),
                  readable_ns((double)(launch->start - op->start)).text);
    }
}

/*
 * Work that follows a long idle wait strays if it is after all else, or after the sync that waited
 * for it, or if its stream went on. In the first two cases, so does the late work that follows.
 */
static gtl_error *find_late_strays(struct check *check)
{
    const struct profile *profile = check->profile;
    const struct gpu_op *ops = profile->ops.items;
    bool *has_waited = NULL;
    int64_t busy_until = -TIME_LIMIT;
    int64_t wait = 0;
    bool is_disproved = false;
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct api_call *launch = launch_of(profile, i);
        /* Work is part of the same wait as long as it is about as late. */
        int64_t late = wait > FAR_NS ? FAR_NS : BEYOND_DRIFT_NS;
        if (launch && ops[i].start - launch->end > late) {
            wait = max_i64(wait, ops[i].start - max_i64(busy_until, launch->end));
            is_disproved |=
                (wait > FAR_NS && is_after_all_else(check, busy_until, ops[i].start)) ||
                (wait > BEYOND_DRIFT_NS && finished_by(profile, &check->host->device_syncs,
                                                       launch) < ops[i].start - BEYOND_DRIFT_NS);
            check->is_stray[i] = is_disproved;
        } else if (launch) {
            wait = 0;
            is_disproved = false;
        }
        if (launch && wait > FAR_NS) {
            CHECK_ALLOC(has_waited ||
                        (has_waited = arena_array(&check->host->arena, bool, profile->ops.count)));
            has_waited[i] = true;
        }
        busy_until = max_i64(busy_until, ops[i].end);
    }
    if (!has_waited)
        return NULL;
    uint32_t *order = order_by_stream(check->host, BY_START);
    CHECK_ALLOC(order);
    int64_t last_launch = -TIME_LIMIT; /* of the sound work that has started on this stream */
    for (size_t k = 0; k < profile->ops.count; k++) {
        uint32_t i = order[k];
        const struct api_call *launch = launch_of(profile, i);
        if (k && !share_stream(&ops[i], &ops[order[k - 1]]))
            last_launch = -TIME_LIMIT;
        if (!launch || check->is_stray[i] || ops[i].stream == UNKNOWN)
            continue;
        if (has_waited[i])
            check->is_stray[i] = last_launch > launch->end;
        else
            last_launch = max_i64(last_launch, launch->start);
    }
    return NULL;
}

/*
 * Marks the few operations without a launch at one end of the profile, from `first` to `end`, that
 * a gap parts from the rest. Their ids must place them among the rest, unless the gap is absurd.
 */
static void judge_outskirts(struct check *check, size_t first, size_t end, int64_t gap)
{
    const struct profile *profile = check->profile;
    const struct gpu_op *ops = profile->ops.items;
    size_t count = profile->ops.count;
    size_t rest_first = first ? 0 : end;
    size_t rest_end = first ? first : count;
    int64_t rest = ops[rest_end - 1].start - ops[rest_first].start;
    if (gap / 10 <= rest)
        return;
    struct interval ids = {INT64_MAX, UNKNOWN};
    for (size_t i = rest_first; i < rest_end; i++)
        if (ops[i].correlation != UNKNOWN && share_stream(&ops[i], &ops[first]))
            widen_interval(&ids, ops[i].correlation, ops[i].correlation);
    bool is_absurd = gap > OFF_CLOCK_NS;
    for (size_t i = first; i < end; i++)
        if (!launch_of(profile, i))
            check->is_stray[i] =
                is_absurd || (ops[i].correlation > ids.start && ops[i].correlation < ids.end &&
                              share_stream(&ops[i], &ops[first]));
}

static void find_strays_without_launch(struct check *check)
{
    const struct gpu_op *ops = check->profile->ops.items;
    size_t count = check->profile->ops.count;
    size_t most = count < 4 ? 0 : max_size(count / 10, 1);
    size_t front = 0;
    size_t back = 0;
    for (size_t i = 1; i <= most; i++) {
        front = ops[i].start - ops[i - 1].end > FAR_NS && !front ? i : front;
        back = ops[count - i].start - ops[count - i - 1].end > FAR_NS && !back ? count - i : back;
    }
    if (front)
        judge_outskirts(check, 0, front, ops[front].start - ops[front - 1].end);
    if (back)
        judge_outskirts(check, back, count, ops[back].start - ops[back - 1].end);
}

/* Each stray gets the earliest start that its launch and the work before it on its stream allow. */
static gtl_error *place_strays(struct check *check, bool may_shorten)
{
    struct profile *profile = check->profile;
    struct gpu_op *ops = profile->ops.items;
    const bool *sound = memchr(check->is_stray, false, profile->ops.count);
    int64_t first_sound = ops[sound ? sound - check->is_stray : 0].start;
    uint32_t *order = order_by_stream(check->host, BY_LAUNCH);
    CHECK_ALLOC(order);
    for (size_t k = 0; k < profile->ops.count; k++) {
        struct gpu_op *op = &ops[order[k]];
        if (!check->is_stray[order[k]])
            continue;
        const struct api_call *launch = launch_of(profile, order[k]);
        int64_t start = launch ? launch->end : first_sound;
        if (k && share_stream(op, &ops[order[k - 1]]))
            start = max_i64(start, ops[order[k - 1]].end);
        /* An early operation whose end fits its launch has only lost its start. */
        bool has_lost_start = launch && op->start < launch->start && op->end >= launch->start;
        notes_add(&profile->notes, NOTE_MISPLACED, 1, "'%.60s' was %s %s, and %s",
                  profile_string(profile, op->name),
                  readable_ns(fabs((double)(op->start - start))).text,
                  op->start < start ? "early" : "late",
                  has_lost_start && !may_shorten ? "is kept as it is" : "now follows it");
        if (!has_lost_start)
            move_by(op, start - op->start);
        else if (may_shorten)
            op->start = min_i64(start, op->end);
    }
    return restore_order(check);
}

gtl_error *move_misplaced_ops(struct profile *profile, struct host_evidence *host, bool may_shorten)
{
    struct check check = {profile, host,
                          .clocks =
                              arena_array(&host->arena, struct gpu_clock, profile->devices.count)};
    CHECK_ALLOC(check.clocks);
    read_clocks(&check);
    TRY(shift_clocks(&check));
    bool has_early = false;
    for (size_t i = 0; i < profile->devices.count; i++)
        has_early |= check.clocks[i].early > 0;

    CHECK_ALLOC(check.is_stray = arena_array(&host->arena, bool, profile->ops.count));
    if (has_early)
        find_early_strays(&check);
    if (check.longest_wait > BEYOND_DRIFT_NS)
        TRY(find_late_strays(&check));
    find_strays_without_launch(&check);
    return memchr(check.is_stray, true, profile->ops.count) ? place_strays(&check, may_shorten)
                                                            : NULL;
}
