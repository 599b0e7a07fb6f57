#include "read/format.h"

#include "base/source.h"
#include "read/sqlite/database.h"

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

static const struct format refused_formats[] = {
    {"ncu", is_ncu, NULL, "this is Nsight Compute output, which gputally does not read"},
    {"rocprof", is_rocprof, NULL,
     "this is rocprof output, which gputally does not read; PyTorch traces from ROCm work"},
    {"qdstrm", is_raw_stream, NULL,
     "this is an unfinished Nsight Systems capture; make a report of it with nsys import"},
};

static const struct format *const formats[] = {
    &nsys_export_format, &nsys_report_format, &trace_format,
    &refused_formats[0], &refused_formats[1], &refused_formats[2],
};

static gtl_error *choose_format(const struct probe *probe, const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i];
        if (formats[i]->probe(probe))
            return formats[i]->read ? NULL : error_new(GTL_ERROR_FORMAT, "%s", formats[i]->refusal);
    }
    const char *kind = "text";
    if (probe->database)
        kind = "SQLite database";
    else if (memchr(probe->head.start, 0, probe->head.length))
        kind = "binary data";
    else if (*slice_trim(probe->head).start == '{' || *slice_trim(probe->head).start == '[')
        kind = "JSON";
    return error_new(GTL_ERROR_FORMAT,
                     "this %s is not a PyTorch trace or an Nsight Systems report or export", kind);
}

/* `path` is NULL for a pipe. */
static gtl_error *probe_source(const char *path, struct source *source, struct text *head,
                               const struct format **format)
{
    TRY(source_read(source, head, PROBE_SIZE));
    struct probe probe = {.head = text_slice(head),
                          .is_whole = head->length < PROBE_SIZE && !source_was_cut(source),
                          .is_gzip = source_is_gzip(source)};
    if (!slice_trim(probe.head).length && head->length < PROBE_SIZE)
        return probe.is_whole ? error_new(GTL_ERROR_FORMAT, "the file is empty")
                              : error_failed("the gzip file is cut short before any content");
    bool is_database = slice_starts_with(probe.head, "SQLite format 3");
    if (!path && (is_database || nsys_report_format.probe(&probe)))
        return error_failed("a database or report cannot come through a pipe; name its file");
    if (is_database) {
        if (probe.is_gzip)
            return error_failed("a database cannot be read compressed; gunzip it first");
        TRY(database_open(path, &probe.database));
    }
    gtl_error *error = choose_format(&probe, format);
    database_close(probe.database);
    return error;
}

gtl_error *identify_format(const char *path, bool is_pipe, const struct format **format)
{
    struct source *source;
    struct text head = {0};
    TRY(source_open(path, &source));
    gtl_error *error = probe_source(is_pipe ? NULL : path, source, &head, format);
    text_free(&head);
    source_close(source);
    return error;
}

gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile)
{
    profile_init(profile);
    TRY(format->read(request, profile));
    return profile_finish(profile, request->parts, request->threads);
}
