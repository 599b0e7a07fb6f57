/* These rules are about communication and copies that no compute hides. */
#include "commands/findings/rules/rules.h"

/* A copy this short, such as that of .item(), costs its launch and not its bytes. */
#define LONGEST_TINY_COPY_NS 3000

static gtl_error *mark_transfers(struct blame_marks *marks)
{
    const struct view *view = marks->view;
    enum op_class wanted = marks->kind == EXPOSED_COMMUNICATION ? CLASS_COMM : CLASS_COPY;
    for (uint32_t i = 0; i < view->profile->ops.count; i++)
        if (op_label(view, i)->op_class == wanted &&
            (wanted == CLASS_COMM || op_time(view->profile, i) > LONGEST_TINY_COPY_NS) &&
            (marks->kind != PAGEABLE_COPY || view->profile->ops.items[i].is_pageable))
            mark_op(marks, i, 0, 0);
    return NULL;
}

static void weigh_communication(struct gpu_facts *gpu, struct verdict *verdict)
{
    verdict->cost = verdict->worth = gpu->comm;
    verdict->fires = is_over(gpu, EXPOSED_COMMUNICATION, verdict->worth);
}

static const char *communication_advice(const struct gpu_facts *gpu, const struct blamed_work *work)
{
    if (name_is(gpu, work->range, "*all_to_all*") ||
        name_is(gpu, work->kernel, "*AllToAll*|*all_to_all*|*dispatch*|*combine*"))
        return "Split the batch, so that one part computes while the other is exchanged, and "
               "balance what the ranks send.";
    if (name_is(gpu, work->kernel, "*SendRecv*"))
        return "In a pipeline that is its bubble: use more microbatches, or balance the stages.";
    if (name_is(gpu, work->kernel, "*AllGather*|*ReduceScatter*"))
        return "Start it earlier, as FSDP's prefetching does, shard over fewer nodes, or send "
               "16-bit values.";
    return "Overlap it with compute (async_op=True, or DDP's bucket_cap_mb), do it less often "
           "(no_sync), or send 16-bit values.";
}

static gtl_error *explain_communication(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    TRY(sum_up_work(gpu, EXPOSED_COMMUNICATION, &work));
    add_name(&words->culprit, gpu, "", work.kernel);
    add_name(&words->what, gpu, "communicating with no compute beside it, most of all in ",
             work.kernel);
    text_add(&words->advice, communication_advice(gpu, &work));
    text_add(&words->command, "ranks --collectives");
    return NULL;
}

const struct finding_rule exposed_communication_rule = {
    "exposed_communication", 10, GAIN_REPLAYED, mark_transfers, weigh_communication,
    explain_communication};

/* The time in which some copy of this kind ran; with `is_exposed`, while no kernel did. */
static int64_t time_in_copies(const struct gpu_facts *gpu, enum kind kind, bool is_exposed)
{
    const struct gpu_op *ops = profile_of(gpu)->ops.items;
    struct coverage time = NO_COVERAGE;
    for (const uint32_t *op = gpu->ops; op < gpu->ops + gpu->op_count; op++)
        if (gpu->file->marks.of_op[*op].kind == kind ||
            (is_exposed && op_label(gpu->file->view, *op)->op_class != CLASS_COPY))
            cover(&time, ops[*op].start, ops[*op].end);
    return time.total - (is_exposed ? gpu->compute + gpu->comm : 0);
}

/* Words the copies that go the same way as the costliest. */
static gtl_error *describe_copies(const struct gpu_facts *gpu, enum kind kind, const char *manner,
                                  struct blamed_work *work, struct explanation *words)
{
    const struct view *view = gpu->file->view;
    int64_t bytes = 0, time = 0;
    TRY(sum_up_work(gpu, kind, work));
    for (const uint32_t *op = gpu->ops; op < gpu->ops + gpu->op_count; op++)
        if (gpu->file->marks.of_op[*op].kind == kind &&
            op_label(view, *op)->short_name == work->kernel &&
            view->profile->ops.items[*op].bytes > 0)
            bytes += view->profile->ops.items[*op].bytes, time += op_time(view->profile, *op);
    add_name(&words->culprit, gpu, "", work->kernel);
    add_name(&words->culprit, gpu, " in ", work->operator_name);
    text_printf(&words->what, "in copies %s", manner);
    add_place(&words->what, gpu, work);
    if (time) {
        add_name(&words->advice, gpu, "", work->kernel);
        text_printf(&words->advice, " moved %s at %s/s. ", readable_bytes((double)bytes).text,
                    readable_bytes(1e9 * (double)bytes / (double)time).text);
    }
    text_add(&words->command, "copies --by direction,pageable");
    return NULL;
}

static void weigh_pageable(struct gpu_facts *gpu, struct verdict *verdict)
{
    verdict->cost = verdict->worth = verdict->cost ? time_in_copies(gpu, PAGEABLE_COPY, false) : 0;
    verdict->fires = is_over(gpu, PAGEABLE_COPY, verdict->worth);
}

static gtl_error *explain_pageable(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    TRY(describe_copies(gpu, PAGEABLE_COPY, "of pageable host memory", &work, words));
    text_add(&words->advice, gpu->file->is_pytorch
                                 ? "Pin the memory (pin_memory=True), and copy with "
                                   "non_blocking=True on a stream of its own."
                                 : "Pin the memory (cudaMallocHost), and copy with cudaMemcpyAsync "
                                   "on a stream of its own.");
    return NULL;
}

const struct finding_rule pageable_copy_rule = {
    "pageable_copy", 5, GAIN_REPLAYED, mark_transfers, weigh_pageable, explain_pageable};

static void weigh_copies(struct gpu_facts *gpu, struct verdict *verdict)
{
    verdict->cost = verdict->worth = verdict->cost ? time_in_copies(gpu, EXPOSED_COPY, true) : 0;
    verdict->fires = is_over(gpu, EXPOSED_COPY, verdict->worth);
}

static gtl_error *explain_copies(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    TRY(describe_copies(gpu, EXPOSED_COPY, "with no compute beside them", &work, words));
    const struct gpu_op *op = &profile_of(gpu)->ops.items[work.op];
    if (op->direction == COPY_HTOD || op->direction == COPY_DTOH)
        text_add(&words->advice, "Keep that data on the GPU instead of offloading it, send a "
                                 "smaller type, or copy it ahead on a stream of its own.");
    else if (op->direction == COPY_PEER)
        text_add(
            &words->advice,
            "Copy ahead on a stream of its own, or keep the work on the GPU that has the data.");
    else
        text_add(&words->advice,
                 op->kind == OP_FILL
                     ? "Clear only the memory that is read before it is written."
                     : "Write results where they are needed instead of cloning or copying them.");
    return NULL;
}

const struct finding_rule exposed_copy_rule = {
    "exposed_copy", 5, GAIN_REPLAYED, mark_transfers, weigh_copies, explain_copies};
