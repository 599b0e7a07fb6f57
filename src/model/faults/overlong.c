/*
 * This file ends operations whose recorded end is far too late.
 *
 * A stream finishes its work in order. Kernels may overlap their neighbours, but one cannot still
 * run when work that started after it has ended. A graph's nodes share one launch and can. Length
 * alone proves nothing: a kernel may wait for a peer, or loop for as long as its arguments say.
 */
#include "base/intmap.h"
#include "base/sort.h"
#include "base/units.h"
#include "model/faults/evidence.h"

#define OVERLAP_SLACK_NS 50000 /* four times the longest overlap in real profiles */
#define ROUNDING_SHARE 10000   /* text keeps only five digits of a start */
#define FEWEST_FOR_HABIT 3     /* operations that cover others, where streams share a number */
#define HABIT_SHARE 10         /* one in this many of a stream's, if they are longer than usual */
#define UNUSUAL_FACTOR 10
#define SHORTEST_DOUBTED_NS 5000000
#define LONG_TAIL_NS 100000000
#define LONG_OP_NS 1000000000
#define WRAP_NS ((int64_t)1 << 32) /* what a 32-bit counter gains when it wraps */

/* Work that ends before this time ends clearly before `end`. */
static int64_t clearly_before(const struct profile *profile, int64_t end)
{
    int64_t rounding = profile->notes.counts[NOTE_ROUNDED] ? end / ROUNDING_SHARE : 0;
    return end - OVERLAP_SLACK_NS - max_i64(rounding, 0);
}

static bool is_same_launch(int64_t correlation, int64_t other)
{
    return correlation == other && correlation != UNKNOWN;
}

/*
 * No other work can disprove a profile's first start or last end. Such an operation is doubted if
 * it is long, and twice as long as all others of its name.
 */
static bool has_odd_length(const struct profile *profile, string_id name, int64_t duration)
{
    if (duration < SHORTEST_DOUBTED_NS)
        return false;
    const struct gpu_op *ops = profile->ops.items;
    const struct op_repeat *repeats = profile->condensed_ops.repeats.items;
    size_t as_long = 0; /* including the operation itself */
    for (size_t i = 0; i < profile->ops.count && as_long < 2; i++)
        as_long += ops[i].name == name && ops[i].end - ops[i].start > duration / 2;
    for (size_t i = 0; i < profile->condensed_ops.repeats.count && as_long < 2; i++)
        as_long += repeats[i].duration > duration / 2 && ops[repeats[i].op].name == name;
    return as_long < 2;
}

bool watch_duration(const struct profile *profile, struct duration_watch *watch,
                    const struct gpu_op *op)
{
    struct watched_op seen = {op->end, op->end - op->start, op->correlation, op->name};
    watch->last_start = op->start;
    bool may_be_last = seen.duration > OVERLAP_SLACK_NS || !watch->streams.count;
    if (!may_be_last && seen.end >= watch->last.end)
        return true;
    if (may_be_last && (seen.end > watch->last.end || !watch->streams.count))
        watch->last = seen;
    watch->is_doubtful |= seen.duration >= LONG_OP_NS;
    uint32_t stream = intmap_get(&watch->streams, stream_of(op));
    if (stream == NO_INDEX)
        return intmap_set(&watch->streams, stream_of(op), (uint32_t)watch->streams.count) &&
               vec_push(&watch->last_of_stream, seen);
    struct watched_op *earlier = &watch->last_of_stream.items[stream];
    if (seen.end > earlier->end)
        *earlier = seen;
    else if (seen.end < clearly_before(profile, earlier->end) && op->stream != UNKNOWN)
        watch->is_doubtful |= !is_same_launch(seen.correlation, earlier->correlation);
    return true;
}

static bool shows_doubt(const struct profile *profile, const struct duration_watch *watch)
{
    const struct gpu_op *first = profile->ops.items;
    return watch->is_doubtful || watch->last.end - watch->last_start >= LONG_TAIL_NS ||
           has_odd_length(profile, first->name, first->end - first->start) ||
           has_odd_length(profile, watch->last.name, watch->last.duration);
}

gtl_error *has_doubtful_durations(const struct profile *profile, bool *is_doubtful)
{
    *is_doubtful = false;
    /* Runs that were written to one file share their stream numbers, and name no process. */
    if (!profile->ops.count || profile->op_summaries.count ||
        profile->notes.counts[NOTE_JOINED_RUNS])
        return NULL;
    if (profile->condensed_ops.repeats.count) {
        *is_doubtful = shows_doubt(profile, &profile->condensed_ops.watch);
        return NULL;
    }
    struct duration_watch watch = {0};
    bool has_room = true;
    for (size_t i = 0; has_room && i < profile->ops.count && !watch.is_doubtful; i++)
        has_room = watch_duration(profile, &watch, &profile->ops.items[i]);
    *is_doubtful = shows_doubt(profile, &watch);
    free_duration_watch(&watch);
    CHECK_ALLOC(has_room);
    return NULL;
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

struct usual {
    /* The lower median of the operations that are alike. One that is alone gets the largest. */
    int64_t duration;
    bool is_alone;
};

/* Gives one entry for each operation, or NULL when out of memory. */
static struct usual *usual_durations(struct host_evidence *host)
{
    const struct gpu_op *ops = host->profile->ops.items;
    size_t count = host->profile->ops.count;
    struct usual *usual = arena_array(&host->arena, struct usual, count);
    uint32_t *order = arena_array(&host->arena, uint32_t, count);
    for (uint32_t i = 0; order && i < count; i++)
        order[i] = i;
    if (!usual || !order || !sort_items(order, count, sizeof *order, is_shorter_of_kind, ops))
        return NULL;
    int64_t slowest = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare_kinds(&ops[order[first]], &ops[order[end]]))
            end++;
        const struct gpu_op *median = &ops[order[first + (end - first - 1) / 2]];
        for (size_t i = first; i < end; i++)
            usual[order[i]] = (struct usual){median->end - median->start, end - first == 1};
        if (end - first > 1)
            slowest = max_i64(slowest, median->end - median->start);
    }
    for (size_t i = 0; slowest && i < count; i++)
        if (usual[i].is_alone)
            usual[i].duration = slowest;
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
    int64_t first_kernel, second_kernel, third_kernel;
};

static void add_later_end(struct later_ends *later, const struct gpu_op *op)
{
    later->any = min_i64(later->any, op->end);
    if (op->kind != OP_KERNEL)
        return;
    later->third_kernel = min_i64(later->third_kernel, max_i64(later->second_kernel, op->end));
    later->second_kernel = min_i64(later->second_kernel, max_i64(later->first_kernel, op->end));
    later->first_kernel = min_i64(later->first_kernel, op->end);
}

/* `stream` holds the indexes of one stream's operations, by start. */
static void mend_stream(struct profile *profile, const uint32_t *stream, size_t count,
                        const struct usual *usual, bool *is_overlong)
{
    struct gpu_op *ops = profile->ops.items;
    struct later_ends later = {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX};
    struct later_ends of_later_launches = later;
    int64_t span = ops[stream[count - 1]].start - ops[stream[0]].start;
    size_t ordinary = 0;    /* operations that cover others, at up to twice their usual length */
    size_t not_unusual = 0; /* the same, at up to UNUSUAL_FACTOR times */
    for (size_t i = count - 1; i-- > 0;) {
        const struct gpu_op *op = &ops[stream[i]];
        add_later_end(&later, &ops[stream[i + 1]]);
        if (!is_same_launch(op->correlation, ops[stream[i + 1]].correlation))
            of_later_launches = later;
        int64_t limit = clearly_before(profile, op->end);
        struct usual norm = usual[stream[i]];
        bool is_unusual = lasts_over(op, UNUSUAL_FACTOR, min_i64(norm.duration, span));
        is_overlong[i] = (op->kind == OP_KERNEL && of_later_launches.third_kernel < limit) ||
                         (is_unusual && of_later_launches.any < limit - CLOCK_SLACK_NS);
        if (!is_unusual && of_later_launches.any < limit) {
            not_unusual++;
            ordinary += norm.is_alone || !lasts_over(op, 2, norm.duration);
        }
    }
    /* Where ordinary work often covers other work, several queues or processes share the number. */
    if (ordinary >= FEWEST_FOR_HABIT ||
        not_unusual >= max_size(FEWEST_FOR_HABIT, count / HABIT_SHARE))
        return;
    for (size_t i = 0; i + 1 < count; i++)
        if (is_overlong[i])
            end_at(profile, &ops[stream[i]], ops[stream[i + 1]].start,
                   "ends at the next start on its stream");
}

/* When an operation's sync returned, if the operation clearly outlasts it; else INT64_MAX. */
static int64_t outlasted_sync(const struct host_evidence *host, size_t index, struct usual usual)
{
    const struct profile *profile = host->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    const struct api_call *launch = launch_of(profile, index);
    if (!launch)
        return INT64_MAX;
    int64_t deadline = min_i64(finished_by(profile, &host->device_syncs, launch),
                               finished_by(profile, &host->stream_syncs, launch));
    if (deadline < op->start || deadline >= op->end || !lasts_over(op, 2, deadline - op->start))
        return INT64_MAX;
    /* The GPU's clock may be late by as much as the operation seems to have waited. */
    bool is_beyond_drift =
        op->end - deadline - CLOCK_SLACK_NS > max_i64(op->start - launch->start, 0);
    /* Programs do synchronise an idle GPU by mistake, so a small excess needs an odd length too. */
    return op->end - deadline > LONG_TAIL_NS ||
                   (is_beyond_drift && lasts_over(op, UNUSUAL_FACTOR, usual.duration))
               ? deadline
               : INT64_MAX;
}

/* Whether a call, or work that starts later, shows that the capture lasted as long as `op`. */
static bool is_outlived(const struct host_evidence *host, const struct gpu_op *op)
{
    return max_i64(host->span.end, vec_last(&host->profile->ops)->start) > op->end - WRAP_NS / 2;
}

/* Ends an operation that outlasts its sync, or that a wrap took far beyond all other events. */
static void mend_by_host(struct profile *profile, const struct host_evidence *host, size_t index,
                         struct usual usual)
{
    struct gpu_op *op = &profile->ops.items[index];
    int64_t deadline = outlasted_sync(host, index, usual);
    int64_t unwrapped = op->end - op->start - WRAP_NS;
    bool seems_wrapped = !usual.is_alone && usual.duration < WRAP_NS / 1000 &&
                         unwrapped > usual.duration / 2 && unwrapped / 2 < usual.duration;
    if (deadline == INT64_MAX && (!seems_wrapped || is_outlived(host, op)))
        notes_add(&profile->notes, NOTE_OVERLONG, seems_wrapped,
                  "'%.60s' is kept, but seems to have gained the 4.29 s of a 32-bit counter's wrap",
                  profile_string(profile, op->name));
    else if (deadline == INT64_MAX || (unwrapped > 0 && unwrapped <= deadline - op->start))
        end_at(profile, op, op->end - WRAP_NS, "has that less the wrap of a 32-bit counter");
    else if (!usual.is_alone && usual.duration < deadline - op->start)
        end_at(profile, op, op->start + usual.duration, "has the median duration of its kind");
    else
        end_at(profile, op, deadline, "ends with the sync that waited for it");
}

gtl_error *end_overlong_ops(struct profile *profile, struct host_evidence *host)
{
    const struct gpu_op *ops = profile->ops.items;
    size_t count = profile->ops.count;
    uint32_t *order = order_by_stream(host, BY_START);
    struct usual *usual = usual_durations(host);
    bool *is_overlong = arena_array(&host->arena, bool, count);
    CHECK_ALLOC(order && usual && is_overlong);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && share_stream(&ops[order[first]], &ops[order[end]]))
            end++;
        if (ops[order[first]].stream != UNKNOWN)
            mend_stream(profile, order + first, end - first, usual, is_overlong);
    }
    for (size_t i = 0; i < count; i++)
        if (ops[i].end - ops[i].start >= SHORTEST_DOUBTED_NS)
            mend_by_host(profile, host, i, usual[i]);
    return NULL;
}
