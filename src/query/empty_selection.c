#include "query/empty_selection.h"

#include "base/pattern.h"
#include "base/sort.h"
#include "view/word_rules.h"

#define MOST_NUMBERS_LISTED 16
#define HOW_TO_COUNT "; occurrences count from 0, and `gputally ranges` says how many there are"

/* Most rows record a value that a selector could match. These rows hold one figure, `most`. */
enum { SELECTED = SELECTOR_COUNT, LAST_TIME, WITH_TIMELINE };

struct row {
    int64_t selector, number, name;
    int64_t most;
};

struct tally_shape census_shape(void)
{
    static const struct row shape = {.name = FOLD_TEXT_KEY, .most = FOLD_MAX};
    return SHAPE_OF(TALLY_GROUPS, shape);
}

struct census {
    struct view *view;
    struct tally *tally;
    int64_t selected;
    int64_t last_end;
    bool failed;
};

static void offer(struct census *census, enum selector selector, int64_t number, string_id name)
{
    /* A selector of names shares its rows with its excluding one. */
    if (census->view->selection->given & (1U << selector | 1U << excluding_selector(selector)))
        census->failed |= !tally_find(census->tally, &(struct row){selector, number, name, 0});
}

static void offer_category(struct census *census, const char *name)
{
    offer(census, SELECT_EXCLUDE_CATEGORY, 0,
          pool_add_string(&census->view->profile->strings, name));
}

/* A category or class that exists is no mistake, and may be excluded where nothing has it. */
static void offer_all_categories(struct census *census)
{
    const struct rule *of_kinds[] = {&copy_rule, &fill_rule, &graph_rule, &other_rule};
    const struct rules *own = census->view->rules;
    for (size_t i = 0; i < COUNT_OF(of_kinds); i++)
        offer_category(census, of_kinds[i]->category);
    for (const struct rule *rule = builtin_rules; rule->category; rule++)
        offer_category(census, rule->category);
    for (size_t i = 0; i < own->list.count; i++)
        offer_category(census, own->list.items[i].category);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        offer_category(census, class_names[i]);
}

static void count_ops(struct census *census, enum subject subject)
{
    const struct view *view = census->view;
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[i];
        const struct label *label = &view->labels.own[view->labels.of_op[i]];
        offer(census, SELECT_DEVICE, device_number(view->profile, op->device), 0);
        offer(census, SELECT_STREAM, op->stream, 0);
        offer(census, SELECT_CATEGORY, 0, label->category);
        offer(census, SELECT_CATEGORY, 0, label->class_name);
        /* Suggested commands carry --exclude from all GPU work over to copies alone. */
        if (subject == SUBJECT_COPIES) {
            offer(census, SELECT_EXCLUDE, 1, label->short_name);
            offer(census, SELECT_EXCLUDE, 1, label->name);
        }
        if ((subject > SUBJECT_COPIES && subject != SUBJECT_EVENTS) || !op_is_about(op, subject))
            continue;
        offer(census, SELECT_MATCH, 0, label->short_name);
        /* A nonzero number marks an alternative name, which matches but is not suggested. */
        offer(census, SELECT_MATCH, subject != SUBJECT_COPIES, label->name);
        census->selected += op_is_selected(view, i);
        census->last_end = max_i64(census->last_end, op->end);
    }
}

static void count_summary_rows(struct census *census, const struct summary_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        offer(census, SELECT_MATCH, 0, rows[i].name);
        census->selected += summary_row_is_selected(census->view, &rows[i]);
        census->last_end = max_i64(census->last_end, 0);
    }
}

static void count_calls(struct census *census)
{
    const struct profile *profile = census->view->profile;
    for (size_t i = 0; i < profile->calls.count; i++) {
        offer(census, SELECT_MATCH, 0, profile->calls.items[i].name);
        census->selected += call_is_selected(census->view, i);
        census->last_end = max_i64(census->last_end, profile->calls.items[i].end);
    }
    count_summary_rows(census, profile->call_summaries.items, profile->call_summaries.count);
}

static void count_ranges(struct census *census, enum subject subject)
{
    struct view *view = census->view;
    struct profile *profile = view->profile;
    struct text scratch = {0};
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        enum role role = range_role(&view->roles, range);
        if (role == ROLE_FRAME && !has_role(&view->roles, range, ROLE_MODULE))
            continue;
        const char *spellings[RANGE_SPELLINGS] = {0};
        if (view->selection->given & SELECTOR(RANGE))
            list_range_spellings(profile, &view->roles, range, &scratch, spellings);
        for (size_t k = 0; k < RANGE_SPELLINGS; k++)
            if (spellings[k])
                offer(census, SELECT_RANGE, k > 0,
                      pool_add_string(&profile->strings, spellings[k]));
        /* Outputs with tables of several kinds apply --exclude to ranges too. */
        if (role != ROLE_FRAME && (subject == SUBJECT_OPS || subject == SUBJECT_EVENTS))
            offer(census, SELECT_EXCLUDE, 1, range_own_name(&view->roles, range));
        if (role != ROLE_FRAME)
            offer(census, SELECT_TAG, range->kind != RANGE_ANNOTATION, range->name);
        if (subject != (role == ROLE_USER_RANGE ? SUBJECT_RANGES
                        : role == ROLE_OPERATOR ? SUBJECT_OPERATORS
                                                : SUBJECT_MODULES))
            continue;
        offer(census, SELECT_MATCH, 0, range_own_name(&view->roles, range));
        census->selected += range_is_selected(view, i);
        census->last_end = max_i64(census->last_end, range->end);
    }
    if (subject == SUBJECT_RANGES)
        count_summary_rows(census, profile->range_summaries.items, profile->range_summaries.count);
    census->failed |= scratch.failed;
    text_free(&scratch);
}

static void count_memory_events(struct census *census, enum subject subject)
{
    const struct profile *profile = census->view->profile;
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        offer(census, SELECT_DEVICE, device_number(profile, event->device), 0);
        if (subject != SUBJECT_MEMORY)
            continue;
        census->selected += memory_event_is_selected(census->view, event);
        census->last_end = max_i64(census->last_end, event->time);
    }
    /* A range chosen with --range has a memory level even if no memory event falls in it. */
    if (subject == SUBJECT_MEMORY && profile->memory_events.count &&
        !(census->view->selection->given &
          ~(SELECTOR(RANGE) | SELECTOR(OCCURRENCE) | NAMING_SELECTORS)))
        census->selected += (int64_t)census->view->scope.by_process.count;
}

static void count_samples(struct census *census, enum subject subject)
{
    const struct view *view = census->view;
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->tracks.count + profile->metric_summaries.count; i++) {
        const struct track *track = i < profile->tracks.count ? &profile->tracks.items[i] : NULL;
        int64_t device = device_number(
            profile, track ? track->device
                           : profile->metric_summaries.items[i - profile->tracks.count].device);
        int64_t end = track && track->times.count ? track_end(track) : 0;
        if (subject != SUBJECT_SAMPLES && !profile->is_log)
            continue;
        offer(census, SELECT_DEVICE, device, 0);
        census->last_end = max_i64(census->last_end, end);
        if (subject == SUBJECT_SAMPLES ||
            !(view->selection->given &
              ~(SELECTOR(DEVICE) | SELECTOR(FROM) | SELECTOR(TO) | NAMING_SELECTORS)))
            census->selected += selection_allows_number(view->selection, SELECT_DEVICE, device) &&
                                (!end || (track->times.items[0] < view->to && end > view->from));
    }
}

/* A time window or a rank may hold only API calls or ranges, and no GPU work. */
static void count_other_events(struct census *census)
{
    const struct view *view = census->view;
    const struct profile *profile = view->profile;
    if (view->selection->given & (GPU_SELECTORS | SELECTOR(MATCH)))
        return;
    for (size_t i = 0; !census->selected && i < profile->calls.count; i++)
        census->selected += call_is_selected(view, i);
    for (size_t i = 0; !census->selected && i < profile->ranges.count; i++)
        census->selected += range_is_selected(view, i);
    if (profile->last_event > -TIME_LIMIT)
        census->last_end = max_i64(census->last_end, profile->last_event);
}

gtl_error *take_census(struct view *view, const gtl_query *query, struct tally *tally)
{
    enum subject subject = query->subject;
    bool lacks_timeline = query_lacks_timeline(query, view);
    CHECK_ALLOC(tally_fold(tally, &(struct row){WITH_TIMELINE, .most = !lacks_timeline}));
    if (lacks_timeline) {
        view->profile->notes.counts[NOTE_NO_TIMELINE] = 1;
        return NULL;
    }
    if (!view->selection->given)
        return NULL;
    struct census census = {view, tally, 0, UNKNOWN, false};
    for (size_t i = 0; i < view->profile->processes.count; i++)
        offer(&census, SELECT_RANK, view->profile->processes.items[i].rank, 0);
    count_ops(&census, subject);
    if (view->selection->given & SELECTOR(EXCLUDE_CATEGORY))
        offer_all_categories(&census);
    if (subject == SUBJECT_CALLS)
        count_calls(&census);
    else if (view->selection->given & SELECTOR(EXCLUDE) &&
             (subject == SUBJECT_OPS || subject == SUBJECT_EVENTS))
        for (size_t i = 0; i < view->profile->calls.count; i++)
            offer(&census, SELECT_EXCLUDE, 1, view->profile->calls.items[i].name);
    for (size_t i = 0;
         view->scope.has_picked && i < view->selection->criteria[SELECT_OCCURRENCE].count; i++)
        if (view->scope.has_picked[i])
            offer(&census, SELECT_OCCURRENCE, (int64_t)i, 0);
    count_samples(&census, subject);
    count_ranges(&census, subject);
    count_memory_events(&census, subject);
    if (subject == SUBJECT_EVENTS)
        count_other_events(&census);
    CHECK_ALLOC(
        !census.failed && tally_fold(tally, &(struct row){SELECTED, .most = census.selected}) &&
        tally_fold(tally, &(struct row){LAST_TIME, .most = view_time(view, census.last_end)}));
    return NULL;
}

struct inquiry {
    const struct reduction *reduction;
    const struct tally *census;
    enum selector selector;
    const struct criterion *criterion;
    struct text offers;
};

static bool find_number(struct inquiry *inquiry)
{
    VEC(int64_t) numbers = {0};
    bool found = false;
    for (size_t i = 0; i < inquiry->census->count; i++) {
        const struct row *row = tally_row(inquiry->census, i);
        if (row->selector != inquiry->selector || row->number == UNKNOWN)
            continue;
        found |=
            row->number >= inquiry->criterion->first && row->number <= inquiry->criterion->last;
        inquiry->offers.failed |= !vec_push(&numbers, row->number);
    }
    sort_int64s(numbers.items, numbers.count);
    for (size_t i = 0; i < numbers.count; i++) {
        if (i < MOST_NUMBERS_LISTED || i + 1 == numbers.count)
            text_printf(&inquiry->offers, "%s%lld",
                        i > MOST_NUMBERS_LISTED ? " ... "
                        : i                     ? ", "
                                                : "the input has ",
                        (long long)numbers.items[i]);
    }
    vec_free(&numbers);
    return found;
}

static bool find_name(struct inquiry *inquiry)
{
    const char *wanted = inquiry->criterion->text;
    struct near_names near = {.wanted = wanted};
    bool is_part_of_a_name = false;
    for (size_t i = 0; i < inquiry->census->count; i++) {
        const struct row *row = tally_row(inquiry->census, i);
        const char *name = reduction_text(inquiry->reduction, row->name);
        if (!name || (row->selector != inquiry->selector &&
                      excluding_selector((enum selector)row->selector) != inquiry->selector))
            continue;
        if (inquiry->selector == SELECT_TAG ? starts_with(name, wanted)
                                            : pattern_matches(slice_of(wanted), slice_of(name)))
            return true;
        is_part_of_a_name |= strstr(name, wanted) != NULL;
        if (!row->number)
            near_names_offer(&near, name);
    }
    if (near.count)
        text_add(&inquiry->offers, "the nearest are ");
    near_names_list(&near, &inquiry->offers);
    if (is_part_of_a_name && inquiry->selector != SELECT_TAG)
        text_printf(&inquiry->offers, "; patterns match whole names, so try '*%s*'", wanted);
    return false;
}

static gtl_error *check_criterion(struct inquiry inquiry)
{
    bool found = inquiry.selector <= SELECT_STREAM ? find_number(&inquiry) : find_name(&inquiry);
    gtl_error *error = NULL;
    if (!found)
        error = error_new(GTL_ERROR_NO_MATCH, "--%s '%s' matches nothing; %s",
                          selector_options[inquiry.selector].name, inquiry.criterion->text,
                          inquiry.offers.length ? inquiry.offers.bytes : "the input gives none");
    text_free(&inquiry.offers);
    return error;
}

static int64_t most_of(const struct tally *census, int64_t what)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct row *row = tally_row(census, i);
        if (row->selector == what)
            return row->most;
    }
    return UNKNOWN;
}

static gtl_error *check_occurrences(const struct selection *selection, const struct tally *census)
{
    for (size_t k = 0; k < selection->criteria[SELECT_OCCURRENCE].count; k++) {
        bool has_picked = false;
        for (size_t i = 0; i < census->count; i++) {
            const struct row *row = tally_row(census, i);
            has_picked |= row->selector == SELECT_OCCURRENCE && row->number == (int64_t)k;
        }
        if (!has_picked)
            return error_new(GTL_ERROR_NO_MATCH, "--occurrence '%s' matches nothing" HOW_TO_COUNT,
                             selection->criteria[SELECT_OCCURRENCE].items[k].text);
    }
    return NULL;
}

gtl_error *check_exclusions(const struct selection *selection, const struct reduction *const *sides,
                            const size_t *censuses, size_t count)
{
    static const enum selector excluding[] = {SELECT_EXCLUDE_CATEGORY, SELECT_EXCLUDE};
    for (size_t i = 0; i < COUNT_OF(excluding); i++) {
        for (size_t k = 0; k < selection->criteria[excluding[i]].count; k++) {
            const struct criterion *criterion = &selection->criteria[excluding[i]].items[k];
            /* A name in an earlier layer may be meant for another question. */
            if (!selection->layer || strchr(criterion->text, '*') ||
                (excluding[i] == SELECT_EXCLUDE && criterion->layer != selection->layer))
                continue;
            gtl_error *error = NULL;
            for (size_t side = count; side--;) {
                gtl_error_destroy(error);
                error =
                    check_criterion((struct inquiry){sides[side],
                                                     &sides[side]->tallies.items[censuses[side]],
                                                     excluding[i],
                                                     criterion,
                                                     {0}});
                if (!error)
                    break;
            }
            TRY(error);
        }
    }
    return NULL;
}

gtl_error *check_census(const struct selection *selection, enum subject subject,
                        const struct reduction *reduction, const struct tally *census)
{
    static const enum selector named[] = {SELECT_RANK,  SELECT_DEVICE,   SELECT_STREAM, SELECT_TAG,
                                          SELECT_RANGE, SELECT_CATEGORY, SELECT_MATCH};
    static const char *const nouns[] = {"GPU work", "kernels",   "copies",  "API calls",
                                        "ranges",   "operators", "modules", "memory events",
                                        "samples",  "files",     "events"};
    if (!most_of(census, WITH_TIMELINE))
        return error_failed(
            subject == SUBJECT_SAMPLES
                ? "the input has no timeline: its samples have no times, so --from and --to cannot "
                  "apply"
                : "the input has no timeline, only totals, and this command or selection needs "
                  "one. nvprof --print-gpu-trace, nsys stats -r cuda_gpu_trace and rocprofv3 "
                  "--kernel-trace without --pmc give it; Nsight Compute never does. "
                  "`gputally kernels` shows what the input has");
    for (size_t i = 0; i < COUNT_OF(named); i++)
        for (size_t k = 0; k < selection->criteria[named[i]].count; k++)
            TRY(check_criterion((struct inquiry){
                reduction, census, named[i], &selection->criteria[named[i]].items[k], {0}}));
    if (!(selection->given & ~NAMING_SELECTORS) || most_of(census, SELECTED) > 0)
        return check_occurrences(selection, census);
    int64_t last = most_of(census, LAST_TIME);
    if (last == UNKNOWN)
        return error_new(GTL_ERROR_NO_MATCH, "the input has no %s to select from", nouns[subject]);
    if (selection->given & (SELECTOR(FROM) | SELECTOR(TO)))
        return error_new(GTL_ERROR_NO_MATCH, "the selection leaves no %s; the last ends at %s",
                         nouns[subject], readable_time(last).text);
    return error_new(GTL_ERROR_NO_MATCH, "the selection leaves no %s%s", nouns[subject],
                     selection->given & SELECTOR(OCCURRENCE) ? HOW_TO_COUNT : "");
}
