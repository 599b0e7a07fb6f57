/* This file gathers the notes of all files into the run's table of notes. */
#include "base/sort.h"
#include "run/run.h"

struct row {
    int64_t kind, file, detail, count;
};

struct tally_shape notes_shape(void)
{
    static const struct row shape = {
        .file = FOLD_TEXT_KEY, .detail = FOLD_TEXT_KEY, .count = FOLD_SUM};
    return SHAPE_OF(TALLY_GROUPS, shape);
}

gtl_error *tally_notes(struct tally *tally, struct pool *strings, const char *file,
                       const struct notes *notes)
{
    struct row row = {0};
    for (row.kind = 0; row.kind < NOTE_KIND_COUNT; row.kind++) {
        row.count = notes->counts[row.kind];
        if (!row.count)
            continue;
        row.file = pool_add_string(strings, file);
        row.detail = pool_add_string(strings, notes->details[row.kind]);
        CHECK_ALLOC(tally_fold(tally, &row));
    }
    CHECK_ALLOC(!strings->failed);
    return NULL;
}

gtl_error *note_file(gtl_run *run, const struct input_file *file, const struct notes *notes)
{
    return tally_notes(&run->of_other_files.tallies.items[NOTES_TALLY],
                       &run->of_other_files.strings, file->name, notes);
}

void note_refusal(struct notes *notes, const gtl_error *refusal)
{
    notes_add(notes,
              gtl_error_get_kind(refusal) == GTL_ERROR_FORMAT ? NOTE_PASSED_OVER : NOTE_UNREADABLE,
              1, "%s", gtl_error_message(refusal));
}

gtl_error *list_notes(gtl_run *run)
{
    struct reduction *merged = &run->merged;
    struct tally *tally = &merged->tallies.items[NOTES_TALLY];
    for (size_t i = 0; i < run->plan.files.count; i++) {
        const struct input_file *file = &run->plan.files.items[i];
        struct notes notes = {0};
        if (file->refusal)
            note_refusal(&notes, file->refusal);
        if (file->duplicate_of && file->is_export)
            notes_add(&notes, NOTE_DERIVED, 1, "it was exported from the other inputs");
        else if (file->duplicate_of)
            notes_add(&notes, NOTE_DERIVED, 1, "%s holds the same capture",
                      file->duplicate_of->name);
        gtl_error *error = note_file(run, file, &notes);
        notes_free(&notes);
        TRY(error);
    }
    TRY(reduction_merge(merged, &run->of_other_files));
    for (size_t i = 0; i < tally->count; i++) {
        const struct row *row = tally_row(tally, i);
        if ((uint64_t)row->kind < NOTE_KIND_COUNT)
            TRY(add_note(&run->notes, (enum note_kind)row->kind, row->count,
                         reduction_text(merged, row->file), reduction_text(merged, row->detail)));
    }
    return run->needs & NEED_RUN_NOTES ? note_runs(&run->runs, &run->notes) : NULL;
}

static bool kind_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return note_kind_named(((const gtl_cell *)a)->text) <
           note_kind_named(((const gtl_cell *)b)->text);
}

gtl_error *order_notes(gtl_table *notes)
{
    TRY(table_sort(notes, table_column(notes, "file"), false));
    CHECK_ALLOC(sort_items(notes->cells.items, gtl_table_row_count(notes),
                           notes->columns.count * sizeof(gtl_cell), kind_before, NULL));
    return NULL;
}
