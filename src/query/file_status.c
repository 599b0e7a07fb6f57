#include "query/file_status.h"

#include "base/files.h"

void note_missing_kernels(const struct view *view)
{
    const struct profile *profile = view->profile;
    bool has_kernels = profile->is_log;
    for (size_t i = 0; i < profile->ops.count && !has_kernels; i++)
        has_kernels = op_is_about(&profile->ops.items[i], SUBJECT_KERNELS);
    view->profile->notes.counts[NOTE_NO_KERNELS] = !has_kernels;
}

/* Returns false when out of memory. */
static bool add_to_verdict(struct verdict *verdict, const struct input_file *file,
                           const gtl_table *notes, size_t row, struct arena *arena)
{
    enum note_kind kind = note_kind_named(table_cell(notes, row, "kind").text);
    const char *message = table_cell(notes, row, "message").text;
    int64_t count = table_cell(notes, row, "count").integer;
    enum severity severity = note_types[kind].severity;
    if (kind == NOTE_DERIVED || (kind == NOTE_PASSED_OVER && !file->is_named))
        verdict->is_profile = false;
    /* For a file that was not read, keep only the cause and drop the note's general words. */
    if (kind == NOTE_PASSED_OVER || kind == NOTE_UNREADABLE) {
        severity = SEVERITY_BAD;
        message += strlen(note_types[kind].message) + strlen(": ");
    }
    if (kind == NOTE_REPAIRED || kind == NOTE_INVALID_TEXT)
        severity = SEVERITY_WARNING;
    if (severity == SEVERITY_INFO)
        return true;
    verdict->severity = severity > verdict->severity ? severity : verdict->severity;
    verdict->message =
        arena_printf(arena, count > 1 ? "%s%s%s (%s)" : "%s%s%s", verdict->message,
                     *verdict->message ? "; " : "", message, readable_count(count).text);
    return verdict->message;
}

gtl_error *judge_files(const struct query_results *results, struct arena *arena,
                       struct verdict **verdicts)
{
    struct pool names = {0};
    CHECK_ALLOC(*verdicts = arena_array(arena, struct verdict, results->file_count));
    for (size_t i = 0; i < results->file_count; i++) {
        const struct input_file *file = &results->files[i];
        bool is_profile = !file->is_companion && (!file->is_log || results->reads_logs);
        (*verdicts)[i] = (struct verdict){is_profile, SEVERITY_INFO, ""};
        pool_add_string(&names, file->name);
    }
    bool failed = names.entries.count != results->file_count;
    for (size_t row = 0; !failed && row < gtl_table_row_count(results->notes); row++) {
        const char *file = table_cell(results->notes, row, "file").text;
        size_t id = file ? pool_find(&names, slice_of(file)) : 0;
        failed = id && !add_to_verdict(&(*verdicts)[id - 1], &results->files[id - 1],
                                       results->notes, row, arena);
    }
    pool_free(&names);
    CHECK_ALLOC(!failed);
    return NULL;
}

struct slice model_of(const struct input_file *file)
{
    const char *end = base_name(file->path);
    if (file->is_pipe || end <= file->path + 1)
        return slice_of("");
    const char *slash = memrchr(file->path, '/', (size_t)(end - 1 - file->path));
    return slice_between(slash + 1, end - 1);
}
