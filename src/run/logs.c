/* This file reads the monitor logs whose samples are matched to a run's traces by time. */
#include "base/files.h"
#include "run/run.h"

static bool is_copy(const gtl_run *run, struct log *log)
{
    log->fingerprint = log_fingerprint(&log->profile);
    for (size_t i = 0; i < run->logs.list.count; i++)
        if (run->logs.list.items[i].fingerprint == log->fingerprint)
            return true;
    return false;
}

static gtl_error *add_log(gtl_run *run, const struct input_file *file)
{
    struct log log = {.name = file->name, .folder = folder_of(file->path)};
    struct notes refusal = {0};
    CHECK_ALLOC(vec_reserve(&run->logs.list, 1));
    gtl_error *error = read_apart(run, file, 0, &log.profile);
    if (!error && is_copy(run, &log)) {
        profile_free(&log.profile);
        return NULL;
    }
    if (!error && !(error = log_prepare(&log))) {
        run->logs.list.items[run->logs.list.count++] = log;
        return run->needs & NEED_LOG_UNITS ? NULL : note_file(run, file, &log.profile.notes);
    }
    profile_free(&log.profile);
    bool is_required = file->is_named && !(run->needs & NEED_ONLY_LOGS_THAT_FIT);
    if (is_required || gtl_error_get_kind(error) != GTL_ERROR_FAILED)
        return error_at(file->as_given, error);
    notes_add(&refusal, NOTE_LOG_UNUSED, 1, "%s", gtl_error_message(error));
    gtl_error_destroy(error);
    error = note_file(run, file, &refusal);
    notes_free(&refusal);
    return error;
}

gtl_error *load_logs(gtl_run *run)
{
    bool has_traces = false;
    for (size_t i = 0; i < run->plan.units.count; i++)
        has_traces |= !run->plan.units.items[i]->format->is_log;
    for (size_t i = 0; has_traces && run->needs & NEED_LOGS && i < run->plan.files.count; i++) {
        const struct input_file *file = &run->plan.files.items[i];
        if (file->format && file->format->is_log && !file->duplicate_of && !file->is_companion)
            TRY(add_log(run, file));
    }
    return NULL;
}
