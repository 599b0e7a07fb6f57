/*
 * This file names what the host did on the critical path. Only the largest shares matter, so it
 * looks at a few thousand moments, which takes one pass over the calls and ranges however many
 * there are.
 */
#include "base/sort.h"
#include "commands/findings/rules/rules.h"

#define SAMPLES 4096
/* Each sample lies this much further into its share of the time, so that no loop keeps step with
 * them. */
#define GOLDEN_RATIO 0.6180339887498949

struct sample {
    int64_t time;
    const struct host_span *span;
    string_id names[UNTRACED];
    int64_t call_start, call_time; /* of its call */
    int64_t operator_start, range_start;
};

struct sampler {
    const struct file_facts *file;
    struct sample *samples; /* by time */
    size_t count;
    size_t cursor;
};

static void stretch_to(struct stretch *stretch, uint32_t index)
{
    *stretch = (struct stretch){stretch->end ? stretch->first : index, index + 1};
}

/* A file may hold a thousand ranks, and none should have to look at the events of all. */
gtl_error *find_host_events(const struct gpu_facts *gpu, struct host_events *events)
{
    const struct profile *profile = profile_of(gpu);
    struct file_facts *file = gpu->file;
    *events = (struct host_events){{0, (uint32_t)profile->calls.count},
                                   {0, (uint32_t)profile->ranges.count}};
    if (file->graph->steps.items->process == vec_last(&file->graph->steps)->process)
        return NULL;
    if (!file->events) {
        CHECK_ALLOC(file->events = arena_array(&file->view->arena, struct host_events,
                                               profile->processes.count));
        for (uint32_t i = 0; i < profile->calls.count; i++)
            stretch_to(
                &file->events[profile->threads.items[profile->calls.items[i].thread].process].calls,
                i);
        for (uint32_t i = 0; i < profile->ranges.count; i++)
            stretch_to(
                &file->events[profile->threads.items[profile->ranges.items[i].thread].process]
                     .ranges,
                i);
    }
    *events = file->events[gpu->host];
    return NULL;
}

/* With `at_sync`, each sample is moved to the call that blocked before it. */
static void place_samples(struct sampler *sampler, const struct gpu_facts *gpu, unsigned reasons,
                          bool at_sync)
{
    const struct host_span *end = gpu->idle.spans.items + gpu->idle.spans.count;
    double total = 0, passed = 0;
    for (const struct host_span *span = gpu->idle.spans.items; span < end; span++)
        total += reasons & REASON_BIT(span->reason) ? (double)(span->end - span->start) : 0;
    for (const struct host_span *span = gpu->idle.spans.items; span < end; span++) {
        double length = reasons & REASON_BIT(span->reason) ? (double)(span->end - span->start) : 0;
        while (length && sampler->count < SAMPLES) {
            double number = (double)sampler->count;
            double turns = number * GOLDEN_RATIO;
            double offset = (number + (turns - floor(turns))) * total / SAMPLES - passed;
            if (offset >= length)
                break;
            sampler->samples[sampler->count++] = (struct sample){
                at_sync ? inner_part(profile_of(gpu)->calls.items[span->about]).start
                        : span->start + (int64_t)offset,
                span, .operator_start = INT64_MAX, .range_start = INT64_MIN};
        }
        passed += length;
    }
}

/* The first sample from `time` on. Events come nearly in order, so the last answer often holds. */
static ALWAYS_INLINE struct sample *sample_from(struct sampler *sampler, int64_t time)
{
    const struct sample *at = sampler->samples + sampler->cursor;
    if ((sampler->cursor < sampler->count && at->time < time) ||
        (sampler->cursor && at[-1].time >= time))
        sampler->cursor = items_below(sampler->samples, sampler->count, time, time);
    return sampler->samples + sampler->cursor;
}

/* A moment goes by its outermost call, its outermost operator and its innermost range. */
static void name_by_events(struct sampler *sampler, struct host_events events)
{
    const struct view *view = sampler->file->view;
    const struct profile *profile = view->profile;
    const uint32_t *lane_of = sampler->file->graph->lanes.of_thread;
    const struct sample *end = sampler->samples + sampler->count;
    for (const struct api_call *call = profile->calls.items + events.calls.first;
         call < profile->calls.items + events.calls.end; call++)
        for (struct sample *at = sample_from(sampler, call->start);
             at < end && at->time < call->end; at++)
            if (at->span->lane == lane_of[call->thread] && call->end - call->start > at->call_time)
                at->names[IN_CALL] = call->name, at->call_start = call->start,
                at->call_time = call->end - call->start;
    for (const struct range *range = profile->ranges.items + events.ranges.first;
         range < profile->ranges.items + events.ranges.end; range++) {
        if (range->kind == RANGE_FRAME || lane_of[range->thread] == NO_INDEX)
            continue;
        for (struct sample *at = sample_from(sampler, range->start);
             at < end && at->time < range->end; at++) {
            string_id name = range_name(&view->roles, range);
            bool is_operator =
                range_role(&view->roles, range) == ROLE_OPERATOR || range->is_filed_as_operator;
            if (at->span->lane != lane_of[range->thread] || sampler->file->is_step[name])
                continue;
            if (is_operator && range->start < at->operator_start)
                at->names[IN_OPERATOR] = name, at->operator_start = range->start;
            else if (!is_operator && range->start >= at->range_start)
                at->names[IN_RANGE] = name, at->range_start = range->start;
        }
    }
}

static gtl_error *take_samples(struct sampler *sampler, const struct gpu_facts *gpu,
                               unsigned reasons, bool at_sync)
{
    struct view *view = gpu->file->view;
    struct timeline sources;
    struct host_events events;
    if (!gpu->file->samples)
        CHECK_ALLOC(gpu->file->samples = arena_array(&view->arena, struct sample, SAMPLES));
    *sampler = (struct sampler){gpu->file, .samples = gpu->file->samples};
    place_samples(sampler, gpu, reasons, at_sync);
    CHECK_ALLOC(sort_by_member(sampler->samples, sampler->count, time));
    TRY(find_host_events(gpu, &events));
    name_by_events(sampler, events);
    TRY(build_timeline(view,
                       (struct timeline_filter){ROLE_BIT(ROLE_SOURCE), INNERMOST,
                                                .lane_of = gpu->file->graph->lanes.of_thread},
                       &sources));
    for (struct sample *at = sampler->samples; at < sampler->samples + sampler->count; at++)
        at->names[IN_SOURCE] = timeline_name_at(&sources, at->span->lane, at->time);
    return NULL;
}

gtl_error *name_host_work(const struct gpu_facts *gpu, unsigned reasons, struct host_work *work)
{
    struct sampler sampler;
    struct ranking ranking = {0};
    struct ranked top[COUNT_OF(work->top)];
    TRY(take_samples(&sampler, gpu, reasons, false));
    *work = (struct host_work){0};
    for (uint32_t i = 0; i < sampler.count; i++) {
        const struct sample *at = &sampler.samples[i];
        enum host_layer layer = IN_CALL;
        while (layer < UNTRACED && !at->names[layer])
            layer++;
        bool has_next = at->span->reason != AFTER_SYNC && at->span->about != NO_INDEX;
        string_id name = layer < UNTRACED ? at->names[layer]
                         : has_next       ? op_label(gpu->file->view, at->span->about)->short_name
                                          : 0;
        work->dispatch_percent += layer <= IN_OPERATOR ? 100.0 / SAMPLES : 0;
        ranking_add(&ranking, (int64_t)name * HOST_LAYERS + layer, 1, i);
    }
    TRY(ranking_close(&ranking, top, COUNT_OF(top)));
    for (size_t i = 0; i < COUNT_OF(top); i++)
        work->top[i] = (struct host_part){
            top[i].count ? (enum host_layer)(top[i].key % HOST_LAYERS) : UNTRACED,
            (string_id)(top[i].key / HOST_LAYERS), percent_of(top[i].count, SAMPLES), 0, 0};
    for (const struct sample *at = sampler.samples;
         work->top->layer == IN_CALL && at < sampler.samples + sampler.count; at++) {
        if (at->names[IN_CALL] != work->top->name)
            continue;
        work->top->call_time += at->call_time / top->count;
        work->top->calls += at == sampler.samples || at[-1].call_start != at->call_start;
    }
    return NULL;
}

gtl_error *name_costliest_sync(const struct gpu_facts *gpu, string_id names[UNTRACED])
{
    const struct api_call *calls = profile_of(gpu)->calls.items;
    struct sampler sampler;
    struct ranking ranking = {0};
    struct ranked top;
    TRY(take_samples(&sampler, gpu, REASON_BIT(AFTER_SYNC), true));
    for (uint32_t i = 0; i < sampler.count; i++) {
        string_id *own = sampler.samples[i].names;
        own[IN_CALL] = calls[sampler.samples[i].span->about].name;
        ranking_add(
            &ranking,
            (int64_t)hash_bytes((struct slice){(const char *)own, IN_RANGE * sizeof *own}, 0), 1,
            i);
    }
    TRY(ranking_close(&ranking, &top, 1));
    memcpy(names, sampler.samples[top.example].names, sizeof sampler.samples->names);
    return NULL;
}
