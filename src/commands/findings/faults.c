/* For each rule that fires, this file makes a finding about the worst GPU of each run. */
#include "commands/findings/findings.h"

/* A loss that could be removed without making the run shorter than this is not worth a fix. */
#define LEAST_GAIN_PERCENT 2

/*
 * If communication is mostly waiting for other ranks, a faster network changes little. The fix is
 * to share the work evenly, which gains every rank the mean wait.
 */
static bool is_mostly_waiting(const struct evidence *gpu, enum kind kind)
{
    return kind == EXPOSED_COMMUNICATION &&
           gpu->comm_waited + gpu->comm_bubble > gpu->verdicts[kind].cost / 2;
}

static struct gain gain_of(const struct verdicts *verdicts, const struct evidence *gpu,
                           enum kind kind)
{
    enum gain_kind how = finding_rules[kind]->gain;
    int64_t worth = gpu->verdicts[kind].worth;
    if (how == GAIN_NONE)
        return NO_GAIN;
    if (is_mostly_waiting(gpu, kind))
        return (struct gain){min_i64(gpu->mean_wait, gpu->span), gpu->steps_time,
                             gpu->comm_bubble > gpu->comm_waited};
    if (how == GAIN_IS_WORTH || !gpu->is_replayed)
        return (struct gain){min_i64(worth, gpu->span), gpu->steps_time, true};
    int64_t gain = replayed_gain(verdicts, gpu);
    /* Waiting that a straggler or a profiler explains would vanish in the replay too. */
    int64_t most = kind == EXPOSED_COMMUNICATION ? worth : gpu->verdicts[kind].most_gain;
    return (struct gain){most == UNKNOWN ? gain : min_i64(gain, most), gpu->steps_time,
                         !gpu->verdicts[kind].is_prediction};
}

/* Ties go by name and number, so that the order of merging does not matter. */
static bool is_worse(const struct query_results *results, enum kind kind, const struct evidence *a,
                     const struct evidence *b)
{
    int order = compare_i64(b->verdicts[kind].cost, a->verdicts[kind].cost);
    if (!order)
        order = strverscmp(reduction_text(results->reduction, a->file),
                           reduction_text(results->reduction, b->file));
    return order ? order < 0 : a->device < b->device;
}

static bool lacks_peers(const struct query_results *results, const struct evidence *gpu)
{
    const struct window *window =
        &results->runs->windows[window_of_subject(results, subject_of(gpu))];
    return window->missing_ranks > 0 || (window->gpus < 2 && window->world_size != 1);
}

static void add_advice(struct finding *finding, const struct query_results *results,
                       const struct evidence *gpu, enum kind kind)
{
    const struct verdict *verdict = &gpu->verdicts[kind];
    struct text *message = &finding->message;
    const char *advice = reduction_text(results->reduction, verdict->advice);
    if (is_mostly_waiting(gpu, kind) && gpu->comm_bubble > gpu->comm_waited)
        text_add(message, "Most of that is the bubble of a pipeline: use more microbatches or an "
                          "interleaved schedule, and balance the stages.");
    else if (is_mostly_waiting(gpu, kind))
        text_add(
            message,
            "Most of that is waiting for ranks that take turns at being late, so a faster network "
            "would not help. Give the ranks equal work, for instance by batching sequences of "
            "similar length, and let them all collect garbage and log in the same steps.");
    else if (kind == EXPOSED_COMMUNICATION && lacks_peers(results, gpu))
        text_printf(message,
                    "That includes waiting for ranks that are not among the inputs, so first give "
                    "all ranks' files, to find a straggler. If there is none: %c%s",
                    to_lower(*advice), advice + 1);
    else
        text_add(message, advice);
    if (kind == STRAY_GAP)
        text_add(message, " This GPU's other findings leave it out");
    if (kind == STRAY_GAP && gpu->stray_end != UNKNOWN)
        text_printf(
            message, ", as --from %sms does for any command",
            readable_fixed(
                (double)since_zero(&results->reduction->clock, gpu->stray_end) / 1e6 + 0.0005, 3)
                .text);
    text_add(message, kind == STRAY_GAP ? "." : "");
    if (finding_rules[kind]->gain == GAIN_OF_KERNELS && finding->gain.time < verdict->worth / 2)
        text_printf(message,
                    " That frees up to %s of the GPU, but mostly something else limits the run.",
                    readable_ns((double)verdict->worth).text);
}

/* `gpus` are those of one run, each once for every window. */
static gtl_error *report_worst(struct verdicts *verdicts, enum kind kind,
                               const struct evidence *gpus, const struct evidence *end)
{
    const struct query_results *results = verdicts->results;
    const struct evidence *worst = NULL;
    for (const struct evidence *gpu = gpus; gpu < end; gpu++)
        if (gpu->verdicts[kind].fires && (!worst || is_worse(results, kind, gpu, worst)))
            worst = gpu;
    if (!worst)
        return NULL;
    int64_t peers = 0;
    int64_t affected = 0;
    for (const struct evidence *gpu = gpus; gpu < end; gpu++) {
        bool is_peer = window_of_subject(results, subject_of(gpu)) ==
                       window_of_subject(results, subject_of(worst));
        peers += is_peer;
        affected += is_peer && gpu->verdicts[kind].fires;
    }
    const struct verdict *verdict = &worst->verdicts[kind];
    const char *command = reduction_text(results->reduction, verdict->command);
    const char *options = strchrnul(command, ' ');
    const char *name = arena_copy(&verdicts->query->arena, slice_between(command, options));
    CHECK_ALLOC(name);
    const struct analysis *analysis = (const struct analysis *)gtl_analysis_named(name);
    struct finding finding = {finding_rules[kind]->kind,
                              verdict->cost,
                              kind == STRAY_GAP ? worst->whole_span : worst->span,
                              subject_of(worst),
                              gain_of(verdicts, worst, kind),
                              reduction_text(results->reduction, verdict->culprit),
                              .suggestion = {analysis, options + !!*options,
                                             strstr(options, "--category") ? SELECTOR(CATEGORY) : 0,
                                             UNKNOWN, UNKNOWN},
                              .needs_all_ranks = analysis == &ranks_analysis};
    add_subject(&finding, results);
    /* For `calls`, a GPU would keep only the calls that launch work. `path` takes none. */
    if (analysis == &calls_analysis || !(analysis->selectors & SELECTOR(DEVICE)))
        finding.suggestion.device = UNKNOWN;
    text_printf(&finding.message, " spent %s (%s of its span) %s",
                readable_ns((double)finding.cost).text,
                readable_percent(percent_of(finding.cost, finding.span)).text,
                reduction_text(results->reduction, verdict->what));
    if (affected > 1)
        text_printf(&finding.message, "; %s of %s GPUs show this", readable_count(affected).text,
                    readable_count(peers).text);
    text_add(&finding.message, ". ");
    add_advice(&finding, results, worst, kind);
    return add_finding(query_rows(verdicts->query), results, &finding);
}

/*
 * Idle or exposed time that is not on the path of the whole job costs nothing. This leaves the
 * replay of the rule's fix for gain_of to read.
 */
static gtl_error *drop_harmless(struct verdicts *verdicts, enum kind kind)
{
    enum gain_kind how = finding_rules[kind]->gain;
    bool is_replayed = false;
    for (struct evidence *gpu = verdicts->gpus; gpu < verdicts->gpus + verdicts->count; gpu++) {
        if (!gpu->verdicts[kind].fires || !gpu->is_replayed || how >= GAIN_IS_WORTH)
            continue;
        if (!is_replayed)
            TRY(replay_all_ranks(verdicts, (struct experiment){.number = trial_of_kind(kind)}));
        is_replayed = true;
        gpu->verdicts[kind].fires =
            how == GAIN_OF_KERNELS ||
            percent_of(gain_of(verdicts, gpu, kind).time, gpu->steps_time) >= LEAST_GAIN_PERCENT;
        if (!gpu->verdicts[kind].fires)
            CHECK_ALLOC(gpu->verdicts[kind].blind_spot = pool_add_string(
                            &verdicts->results->reduction->strings,
                            "it is over its threshold, but removing it alone would gain under 2%"));
    }
    return NULL;
}

gtl_error *find_faults(struct verdicts *verdicts)
{
    const struct evidence *last = verdicts->gpus + verdicts->count;
    for (enum kind kind = 0; kind < RULE_COUNT; kind++) {
        TRY(drop_harmless(verdicts, kind));
        for (const struct evidence *first = verdicts->gpus, *end = first; first < last;
             first = end) {
            while (end < last && run_of(end, verdicts->results) == run_of(first, verdicts->results))
                end++;
            TRY(report_worst(verdicts, kind, first, end));
        }
    }
    return NULL;
}
