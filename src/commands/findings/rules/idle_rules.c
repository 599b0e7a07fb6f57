/* These rules are about a GPU that waits for something with a name of its own. */
#include "commands/findings/rules/rules.h"

#define FEWEST_SYNCS 3 /* one or two are not a habit */

static void answer_for(struct gpu_facts *gpu, enum kind kind, enum reason reason,
                       struct verdict *verdict)
{
    gpu->reasons[kind] = REASON_BIT(reason);
    verdict->cost = verdict->worth = gpu->idle.of_reason[reason];
    verdict->fires = is_over(gpu, kind, verdict->worth);
}

/* Ranks the segments of a timeline by their time in the window. */
static gtl_error *rank_segments(const struct gpu_facts *gpu, const struct timeline *timeline,
                                struct ranked top[2])
{
    const struct profile *profile = profile_of(gpu);
    struct ranking ranking = {0};
    for (size_t lane = 0; lane < profile->threads.count; lane++)
        for (uint32_t i = timeline->first[lane];
             profile->threads.items[lane].process == gpu->host && i < timeline->first[lane + 1];
             i++) {
            const struct segment *segment = &timeline->segments[i];
            int64_t time = union_between(&gpu->changed, segment->start, segment->end);
            if (time)
                ranking_add(&ranking, segment->name, time, i);
        }
    return ranking_close(&ranking, top, 2);
}

static void weigh_loading(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, DATA_LOADING, FOR_DATA, verdict);
}

static gtl_error *explain_loading(const struct gpu_facts *gpu, struct explanation *words)
{
    struct ranked top[2];
    TRY(rank_segments(gpu, &gpu->file->graph->lanes.loading, top));
    string_id name = (string_id)top->key;
    add_name(&words->culprit, gpu, "", name);
    text_add(&words->what, "idle, waiting for data to load");
    text_add(&words->advice,
             name_is(gpu, name, "*SingleProcess*")
                 ? "The DataLoader has no workers: set num_workers and pin_memory=True."
             : name_is(gpu, name, "*MultiProcessing*")
                 ? "The DataLoader's workers cannot keep up: raise num_workers, or make each "
                   "sample cheaper to read and transform."
                 : "Load batches ahead in other processes, as a DataLoader with num_workers does.");
    text_add(&words->command, "gaps --by host_activity");
    return NULL;
}

const struct finding_rule data_loading_rule = {
    "data_loading", 5, GAIN_PREDICTED, NULL, weigh_loading, explain_loading};

static void weigh_allocator(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, ALLOCATOR_CHURN, FOR_ALLOCATOR, verdict);
}

static gtl_error *explain_allocator(const struct gpu_facts *gpu, struct explanation *words)
{
    struct ranked top[2];
    TRY(rank_segments(gpu, &gpu->file->allocator, top));
    string_id name = (string_id)top->key;
    add_name(&words->culprit, gpu, "", name);
    text_add(&words->what, "idle while memory was freed and allocated again");
    for (size_t i = 0; i < COUNT_OF(top) && top[i].count; i++) {
        text_printf(&words->what, "%s %s", i ? ", and" : ":", readable_count(top[i].count).text);
        add_name(&words->what, gpu, " ", (string_id)top[i].key);
        text_printf(&words->what, " call%s took %s", top[i].count > 1 ? "s" : "",
                    readable_ns((double)top[i].time).text);
    }
    if (name_is(gpu, name, "*Host*"))
        text_add(&words->advice, "Pinning memory is slow: keep the pinned buffers and reuse them.");
    else if (gpu->file->is_pytorch)
        text_printf(&words->advice,
                    "The caching allocator's pool is off or thrashing: unset "
                    "PYTORCH_NO_%s_MEMORY_CACHING, take empty_cache() out of the loop, and if "
                    "memory is nearly full set PYTORCH_%s_ALLOC_CONF=expandable_segments:True.",
                    name_is(gpu, name, "hip*") ? "HIP" : "CUDA",
                    name_is(gpu, name, "hip*") ? "HIP" : "CUDA");
    else
        text_printf(&words->advice,
                    "Allocate once and reuse the buffers, or take them from a pool that keeps its "
                    "memory, as with %sMallocAsync.",
                    name_is(gpu, name, "hip*") ? "hip" : "cuda");
    text_add(&words->command, "calls");
    return NULL;
}

const struct finding_rule allocator_churn_rule = {
    "allocator_churn", 5, GAIN_PREDICTED, NULL, weigh_allocator, explain_allocator};

static void weigh_syncs(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, BLOCKING_SYNC, AFTER_SYNC, verdict);
    verdict->fires &= gpu->idle.syncs >= FEWEST_SYNCS;
}

static const char *sync_advice(const struct gpu_facts *gpu, string_id call, string_id owner)
{
    if (name_is(gpu, owner, "aten::item|aten::_local_scalar_dense|aten::is_nonzero|aten::equal"))
        return "Reading a value, as .item() or `if tensor` does, waits for the GPU: keep it on the "
               "GPU, and read it only every so many steps.";
    if (name_is(gpu, owner, "aten::to|aten::_to_copy|aten::copy_|aten::tensor|aten::lift_fresh"))
        return "Copy with non_blocking=True and pinned memory, and make constants on the GPU once.";
    if (name_is(gpu, owner,
                "aten::nonzero*|aten::index|aten::index_put_|aten::masked_select|aten::*unique*|"
                "aten::repeat_interleave|aten::where|aten::bincount"))
        return "The size of its result depends on the data, so the host must wait: use a mask with "
               "torch.where(mask, a, b), or give the size.";
    if (name_is(gpu, call, "*Memcpy*"))
        return "Copy asynchronously with pinned memory, and use the result later.";
    return "Take the sync out of the loop, or let a stream wait for an event in place of the host.";
}

static gtl_error *explain_syncs(const struct gpu_facts *gpu, struct explanation *words)
{
    string_id names[UNTRACED];
    TRY(name_costliest_sync(gpu, names));
    add_name(&words->culprit, gpu, "", names[IN_CALL]);
    add_name(&words->culprit, gpu, " in ", names[IN_OPERATOR]);
    text_printf(&words->what, "idle after %s blocking syncs, chiefly %s",
                readable_count(gpu->idle.syncs).text, text_string(&words->culprit));
    add_name(&words->what, gpu, names[IN_SOURCE] ? " at " : ", inside ",
             names[IN_SOURCE] ? names[IN_SOURCE] : names[IN_RANGE]);
    text_add(&words->advice, sync_advice(gpu, names[IN_CALL], names[IN_OPERATOR]));
    text_add(&words->command, "gaps --by cause");
    return NULL;
}

const struct finding_rule blocking_sync_rule = {
    "blocking_sync", 5, GAIN_PREDICTED, NULL, weigh_syncs, explain_syncs};

static void weigh_latency(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, LAUNCH_LATENCY, AFTER_LAUNCH, verdict);
}

static gtl_error *explain_latency(const struct gpu_facts *gpu, struct explanation *words)
{
    const struct view *view = gpu->file->view;
    struct ranking ranking = {0};
    struct ranked top;
    for (const struct gap *gap = gpu->gaps; gap < gpu->gaps + gpu->gap_count; gap++) {
        const struct api_call *launch = op_launch(view, gap->next_op);
        int64_t from = launch ? max_i64(launch->end, gap->start) : gap->start;
        if (from < gap->end)
            ranking_add(&ranking, op_label(view, gap->next_op)->short_name,
                        union_between(&gpu->judged, from, gap->end), gap->next_op);
    }
    TRY(ranking_close(&ranking, &top, 1));
    bool is_launched = op_launch(view, top.example);
    add_name(&words->culprit, gpu, "", (string_id)top.key);
    text_add(&words->what, is_launched ? "idle with its next work already launched"
                                       : "idle before work whose launch is not in the file");
    add_name(&words->what, gpu, ", most of all before ", (string_id)top.key);
    if (!is_launched)
        text_add(&words->advice, "Profile the thread or process that launches it too.");
    else if (top.time / max_i64(top.count, 1) <= TINY_KERNEL_NS)
        text_printf(
            &words->advice, "Each kernel leaves a short gap%s, so fuse the small ones.",
            is_in_graph(view, top.example) ? ", even in a graph and more so under a profiler" : "");
    else
        text_add(&words->advice, "It waited for something that the file does not show: look for "
                                 "waits on events, host callbacks, or other processes on the GPU.");
    text_add(&words->command, "gaps --by cause,next_op");
    return NULL;
}

const struct finding_rule launch_latency_rule = {
    "launch_latency", 15, GAIN_IS_WORTH, NULL, weigh_latency, explain_latency};
