/* This file recognises the three forms of rocprof's output. */
#include "read/common/cupti.h"
#include "read/rocprof/rocprof.h"

static bool is_database(const struct probe *probe)
{
    return probe->database && (database_has_table(probe->database, "rocpd_*") ||
                               database_has_table(probe->database, "KERN"));
}

static bool is_json(const struct probe *probe)
{
    struct slice head = slice_trim(probe->head);
    return slice_starts_with(head, "{") &&
           slice_starts_with(slice_trim(slice_between(head.start + 1, slice_end(head))),
                             "\"rocprofiler-sdk-tool\"");
}

gtl_error *read_database(struct rocprof *rocprof, const struct read_request *request)
{
    struct database *database;
    TRY(open_for_request(request, &database));
    bool is_v1 = database_has_table(database, "KERN");
    gtl_error *error = (is_v1 ? read_v1_database : read_rocpd)(rocprof, database);
    note_database_damage(&rocprof->profile->notes, database);
    if (rocprof->survey) {
        rocprof->survey->content = CONTENT_DATABASE;
        rocprof->survey->spans_run = true;
        rocprof->survey->is_whole |= is_v1;
    }
    database_close(database);
    return error;
}

static gtl_error *read_csv_profile(const struct read_request *request, struct profile *profile)
{
    return read_rocprof(read_csv, request, profile, NULL);
}

static gtl_error *read_json_profile(const struct read_request *request, struct profile *profile)
{
    return read_rocprof(read_json, request, profile, NULL);
}

static gtl_error *read_database_profile(const struct read_request *request, struct profile *profile)
{
    return read_rocprof(read_database, request, profile, NULL);
}

const struct format rocprof_format = {
    "rocprof",          is_rocprof_csv,       .read = read_csv_profile,
    .title = "rocprof", .extensions = ".csv", .group = pair_rocprof_files,
    .is_derived = true};
const struct format rocprof_json_format = {"rocprof_json", is_json, .read = read_json_profile,
                                           .extensions = ".json", .group = pair_rocprof_files};
const struct format rocprof_database_format = {
    "rocprof_database", is_database,         .read = read_database_profile,
    .title = "rocprof", .extensions = ".db", .group = pair_rocprof_files};
