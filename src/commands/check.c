/* The command `check` says whether each file is a complete profile of a successful run. */
#include "commands/commands.h"
#include "query/file_status.h"

enum { FILES, CLASSES };

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    (void)query, (void)tallies;
    /* A recording has a file for every process of its job, and not all of them use a GPU.
     * A snapshot never has kernels. */
    if (!is_recorded(&view->profile->host) && !view->profile->dumps.count)
        note_missing_kernels(view);
    return NULL;
}

struct class_row {
    int64_t model, files, usable, bad;
};

/* Counts the profiles of each model, if they lie in subfolders, and notes unequal counts. */
static gtl_error *add_classes(gtl_query *query, const struct query_results *results,
                              const struct verdict *verdicts)
{
    gtl_table *table = &query->tables.items[CLASSES];
    struct tally *classes = results->tallies;
    for (size_t i = 0; i < results->file_count; i++) {
        const struct input_file *file = &results->files[i];
        if (!verdicts[i].is_profile || !file->is_in_subfolder || file->is_log)
            continue;
        bool is_bad = verdicts[i].severity == SEVERITY_BAD;
        string_id model = pool_add_clean(&results->reduction->strings, model_of(file));
        CHECK_ALLOC(tally_fold(classes, &(struct class_row){model, 1, !is_bad, is_bad}));
    }
    if (classes->count < 2)
        return NULL;
    TRY(add_tally_rows(table, results, classes));
    TRY(table_sort_fully(table, NULL));
    size_t fewest = 0;
    size_t most = 0;
    for (size_t row = 0; row < classes->count; row++) {
        int64_t usable = table_cell(table, row, "usable").integer;
        fewest = usable < table_cell(table, fewest, "usable").integer ? row : fewest;
        most = usable > table_cell(table, most, "usable").integer ? row : most;
    }
    if (fewest == most)
        return NULL;
    const char *detail = arena_printf(
        &query->arena, "%s has %s and %s has %s", table_cell(table, fewest, "model").text,
        readable_count(table_cell(table, fewest, "usable").integer).text,
        table_cell(table, most, "model").text,
        readable_count(table_cell(table, most, "usable").integer).text);
    CHECK_ALLOC(detail);
    return add_note(results->notes, NOTE_UNBALANCED, 1, NULL, detail);
}

/* Drops the notes about files that have a row, because the row's message repeats them. */
static void drop_judged_notes(gtl_table *notes, const gtl_table *rows)
{
    struct pool judged = {0};
    size_t width = notes->columns.count;
    size_t kept = 0;
    for (size_t row = 0; row < gtl_table_row_count(rows); row++)
        pool_add_string(&judged, table_cell(rows, row, "file").text);
    for (size_t row = 0; row < gtl_table_row_count(notes); row++) {
        const char *file = table_cell(notes, row, "file").text;
        if (!file || !pool_find(&judged, slice_of(file)))
            memmove(notes->cells.items + width * kept++, gtl_table_row(notes, row),
                    width * sizeof(gtl_cell));
    }
    notes->cells.count = width * kept;
    pool_free(&judged);
}

static gtl_error *add_files(gtl_query *query, const struct query_results *results,
                            const struct verdict *verdicts)
{
    static const char *const statuses[] = {
        [SEVERITY_INFO] = "ok", [SEVERITY_WARNING] = "warning", [SEVERITY_BAD] = "bad"};
    gtl_table *table = &query->tables.items[FILES];
    /* If only some rows will be shown, the worst come first. */
    bool is_by_severity = results->file_count > query->rows_wanted;
    for (int severity = SEVERITY_BAD; severity >= (is_by_severity ? SEVERITY_INFO : SEVERITY_BAD);
         severity--) {
        for (size_t i = 0; i < results->file_count; i++) {
            const struct verdict *verdict = &verdicts[i];
            if (!verdict->is_profile || (is_by_severity && (int)verdict->severity != severity))
                continue;
            query->has_failed |= verdict->severity == SEVERITY_BAD;
            table_add_text(table, results->files[i].name);
            table_add_text(table, results->files[i].format_name);
            table_add_text(table, statuses[verdict->severity]);
            table_add_text(table, verdict->message);
            TRY(table_end_row(table));
        }
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct verdict *verdicts;
    TRY(judge_files(results, &query->arena, &verdicts));
    TRY(add_files(query, results, verdicts));
    drop_judged_notes(results->notes, &query->tables.items[FILES]);
    return add_classes(query, results, verdicts);
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column file_columns[] = {
        TEXT_COLUMN("file", SHOW_ALWAYS), TEXT_COLUMN("format", SHOW_IF_ROOM),
        TEXT_COLUMN("status", SHOW_ALWAYS), TEXT_COLUMN("message", SHOW_BELOW)};
    static const struct column class_columns[] = {
        TEXT_COLUMN("model", SHOW_ALWAYS), COUNT_COLUMN("files", SHOW_ALWAYS),
        COUNT_COLUMN("usable", SHOW_ALWAYS), COUNT_COLUMN("bad", SHOW_ALWAYS)};
    static const struct class_row folds = {FOLD_TEXT_KEY, FOLD_SUM, FOLD_SUM, FOLD_SUM};
    query->subject = SUBJECT_FILES;
    query->takes_summaries = true;
    query->needs = PART_OPS | PART_CALLS | PART_RANGES | PART_MEMORY | PART_SAMPLES |
                   NEED_LOG_UNITS | NEED_EVERY_FILE | NEED_RUNS | NEED_RUN_NOTES;
    query->reduce = reduce;
    query->finish = finish;
    query->text_tables = CLASSES + 1;
    query_add_table(query, "rows", file_columns, COUNT_OF(file_columns));
    query_add_table(query, "classes", class_columns, COUNT_OF(class_columns));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, folds)); /* filled by `finish` */
    return NULL;
}

const struct analysis check_analysis = {
    {"check", "whether each file is a whole profile of a run that worked",
     "One row for each profile or log: ok, warning or bad. Failed runs, profiles without kernels, "
     "dropped records, and cut, damaged or unreadable files are bad, and the exit status is then "
     "3. For a folder with a subfolder for each model, it also counts the profiles of each.",
     "gputally check profiles/\n"
     "gputally check run.csv nvidia_smi.csv --format json\n"},
    NULL,
    0,
    .prepare = prepare,
};
