/* This file decides from the table of `memory` whether a GPU ran out of memory, or soon may. */
#include "commands/findings/findings.h"

#include "measure/allocators.h"

#define NEAR_CAPACITY_PERCENT 90
#define LOWER_THE_PEAK \
    " See what is live at the peak; a smaller batch or activation checkpointing lowers it."
#define LEAST_GROWTH_SHARE 10 /* memory at risk grows by at least 1/10 of what is left */

/* What was running when a GPU's memory first ran out, or else when it was fullest. */
struct memory_culprit {
    int64_t file, device, name;
    int64_t explanation; /* of a snapshot's first failure, with advice */
};

void prepare_memory_trouble(gtl_query *query)
{
    static const struct memory_culprit shape = {FOLD_TEXT_KEY, FOLD_KEY, FOLD_SAME_TEXT,
                                                FOLD_SAME_TEXT};
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
}

static gtl_error *name_event(struct view *view, const struct memory_event *event, string_id *name)
{
    static const enum role roles[] = {ROLE_MODULE, ROLE_OPERATOR, ROLE_USER_RANGE};
    for (size_t i = 0; !*name && i < COUNT_OF(roles); i++) {
        struct timeline timeline;
        TRY(build_timeline(view,
                           (struct timeline_filter){
                               ROLE_BIT(roles[i]),
                               .flattening = roles[i] == ROLE_OPERATOR ? OUTERMOST : INNERMOST},
                           &timeline));
        *name = timeline_name_at(&timeline, event->thread, event->time);
    }
    return NULL;
}

/* 0 if the file does not tell why the allocation failed. */
static string_id explain(struct profile *profile, const struct memory_event *event)
{
    struct shortage shortage;
    if (!event->is_failure || !explain_failure(profile, event, &shortage))
        return 0;
    struct text text = {0};
    text_printf(
        &text, " Memory was %s: %s was asked for, with %s allocated and %s reserved but unused",
        shortage.is_fragmented ? "fragmented" : "full", readable_bytes((double)event->bytes).text,
        readable_bytes((double)event->allocated).text,
        readable_bytes((double)shortage.unused).text);
    if (event->device_free != UNKNOWN)
        text_printf(&text,
                    shortage.is_limited ? ". The GPU still had %s free, so the process has a "
                                          "limit, as from set_per_process_memory_fraction"
                                        : "; the GPU had %s free",
                    readable_bytes((double)event->device_free).text);
    text_add(&text, shortage.is_fragmented ? ". PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True "
                                             "lets the allocator use scattered memory."
                                           : "." LOWER_THE_PEAK);
    string_id explanation = pool_add(&profile->strings, text_slice(&text));
    profile->strings.failed |= text.failed;
    text_free(&text);
    return explanation;
}

gtl_error *reduce_memory_culprits(struct view *view, struct tally *culprits)
{
    const struct profile *profile = view->profile;
    /* By device, and last for the host. */
    const struct memory_event **worst =
        arena_array(&view->arena, const struct memory_event *, profile->devices.count + 1);
    CHECK_ALLOC(worst);
    for (const struct memory_event *event = profile->memory_events.items;
         event < profile->memory_events.items + profile->memory_events.count; event++) {
        const struct memory_event **own = &worst[min_size(event->device, profile->devices.count)];
        if (memory_event_is_selected(view, event) &&
            (!*own ||
             (!(*own)->is_failure && (event->is_failure || event->allocated > (*own)->allocated))))
            *own = event;
    }
    for (size_t i = 0; i <= profile->devices.count; i++) {
        const struct memory_event *event = worst[i];
        string_id name = 0;
        if (!event || !(event->is_failure || (event->device != NO_INDEX &&
                                              percent_of(max_i64(event->allocated, event->reserved),
                                                         profile->devices.items[i].memory_bytes) >=
                                                  NEAR_CAPACITY_PERCENT)))
            continue;
        name = event->source;
        TRY(name_event(view, event, &name));
        CHECK_ALLOC(tally_fold(
            culprits, &(struct memory_culprit){view->file, device_number(profile, event->device),
                                               name, explain(view->profile, event)}));
    }
    return NULL;
}

/* A server fills memory on purpose and then hardly allocates, which counts as 0. */
static double fullness(const gtl_table *memory, size_t row)
{
    int64_t used = max_i64(table_cell(memory, row, "peak_bytes").integer,
                           table_cell(memory, row, "peak_reserved_bytes").integer);
    int64_t capacity = table_cell(memory, row, "capacity_bytes").integer;
    if (used < 0 || capacity <= 0 ||
        table_cell(memory, row, "growth_max_bytes").integer <
            (capacity - used) / LEAST_GROWTH_SHARE)
        return 0;
    return percent_of(used, capacity);
}

/* Of a trace and a snapshot that failed equally often, the snapshot tells more. */
static int64_t failure_rank(const gtl_table *memory, size_t row)
{
    return 2 * max_i64(table_cell(memory, row, "oom_count").integer, 0) +
           (table_cell(memory, row, "oom_cause").text != NULL);
}

gtl_error *find_memory_trouble(const struct verdicts *verdicts, const gtl_table *memory)
{
    const struct query_results *results = verdicts->results;
    size_t count = gtl_table_row_count(memory);
    size_t fullest = 0;
    size_t failing = 0;
    for (size_t row = 0; row < count; row++) {
        fullest = fullness(memory, row) > fullness(memory, fullest) ? row : fullest;
        failing = failure_rank(memory, row) > failure_rank(memory, failing) ? row : failing;
    }
    int64_t failures = count ? max_i64(table_cell(memory, failing, "oom_count").integer, 0) : 0;
    const char *blind_spot = count ? NULL : "the file has no memory events";
    if (verdicts->count) {
        TRY(add_check(verdicts->query, "out_of_memory", NAN, NAN, blind_spot));
        TRY(add_check(verdicts->query, "memory_near_capacity",
                      count ? fullness(memory, fullest) : NAN, NEAR_CAPACITY_PERCENT, blind_spot));
    }
    if (!failures && !(count && fullness(memory, fullest) >= NEAR_CAPACITY_PERCENT))
        return NULL;
    size_t row = failures ? failing : fullest;
    bool has_peak = !failures || table_cell(memory, row, "peak_time_ns").integer != UNKNOWN ||
                    table_cell(memory, row, "allocated_bytes").integer != UNKNOWN;
    struct finding finding = {failures ? "out_of_memory" : "memory_near_capacity",
                              UNKNOWN,
                              0,
                              subject_of_row(results, memory, row),
                              NO_GAIN,
                              .suggestion = {&memory_analysis, has_peak ? "--live" : "",
                                             SELECTOR(MATCH) | SELECTOR(EXCLUDE), UNKNOWN,
                                             UNKNOWN}};
    /* Running out of memory puts the whole run at stake. */
    for (size_t i = 0; failures && i < verdicts->count; i++)
        finding.cost = finding.span = max_i64(finding.cost, verdicts->gpus[i].whole_span);
    if (finding.subject.device == UNKNOWN)
        text_add(&finding.message, "The host");
    else
        add_subject(&finding, results);
    const struct memory_culprit *culprit =
        tally_find(&results->tallies[MEMORY_CULPRITS],
                   (int64_t[]){finding.subject.file, finding.subject.device});
    CHECK_ALLOC(culprit);
    finding.culprit = reduction_text(results->reduction, culprit->name);
    if (failures)
        text_printf(&finding.message, " ran out of memory %s time%s", readable_count(failures).text,
                    failures > 1 ? "s" : "");
    else
        text_printf(&finding.message, " had %s of its memory in use or reserved at the peak",
                    readable_percent(fullness(memory, fullest)).text);
    if (finding.culprit)
        text_printf(&finding.message, "%s in %s",
                    failures > 1 ? ", first"
                    : failures   ? ""
                                 : ",",
                    finding.culprit);
    text_add(&finding.message, failures ? "." : ", so it may soon run out.");
    const char *explanation = reduction_text(results->reduction, culprit->explanation);
    text_add(&finding.message, explanation ? explanation : LOWER_THE_PEAK);
    return add_finding(query_rows(verdicts->query), results, &finding);
}
