/* These rules are about a GPU that waits for something with a name of its own. */
#include "commands/findings/rules/rules.h"

#define FEWEST_SYNCS 3 /* one or two are not a habit */
#define LEAST_FOLLOWING_PERCENT 40

static void weigh_loading(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, DATA_LOADING, REASON_BIT(FOR_DATA), verdict);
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
    words->is_prediction = true;
    return NULL;
}

const struct finding_rule data_loading_rule = {
    "data_loading", 5, GAIN_REPLAYED, NULL, weigh_loading, explain_loading};

static void weigh_syncs(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, BLOCKING_SYNC, REASON_BIT(AFTER_SYNC), verdict);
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
    if (name_is(gpu, call, "*Free*"))
        return "Freeing GPU memory waits for the GPU: keep the buffers, and take empty_cache() out "
               "of the loop.";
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
    struct host_work work;
    TRY(name_host_work(gpu, REASON_BIT(AFTER_SYNC), &work));
    /* Dispatching never needs the result that the host waited for, but the user's own code may. */
    words->is_prediction = (work.top->layer != IN_SOURCE && work.top->layer != IN_RANGE) ||
                           work.top->percent < LEAST_FOLLOWING_PERCENT;
    if (!words->is_prediction) {
        add_name(&words->advice, gpu, "The GPU then waited mostly for ", work.top->name);
        text_add(&words->advice, ". If that needs the result, shorten it or let it lag a step "
                                 "behind. Otherwise it could run while the GPU works. ");
    }
    text_add(&words->advice, sync_advice(gpu, names[IN_CALL], names[IN_OPERATOR]));
    text_add(&words->command, "calls");
    return NULL;
}

const struct finding_rule blocking_sync_rule = {
    "blocking_sync", 5, GAIN_REPLAYED, NULL, weigh_syncs, explain_syncs};

static void weigh_latency(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, LAUNCH_LATENCY, REASON_BIT(AFTER_LAUNCH), verdict);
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

static void weigh_other_gpus(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, SERIAL_GPUS, REASON_BIT(FOR_OTHER_GPU), verdict);
    /* At best, all GPUs share the work evenly. */
    verdict->worth = max_i64(min_i64(verdict->cost, gpu->span - gpu->mean_work), 0);
    verdict->fires = is_over(gpu, SERIAL_GPUS, verdict->worth);
}

static gtl_error *explain_other_gpus(const struct gpu_facts *gpu, struct explanation *words)
{
    text_printf(&words->culprit, "GPU %lld",
                (long long)device_number(profile_of(gpu), gpu->device));
    text_add(&words->what, "idle while another GPU of its process worked");
    text_add(&words->advice, "The GPUs take turns, or have unequal work. Launch on all of them "
                             "before waiting for any, and share the work evenly; a model that is "
                             "split by layers needs a pipeline of microbatches.");
    text_add(&words->command, "gaps --by next_op");
    return NULL;
}

const struct finding_rule serial_gpus_rule = {
    "serial_gpus", 25, GAIN_IS_WORTH, NULL, weigh_other_gpus, explain_other_gpus};
