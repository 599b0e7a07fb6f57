#include "query/file_status.h"

#include "base/files.h"
#include "base/units.h"

void note_missing_kernels(const struct view *view)
{
    const struct profile *profile = view->profile;
    bool has_kernels = profile->is_log;
    for (size_t i = 0; i < profile->ops.count && !has_kernels; i++)
        has_kernels = op_is_about(&profile->ops.items[i], SUBJECT_KERNELS);
    view->profile->notes.counts[NOTE_NO_KERNELS] = !has_kernels;
}

static void add_to_verdict(struct verdict *verdict, const struct input_file *file,
                           const gtl_table *notes, size_t row)
{
    enum note_kind kind = note_kind_named(table_cell(notes, row, "kind").text);
    const char *message = table_cell(notes, row, "message").text;
    int64_t count = table_cell(notes, row, "count").integer;
    enum severity severity = note_types[kind].severity;
    if (kind == NOTE_DERIVED || (kind == NOTE_PASSED_OVER && !file->is_named))
        verdict->is_profile = false;
    /* Of a file that was not read, the cause is all there is to say. */
    if (kind == NOTE_PASSED_OVER || kind == NOTE_UNREADABLE) {
        severity = SEVERITY_BAD;
        message += strlen(note_types[kind].message) + strlen(": ");
    }
    if (kind == NOTE_REPAIRED || kind == NOTE_INVALID_TEXT)
        severity = SEVERITY_WARNING;
    if (severity == SEVERITY_INFO)
        return;
    verdict->severity = severity > verdict->severity ? severity : verdict->severity;
    text_printf(&verdict->message, "%s%s", verdict->message.length ? "; " : "", message);
    if (count > 1)
        text_printf(&verdict->message, " (%s)", readable_count(count).text);
}

gtl_error *judge_files(const struct query_results *results, verdicts *judged)
{
    struct pool names = {0};
    CHECK_ALLOC(vec_extend_to(judged, results->file_count));
    for (size_t i = 0; i < results->file_count; i++) {
        judged->items[i].is_profile =
            !results->files[i].is_companion && (!results->files[i].is_log || results->reads_logs);
        pool_add_string(&names, results->files[i].name);
    }
    bool failed = names.entries.count != results->file_count;
    for (size_t row = 0; !failed && row < gtl_table_row_count(results->notes); row++) {
        const char *file = table_cell(results->notes, row, "file").text;
        size_t id = file ? pool_find(&names, slice_of(file)) : 0;
        if (id)
            add_to_verdict(&judged->items[id - 1], &results->files[id - 1], results->notes, row);
        failed = id && judged->items[id - 1].message.failed;
    }
    pool_free(&names);
    CHECK_ALLOC(!failed);
    return NULL;
}

void verdicts_free(verdicts *judged)
{
    for (size_t i = 0; i < judged->count; i++)
        text_free(&judged->items[i].message);
    vec_free(judged);
}

struct slice model_of(const struct input_file *file)
{
    const char *end = base_name(file->path);
    if (file->is_pipe || end <= file->path + 1)
        return slice_of("");
    const char *slash = memrchr(file->path, '/', (size_t)(end - 1 - file->path));
    return slice_between(slash + 1, end - 1);
}
