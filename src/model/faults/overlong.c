/*
 * This file ends operations whose recorded end is far too late.
 *
 * A stream finishes its work in order. Kernels may overlap their neighbours, but one cannot still
 * run when work that was launched after it has ended. A graph's nodes share one launch and can.
 */
#include "base/intmap.h"
#include "base/sort.h"
#include "base/units.h"
#include "model/faults/evidence.h"

#define OVERLAP_SLACK_NS 50000 /* four times the longest overlap in real profiles */
#define ROUNDING_SHARE 10000   /* text keeps only five digits of a start */
#define FEWEST_COVERED 3       /* kernels, to convict one whose length is not unusual */
#define FEWEST_FOR_HABIT 3     /* such kernels, which show that streams share a number */
#define UNUSUAL_FACTOR 10
#define ABSURD_FACTOR 1000
#define LONG_TAIL_NS 100000000
#define LONG_OP_NS 1000000000
#define WRAP_NS ((int64_t)1 << 32) /* what a 32-bit counter gains when it wraps */

/* Work that ends before this time ends clearly before `op` does. */
static int64_t clearly_before_end(const struct profile *profile, const struct gpu_op *op)
{
    int64_t rounding = profile->notes.counts[NOTE_ROUNDED] ? op->end / ROUNDING_SHARE : 0;
    return op->end - OVERLAP_SLACK_NS - max_i64(rounding, 0);
}

static bool share_launch(const struct gpu_op *a, const struct gpu_op *b)
{
    return a->correlation == b->correlation && a->correlation != UNKNOWN;
}

static gtl_error *find_doubt(const struct profile *profile, struct intmap *last_to_end,
                             bool *is_doubtful)
{
    const struct gpu_op *ops = profile->ops.items;
    int64_t last_end = -TIME_LIMIT; /* of the operations that are long enough to cover another */
    for (uint32_t i = 0; i < profile->ops.count && !*is_doubtful; i++) {
        const struct gpu_op *op = &ops[i];
        bool is_long = op->end - op->start > OVERLAP_SLACK_NS;
        if (!is_long && op->end >= last_end)
            continue;
        uint32_t earlier = intmap_get(last_to_end, stream_key(op));
        *is_doubtful = op->end - op->start >= LONG_OP_NS ||
                       (earlier != NO_INDEX && op->stream != UNKNOWN &&
                        op->end < clearly_before_end(profile, &ops[earlier]) &&
                        !share_launch(op, &ops[earlier]));
        if (!is_long)
            continue;
        last_end = max_i64(last_end, op->end);
        if (earlier == NO_INDEX || op->end > ops[earlier].end)
            CHECK_ALLOC(intmap_set(last_to_end, stream_key(op), i));
    }
    *is_doubtful |= last_end - vec_last(&profile->ops)->start >= LONG_TAIL_NS;
    return NULL;
}

gtl_error *has_doubtful_durations(const struct profile *profile, bool *is_doubtful)
{
    *is_doubtful = false;
    /* Runs that were written to one file share their stream numbers, and name no process. */
    if (!profile->ops.count || profile->op_summaries.count ||
        profile->notes.counts[NOTE_JOINED_RUNS])
        return NULL;
    struct intmap last_to_end = {0};
    gtl_error *error = find_doubt(profile, &last_to_end, is_doubtful);
    intmap_free(&last_to_end);
    return error;
}

/* Operations are alike if they have the same name, launch configuration and size. */
static int compare_kinds(const struct gpu_op *a, const struct gpu_op *b)
{
    int order = compare_i64(a->name, b->name);
    order = order ? order : compare_i64(a->config, b->config);
    return order ? order : compare_i64(a->bytes, b->bytes);
}

static bool is_shorter_of_kind(const void *a, const void *b, const void *context)
{
    const struct gpu_op *left = (const struct gpu_op *)context + *(const uint32_t *)a;
    const struct gpu_op *right = (const struct gpu_op *)context + *(const uint32_t *)b;
    int order = compare_kinds(left, right);
    return order ? order < 0 : left->end - left->start < right->end - right->start;
}

/* By operation: the lower median duration of those alike, itself included. */
static int64_t *usual_durations(struct host_evidence *host)
{
    const struct gpu_op *ops = host->profile->ops.items;
    size_t count = host->profile->ops.count;
    int64_t *usual = arena_array(&host->arena, int64_t, count);
    uint32_t *order = arena_array(&host->arena, uint32_t, count);
    for (uint32_t i = 0; order && i < count; i++)
        order[i] = i;
    if (!usual || !order || !sort_items(order, count, sizeof *order, is_shorter_of_kind, ops))
        return NULL;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare_kinds(&ops[order[first]], &ops[order[end]]))
            end++;
        const struct gpu_op *median = &ops[order[first + (end - first - 1) / 2]];
        for (size_t i = first; i < end; i++)
            usual[order[i]] = median->end - median->start;
    }
    return usual;
}

/* Whether `op` lasts over `factor` times `usual`, which rounding may have made 0. */
static bool lasts_over(const struct gpu_op *op, int64_t factor, int64_t usual)
{
    return (op->end - op->start) / factor > max_i64(usual, 1000);
}

static void end_at(struct profile *profile, struct gpu_op *op, int64_t end, const char *how)
{
    notes_add(&profile->notes, NOTE_OVERLONG, 1, "'%.60s' claimed %s and now %s",
              profile_string(profile, op->name), readable_ns((double)(op->end - op->start)).text,
              how);
    op->end = end;
}

/* The earliest ends of some later work. */
struct later_ends {
    int64_t any;
    int64_t kernels[FEWEST_COVERED]; /* in order */
};

static void add_later_end(struct later_ends *later, const struct gpu_op *op)
{
    int64_t end = op->end;
    later->any = min_i64(later->any, end);
    for (size_t i = 0; op->kind == OP_KERNEL && i < FEWEST_COVERED; i++) {
        int64_t displaced = max_i64(later->kernels[i], end);
        later->kernels[i] = min_i64(later->kernels[i], end);
        end = displaced;
    }
}

/* `stream` holds the indexes of one stream's operations, by start. */
static void mend_stream(struct profile *profile, const uint32_t *stream, size_t count,
                        const int64_t *usual, bool *is_overlong)
{
    struct gpu_op *ops = profile->ops.items;
    struct later_ends later = {INT64_MAX, {INT64_MAX, INT64_MAX, INT64_MAX}};
    struct later_ends of_later_launches = later;
    int64_t span = ops[stream[count - 1]].start - ops[stream[0]].start;
    size_t of_usual_length = 0;
    for (size_t i = count - 1; i-- > 0;) {
        const struct gpu_op *op = &ops[stream[i]];
        add_later_end(&later, &ops[stream[i + 1]]);
        if (!share_launch(op, &ops[stream[i + 1]]))
            of_later_launches = later;
        int64_t limit = clearly_before_end(profile, op);
        bool is_unusual = lasts_over(op, UNUSUAL_FACTOR, min_i64(usual[stream[i]], span));
        is_overlong[i] =
            (op->kind == OP_KERNEL && of_later_launches.kernels[FEWEST_COVERED - 1] < limit) ||
            (is_unusual && of_later_launches.any < limit - CLOCK_SLACK_NS);
        of_usual_length += !is_unusual && of_later_launches.any < limit;
    }
    /* Where ordinary work often covers other work, several queues or processes share the number. */
    for (size_t i = 0; of_usual_length < FEWEST_FOR_HABIT && i + 1 < count; i++)
        if (is_overlong[i])
            end_at(profile, &ops[stream[i]], ops[stream[i + 1]].start,
                   "ends at the next start on its stream");
}

/* Without later work on its stream, only a sync or an absurd length gives an operation away. */
static void mend_last_op(struct profile *profile, const struct host_evidence *host, size_t index,
                         int64_t usual)
{
    struct gpu_op *op = &profile->ops.items[index];
    const struct api_call *launch = timed_launch(profile, index);
    int64_t deadline = launch ? finished_by(host, launch) : INT64_MAX;
    int64_t seen_until = max_i64(host->span.end, vec_last(&profile->ops)->start);
    bool outlasts_sync = deadline >= op->start && deadline < op->end - LONG_TAIL_NS &&
                         lasts_over(op, 2, deadline - op->start);
    /* A collective rightly takes as long as its peers keep it waiting. */
    bool outlasts_all = op->end - seen_until > LONG_OP_NS && lasts_over(op, ABSURD_FACTOR, usual) &&
                        !slice_find(profile_slice(profile, op->name), "ccl");
    bool is_wrapped = op->end - seen_until > LONG_OP_NS && op->end - op->start >= WRAP_NS &&
                      op->end - op->start < WRAP_NS + WRAP_NS / 100;
    if (outlasts_all || (outlasts_sync && usual < deadline - op->start))
        end_at(profile, op, op->start + usual, "has the median duration of its kind");
    else if (is_wrapped)
        end_at(profile, op, op->end - WRAP_NS, "has that less the wrap of a 32-bit counter");
    else if (outlasts_sync)
        end_at(profile, op, deadline, "ends with the sync that waited for it");
}

gtl_error *end_overlong_ops(struct profile *profile, struct host_evidence *host)
{
    const struct gpu_op *ops = profile->ops.items;
    size_t count = profile->ops.count;
    uint32_t *order = order_by_stream(host, BY_START);
    int64_t *usual = usual_durations(host);
    bool *is_overlong = arena_array(&host->arena, bool, count);
    CHECK_ALLOC(order && usual && is_overlong);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && share_stream(&ops[order[first]], &ops[order[end]]))
            end++;
        if (ops[order[first]].stream != UNKNOWN)
            mend_stream(profile, order + first, end - first, usual, is_overlong);
    }
    for (size_t i = 0; i < count; i++)
        if (ops[i].end - ops[i].start >= LONG_TAIL_NS)
            mend_last_op(profile, host, i, usual[i]);
    return NULL;
}
