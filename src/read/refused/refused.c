/* This file recognises formats that gputally cannot read, so that the error can name them. */
#include "base/pattern.h"
#include "read/format.h"

#define START_SIZE 256 /* bytes in which a format shows itself at once */
#define DUMP_A_SNAPSHOT "torch.cuda.memory._dump_snapshot writes"
#define LOG_WITH_QUERY "record with nvidia-smi --query-gpu=... --format=csv -l 1"

/* Patterns that begin with a star may match anywhere, so they come after all formats. */
static const struct {
    const char *patterns;
    const char *refusal;
} signatures[] = {
    {"QDSTRM*|QDTEXT*",
     "this is an unfinished Nsight Systems capture; make a report of it with nsys import"},
    {"file,model,*", "this is a table of features, not a profile"},
    {"{*\"segments\"*\"address\"*\"total_size\"*|[*\"address\"*\"total_size\"*",
     "this is an allocator snapshot as JSON; give the pickle that " DUMP_A_SNAPSHOT},
    {"(dp0\n*segments*|}q*segments*", "this is an allocator snapshot in a pickle protocol below 2; "
                                      "give the one that " DUMP_A_SNAPSHOT},
    {"*add_local_files*MemoryViz.js*",
     "this is PyTorch's plot of an allocator snapshot; give the pickle that " DUMP_A_SNAPSHOT},
    {"*PyTorch CUDA memory summary*", "this has the text of torch.cuda.memory_summary, which is "
                                      "not read; give the pickle that " DUMP_A_SNAPSHOT},
    {"*Self CPU %*# of Calls*",
     "this has the table of PyTorch's key_averages, which is not read; give the trace that "
     "export_chrome_trace writes"},
    {"*==NVSMI LOG==*|*<nvidia_smi_log>*",
     "this has the output of nvidia-smi -q, which is not read; " LOG_WITH_QUERY},
    {"*NVIDIA-SMI has failed*|*Failed to initialize NVML*",
     "this has no samples, only the message that the NVIDIA driver could not be reached; record "
     "again where nvidia-smi works"},
};

const char *known_refusal(struct slice head, bool is_anywhere)
{
    head.length = is_anywhere ? head.length : min_size(head.length, START_SIZE);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if ((*signatures[i].patterns == '*') == is_anywhere &&
            any_pattern_matches(signatures[i].patterns, head))
            return signatures[i].refusal;
    return NULL;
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
