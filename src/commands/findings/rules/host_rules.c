/*
 * These rules are about a GPU that waits for the host's ordinary work. Between them they take all
 * such time that no other rule reports, so that it cannot slip through in several small parts.
 */
#include "commands/findings/rules/rules.h"

#define FEWEST_TINY_KERNELS 50
/* Only the first use of a kernel, which loads it, makes a launch take this long. */
#define SLOWEST_USUAL_LAUNCH_NS 1000000
#define MOST_START_UP_CALLS 30
#define LEAST_NAMED_PERCENT 5

static unsigned unclaimed_reasons(const struct gpu_facts *gpu)
{
    unsigned reasons = REASON_BIT(BETWEEN_LAUNCHES) | REASON_BIT(IN_STALL) |
                       REASON_BIT(AFTER_SYNC) | REASON_BIT(FOR_ALLOCATOR);
    return reasons & ~gpu->claimed;
}

static void weigh_launches(struct gpu_facts *gpu, struct verdict *verdict)
{
    unsigned reasons = unclaimed_reasons(gpu);
    int64_t stalled = gpu->idle.of_reason[IN_STALL];
    int64_t launching = sum_of_reasons(gpu->idle.of_reason, reasons) - stalled;
    /* Graphs cannot be the advice where most work is in graphs already. */
    if (gpu->idle.tiny_kernels < FEWEST_TINY_KERNELS || gpu->idle.before_tiny < launching / 2 ||
        gpu->ops_in_graphs > gpu->op_count / 2)
        return;
    if (is_over(gpu, HOST_BOUND, stalled) && is_over(gpu, LAUNCH_BOUND, launching))
        answer_for(gpu, LAUNCH_BOUND, reasons & ~REASON_BIT(IN_STALL), verdict);
    else if (launching > stalled)
        answer_for(gpu, LAUNCH_BOUND, reasons, verdict);
}

static void weigh_host(struct gpu_facts *gpu, struct verdict *verdict)
{
    answer_for(gpu, HOST_BOUND, unclaimed_reasons(gpu), verdict);
}

/* Names the culprit, and adds a sentence on where the host's time went. */
static gtl_error *describe_host(const struct gpu_facts *gpu, enum kind kind, struct host_work *work,
                                struct explanation *words)
{
    TRY(name_host_work(gpu, gpu->reasons[kind], work));
    add_host_part(&words->culprit, gpu, work->top);
    for (const struct host_part *part = work->top; part < work->top + COUNT_OF(work->top); part++) {
        if (!(part->percent >= (part == work->top ? 0.5 : LEAST_NAMED_PERCENT)))
            break;
        text_add(&words->advice, part == work->top ? "The host was in " : ", ");
        add_host_part(&words->advice, gpu, part);
        text_printf(&words->advice, " (%s%%)", readable_fixed(part->percent, 0).text);
    }
    text_add(&words->advice, words->advice.length ? ". " : "");
    return NULL;
}

static gtl_error *explain_launches(const struct gpu_facts *gpu, struct explanation *words)
{
    struct host_work work;
    TRY(describe_host(gpu, LAUNCH_BOUND, &work, words));
    text_printf(&words->what, "idle, waiting for the host to launch %s kernels of at most %d us",
                readable_count(gpu->idle.tiny_kernels).text, TINY_KERNEL_NS / 1000);
    text_add(
        &words->advice,
        gpu->file->is_pytorch
            ? "Use CUDA graphs, as torch.compile(mode=\"reduce-overhead\") does, or a larger batch."
            : "Capture the launches in a CUDA graph, fuse the kernels, or give each more work.");
    text_add(&words->command, "gaps --by next_op");
    words->is_prediction = true;
    return NULL;
}

const struct finding_rule launch_bound_rule = {
    "launch_bound", 10, GAIN_REPLAYED, NULL, weigh_launches, explain_launches};

static bool is_start_up(const struct gpu_facts *gpu, const struct host_part *part)
{
    return part->layer == IN_CALL &&
           (part->calls <= MOST_START_UP_CALLS || name_is(gpu, part->name, "*Load*")) &&
           (name_is(
                gpu, part->name,
                "*ModuleLoad*|*LibraryLoad*|*FuncGetAttribute*|*Instantiate*|*CtxCreate*|*"
                "CtxRetain*|*Malloc*|*MemAlloc*|*HostAlloc*|*Free*|*StreamCreate*|*ProfilerSt*") ||
            (name_is(gpu, part->name, "*LaunchKernel*") &&
             part->call_time > SLOWEST_USUAL_LAUNCH_NS));
}

static const char *host_advice(const struct gpu_facts *gpu, const struct host_work *work)
{
    const struct host_part *top = work->top;
    if (!profile_of(gpu)->calls.count)
        return "The file has no API calls, so it cannot tell what the host did. Record those too.";
    if (is_start_up(gpu, top))
        return "That call loads or sets up something, which is needed only once: do it before the "
               "loop, and profile after a few warm-up steps.";
    if (top->layer == IN_CALL && name_is(gpu, top->name, "*GraphLaunch*"))
        return "A large graph is slow to launch, and much slower under a profiler. Prepare and "
               "launch the next step while this one runs, as asynchronous scheduling does.";
    if (top->layer == IN_CALL && name_is(gpu, top->name, "*Memcpy*"))
        return "Copy asynchronously with pinned memory, in fewer and larger pieces.";
    if (top->layer == IN_CALL && name_is(gpu, top->name, "*Malloc*|*Alloc*"))
        return "Memory is allocated again and again: allocate it once, before the loop.";
    if (top->layer != UNTRACED &&
        name_is(gpu, top->name, "*recv*|*poll*|*sleep*|*request*|*queue*"))
        return "If it was waiting for requests or for another process, the cure lies there. "
               "Otherwise shorten that work.";
    if (top->layer != UNTRACED &&
        name_is(gpu, top->name, "*Synchronize*|*synchronize*|Wait*|*wait*|*block_until_ready*"))
        return "That looks like waiting: launch the next work before waiting for the last.";
    if (name_is(gpu, top->name, "Optimizer.step*"))
        return "Give the optimiser fused=True.";
    if (gpu->ops_in_graphs > gpu->op_count / 2)
        return "Most kernels are in graphs already, so prepare the next step while this one runs, "
               "as asynchronous scheduling does, or take more of the step into the graph.";
    if (work->dispatch_percent > 50 && (top->layer <= IN_OPERATOR || top->percent < 33))
        return gpu->file->is_pytorch
                   ? "Operators take longer to dispatch than to run: use torch.compile, CUDA "
                     "graphs or a larger batch."
                   : "Make fewer calls with more work in each, or capture them in a CUDA graph.";
    if (top->layer != UNTRACED)
        return "Shorten that work, or do it while the GPU is still busy.";
    return gpu->file->is_pytorch ? "Record with with_stack=True to see which Python code that is, "
                                   "and do it while the GPU is still busy."
                                 : "Put ranges (NVTX, or your framework's own) around that code to "
                                   "see what it is, and do it "
                                   "while the GPU is still busy.";
}

static gtl_error *explain_host(const struct gpu_facts *gpu, struct explanation *words)
{
    struct host_work work;
    TRY(describe_host(gpu, HOST_BOUND, &work, words));
    text_add(&words->what, "idle, waiting for the host");
    text_add(&words->advice, host_advice(gpu, &work));
    text_add(&words->command, work.top->layer <= IN_OPERATOR ? "gaps --by host_operator"
                              : work.top->layer == IN_SOURCE ? "gaps --by source"
                                                             : "gaps --by host_activity");
    return NULL;
}

const struct finding_rule host_bound_rule = {"host_bound", 10,         GAIN_REPLAYED,
                                             NULL,         weigh_host, explain_host};

static void weigh_stray(struct gpu_facts *gpu, struct verdict *verdict)
{
    gpu->reasons[STRAY_GAP] = REASON_BIT(IN_STRAY);
    verdict->cost = gpu->whole_span - gpu->span;
    /* A first step may only have waited for another rank's profiler to start. */
    verdict->worth = gpu->usual_step
                         ? max_i64(verdict->cost - gpu->usual_step - gpu->comm_left_out, 0)
                         : verdict->cost;
    verdict->fires = percent_of(verdict->worth, gpu->whole_span) >= stray_gap_rule.least_percent;
}

static gtl_error *find_capture_call(const struct gpu_facts *gpu, string_id *name)
{
    const struct api_call *calls = profile_of(gpu)->calls.items;
    struct host_events events;
    TRY(find_host_events(gpu, &events));
    for (uint32_t i = events.calls.first; !*name && i < events.calls.end; i++)
        if (calls[i].start >= gpu->stray.start && calls[i].start < gpu->stray.end &&
            name_is(gpu, calls[i].name, "*StreamBeginCapture*|*StreamEndCapture*"))
            *name = calls[i].name;
    return NULL;
}

/* Profilers omit work that was launched before they started, so its stream only seems idle. */
static gtl_error *explain_wait(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blame_marks *marks = &gpu->file->marks;
    TRY(link_streams(marks));
    add_name(&words->culprit, gpu, "", op_label(marks->view, gpu->after_stray)->short_name);
    if (!op_launch(marks->view, gpu->after_stray))
        text_printf(&words->advice, "The file does not show what launched %s after it.",
                    text_string(&words->culprit));
    else if (marks->previous[gpu->after_stray] == NO_INDEX)
        text_printf(&words->advice,
                    "The first work of a stream, %s, was launched but did not start, so the GPU "
                    "was probably still running work from before the profiler started.",
                    text_string(&words->culprit));
    else
        text_printf(&words->advice,
                    "%s was launched but did not start: it waited for an event, or for another "
                    "process on the GPU.",
                    text_string(&words->culprit));
    return NULL;
}

static gtl_error *explain_stray(const struct gpu_facts *gpu, struct explanation *words)
{
    struct host_work work;
    string_id capture = 0;
    text_add(&words->command, gpu->usual_step ? "steps --each" : "gaps --top 3");
    if (gpu->usual_step) {
        text_add(&words->culprit, "the first step");
        text_printf(&words->what, "in its first step, while no other took more than %s",
                    readable_ns((double)gpu->usual_step).text);
        text_add(&words->advice, "That is warm-up, or the profiler's own start.");
        return NULL;
    }
    text_add(&words->what, "idle in one gap");
    if (gpu->idle.unexplained_in_stray > (gpu->stray.end - gpu->stray.start) / 2)
        return explain_wait(gpu, words);
    TRY(find_capture_call(gpu, &capture));
    if (capture) {
        add_name(&words->culprit, gpu, "", capture);
        text_add(
            &words->advice,
            "The host was capturing a graph, whose launches start no work until it is replayed.");
        return NULL;
    }
    TRY(describe_host(gpu, STRAY_GAP, &work, words));
    text_add(&words->advice, is_start_up(gpu, work.top)
                                 ? "That is start-up."
                                 : "It matters only if it recurs in a longer run.");
    return NULL;
}

const struct finding_rule stray_gap_rule = {"stray_gap", 25,          GAIN_NONE,
                                            NULL,        weigh_stray, explain_stray};
