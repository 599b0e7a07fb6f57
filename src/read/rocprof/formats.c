/* This file recognises the output of rocprof. */
#include "base/pattern.h"
#include "read/common/sqlite/database.h"
#include "read/format.h"

static bool is_database(const struct probe *probe)
{
    return probe->database && (database_has_table(probe->database, "rocpd_*") ||
                               database_has_table(probe->database, "KERN"));
}

static bool is_json(const struct probe *probe)
{
    return slice_starts_with(probe->head, "{\"rocprofiler-sdk-tool\"");
}

static bool is_csv(const struct probe *probe)
{
    struct slice rest = probe->text;
    struct slice first_line = {0};
    slice_split(&rest, '\n', &first_line);
    return any_pattern_matches("*KernelName*|*Kernel_Name*|*TotalDurationNs*|*Start_Timestamp*",
                               first_line);
}

const struct format rocprof_database_format = {
    "rocprof_database", is_database,
    .refusal = "this is rocprof output, which gputally does not read"};
const struct format rocprof_json_format = {
    "rocprof_json", is_json, .refusal = "this is rocprof output, which gputally does not read"};
const struct format rocprof_format = {
    "rocprof", is_csv, .refusal = "this is rocprof output, which gputally does not read"};
