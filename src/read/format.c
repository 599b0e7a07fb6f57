#include "read/format.h"

#include "base/pattern.h"
#include "base/source.h"
#include "read/common/sqlite/database.h"
#include "read/common/text/lines.h"

#define LONGEST_PREAMBLE (4 * MIB)

static bool is_ncu(const struct probe *probe)
{
    return slice_starts_with(probe->head, "NVR") || slice_find(probe->head, "==PROF==") ||
           (slice_find(probe->head, "Process Name") && slice_find(probe->head, "Kernel Name"));
}

static bool is_rocprof(const struct probe *probe)
{
    static const char *const columns[] = {"KernelName", "Kernel_Name", "TotalDurationNs",
                                          "Start_Timestamp"};
    if (probe->database)
        return database_has_table(probe->database, "rocpd_*") ||
               database_has_table(probe->database, "KERN");
    struct slice rest = probe->head;
    struct slice first_line = {0};
    slice_split(&rest, '\n', &first_line);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (slice_find(first_line, columns[i]))
            return true;
    return false;
}

static bool is_raw_stream(const struct probe *probe)
{
    return slice_starts_with(probe->head, "QDSTRM") || slice_starts_with(probe->head, "QDTEXT");
}

static bool is_feature_table(const struct probe *probe)
{
    return slice_starts_with(probe->head, "file,model,");
}

static bool is_capture_meta(const struct probe *probe)
{
    struct slice start = {probe->head.start, min_size(probe->head.length, KIB)};
    return slice_starts_with(start, "{") && slice_find(start, "\"start_ts\"") &&
           slice_find(start, "\"slurm_job_id\"");
}

const struct format capture_meta_format = {
    "capture_meta", is_capture_meta,
    .refusal = "this describes a capture, and holds no profile; name its folder"};
static const struct format ncu_format = {
    "ncu", is_ncu, .refusal = "this is Nsight Compute output, which gputally does not read"};
static const struct format rocprof_format = {
    "rocprof", is_rocprof,
    .refusal =
        "this is rocprof output, which gputally does not read; PyTorch traces from ROCm work"};
static const struct format raw_stream_format = {
    "qdstrm", is_raw_stream,
    .refusal =
        "this is an unfinished Nsight Systems capture; make a report of it with nsys import"};
static const struct format feature_table_format = {
    "features", is_feature_table, .refusal = "this is a table of features, not a profile"};

/* Text that a program printed can hold anything, so the formats that may be buried in it are last.
 */
static const struct format *const formats[] = {
    &recording_format,     &recorded_samples_format,
    &capture_meta_format,  &nsys_export_format,
    &nsys_report_format,   &nvprof_database_format,
    &trace_format,         &feature_table_format,
    &nvprof_output_format, &ncu_format,
    &rocprof_format,       &raw_stream_format,
    &nsys_stats_format,    &pmon_format,
    &monitor_log_format,   &headerless_log_format,
};

/* Content tells nothing of a file that a dying job left, but its name shows what was lost. */
static gtl_error *refuse_remains(const struct input_file *file, const char *cause)
{
    bool was_profile = any_pattern_matches(
        "*.json|*.gz|*.csv|*.sqlite|*.nsys-rep|*.qdrep|*.nvvp|*.nvprof|*.prof|*.gtl",
        slice_of(file->path));
    return error_new(was_profile ? GTL_ERROR_FAILED : GTL_ERROR_FORMAT, "%s", cause);
}

static gtl_error *choose_format(const struct input_file *file, const struct probe *probe,
                                const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i];
        if (formats[i]->probe(probe))
            return formats[i]->read ? NULL : error_new(GTL_ERROR_FORMAT, "%s", formats[i]->refusal);
    }
    struct slice head = slice_trim(probe->head);
    size_t zeros = 0;
    while (zeros < head.length && !head.start[zeros])
        zeros++;
    if (zeros == head.length)
        return refuse_remains(file, zeros ? "the file holds only zeros" : "the file is empty");
    if (!probe->database && head.start[0] != '{' &&
        any_pattern_matches(
            "*Segmentation fault*|*Traceback (most recent call last)*|*core dumped*|Killed*", head))
        return refuse_remains(file, "the file holds the message of a crash, and no profile");
    const char *kind = "text";
    if (probe->database)
        kind = "SQLite database";
    else if (memchr(head.start, 0, head.length))
        kind = "binary data";
    else if (head.start[0] == '{' || head.start[0] == '[')
        kind = "JSON";
    return error_new(GTL_ERROR_FORMAT,
                     "this %s is not from PyTorch, Nsight Systems, nvprof, nvidia-smi or dcgmi%s",
                     kind, probe->options->columns ? ", and its rows do not fit --columns" : "");
}

static gtl_error *probe_source(const struct input_file *file, struct probe *probe,
                               struct source *source, struct text *head,
                               const struct format **format)
{
    TRY(source_read(source, head, PROBE_SIZE));
    probe->is_whole = head->length < PROBE_SIZE && !source_was_cut(source);
    replace_hard_spaces(head);
    probe->head = text_slice(head);
    probe->is_gzip = source_is_gzip(source);
    if (!head->length && !probe->is_whole)
        return error_failed("the gzip file is cut short before any content");
    bool is_database = slice_starts_with(probe->head, "SQLite format 3");
    if (file->is_pipe && (is_database || nsys_report_format.probe(probe)))
        return error_failed("a database or report cannot come through a pipe; name its file");
    if (is_database && probe->is_gzip)
        return error_failed("a database cannot be read compressed; gunzip it first");
    if (is_database)
        TRY(database_open(file->path, &probe->database));
    gtl_error *error = choose_format(file, probe, format);
    if (!error || probe->is_whole || is_database || memchr(head->bytes, 0, head->length))
        return error;
    /* A program may print a lot before the first table. */
    gtl_error_destroy(error);
    TRY(source_read(source, head, LONGEST_PREAMBLE));
    replace_hard_spaces(head);
    probe->head = text_slice(head);
    return choose_format(file, probe, format);
}

gtl_error *identify_format(const struct input_file *file, const struct read_options *options,
                           const struct format **format)
{
    struct source *source;
    struct text head = {0};
    struct probe probe = {.options = options};
    TRY(source_open(file->path, &source));
    gtl_error *error = probe_source(file, &probe, source, &head, format);
    database_close(probe.database);
    text_free(&head);
    source_close(source);
    return error;
}

gtl_error *read_from_file(const struct format *format, const struct read_request *request,
                          struct profile *profile)
{
    profile_init(profile);
    TRY(format->read(request, profile));
    return profile_finish(profile, request->parts, request->threads);
}

gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile)
{
    bool has_cache = request->options && request->options->cache;
    return (has_cache ? read_through_cache : read_from_file)(format, request, profile);
}

gtl_error *gtl_identify(const char *path, gtl_file_kind *kind)
{
    struct read_options options = {0};
    const struct format *format = NULL;
    gtl_error *error = identify_format(&(struct input_file){.path = path}, &options, &format);
    if (error && format != &capture_meta_format)
        return error;
    *kind = (gtl_file_kind){format->name, format->is_log,
                            format != &recording_format && !format->is_log};
    if (!error && format == &monitor_log_format) {
        struct profile profile;
        error = read_profile(format,
                             &(struct read_request){path, .parts = PART_ALL_METRICS,
                                                    .options = &options, .threads = 1},
                             &profile);
        kind->may_be_private =
            error || profile.has_other_text || profile.notes.counts[NOTE_DAMAGED_EVENT];
        profile_free(&profile);
    }
    gtl_error_destroy(error);
    return NULL;
}
