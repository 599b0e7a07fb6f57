/* This file measures each GPU of a profile, asks every rule about it, and replays their fixes. */
#include "base/sort.h"
#include "commands/commands.h"
#include "commands/findings/rules/rules.h"

/* A GPU with less of its process's work than this is not judged, unless it has the most. */
#define LEAST_GPU_PERCENT 1
/* A fix that helps another rank is replayed here too, if it is worth this much. */
#define LEAST_SHARED_PERCENT 0.5
#define FEWEST_OPS_BESIDE_STRAY 50

const struct finding_rule *const finding_rules[RULE_COUNT] = {
    &data_loading_rule,      &allocator_churn_rule,     &blocking_sync_rule,
    &launch_bound_rule,      &host_bound_rule,          &launch_latency_rule,
    &serial_gpus_rule,       &stray_gap_rule,           &exposed_communication_rule,
    &pageable_copy_rule,     &exposed_copy_rule,        &fp32_matmul_rule,
    &unfused_attention_rule, &unfused_elementwise_rule, &layout_conversion_rule,
    &slow_matmul_rule,       &small_grid_rule};

struct judge {
    struct file_facts file;
    struct trials trials;
    VEC(struct gpu_facts) gpus; /* by host */
    path_segments path;
    struct gap *gaps;    /* by device */
    uint32_t *first_gap; /* by device; then the total */
};

static int64_t key_of_gpu(const struct file_facts *file, uint32_t index)
{
    const struct gpu_op *op = &file->view->profile->ops.items[index];
    return (int64_t)((uint64_t)file->host_of[op->process] << 32 | op->device);
}

static bool gpu_before(const void *a, const void *b, const void *file)
{
    return key_of_gpu(file, *(const uint32_t *)a) < key_of_gpu(file, *(const uint32_t *)b);
}

static gtl_error *list_gpus(struct judge *judge)
{
    struct file_facts *file = &judge->file;
    const struct profile *profile = file->view->profile;
    uint32_t *ops = arena_array(&file->view->arena, uint32_t, profile->ops.count);
    size_t count = 0;
    CHECK_ALLOC(ops);
    for (uint32_t i = 0; i < profile->ops.count; i++)
        if (op_is_selected(file->view, i))
            ops[count++] = i;
    CHECK_ALLOC(sort_items(ops, count, sizeof *ops, gpu_before, file));
    for (size_t i = 0; i < count; i++) {
        const struct gpu_op *op = &profile->ops.items[ops[i]];
        if (!i || gpu_before(&ops[i - 1], &ops[i], file))
            CHECK_ALLOC(vec_push(&judge->gpus,
                                 (struct gpu_facts){file, op->process, file->host_of[op->process],
                                                    op->device, .ops = ops + i}));
        vec_last(&judge->gpus)->op_count++;
        vec_last(&judge->gpus)->work += op->end - op->start;
    }
    return NULL;
}

static bool gap_before(const void *a, const void *b, const void *ops)
{
    return ((const struct gpu_op *)ops)[((const struct gap *)a)->next_op].device <
           ((const struct gpu_op *)ops)[((const struct gap *)b)->next_op].device;
}

static gtl_error *sort_gaps(struct judge *judge)
{
    struct view *view = judge->file.view;
    const struct profile *profile = view->profile;
    const struct device_time *times;
    size_t count;
    TRY(measure_devices(view, &times));
    TRY(list_gaps(view, times, &judge->gaps, &count));
    judge->first_gap = arena_array(&view->arena, uint32_t, profile->devices.count + 1);
    CHECK_ALLOC(judge->first_gap && sort_items(judge->gaps, count, sizeof *judge->gaps, gap_before,
                                               profile->ops.items));
    for (size_t i = 0; i < count; i++)
        judge->first_gap[profile->ops.items[judge->gaps[i].next_op].device + 1]++;
    for (size_t i = 0; i < profile->devices.count; i++)
        judge->first_gap[i + 1] += judge->first_gap[i];
    return NULL;
}

static gtl_error *open_file(const gtl_query *query, struct judge *judge)
{
    struct file_facts *file = &judge->file;
    struct view *view = file->view;
    const struct profile *profile = view->profile;
    const struct steps *steps;
    TRY(find_steps(view, query_option(query, "per"), &steps));
    file->graph = judge->trials.graph;
    file->host_of = steps->host_of;
    file->marks = (struct blame_marks){
        view, .of_op = arena_array(&view->arena, struct blame_mark, profile->ops.count)};
    CHECK_ALLOC(file->marks.of_op && (file->is_step = arena_array(
                                          &view->arena, bool, pool_id_limit(&profile->strings))));
    /* An optimiser's range only ends a step, and is a place like any other. */
    for (size_t i = 0; steps->source != STEPS_OPTIMIZER && i < steps->count; i++)
        file->is_step[range_name(&view->roles, &profile->ranges.items[steps->items[i].range])] =
            true;
    for (string_id id = 1; id < pool_id_limit(&profile->strings) && !file->is_pytorch; id++)
        file->is_pytorch = starts_with(profile_string(profile, id), "aten::") ||
                           starts_with(profile_string(profile, id), "void at::native::");
    TRY(find_allocator_calls(file));
    for (file->marks.kind = 0; file->marks.kind < RULE_COUNT; file->marks.kind++)
        if (finding_rules[file->marks.kind]->mark)
            TRY(finding_rules[file->marks.kind]->mark(&file->marks));
    TRY(list_gpus(judge));
    return sort_gaps(judge);
}

/* Adds up the work in the window: by class, by kernel, and by the rule that blames it. */
static gtl_error *measure_work(struct gpu_facts *gpu, struct evidence *evidence,
                               struct tally *kernels)
{
    struct view *view = gpu->file->view;
    struct coverage up_to_class[CLASS_COUNT] = {NO_COVERAGE, NO_COVERAGE, NO_COVERAGE};
    for (const uint32_t *index = gpu->ops; index < gpu->ops + gpu->op_count; index++) {
        const struct gpu_op *op = &view->profile->ops.items[*index];
        const struct label *label = op_label(view, *index);
        enum kind kind = gpu->file->marks.of_op[*index].kind;
        for (enum op_class i = label->op_class; i < CLASS_COUNT; i++)
            cover(&up_to_class[i], op->start, op->end);
        gpu->ops_in_graphs += is_in_graph(view, *index);
        evidence->verdicts[kind].cost += kind ? op->end - op->start : 0;
        evidence->verdicts[kind].worth += kind ? saving_of(gpu->file, *index) : 0;
        CHECK_ALLOC(label->op_class != CLASS_COMPUTE ||
                    tally_fold(kernels, &(struct kernel_time){label->category, label->short_name,
                                                              op->end - op->start}));
    }
    gpu->compute = up_to_class[CLASS_COMPUTE].total;
    evidence->comm = gpu->comm = up_to_class[CLASS_COMM].total - gpu->compute;
    evidence->copy = up_to_class[CLASS_COPY].total - up_to_class[CLASS_COMM].total;
    evidence->compute = gpu->compute;
    return NULL;
}

/* Returns the id of the text, and frees it. */
static string_id keep_text(struct profile *profile, struct text *text)
{
    string_id id = text->length ? profile_add_text(profile, text_slice(text)) : 0;
    profile->strings.failed |= text->failed;
    text_free(text);
    return id;
}

/*
 * Says why a rule about idle or exposed time must keep quiet, or gives NULL. Such time may not be
 * real if work was lost, and is not the main cause if more time than that is unexplained.
 */
static const char *reason_to_withhold(const struct gpu_facts *gpu, enum kind kind,
                                      const struct evidence *evidence)
{
    if (finding_rules[kind]->gain == GAIN_OF_KERNELS)
        return NULL;
    if (gpu->is_lossy && kind != PAGEABLE_COPY)
        return "work is missing from the file";
    if (kind == STRAY_GAP)
        return NULL;
    if (gpu->after_stray != NO_INDEX && gpu->op_count < FEWEST_OPS_BESIDE_STRAY &&
        gpu->span < gpu->whole_span / 10)
        return "too little work lies outside the stray gap";
    /* Work that was launched and did not start is a fact, whatever it waited for. */
    bool is_sure = kind == LAUNCH_LATENCY
                       ? gpu->idle.before_unlaunched < evidence->verdicts[kind].worth / 10
                       : evidence->verdicts[kind].worth >= evidence->unexplained;
    return evidence->unexplained && !is_sure ? "too much of the critical path is unexplained"
                                             : NULL;
}

static gtl_error *ask_rule(struct gpu_facts *gpu, enum kind kind, struct evidence *evidence)
{
    const struct finding_rule *rule = finding_rules[kind];
    struct profile *profile = gpu->file->view->profile;
    struct verdict *verdict = &evidence->verdicts[kind];
    verdict->fires = is_over(gpu, kind, verdict->worth);
    if (rule->weigh)
        rule->weigh(gpu, verdict);
    const char *withheld = reason_to_withhold(gpu, kind, evidence);
    verdict->blind_spot = pool_add_string(&profile->strings,
                                          withheld ? withheld : gpu->file->marks.blind_spots[kind]);
    if (withheld)
        *verdict = (struct verdict){.blind_spot = verdict->blind_spot};
    if (!verdict->fires)
        return NULL;
    struct explanation words = {0};
    gpu->claimed |= gpu->reasons[kind];
    gtl_error *error = rule->explain(gpu, &words);
    if (gpu->has_idle_ends && slice_starts_with(text_slice(&words.command), "gaps")) {
        text_truncate(&words.command, 0);
        text_add(&words.command, "path --by class,range,operator,call");
    }
    verdict->is_prediction = words.is_prediction;
    verdict->culprit = keep_text(profile, &words.culprit);
    verdict->what = keep_text(profile, &words.what);
    verdict->advice = keep_text(profile, &words.advice);
    verdict->command = keep_text(profile, &words.command);
    return error;
}

static int64_t lead_in_for(const struct gpu_facts *gpu, enum kind kind)
{
    return sum_of_reasons(gpu->idle.lead_in, gpu->reasons[kind]);
}

/*
 * A host that runs further ahead also hides data loading, and idle time before work that is not
 * selected. Those gains are not the rule's own.
 */
static void share_out_gains(const struct gpu_facts *gpu, struct evidence *evidence)
{
    for (enum kind kind = 0; kind < RULE_COUNT; kind++) {
        struct verdict *verdict = &evidence->verdicts[kind];
        bool has_rival =
            kind >= BLOCKING_SYNC && gpu->claimed & ~gpu->reasons[kind] & ~REASON_BIT(IN_STRAY);
        verdict->most_gain = gpu->reasons[kind] && (has_rival || gpu->idle.is_narrowed)
                                 ? verdict->worth + lead_in_for(gpu, kind)
                                 : UNKNOWN;
    }
}

static gtl_error *judge_gpu(struct judge *judge, struct gpu_facts *gpu)
{
    struct view *view = judge->file.view;
    const struct profile *profile = view->profile;
    const struct device_time *times;
    TRY(measure_devices(view, &times));
    gpu->gaps = judge->gaps + judge->first_gap[gpu->device];
    gpu->gap_count = judge->first_gap[gpu->device + 1] - judge->first_gap[gpu->device];
    TRY(choose_window(gpu, &judge->path));
    if (!gpu->span)
        return NULL;
    TRY(divide_idle_time(gpu, &judge->path));
    bool is_unclear = percent_of(gpu->idle.unexplained, gpu->span) > MOST_UNEXPLAINED_PCT;
    struct evidence evidence = {
        view->file,
        gpu->process,
        device_number(profile, gpu->device),
        gpu->host,
        gpu->span,
        gpu->whole_span,
        union_between(&gpu->changed, -TIME_LIMIT, TIME_LIMIT),
        .stray_end =
            gpu->whole_span > gpu->span && (gpu->step_count > 1 || gpu->steps->label == UNKNOWN) &&
                    union_between(&gpu->judged, -TIME_LIMIT, gpu->stray.start) < gpu->span / 10
                ? profile->origin + gpu->stray.end
                : UNKNOWN,
        .idle = sum_of_reasons(gpu->idle.of_reason, ~REASON_BIT(IN_STRAY)),
        .is_replayed = !gpu->is_lossy && !is_unclear && profile->calls.count,
        .unexplained = is_unclear && !gpu->is_lossy ? gpu->idle.unexplained : 0};
    TRY(measure_work(gpu, &evidence, &judge->trials.tallies[KERNEL_TIMES]));
    evidence.comm_left_out = gpu->comm_left_out =
        max_i64(times[gpu->device].of_class[CLASS_COMM].total - overlap_time(&times[gpu->device]) -
                    gpu->comm,
                0);
    for (enum kind kind = 0; kind < RULE_COUNT; kind++)
        TRY(ask_rule(gpu, kind, &evidence));
    share_out_gains(gpu, &evidence);
    gpu->row = (uint32_t)judge->trials.tallies[EVIDENCE].count;
    CHECK_ALLOC(!profile->strings.failed &&
                tally_find(&judge->trials.tallies[EVIDENCE], &evidence));
    return NULL;
}

/* `steps` are those of the process, and the GPUs its own. */
static gtl_error *judge_process(struct judge *judge, struct gpu_facts *first, struct gpu_facts *end,
                                const struct path_step *steps, size_t step_count)
{
    const bool *is_lossy;
    struct piece piece;
    int64_t total = 0, most = 0;
    TRY(find_lossy_processes(judge->file.view, &is_lossy));
    TRY(walk_back(judge->file.graph, false, steps[step_count - 1].end_node, steps->start,
                  &judge->path, &piece));
    for (const struct gpu_facts *gpu = first; gpu < end; gpu++)
        total += gpu->work, most = max_i64(most, gpu->work);
    for (struct gpu_facts *gpu = first; gpu < end; gpu++) {
        if (gpu->work != most && !(percent_of(gpu->work, total) >= LEAST_GPU_PERCENT))
            continue;
        most = gpu->work == most ? UNKNOWN : most; /* of equals, only the first has the most */
        gpu->mean_work = total / (end - first);
        gpu->steps = steps, gpu->step_count = step_count;
        gpu->is_lossy = is_lossy[gpu->process];
        TRY(judge_gpu(judge, gpu));
        vec_free(&gpu->idle.spans);
    }
    return NULL;
}

static gtl_error *replay_fixes(struct judge *judge)
{
    const struct tally *rows = &judge->trials.tallies[EVIDENCE];
    size_t processes = judge->file.view->profile->processes.count;
    const struct gpu_facts **worst =
        arena_array(&judge->file.view->arena, const struct gpu_facts *, processes);
    CHECK_ALLOC(worst);
    for (enum kind kind = 0; kind < RULE_COUNT; kind++) {
        bool is_wanted = false;
        int64_t most = 0;
        memset((void *)worst, 0, processes * sizeof(void *));
        for (const struct gpu_facts *gpu = judge->gpus.items;
             gpu < judge->gpus.items + judge->gpus.count; gpu++) {
            if (!gpu->span)
                continue;
            const struct evidence *evidence = tally_row(rows, gpu->row);
            const struct verdict *verdict = &evidence->verdicts[kind];
            bool may_help = judge->trials.is_cut &&
                            percent_of(verdict->worth + lead_in_for(gpu, kind), gpu->span) >=
                                LEAST_SHARED_PERCENT;
            if (!may_help && !(verdict->fires && evidence->is_replayed))
                continue;
            if (!worst[gpu->host] || verdict->worth > most)
                worst[gpu->host] = gpu, most = verdict->worth;
            is_wanted = true;
        }
        if (is_wanted && finding_rules[kind]->gain < GAIN_IS_WORTH)
            TRY(replay_fix(&judge->trials, &judge->file, worst, kind));
    }
    return NULL;
}

static gtl_error *judge_file(const gtl_query *query, struct judge *judge, struct tally *tallies)
{
    TRY(start_trials(query, judge->file.view, tallies, &judge->trials));
    TRY(open_file(query, judge));
    const struct path_step *step = judge->file.graph->steps.items;
    const struct path_step *last_step = step + judge->file.graph->steps.count;
    for (struct gpu_facts *first = judge->gpus.items, *end = first;
         first < judge->gpus.items + judge->gpus.count; first = end) {
        while (end < judge->gpus.items + judge->gpus.count && end->host == first->host)
            end++;
        while (step < last_step && step->process < first->host)
            step++;
        size_t count = 0;
        while (step + count < last_step && step[count].process == first->host)
            count++;
        if (count)
            TRY(judge_process(judge, first, end, step, count));
    }
    return replay_fixes(judge);
}

gtl_error *reduce_evidence(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct judge judge = {.file.view = view};
    gtl_error *error = view->profile->ops.count ? judge_file(query, &judge, tallies) : NULL;
    for (struct gpu_facts *gpu = judge.gpus.items; gpu < judge.gpus.items + judge.gpus.count;
         gpu++) {
        vec_free(&gpu->changed);
        vec_free(&gpu->judged);
        vec_free(&gpu->idle.spans);
    }
    vec_free(&judge.gpus);
    vec_free(&judge.path);
    outline_free(&judge.trials.outline);
    return error;
}

void prepare_evidence(gtl_query *query)
{
    static const struct kernel_time kernel = {FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_SUM};
    struct evidence shape = {.file = FOLD_TEXT_KEY};
    for (enum kind kind = 0; kind < RULE_COUNT; kind++)
        shape.verdicts[kind] = (struct verdict){.blind_spot = FOLD_TEXT_KEY,
                                                FOLD_TEXT_KEY,
                                                FOLD_TEXT_KEY,
                                                FOLD_TEXT_KEY,
                                                FOLD_TEXT_KEY};
    prepare_predictions(query);
    query->is_out_of_memory |= !vec_push(&query->settings, (struct setting){BARE_GRAPH, ""});
    query->needs |= PART_SHAPES | NEED_CODE;
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, kernel));
}
