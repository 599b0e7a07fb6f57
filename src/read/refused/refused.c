/* This file recognises formats that gputally cannot read, so that the error can name them. */
#include "read/format.h"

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
    .refusal = "this describes a capture, and holds no profile; name its folder",
    .describes_capture = true};
const struct format raw_stream_format = {
    "qdstrm", is_raw_stream,
    .refusal =
        "this is an unfinished Nsight Systems capture; make a report of it with nsys import"};
const struct format feature_table_format = {
    "features", is_feature_table, .refusal = "this is a table of features, not a profile"};
