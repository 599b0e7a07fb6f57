/* This file recognises the output of Nsight Compute. */
#include "read/format.h"

static bool is_report(const struct probe *probe)
{
    return slice_starts_with(probe->head, "NVR");
}

static bool is_ncu(const struct probe *probe)
{
    return slice_find(probe->text, "==PROF==") ||
           (slice_find(probe->text, "Process Name") && slice_find(probe->text, "Kernel Name"));
}

const struct format ncu_report_format = {
    "ncu_report", is_report,
    .refusal = "this is Nsight Compute output, which gputally does not read"};
const struct format ncu_format = {
    "ncu", is_ncu, .refusal = "this is Nsight Compute output, which gputally does not read"};
