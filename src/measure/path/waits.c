/* This file finds what calls and streams waited for, from the profiler's records or the times. */
#include <stdlib.h>

#include "base/pattern.h"
#include "measure/path/builder.h"

#define CLOCK_DISAGREEMENT (100 * MICROSECOND)
/* Allocators query a few events in passing; a loop that waits does so for longer. */
#define FEWEST_POLLS 5
#define SHORTEST_POLLING (200 * MICROSECOND)
#define SHORTEST_SILENT_WAIT (2000 * MICROSECOND)

enum call_kind kind_of_call(struct builder *builder, const struct api_call *call)
{
    static const struct {
        enum call_kind kind;
        const char *patterns;
    } kinds[] = {
        {DEVICE_SYNC, "*DeviceSynchronize*|*ThreadSynchronize*|*CtxSynchronize*|cudaFree|hipFree|"
                      "cuMemFree|cuMemFree_v2"},
        {STREAM_SYNC, "*StreamSynchronize*"},
        {EVENT_SYNC, "*EventSynchronize*"},
        {STREAM_WAIT, "*StreamWaitEvent*"},
        {EVENT_RECORD, "*EventRecord*"},
        {QUERY, "*EventQuery*|*StreamQuery*"},
        {GRAPH_LAUNCH, "*GraphLaunch*"},
        {CUDA_LAUNCH, "cu*Launch*Kernel*"},
        {OTHER_CALL, "*Async*"},
        {BLOCKING_COPY, "*Memcpy*"},
        {OTHER_CALL, "*"},
    };
    uint8_t *known = &builder->kind_of_name[call->name];
    for (size_t i = 0; !*known; i++)
        if (any_pattern_matches(kinds[i].patterns, profile_slice(builder->profile, call->name)))
            *known = (uint8_t)kinds[i].kind;
    return *known;
}

static int64_t key_in_process(uint32_t process, int64_t id)
{
    return (int64_t)((uint64_t)id ^ (uint64_t)process << 48);
}

gtl_error *index_syncs(struct builder *builder)
{
    for (uint32_t i = 0; i < builder->profile->syncs.count; i++) {
        const struct sync *sync = &builder->profile->syncs.items[i];
        CHECK_ALLOC(sync->correlation == UNKNOWN ||
                    intmap_set(&builder->sync_of_call,
                               key_in_process(sync->process, sync->correlation), i));
    }
    return NULL;
}

static int64_t end_time(const struct builder *builder, uint32_t op)
{
    return op == NO_INDEX ? INT64_MIN : builder->profile->ops.items[op].end;
}

/*
 * The latest that work can end if the call waited for it. The GPU's clock can be tens of
 * microseconds ahead of the host's, so a long call may seem to return just before the work that
 * held it.
 */
static int64_t latest_awaited_end(const struct api_call *call)
{
    return call->end + AGREEMENT + min_i64((call->end - call->start) / 8, CLOCK_DISAGREEMENT);
}

/* One call, while its end is being made. */
struct waiting_call {
    const struct moment *moment;
    const struct api_call *call;
    const struct sync *sync; /* or NULL */
    uint32_t process;

    struct stream *named; /* by `sync`; or NULL */
};

static void await_op(struct builder *builder, const struct waiting_call *waiter, uint32_t op)
{
    if (op == NO_INDEX || end_time(builder, op) > latest_awaited_end(waiter->call))
        return;
    struct stream *stream = &builder->streams.items[builder->stream_of_op[op]];
    if (stream->synced_lane != waiter->moment->lane || stream->synced_op != op)
        add_edge(builder, EDGE_SYNC, end_of_op(builder, op), waiter->moment->call,
                 USUAL_SYNC_RETURN);
    stream->synced_lane = waiter->moment->lane;
    stream->synced_op = op;
}

/* What a stream has to finish before it is idle, which may be another's work that it waits for. */
static uint32_t last_of_stream(const struct builder *builder, const struct stream *stream)
{
    uint32_t last = last_launched(stream);
    for (uint32_t i = stream->awaited; i != NO_INDEX; i = builder->waits.items[i].next)
        if (end_time(builder, builder->waits.items[i].op) > end_time(builder, last))
            last = builder->waits.items[i].op;
    return last;
}

/* The operation of any stream but `except` that ended last in [from, to], or NO_INDEX. */
static uint32_t latest_to_end(const struct builder *builder, uint32_t process,
                              const struct stream *except, int64_t from, int64_t to)
{
    uint32_t latest = NO_INDEX;
    const struct stream *stream = builder->processes[process].newest;
    for (size_t i = 0; is_recent(stream, i, NO_INDEX); i++, stream = stream->older) {
        if (stream == except || end_time(builder, last_launched(stream)) < from)
            continue;
        uint32_t op = last_ended_by(builder, stream, stream->launched, to + AGREEMENT);
        if (end_time(builder, op) >= from && end_time(builder, op) > end_time(builder, latest))
            latest = op;
    }
    return latest;
}

/* An event is found by its use where both rows have that, and else by its latest record. */
static int64_t event_key(const struct waiting_call *waiter, bool by_use)
{
    const struct sync *sync = waiter->sync;
    return key_in_process(
        waiter->process,
        (int64_t)((uint64_t)(by_use ? sync->event_use : sync->event) << 1 | by_use));
}

/* False if the file does not say. `*op` is NO_INDEX if nothing was launched before the record. */
static bool find_record(const struct builder *builder, const struct waiting_call *waiter,
                        uint32_t *op)
{
    uint32_t found = NO_INDEX;
    if (waiter->sync && waiter->sync->event_use != UNKNOWN)
        found = intmap_get(&builder->records, event_key(waiter, true));
    else if (waiter->sync && waiter->sync->event != UNKNOWN)
        found = intmap_get(&builder->records, event_key(waiter, false));
    *op = found - 1;
    return found != NO_INDEX;
}

static void record_event(struct builder *builder, const struct waiting_call *waiter)
{
    uint32_t op = waiter->named ? last_of_stream(builder, waiter->named) : NO_INDEX;
    if (waiter->sync->event_use != UNKNOWN)
        builder->has_failed |= !intmap_set(&builder->records, event_key(waiter, true), op + 1);
    if (waiter->sync->event != UNKNOWN)
        builder->has_failed |= !intmap_set(&builder->records, event_key(waiter, false), op + 1);
}

static void wait_for_event(struct builder *builder, const struct waiting_call *waiter)
{
    uint32_t op;
    if (!find_record(builder, waiter, &op)) {
        builder->threads[waiter->call->thread].bare_wait =
            (uint32_t)(waiter->moment - builder->moments.items);
        return;
    }
    if (!waiter->named || op == NO_INDEX)
        return;
    /* Of two operations of one stream, the later stands for both. */
    for (uint32_t i = waiter->named->awaited; i != NO_INDEX; i = builder->waits.items[i].next) {
        uint32_t *other = &builder->waits.items[i].op;
        if (builder->stream_of_op[*other] == builder->stream_of_op[op]) {
            *other = op > *other ? op : *other;
            return;
        }
    }
    if (vec_push(&builder->waits, (struct wait_link){op, waiter->named->awaited}))
        waiter->named->awaited = (uint32_t)builder->waits.count - 1;
    else
        builder->has_failed = true;
}

static void sync_stream(struct builder *builder, const struct waiting_call *waiter)
{
    if (waiter->named) {
        await_op(builder, waiter, last_launched(waiter->named));
        await_op(builder, waiter, last_of_stream(builder, waiter->named));
        return;
    }
    /* A stream that the record names and that has no work waits for nothing of its own. */
    uint32_t own = waiter->sync ? NO_INDEX : builder->threads[waiter->call->thread].last_stream;
    int64_t from = max_i64(waiter->call->start, waiter->call->end - HANDOVER);
    if (own != NO_INDEX)
        await_op(builder, waiter, last_launched(&builder->streams.items[own]));
    const struct stream *stream = builder->processes[waiter->process].newest;
    for (size_t i = 0; is_recent(stream, i, NO_INDEX); i++, stream = stream->older)
        if (end_time(builder, last_launched(stream)) >= from)
            await_op(builder, waiter, last_launched(stream));
}

static void sync_device(struct builder *builder, const struct waiting_call *waiter)
{
    struct process_state *process = &builder->processes[waiter->process];
    const struct stream *stream = process->newest;
    for (size_t i = 0; is_recent(stream, i, process->synced_node); i++, stream = stream->older)
        await_op(builder, waiter, last_launched(stream));
    process->synced_node = (uint32_t)builder->graph->nodes.count - 1;
}

static void sync_event(struct builder *builder, const struct waiting_call *waiter)
{
    const struct api_call *call = waiter->call;
    uint32_t op;
    if (!find_record(builder, waiter, &op)) {
        op = latest_to_end(builder, waiter->process, NULL,
                           max_i64(call->start, call->end - HANDOVER), call->end);
        if (op == NO_INDEX)
            op = latest_to_end(builder, waiter->process, NULL, call->end, latest_awaited_end(call));
    }
    await_op(builder, waiter, op);
}

void add_silent_wait(struct builder *builder, uint32_t lane, int64_t from, int64_t time)
{
    uint32_t op = builder->threads[lane].last_op;
    if (op == NO_INDEX || end_time(builder, op) - from < SHORTEST_SILENT_WAIT ||
        llabs(end_time(builder, op) - time) > CLOCK_DISAGREEMENT ||
        timeline_name_at(&builder->graph->lanes.loading, lane, from + (time - from) / 2))
        return;
    add_edge(builder, EDGE_POLL, end_of_op(builder, op), op, 0);
}

void note_unseen_waits(struct builder *builder)
{
    struct profile *profile = builder->view->profile;
    if (!profile->lacks_jax_frames || !profile->ops.count)
        return;
    for (size_t i = 0; i < profile->calls.count; i++) {
        enum call_kind kind = kind_of_call(builder, &profile->calls.items[i]);
        if (kind >= DEVICE_SYNC && kind <= EVENT_SYNC)
            return;
    }
    profile->notes.counts[NOTE_UNSEEN_WAITS] = 1;
}

gtl_error *list_named_waits(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    for (size_t i = 0; profile->has_named_waits && i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range->end - range->start < NOTICEABLE ||
            !names_a_wait(profile_slice(profile, range->name)))
            continue;
        if (builder->threads[range->thread].named_wait == NO_INDEX)
            builder->threads[range->thread].named_wait = (uint32_t)builder->named_waits.count;
        CHECK_ALLOC(vec_push(&builder->named_waits, range));
    }
    return NULL;
}

const struct range *take_named_wait(struct builder *builder, uint32_t lane, int64_t time)
{
    uint32_t *next = &builder->threads[lane].named_wait;
    const struct range *range =
        *next < builder->named_waits.count ? builder->named_waits.items[*next] : NULL;
    if (!range || range->thread != lane || range->end > time)
        return NULL;
    ++*next;
    return range;
}

int64_t add_named_wait(struct builder *builder, const struct range *range)
{
    uint32_t op = latest_to_end(builder, builder->profile->threads.items[range->thread].process,
                                NULL, range->start, range->end - AGREEMENT);
    if (op == NO_INDEX)
        return INT64_MIN;
    add_edge(builder, EDGE_POLL, end_of_op(builder, op), op, 0);
    return range->end - end_time(builder, op) > UNEXPLAINED_BEYOND ? end_time(builder, op)
                                                                   : range->end;
}

bool add_polled_wait(struct builder *builder, uint32_t lane)
{
    const struct polling *poll = &builder->polls[lane];
    if (poll->count < FEWEST_POLLS || poll->end - poll->start < SHORTEST_POLLING)
        return false;
    uint32_t op = latest_to_end(builder, builder->profile->threads.items[lane].process, NULL,
                                poll->last_refusal, poll->end);
    if (op != NO_INDEX)
        add_edge(builder, EDGE_POLL, end_of_op(builder, op), op, 0);
    return op != NO_INDEX;
}

bool waits_for_own_copy(struct builder *builder, uint32_t index)
{
    const struct api_call *call = &builder->profile->calls.items[index];
    if (builder->op_of_call[index] == NO_INDEX)
        return false;
    const struct gpu_op *op = &builder->profile->ops.items[builder->op_of_call[index]];
    return op->kind == OP_COPY && op->direction != COPY_DTOD &&
           op->start <= call->end + AGREEMENT &&
           (op->is_pageable ||
            (kind_of_call(builder, call) == BLOCKING_COPY && op->end <= latest_awaited_end(call)));
}

/* A copy from pageable memory is staged, so its call waits for its turn but not for its end. */
static void wait_for_copy(struct builder *builder, const struct waiting_call *waiter,
                          uint32_t index)
{
    const struct gpu_op *op = &builder->profile->ops.items[index];
    bool blocks =
        kind_of_call(builder, waiter->call) == BLOCKING_COPY || op->direction == COPY_DTOH;
    if (blocks && op->end <= latest_awaited_end(waiter->call))
        await_op(builder, waiter, index);
    else
        add_edge(builder, EDGE_STAGE, builder->graph->start_of_op[index], index,
                 min_i64(waiter->call->end - op->start, op->end - op->start + USUAL_SYNC_RETURN));
}

static void wait_for_queue(struct builder *builder, const struct waiting_call *waiter,
                           uint32_t launched)
{
    const struct api_call *call = waiter->call;
    struct stream *stream = &builder->streams.items[builder->stream_of_op[launched]];
    while (stream->ended < stream->launched &&
           end_time(builder, stream->ops[stream->ended]) <= call->start)
        stream->ended++;
    uint32_t op =
        stream->launched < QUEUE_SIZE ? NO_INDEX : stream->ops[stream->launched - QUEUE_SIZE];
    if (stream->launched - stream->ended >= QUEUE_SIZE / 2 &&
        kind_of_call(builder, call) != GRAPH_LAUNCH &&
        call->end - call->start > builder->usual[waiter->process].call + NOTICEABLE) {
        uint32_t latest = last_ended_by(builder, stream, stream->launched, call->end);
        op = end_time(builder, latest) >= call->start ? latest : op;
    }
    if (op != NO_INDEX && end_time(builder, op) <= call->end + AGREEMENT)
        add_edge(builder, EDGE_QUEUE, end_of_op(builder, op), waiter->moment->call, 0);
}

bool is_cut_off_launch(struct builder *builder, uint32_t index)
{
    const struct api_call *call = &builder->profile->calls.items[index];
    uint32_t process = builder->profile->threads.items[call->thread].process;
    return builder->op_of_call[index] == NO_INDEX && kind_of_call(builder, call) == CUDA_LAUNCH &&
           builder->graph->queues[process].most >= QUEUE_SIZE / 2 &&
           call->end - call->start > builder->usual[process].call + NOTICEABLE;
}

void add_waits_of_call(struct builder *builder, const struct moment *moment)
{
    const struct api_call *call = &builder->profile->calls.items[moment->call];
    uint32_t process = builder->profile->threads.items[call->thread].process;
    uint32_t sync = intmap_get(&builder->sync_of_call, key_in_process(process, call->correlation));
    struct waiting_call waiter = {moment, call,
                                  sync == NO_INDEX ? NULL : &builder->profile->syncs.items[sync],
                                  .process = process};
    uint32_t named = waiter.sync
                         ? find_stream(builder, process, waiter.sync->device, waiter.sync->stream)
                         : NO_INDEX;
    waiter.named = named == NO_INDEX ? NULL : &builder->streams.items[named];
    enum call_kind kind = kind_of_call(builder, call);
    uint32_t op = builder->op_of_call[moment->call];
    if (op != NO_INDEX && waits_for_own_copy(builder, moment->call)) {
        if (builder->graph->start_of_op[op] != NO_INDEX)
            wait_for_copy(builder, &waiter, op);
    } else if (op != NO_INDEX) {
        /* ROCm's queue has no limit. */
        if (starts_with(profile_string(builder->profile, call->name), "cu"))
            wait_for_queue(builder, &waiter, op);
    } else if (is_cut_off_launch(builder, moment->call)) {
        if ((op = latest_to_end(builder, process, NULL, call->start, call->end)) != NO_INDEX)
            add_edge(builder, EDGE_QUEUE, end_of_op(builder, op), moment->call, 0);
    } else if (kind == DEVICE_SYNC) {
        sync_device(builder, &waiter);
    } else if (kind == STREAM_SYNC) {
        sync_stream(builder, &waiter);
    } else if (kind == EVENT_SYNC) {
        sync_event(builder, &waiter);
    } else if (kind == STREAM_WAIT) {
        wait_for_event(builder, &waiter);
    } else if (kind == EVENT_RECORD && waiter.sync) {
        record_event(builder, &waiter);
    }
}

static void follow_op(struct builder *builder, uint32_t op, uint32_t earlier)
{
    uint32_t own = builder->stream_of_op[op];
    if (earlier == NO_INDEX || builder->stream_of_op[earlier] == own ||
        end_time(builder, earlier) > builder->profile->ops.items[op].start + AGREEMENT)
        return;
    struct stream *other = &builder->streams.items[builder->stream_of_op[earlier]];
    if (other->waiting_stream != own || other->waited_op != earlier)
        add_edge(builder, EDGE_ORDER, end_of_op(builder, earlier), op,
                 builder->usual[other->process].gap);
    other->waiting_stream = own;
    other->waited_op = earlier;
}

/* A wait that names no stream may be for any. This can add edges that understate a gain. */
static void follow_bare_wait(struct builder *builder, uint32_t op, uint32_t wait)
{
    const struct stream *own = &builder->streams.items[builder->stream_of_op[op]];
    const struct stream *other = builder->processes[own->process].newest;
    for (size_t i = 0; is_recent(other, i, NO_INDEX); i++, other = other->older) {
        if (other == own || other->device != own->device)
            continue;
        uint32_t count = other->launched;
        while (count && builder->moment_of_op[other->ops[count - 1]] > wait)
            count--;
        follow_op(builder, op,
                  last_ended_by(builder, other, count,
                                builder->profile->ops.items[op].start + AGREEMENT));
    }
}

void add_waits_of_op(struct builder *builder, uint32_t op)
{
    const struct graph *graph = builder->graph;
    struct stream *stream = &builder->streams.items[builder->stream_of_op[op]];
    const struct api_call *call = op_launch(builder->view, op);
    for (; stream->awaited != NO_INDEX;
         stream->awaited = builder->waits.items[stream->awaited].next)
        follow_op(builder, op, builder->waits.items[stream->awaited].op);
    if (call && builder->threads[call->thread].bare_wait != NO_INDEX) {
        follow_bare_wait(builder, op, builder->threads[call->thread].bare_wait);
        builder->threads[call->thread].bare_wait = NO_INDEX;
    }
    int64_t start = builder->profile->ops.items[op].start;
    for (size_t i = vec_last(&graph->nodes)->first_edge; i < graph->edges.count; i++)
        if (graph->nodes.items[graph->edges.items[i].from].time + graph->edges.items[i].usual +
                NOTICEABLE >=
            start)
            return;
    follow_op(builder, op,
              latest_to_end(builder, stream->process, stream, start - HANDOVER, start));
}
