#include "read/common/text/second_profiler.h"

enum profiler profiler_of_header(struct slice line)
{
    if (slice_starts_with(line, "==") && slice_find(line, " result:"))
        return NVPROF;
    if (slice_find(line, "Total Time") && slice_find(line, "(%)"))
        return NSYS_STATS;
    if (!slice_find(line, "Name"))
        return NO_PROFILER;
    if (slice_find(line, "GrdX") || slice_find(line, "CorrID") || slice_find(line, "DurChild"))
        return NSYS_STATS;
    bool is_raw_csv = slice_find(line, "Process ID") && slice_find(line, "Kernel Name");
    return is_raw_csv || slice_find(line, "Metric Unit") ? NSIGHT_COMPUTE : NO_PROFILER;
}

void note_second_profiler(struct notes *notes, struct slice line, enum profiler own)
{
    static const char *const names[] = {
        [NVPROF] = "nvprof", [NSYS_STATS] = "nsys stats", [NSIGHT_COMPUTE] = "Nsight Compute"};
    enum profiler profiler =
        notes->counts[NOTE_SECOND_PROFILER] ? NO_PROFILER : profiler_of_header(line);
    if (profiler && profiler != own)
        notes_add(notes, NOTE_SECOND_PROFILER, 1, "those of %s need a file of their own",
                  names[profiler]);
}
