/* This file defines the command `steps`. measure/steps.h says what a step is. */
#include "base/intmap.h"
#include "commands/commands.h"
#include "measure/busy.h"
#include "measure/costs/mfu.h"
#include "query/columns/columns.h"
#include "write/text_output.h"

enum { STEPS, NAMES, MFUS }; /* tallies */

/* A distribution holds whole numbers, so MFU is kept in these parts of a percent. */
#define MFU_PARTS 1e9

/* The steps of one kind: either the first of each process, or all the others. */
struct kind_row {
    int64_t name, phase, source, has_gpu, is_first;
    int64_t count, time; /* these five are sums, and the last two the bits of doubles */
    int64_t without_batch, without_tokens;
    int64_t batch, tokens;
};

/* The steps of one kind that have an MFU. The keys are those of struct kind_row. */
struct mfu_row {
    int64_t name, phase, source, has_gpu, is_first;
    int64_t count;
};

/* The cells up to `has_gpu` are the columns of --each. */
struct step_row {
    int64_t file, rank, step, name, phase, start, time, busy, idle, batch, tokens, mfu, pid;
    int64_t source, has_gpu;
};

static gtl_error *add_to_kind(const struct steps *steps, const struct step *step, bool has_gpu,
                              double mfu, struct intmap *seen, struct tally *tallies)
{
    struct tally *kinds = &tallies[STEPS];
    int64_t key =
        (int64_t)((uint64_t)step->process << 34 | (uint64_t)step->name << 2 | step->phase);
    bool is_first = intmap_get(seen, key) == NO_INDEX;
    struct kind_row *row =
        tally_fold(kinds, &(struct kind_row){step->name, step->phase, steps->source, has_gpu,
                                             is_first, 1, step->end - step->start,
                                             step->batch == UNKNOWN, step->tokens == UNKNOWN,
                                             real_to_cell((double)max_i64(step->batch, 0)),
                                             real_to_cell((double)max_i64(step->tokens, 0))});
    CHECK_ALLOC(row && (!is_first || intmap_set(seen, key, 0)) &&
                distribution_add(tally_durations(kinds, row), step->end - step->start));
    if (isnan(mfu))
        return NULL;
    struct mfu_row *with_mfu = tally_find(&tallies[MFUS], row);
    CHECK_ALLOC(with_mfu && distribution_add(tally_durations(&tallies[MFUS], with_mfu),
                                             llround(fmin(mfu * MFU_PARTS, 0x1p62))));
    with_mfu->count++;
    return NULL;
}

static gtl_error *reduce_kinds(struct view *view, const struct steps *steps, const double *mfu,
                               struct tally *tallies)
{
    const struct profile *profile = view->profile;
    bool *has_gpu = arena_array(&view->arena, bool, profile->processes.count);
    CHECK_ALLOC(has_gpu);
    for (size_t i = 0; i < profile->ops.count; i++)
        has_gpu[steps->host_of[profile->ops.items[i].process]] = true;
    struct intmap seen = {0};
    gtl_error *error = NULL;
    for (const struct step *step = steps->items; !error && step < steps->items + steps->count;
         step++)
        if (step->is_selected)
            error = add_to_kind(steps, step, has_gpu[step->process],
                                mfu ? mfu[step - steps->items] : NAN, &seen, tallies);
    intmap_free(&seen);
    return error;
}

static gtl_error *reduce_each(struct view *view, const struct steps *steps, const double *mfu,
                              struct tally *tallies)
{
    struct profile *profile = view->profile;
    const struct gpu_use *use;
    TRY(find_gpu_use(view, OP_SELECTED, steps->host_of, &use));
    string_id source = pool_add_string(&profile->strings, step_sources[steps->source].name);
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        const struct process *process = &profile->processes.items[step->process];
        struct gpu_time time;
        if (!step->is_selected)
            continue;
        bool has_gpu = process_gpu_time(use, step->process, step->start, step->end, &time);
        struct step_row row = {view->file,
                               process->rank,
                               step->label,
                               step->name,
                               pool_add_string(&profile->strings, phase_name(step->phase)),
                               profile->origin + step->start,
                               step->end - step->start,
                               has_gpu ? busy_part(time) : UNKNOWN,
                               has_gpu ? time.idle : UNKNOWN,
                               step->batch,
                               step->tokens,
                               real_to_cell(mfu ? mfu[step - steps->items] : NAN),
                               process->pid,
                               source,
                               has_gpu};
        CHECK_ALLOC(tally_find(&tallies[STEPS], &row));
    }
    CHECK_ALLOC(!profile->strings.failed);
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct steps *steps;
    TRY(find_steps(view, query_option(query, "per"), &steps));
    TRY(tally_step_names(view, steps, query_option(query, "per"), &tallies[NAMES]));
    if (!steps->count) {
        notes_count(&view->profile->notes, NOTE_NO_STEPS, !query_option(query, IF_ANY));
        return NULL;
    }
    const double *mfu;
    TRY(find_step_mfu(view, steps, query->state, &mfu));
    return (query_option(query, "each") ? reduce_each : reduce_kinds)(view, steps, mfu, tallies);
}

/* Interpolates between the two nearest steps, as `percentile` does in SQL. */
static double percentile(const struct distribution *values, int64_t count, double percent)
{
    double place = percent / 100 * (double)(count - 1);
    double below = (double)distribution_value_at(values, (int64_t)floor(place));
    return below + ((double)distribution_value_at(values, (int64_t)ceil(place)) - below) *
                       (place - floor(place));
}

static gtl_error *add_kind(gtl_table *table, const struct query_results *results, size_t index)
{
    struct tally *kinds = &results->tallies[STEPS];
    struct kind_row first = *(const struct kind_row *)tally_row(kinds, index);
    struct kind_row key = first;
    key.is_first = false;
    const struct kind_row *later = tally_find(kinds, &key);
    CHECK_ALLOC(later);
    const struct kind_row *usual = later->count ? later : tally_row(kinds, index);
    const struct distribution *times = tally_durations(kinds, usual);
    struct tally *mfus = &results->tallies[MFUS];
    const struct mfu_row *mfu = tally_find(mfus, usual);
    CHECK_ALLOC(mfu);
    double count = (double)usual->count;
    double tokens = usual->without_tokens ? NAN : cell_to_real(usual->tokens);
    add_text_cell(table, results, first.name);
    table_add_text(table, phase_name((enum phase)first.phase));
    table_add_integer(table, first.count + later->count);
    table_add_real(table, percentile(times, usual->count, 50));
    table_add_real(table, (double)usual->time / count);
    table_add_real(table, percentile(times, usual->count, 99));
    table_add_real(table, (double)first.time / (double)first.count);
    table_add_real(table, usual->without_batch ? NAN : cell_to_real(usual->batch) / count);
    table_add_real(table, tokens / count);
    table_add_real(table, usual->time > 0 ? 1e9 * tokens / (double)usual->time : NAN);
    table_add_real(table, mfu->count
                              ? percentile(tally_durations(mfus, mfu), mfu->count, 50) / MFU_PARTS
                              : NAN);
    table_add_integer(table, (int64_t)((uint64_t)first.time + (uint64_t)later->time));
    table_add_integer(table, first.count);
    table_add_text(table, step_sources[first.source].name);
    return table_end_row(table);
}

/* Beside processes with GPU work, the steps of a launcher or a data loader are not the job's. */
static bool any_has_gpu(const struct tally *tally, size_t offset)
{
    return tally_sum(tally, offset / sizeof(int64_t));
}

static gtl_error *note_unlike_steps(const gtl_table *table, gtl_table *notes)
{
    for (size_t row = 1; row < gtl_table_row_count(table); row++)
        if (table_cell(table, row, "found_by").text != table_cell(table, 0, "found_by").text)
            return add_note(notes, NOTE_UNLIKE_STEPS, 1, NULL, NULL);
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    const struct tally *tally = &results->tallies[STEPS];
    gtl_table *table = query_rows(query);
    TRY(check_per_option(query_option(query, "per"), results, &results->tallies[NAMES]));
    if (query_option(query, "each")) {
        bool has_gpu = any_has_gpu(tally, offsetof(struct step_row, has_gpu));
        for (size_t i = 0; i < tally->count; i++) {
            if (((const struct step_row *)tally_row(tally, i))->has_gpu != has_gpu)
                continue;
            add_tally_cells(table, results, tally_row(tally, i), table->columns.count);
            TRY(table_end_row(table));
        }
        TRY(note_unlike_steps(table, results->notes));
        return table_sort(table, table_column(table, "rank"), false);
    }
    bool has_gpu = any_has_gpu(tally, offsetof(struct kind_row, has_gpu));
    for (size_t i = 0; i < tally->count; i++) {
        const struct kind_row *row = tally_row(tally, i);
        if (row->is_first && row->has_gpu == has_gpu)
            TRY(add_kind(table, results, i));
    }
    TRY(note_unlike_steps(table, results->notes));
    return table_sort_fully(table, "total_ns");
}

static void render(const struct page *page, const struct printout *printout)
{
    add_rows_grid(page, printout);
    for (enum step_source source = STEPS_NAMED; source < STEP_SOURCE_COUNT; source++) {
        bool is_used = false;
        for (size_t row = 0; row < gtl_table_row_count(printout->tables); row++)
            is_used |= same_string(table_cell(printout->tables, row, "found_by").text,
                                   step_sources[source].name);
        if (is_used)
            page_printf(page, STYLE_DIM, "Steps are %s.\n", step_sources[source].words);
    }
    add_note_lines(page, printout->notes, SIZE_MAX);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column of_kinds[] = {
        TEXT_COLUMN("name", SHOW_ALWAYS),
        TEXT_COLUMN("phase", SHOW_ALWAYS),
        COUNT_COLUMN("count", SHOW_ALWAYS),
        REAL_NS_COLUMN("median_ns", SHOW_ALWAYS),
        REAL_NS_COLUMN("mean_ns", SHOW_IF_WIDE),
        REAL_NS_COLUMN("p99_ns", SHOW_ALWAYS),
        REAL_NS_COLUMN("first_ns", SHOW_ALWAYS),
        COLUMN("batch", GTL_REAL, GTL_UNIT_COUNT, SHOW_IF_ROOM),
        COLUMN("tokens", GTL_REAL, GTL_UNIT_COUNT, SHOW_IF_ROOM),
        COLUMN("tokens_per_s", GTL_REAL, GTL_UNIT_COUNT, SHOW_ALWAYS),
        PERCENT_COLUMN("mfu_pct", SHOW_IF_ROOM),
        NS_COLUMN("total_ns", SHOW_ON_REQUEST),
        COUNT_COLUMN("processes", SHOW_IF_VARIED),
        TEXT_COLUMN("found_by", SHOW_IF_VARIED)};
    static const struct column of_steps[] = {
        TEXT_COLUMN("file", SHOW_IF_VARIED),  ID_COLUMN("rank", SHOW_ALWAYS),
        ID_COLUMN("step", SHOW_ALWAYS),       TEXT_COLUMN("name", SHOW_ALWAYS),
        TEXT_COLUMN("phase", SHOW_ALWAYS),    TIME_COLUMN("start_ns", SHOW_IF_ROOM),
        NS_COLUMN("step_ns", SHOW_ALWAYS),    NS_COLUMN("busy_ns", SHOW_IF_ROOM),
        NS_COLUMN("idle_ns", SHOW_IF_ROOM),   COUNT_COLUMN("batch", SHOW_IF_ROOM),
        COUNT_COLUMN("tokens", SHOW_IF_ROOM), PERCENT_COLUMN("mfu_pct", SHOW_IF_ROOM),
        ID_COLUMN("pid", SHOW_ON_REQUEST),    TEXT_COLUMN("found_by", SHOW_IF_VARIED)};
    static const struct kind_row kind_shape = {FOLD_TEXT_KEY, FOLD_KEY,      FOLD_KEY,     FOLD_KEY,
                                               FOLD_KEY,      FOLD_SUM,      FOLD_SUM,     FOLD_SUM,
                                               FOLD_SUM,      FOLD_REAL_SUM, FOLD_REAL_SUM};
    static const struct step_row step_shape = {.file = FOLD_TEXT_KEY,
                                               .name = FOLD_TEXT_KEY,
                                               .phase = FOLD_TEXT_KEY,
                                               .source = FOLD_TEXT_KEY};
    static const struct mfu_row mfu_shape = {.name = FOLD_TEXT_KEY, .count = FOLD_SUM};
    CHECK_ALLOC(query->state = arena_array(&query->arena, struct peak_rates, 1));
    TRY(read_peak_option(query, query->state));
    query->needs = COSTS_NEEDS;
    query->subject = SUBJECT_EVENTS;
    query->takes_summaries = query_option(query, IF_ANY);
    query->reduce = reduce;
    query->finish = finish;
    query->render_text = render;
    if (query_option(query, "each")) {
        query->needs |= PART_FIRST_EVENT;
        query_add_table(query, "rows", of_steps, COUNT_OF(of_steps));
        query_add_tally(query, SHAPE_OF(TALLY_LIST, step_shape));
    } else {
        query_add_table(query, "rows", of_kinds, COUNT_OF(of_kinds));
        query_add_tally(query, SHAPE_OF(TALLY_DURATIONS, kind_shape));
    }
    query_add_tally(query, step_names_shape());
    query_add_tally(query, SHAPE_OF(TALLY_DURATIONS, mfu_shape));
    return NULL;
}

const struct analysis steps_analysis = {
    {"steps", "how long a step of training or serving takes",
     "Finds the program's steps, and gives the time of each kind: the first step apart, and the "
     "median, mean and 99th percentile of the others. Steps of vLLM and SGLang also have a phase, "
     "a batch and tokens. With operators' shapes, it gives model FLOPs utilisation (MFU).",
     "gputally steps trace.json.gz\n"
     "gputally steps traces/ --each\n"
     "gputally steps run.nsys-rep --per iteration\n"},
    (const gtl_option[]){
        FLAG_OPTION("each", "one row for each step and rank"), PER_OPTION, PEAK_OPTION, {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
