/* This file defines the command `whatif`, and makes its table. */
#include "commands/whatif/whatif.h"

#include "base/sort.h"
#include "query/columns/columns.h"

struct predictor {
    gtl_query *query;
    struct job job;
    struct stepping *owners;
    size_t owner_count;
    int64_t *scratch; /* room for a process's steps */
};

/* Sums over `count` processes. */
struct outcome {
    double window, step; /* all selected steps; the median of those after the first */
    int64_t count;
};

static struct outcome time_owner(const struct predictor *predictor, struct stepping owner,
                                 bool is_replayed)
{
    struct outcome outcome = {.count = 1};
    size_t count = 0;
    for (const struct step_row *step = owner.first; step < owner.end; step++) {
        if (!step->is_selected)
            continue;
        predictor->scratch[count] =
            is_replayed ? llround(replayed_time(&predictor->job, step)) : step->end - step->start;
        outcome.window += (double)predictor->scratch[count++];
    }
    int64_t *times = predictor->scratch + (count > 1);
    assert(count); /* the first and last steps are selected */
    count -= count > 1;
    bool has_steps = owner.first->label != UNKNOWN && sort_durations(times, count);
    int64_t middle[] = {times[(count - 1) / 2], times[count / 2]};
    outcome.step = has_steps ? ((double)middle[0] + (double)middle[1]) / 2 : NAN;
    return outcome;
}

static const struct run_member *member_of(const struct predictor *predictor, size_t owner)
{
    const struct step_row *step = predictor->owners[owner].first;
    return find_member(predictor->job.results->runs, step->file, step->process);
}

/* A late rank gains nothing when the others stop waiting for it, so it is left out of a mean. */
static struct outcome time_owners(const struct predictor *predictor, size_t first, size_t end,
                                  const struct experiment *experiment, bool is_replayed)
{
    struct outcome sum = {0};
    for (size_t i = first; i < end; i++) {
        bool is_left_out = is_late(experiment, member_of(predictor, i));
        if (is_left_out && end - first > 1)
            continue;
        struct outcome own =
            time_owner(predictor, predictor->owners[i], is_replayed && !is_left_out);
        sum = (struct outcome){sum.window + own.window, sum.step + own.step, sum.count + 1};
    }
    return sum;
}

static void add_mean(gtl_table *table, double sum, int64_t count)
{
    table_add_integer(table, isnan(sum) || !count ? UNKNOWN : llround(sum / (double)count));
}

/* If `hope` is given, the prediction is a range, and replaying `hope` gives its better end. */
static gtl_error *predict(struct predictor *predictor, const char *change, const char *meaning,
                          struct experiment experiment, const struct experiment *hope)
{
    gtl_table *table = query_rows(predictor->query);
    size_t width = query_option(predictor->query, "by") ? 1 : predictor->owner_count;
    double *hopes = arena_array(&predictor->query->arena, double, predictor->owner_count);
    CHECK_ALLOC(change && meaning && hopes);
    TRY(predictor->query->facts->check_in(predictor->query->facts->run));
    if (hope)
        replay_job(&predictor->job, hope);
    for (size_t i = 0; i < predictor->owner_count; i += width)
        hopes[i] = hope ? time_owners(predictor, i, i + width, hope, true).window : NAN;
    replay_job(&predictor->job, &experiment);
    for (size_t i = 0; i < predictor->owner_count; i += width) {
        struct outcome before = time_owners(predictor, i, i + width, &experiment, false);
        struct outcome after = time_owners(predictor, i, i + width, &experiment, true);
        table_add_text(table, change);
        add_mean(table, before.window, before.count);
        add_mean(table, after.window, after.count);
        table_add_real(table, 100 * (before.window - after.window) / before.window);
        add_mean(table, before.step, before.count);
        add_mean(table, after.step, after.count);
        add_mean(table, hopes[i], after.count);
        table_add_real(table, 100 * (before.window - hopes[i]) / before.window);
        table_add_text(table, *meaning ? meaning : NULL);
        if (query_option(predictor->query, "by")) {
            table_add_integer(table, member_of(predictor, i)->rank);
            table_add_integer(table, member_of(predictor, i)->pid);
            add_text_cell(table, predictor->job.results, member_of(predictor, i)->file);
        }
        TRY(table_end_row(table));
    }
    return NULL;
}

static gtl_error *predict_changes(struct predictor *predictor)
{
    gtl_query *query = predictor->query;
    const struct changes *changes = query->state;
    const struct query_results *results = predictor->job.results;
    for (int64_t i = 0; i < (int64_t)changes->set.target_count; i++) {
        size_t known = results->tallies[FOUND].count;
        CHECK_ALLOC(tally_find(&results->tallies[FOUND], &i));
        if (results->tallies[FOUND].count > known)
            return error_new(GTL_ERROR_NO_MATCH,
                             "--change '%s' matches nothing; a pattern must match a whole name, "
                             "and * stands for any text",
                             changes->spellings[i]);
    }
    struct experiment experiment = {AS_ASKED, .late_factor = changes->late_factor};
    for (size_t i = 0; changes->late_rank != UNKNOWN && i < results->tallies[PARTICIPANTS].count;
         i++) {
        const struct participant *participant = tally_row(&results->tallies[PARTICIPANTS], i);
        const struct run_member *member =
            find_member(results->runs, participant->file, participant->process);
        if (member->rank == changes->late_rank && predictor->job.matching.arrivals[i].matched)
            experiment.late = member;
    }
    if (changes->late_rank != UNKNOWN && !experiment.late)
        return error_new(GTL_ERROR_NO_MATCH,
                         "--change wait_for_rank:%lld matches nothing: that rank shares no "
                         "collective with another input",
                         (long long)changes->late_rank);
    const char *all = "";
    for (size_t i = 0; all && i < query->settings.count; i++)
        if (same_string(query->settings.items[i].option, "change"))
            all = arena_printf(&query->arena, "%s%s%s", all, *all ? " " : "",
                               query->settings.items[i].value);
    return predict(predictor, all, "", experiment, NULL);
}

static gtl_error *predict_slowest_rank(struct predictor *predictor)
{
    const struct query_results *results = predictor->job.results;
    const struct arrival *arrivals = predictor->job.matching.arrivals;
    size_t slowest = 0;
    for (size_t i = 0; i < results->tallies[PARTICIPANTS].count; i++)
        slowest = arrivals[i].exposed_delay > arrivals[slowest].exposed_delay ? i : slowest;
    if (!results->tallies[PARTICIPANTS].count || !arrivals[slowest].exposed_delay)
        return NULL;
    const struct participant *participant = tally_row(&results->tallies[PARTICIPANTS], slowest);
    const struct run_member *late =
        find_member(results->runs, participant->file, participant->process);
    /* The GPUs of one process share its steps, so there would be no other process to gain. */
    if (results->runs->windows[window_index(results->runs, late->file, late->process)].processes <
        2)
        return NULL;
    const char *change =
        arena_printf(&predictor->query->arena,
                     late->rank == UNKNOWN ? "wait for process %lld" : "wait_for_rank:%lld=0",
                     (long long)(late->rank == UNKNOWN ? late->pid : late->rank));
    return predict(predictor, change, "never waiting for the slowest rank",
                   (struct experiment){.late = late}, NULL);
}

static gtl_error *predict_categories(struct predictor *predictor)
{
    const struct query_results *results = predictor->job.results;
    struct arena *arena = &predictor->query->arena;
    const struct tally *tally = &results->tallies[CATEGORIES];
    int64_t total = tally_sum(tally, offsetof(struct category_row, time) / sizeof(int64_t));
    for (size_t i = 0; i < tally->count; i++) {
        const struct category_row *row = tally_row(tally, i);
        const char *name = reduction_text(results->reduction, row->name);
        if (row->time >= total / LARGE_CATEGORY)
            TRY(predict(predictor, arena_printf(arena, "category:%s=0.5", name),
                        arena_printf(arena, "%s twice as fast", name),
                        (struct experiment){HALF_CATEGORY, .name = row->name}, NULL));
    }
    return NULL;
}

static gtl_error *predict_usual(struct predictor *predictor)
{
    TRY(predict(predictor, "data_loading=0", "no data loading",
                (struct experiment){.number = NO_DATA_LOADING}, NULL));
    if (!predictor->owners->first->has_gpu_work)
        return NULL;
    TRY(predict(predictor, "launch_overhead=0", "no host overhead",
                (struct experiment){.number = NO_LAUNCH_OVERHEAD},
                &(struct experiment){.number = NO_OVERHEAD_OR_GAPS}));
    TRY(predict(predictor, "comm=0", "free communication", (struct experiment){.number = FREE_COMM},
                NULL));
    TRY(predict(predictor, "copy=0", "free copies", (struct experiment){.number = FREE_COPIES},
                NULL));
    TRY(predict_slowest_rank(predictor));
    return predict_categories(predictor);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct predictor predictor = {
        query, .scratch = arena_array(&query->arena, int64_t, results->tallies[PATH_STEPS].count)};
    CHECK_ALLOC(predictor.scratch);
    TRY(list_steppings(query, results, &predictor.owners, &predictor.owner_count));
    if (!predictor.owner_count)
        return NULL;
    bool is_asked = query_option(query, "change");
    bool is_sound = first_loss(results->notes) == NO_INDEX &&
                    !(table_cell(subquery_table(query, 0, PATH_TOTALS), 0, "unexplained_pct").real >
                      MOST_UNEXPLAINED_PCT);
    if (!is_asked && !is_sound)
        return add_note(results->notes, NOTE_WITHHELD, 1, NULL, NULL);
    TRY(join_outlines(query, results, &predictor.job));
    TRY(is_asked ? predict_changes(&predictor) : predict_usual(&predictor));
    TRY(add_note(results->notes, NOTE_ASSUMPTION, 1, NULL, NULL));
    return table_sort_fully(query_rows(query),
                            query_option(query, "by") && is_asked ? NULL : "gain_pct");
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column columns[] = {TEXT_COLUMN("change", SHOW_ALWAYS),
                                            NS_COLUMN("measured_ns", SHOW_IF_WIDE),
                                            NS_COLUMN("predicted_ns", SHOW_ALWAYS),
                                            PERCENT_COLUMN("gain_pct", SHOW_ALWAYS),
                                            NS_COLUMN("measured_step_ns", SHOW_IF_ROOM),
                                            NS_COLUMN("predicted_step_ns", SHOW_IF_ROOM),
                                            NS_COLUMN("best_ns", SHOW_ON_REQUEST),
                                            PERCENT_COLUMN("best_gain_pct", SHOW_IF_ROOM),
                                            TEXT_COLUMN("meaning", SHOW_ON_REQUEST),
                                            ID_COLUMN("rank", SHOW_ALWAYS),
                                            ID_COLUMN("pid", SHOW_IF_WIDE),
                                            TEXT_COLUMN("file", SHOW_ON_REQUEST)};
    static const struct category_row category = {FOLD_TEXT_KEY, FOLD_SUM};
    static const int64_t found = FOLD_KEY;
    CHECK_ALLOC(query->state = arena_array(&query->arena, struct changes, 1));
    TRY(parse_changes(query, query->state));
    query->reduce = reduce_trials;
    query->finish = finish;
    prepare_predictions(query);
    query_add_table(query, "rows", columns,
                    COUNT_OF(columns) - (query_option(query, "by") ? 0 : 3));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, category));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, found));
    return query_add_subquery(query, &path_analysis, NULL, "per|" MARKS_FOR_PAGE);
}

const struct analysis whatif_analysis = {
    {"whatif", "what a fix would gain: step time replayed with changes",
     "Replays the steps with a target's time multiplied by a factor: 0 removes it, and 0.5 halves "
     "it. A target is a class of `path`, host, launch_overhead, wait_for_rank:N, or a pattern "
     "after kernel:, category:, call:, operator:, module: or range:. Without --change it ranks the "
     "usual fixes.",
     "gputally whatif trace.json\n"
     "gputally whatif trace.json --change category:attention=0.5 --change data_loading=0\n"
     "gputally whatif traces/ --change wait_for_rank:7=0 --by rank\n"},
    (const gtl_option[]){
        REPEATABLE_OPTION("change", "TARGET=FACTOR",
                          "multiply the target's time; several apply together", TEXT),
        CHOICE_OPTION("by", "KEY", "a row for each rank, in place of their mean", "rank"),
        PER_OPTION,
        {0}},
    PATH_SELECTORS,
    .prepare = prepare,
};
