/* This file sorts GPU operations into streams and into the order of their launches. */
#include "base/sort.h"
#include "measure/path/builder.h"

#define LONGEST_USUAL_LAUNCH (20 * MICROSECOND)
#define LONGEST_USUAL_GAP (10 * MICROSECOND)

uint32_t find_stream(const struct builder *builder, uint32_t process, uint32_t device,
                     int64_t number)
{
    return intmap_get(&builder->stream_numbers, stream_key(process, device, number));
}

static bool stream_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct stream *)a)->process < ((const struct stream *)b)->process;
}

static int64_t number_of_op(const struct builder *builder, const struct gpu_op *op)
{
    return stream_key(builder->steps->host_of[op->process], op->device, op->stream);
}

gtl_error *find_streams(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    uint32_t *ops = arena_array(&builder->arena, uint32_t, profile->ops.count);
    builder->stream_of_op = arena_array(&builder->arena, uint32_t, profile->ops.count);
    builder->first_stream = arena_array(&builder->arena, uint32_t, profile->processes.count + 1);
    CHECK_ALLOC(ops && builder->stream_of_op && builder->first_stream);
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        uint32_t index = intmap_get(&builder->stream_numbers, number_of_op(builder, op));
        if (index == NO_INDEX) {
            /* Until the streams are sorted, `waited_op` holds one of their own operations. */
            struct stream stream = {builder->steps->host_of[op->process],
                                    op->device,
                                    .awaited = NO_INDEX,
                                    .synced_lane = NO_INDEX,
                                    .waiting_stream = NO_INDEX,
                                    .in_step = NO_INDEX,
                                    .waited_op = i};
            index = (uint32_t)builder->streams.count;
            CHECK_ALLOC(vec_push(&builder->streams, stream) &&
                        intmap_set(&builder->stream_numbers, number_of_op(builder, op), index));
        }
        builder->streams.items[index].count++;
    }
    CHECK_ALLOC(sort_vec(&builder->streams, stream_before, NULL));
    uint32_t **next = arena_array(&builder->arena, uint32_t *, builder->streams.count);
    CHECK_ALLOC(next);
    for (uint32_t i = 0; i < builder->streams.count; i++) {
        struct stream *stream = &builder->streams.items[i];
        stream->ops = next[i] = ops;
        ops += stream->count;
        builder->first_stream[stream->process + 1]++;
        CHECK_ALLOC(intmap_set(&builder->stream_numbers,
                               number_of_op(builder, &profile->ops.items[stream->waited_op]), i));
    }
    for (size_t i = 0; i < profile->processes.count; i++)
        builder->first_stream[i + 1] += builder->first_stream[i];
    for (uint32_t i = 0; i < profile->ops.count; i++) {
        builder->stream_of_op[i] =
            intmap_get(&builder->stream_numbers, number_of_op(builder, &profile->ops.items[i]));
        *next[builder->stream_of_op[i]]++ = i;
    }
    return NULL;
}

uint32_t last_ended_by(const struct builder *builder, const struct stream *stream, uint32_t count,
                       int64_t time)
{
    const struct gpu_op *ops = builder->profile->ops.items;
    uint32_t low = count && ops[stream->ops[count - 1]].end <= time ? count : 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (ops[stream->ops[middle]].end <= time)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? stream->ops[low - 1] : NO_INDEX;
}

struct samples {
    int64_t *values;
    size_t count;
};

static int32_t lower_median(struct builder *builder, struct samples *samples, int32_t otherwise,
                            int32_t most)
{
    size_t count = samples->count;
    samples->count = 0;
    builder->has_failed |= !sort_durations(samples->values, count);
    return count ? (int32_t)min_i64(samples->values[(count - 1) / 2], most) : otherwise;
}

enum { CALLS, LAUNCHES, GAPS, DEPTHS, SAMPLE_KINDS };

static void sample_stream(struct builder *builder, const struct stream *stream,
                          struct samples *samples)
{
    const struct profile *profile = builder->profile;
    for (uint32_t i = 0, ended = 0; i < stream->count; i++) {
        const struct gpu_op *op = &profile->ops.items[stream->ops[i]];
        const struct api_call *call = op_launch(builder->view, stream->ops[i]);
        int64_t free_from = i ? profile->ops.items[stream->ops[i - 1]].end : INT64_MIN;
        if (!call)
            continue;
        if (free_from <= call->start)
            samples[LAUNCHES].values[samples[LAUNCHES].count++] = launch_latency(call, op);
        else if (call->end + NOTICEABLE < free_from)
            samples[GAPS].values[samples[GAPS].count++] = max_i64(op->start - free_from, 0);
        if (builder->op_of_call[profile->call_of_op[stream->ops[i]]] != stream->ops[i])
            continue;
        while (ended < i && profile->ops.items[stream->ops[ended]].end <= call->start)
            ended++;
        /* Launches that wait, for a full queue or for their copy, say nothing of the usual time. */
        if (i - ended < QUEUE_SIZE / 2 &&
            !waits_for_own_copy(builder, profile->call_of_op[stream->ops[i]]))
            samples[CALLS].values[samples[CALLS].count++] = call->end - call->start;
        samples[DEPTHS].values[samples[DEPTHS].count++] = i - ended;
    }
}

static gtl_error *sample_lags(struct builder *builder, struct arena *scratch)
{
    const struct profile *profile = builder->profile;
    struct samples samples[SAMPLE_KINDS];
    builder->usual = arena_array(&builder->arena, struct usual_lags, profile->processes.count);
    builder->graph->queues =
        arena_array(&builder->view->arena, struct queue_depth, profile->processes.count);
    CHECK_ALLOC(builder->usual && builder->graph->queues);
    for (size_t i = 0; i < SAMPLE_KINDS; i++) {
        samples[i] = (struct samples){arena_array(scratch, int64_t, profile->ops.count), 0};
        CHECK_ALLOC(samples[i].values);
    }
    for (size_t process = 0; process < profile->processes.count; process++) {
        for (uint32_t i = builder->first_stream[process]; i < builder->first_stream[process + 1];
             i++)
            sample_stream(builder, &builder->streams.items[i], samples);
        builder->usual[process] = (struct usual_lags){
            lower_median(builder, &samples[CALLS], 5 * MICROSECOND, INT32_MAX / 2),
            lower_median(builder, &samples[LAUNCHES], 3 * MICROSECOND, LONGEST_USUAL_LAUNCH),
            lower_median(builder, &samples[GAPS], MICROSECOND, LONGEST_USUAL_GAP)};
        size_t launches = samples[DEPTHS].count;
        int64_t median = lower_median(builder, &samples[DEPTHS], 0, INT32_MAX);
        builder->graph->queues[process] =
            launches ? (struct queue_depth){median, samples[DEPTHS].values[launches - 1]}
                     : (struct queue_depth){UNKNOWN, UNKNOWN};
    }
    return NULL;
}

gtl_error *find_usual_lags(struct builder *builder)
{
    struct arena scratch = {0};
    gtl_error *error = sample_lags(builder, &scratch);
    arena_free(&scratch);
    return error;
}

/*
 * A stream runs its work in the order of launching. Work without a launch in the file is taken to
 * be launched as it starts, or with the next work of its stream if that was launched earlier.
 */
static void place_stream(struct builder *builder, const struct stream *stream)
{
    uint32_t *places = builder->moment_of_op;
    /* A whole window ends with its last work, even if that starts after the host's last event. */
    uint32_t last = builder->processes[stream->process].last_moment;
    uint32_t next = last ? last - 1 : (uint32_t)builder->moments.count;
    for (uint32_t i = stream->count; i--;) {
        uint32_t op = stream->ops[i];
        uint32_t call = builder->profile->call_of_op[op];
        if (call != NO_INDEX && builder->moment_of_call[call] != NO_INDEX) {
            places[op] = builder->moment_of_call[call] + 1;
            next = places[op] - 1;
        } else {
            places[op] = next = (uint32_t)items_below(builder->moments.items, next, time,
                                                      builder->profile->ops.items[op].start);
        }
    }
}

static gtl_error *place_ops(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    uint32_t *places = builder->moment_of_op;
    uint32_t *latest = arena_array(&builder->arena, uint32_t, profile->processes.count);
    CHECK_ALLOC(latest);
    memset(latest, 0xff, profile->processes.count * sizeof *latest);
    for (size_t i = 0; i < builder->streams.count; i++)
        place_stream(builder, &builder->streams.items[i]);
    /* Work without a launch may wait for other such work, so it keeps its order across streams. */
    for (size_t i = profile->ops.count; i--;) {
        uint32_t *place = &latest[profile->ops.items[i].process];
        if (profile->call_of_op[i] == NO_INDEX)
            places[i] = *place = (uint32_t)min_size(*place, places[i]);
    }
    for (const struct stream *stream = builder->streams.items;
         stream < builder->streams.items + builder->streams.count; stream++)
        for (uint32_t i = 1; i < stream->count; i++)
            places[stream->ops[i]] =
                (uint32_t)max_size(places[stream->ops[i]], places[stream->ops[i - 1]]);
    return NULL;
}

gtl_error *order_ops_by_launch(struct builder *builder)
{
    size_t count = builder->profile->ops.count;
    uint32_t *next = arena_array(&builder->arena, uint32_t, builder->moments.count + 2);
    builder->moment_of_op = arena_array(&builder->arena, uint32_t, count);
    builder->by_launch = arena_array(&builder->arena, uint32_t, count);
    CHECK_ALLOC(next && builder->moment_of_op && builder->by_launch);
    TRY(place_ops(builder));
    for (size_t i = 0; i < count; i++)
        next[builder->moment_of_op[i] + 1]++;
    for (size_t i = 0; i <= builder->moments.count; i++)
        next[i + 1] += next[i];
    for (uint32_t i = 0; i < count; i++)
        builder->by_launch[next[builder->moment_of_op[i]]++] = i;
    for (size_t i = 0; i < builder->moments.count; i++)
        builder->moments.items[i].ops_end = next[i + 1];
    return NULL;
}
