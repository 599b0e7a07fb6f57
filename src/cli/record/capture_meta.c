/* This file writes capture_meta.json, which alone in a recording names the host and command. */
#include <json-c/json.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/system.h"
#include "base/utf8.h"
#include "base/whole_file.h"
#include "cli/record/launcher.h"
#include "record/clock.h"

static json_object *new_text(const char *text)
{
    struct text clean = {0};
    if (!text)
        return NULL;
    utf8_add_cleaned(&clean, slice_of(text));
    json_object *object = json_object_new_string(text_string(&clean));
    text_free(&clean);
    return object;
}

static json_object *new_time(int64_t time)
{
    char text[32];
    struct tm civil;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time / NS_PER_S}, &civil));
    return time ? new_text(text) : NULL;
}

static json_object *new_command(char *const *command)
{
    json_object *words = json_object_new_array();
    for (const char *previous = ""; words && *command; previous = *command++) {
        struct text masked = {0};
        add_masked(&masked, *command, previous);
        json_object_array_add(words, new_text(text_string(&masked)));
        text_free(&masked);
    }
    return words;
}

static void describe(json_object *meta, json_object *captures, const struct capture *capture)
{
    const struct launch_options *options = &capture->options;
    struct utsname names = {0};
    uname(&names);
    json_object_object_add(meta, "host", new_text(names.nodename));
    json_object_object_add(meta, "slurm_job_id", new_text(variable("SLURM_JOB_ID")));
    json_object_object_add(meta, "start_ts", new_time(capture->started));
    json_object_object_add(meta, "stop_ts", new_time(capture->stopped));
    json_object_object_add(meta, "target_command", new_command(options->command));
    json_object_object_add(meta, "target_exit_code",
                           capture->stopped ? json_object_new_int(capture->exit_status) : NULL);
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%g", (double)options->interval_ms / 1000);
    json_object_object_add(captures, "nvidia_smi", json_object_new_boolean(!options->no_samples));
    json_object_object_add(captures, "nvidia_smi_interval_seconds",
                           json_object_new_double_s((double)options->interval_ms / 1000, seconds));
    json_object_object_add(captures, "nsys", json_object_new_boolean(options->uses_nsys));
    json_object_object_add(meta, "captures", json_object_get(captures));
}

static gtl_error *write_json(const char *path, json_object *object)
{
    struct whole_file out;
    const char *text = json_object_to_json_string_ext(
        object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    CHECK_ALLOC(text);
    TRY(whole_file_open(&out, path));
    /* Only the owner may read it, like the recording's other files. */
    fchmod(fileno(out.file), 0600);
    return whole_file_close(&out, fprintf(out.file, "%s\n", text) < 0 ? error_errno("cannot write")
                                                                      : NULL);
}

gtl_error *write_capture_meta(const struct capture *capture)
{
    char name[48] = "capture_meta.json";
    char path[PATH_MAX];
    /* Rank 0 writes the file for the whole job. Another rank writes its own only if it fails. */
    if (capture->job.rank > 0 && !capture->exit_status)
        return NULL;
    if (capture->job.rank > 0)
        snprintf(name, sizeof name, "capture_meta_rank%lld.json", (long long)capture->job.rank);
    snprintf(path, sizeof path, "%s/%s", capture->folder.path, name);
    json_object *meta = json_object_new_object();
    json_object *captures = json_object_new_object();
    gtl_error *error = meta && captures ? NULL : out_of_memory();
    if (!error)
        describe(meta, captures, capture);
    if (!error)
        error = error_at(name, write_json(path, meta));
    json_object_put(meta);
    json_object_put(captures);
    return error;
}
