/* This file places the rows of `--stats`, which have one header for every kind of work. */
#include "base/files.h"
#include "base/pattern.h"
#include "read/rocprof/rocprof.h"

/* The rows of v3's domain_stats.csv repeat the totals of the other files. */
#define NOT_WORK                                                                                 \
    "KERNEL_DISPATCH|MEMORY_COPY|MEMORY_ALLOCATION*|SCRATCH_MEMORY*|COUNTER_COLLECTION|HIP_API|" \
    "HSA_API|MARKER_API|RCCL_API|ROCDECODE_API|ROCJPEG_API|PC_SAMPLING*|KFD_*"

/* These are the signs of a compiler's names, and of those of ROCm's libraries. */
#define KERNEL_NAMES \
    "*(*)*|*<*>*|_Z*|*.kd|*kernel*|*Kernel*|Cijk_*|triton_*|__amd_*|<barrier packet>"

static bool follows(struct slice name, const char *prefix)
{
    size_t length = strlen(prefix);
    return slice_starts_with(name, prefix) && name.length > length &&
           to_lower(name.start[length]) != name.start[length] && !slice_find(name, "(");
}

static enum work work_named(struct slice name)
{
    if (any_pattern_matches(NOT_WORK, name))
        return WORK_NONE;
    if (follows(name, "hip") || follows(name, "__hip") || slice_starts_with(name, "hsa_"))
        return WORK_CALLS;
    bool is_library = follows(name, "nccl") || follows(name, "rocDec") || follows(name, "rocJpeg");
    return is_library && !slice_find(name, "Kernel") ? WORK_RANGES : WORK_KERNELS;
}

void classify_statistics(struct rocprof *rocprof, size_t first, const char *path)
{
    struct statistic *rows = rocprof->statistics.items;
    /* A marker can have any name, so here only the file's name tells. */
    bool has_markers = any_pattern_matches("*marker_api_stats*|*marker_stats*|*roctx_stats*",
                                           slice_of(base_name(path)));
    bool has_kernels =
        any_pattern_matches("*kernel_stats*|*.stats.csv*", slice_of(base_name(path)));
    /* A file has one kind of work, so most of its rows decide. Copies count as kernels here. */
    size_t votes[WORK_NONE + 1] = {0};
    enum work work = WORK_KERNELS;
    for (size_t i = first; i < rocprof->statistics.count; i++) {
        struct slice name = profile_slice(rocprof->profile, rows[i].row.name);
        enum work named = has_markers ? WORK_RANGES : work_named(name);
        has_kernels |= any_pattern_matches(KERNEL_NAMES, name);
        if (++votes[named] > votes[work])
            work = named;
    }
    for (size_t i = first; i < rocprof->statistics.count; i++) {
        struct gpu_op op;
        if (work != WORK_KERNELS)
            rows[i].work = work;
        else if (op_of_name(rocprof->profile, rows[i].row.name, rows[i].row.count, &op))
            rows[i].work = op.kind == OP_KERNEL ? WORK_KERNELS : WORK_COPIES;
        else
            rows[i].work = WORK_NONE;
        rows[i].may_be_range = rows[i].work == WORK_KERNELS && !has_kernels;
        int64_t *times = rocprof->survey ? rocprof->survey->times : NULL;
        if (times && rows[i].work != WORK_NONE)
            times[rows[i].work] =
                (int64_t)((uint64_t)times[rows[i].work] + (uint64_t)rows[i].row.time);
    }
}

static gtl_error *add_statistic(struct rocprof *rocprof, const struct statistic *statistic)
{
    struct profile *profile = rocprof->profile;
    struct gpu_op op;
    if (statistic->work == WORK_CALLS || statistic->work == WORK_RANGES) {
        CHECK_ALLOC(statistic->work == WORK_CALLS
                        ? vec_push(&profile->call_summaries, statistic->row)
                        : vec_push(&profile->range_summaries, statistic->row));
        return NULL;
    }
    notes_count(&profile->notes, NOTE_MAYBE_RANGES, statistic->may_be_range);
    op_of_name(profile, statistic->row.name, 0, &op);
    op.process = process_of_pid(rocprof, UNKNOWN);
    op.device = profile_device(profile, UNKNOWN);
    return profile_add_op_summary(profile, op, statistic->row);
}

gtl_error *place_statistics(struct rocprof *rocprof)
{
    struct profile *profile = rocprof->profile;
    double stated[WORK_NONE + 1] = {0};
    bool is_known[WORK_NONE + 1] = {
        [WORK_KERNELS] = rocprof->kernel_count || rocprof->groups.count, [WORK_NONE] = true};
    for (size_t i = 0; i < rocprof->statistics.count; i++)
        stated[rocprof->statistics.items[i].work] += (double)rocprof->statistics.items[i].row.count;
    for (size_t i = 0; stated[WORK_COPIES] > 0 && i < profile->ops.count; i++)
        is_known[WORK_COPIES] |= profile->ops.items[i].kind != OP_KERNEL;
    /* A trace has no figures that betray a cut, but the statistics of the same run have. */
    if (rocprof->kernel_count && (double)rocprof->kernel_count < stated[WORK_KERNELS] &&
        !profile->notes.counts[NOTE_CUT])
        notes_add(&profile->notes, NOTE_CUT, 1,
                  "the trace has %.0f of the statistics' %.0f kernels",
                  (double)rocprof->kernel_count, stated[WORK_KERNELS]);

    /* Without a trace of the kernels, a timeline of the copies would show an idle GPU. */
    if (rocprof->groups.count || !rocprof->kernel_count)
        TRY(summarise_groups(rocprof));
    if (profile->ops.count > profile->op_summaries.count && !is_known[WORK_COPIES])
        notes_add(&profile->notes, NOTE_UNTIMED, (int64_t)fmin(stated[WORK_COPIES], 0x1p60),
                  "the copies have statistics, and no trace");
    for (size_t i = 0; i < rocprof->statistics.count; i++)
        if (!is_known[rocprof->statistics.items[i].work])
            TRY(add_statistic(rocprof, &rocprof->statistics.items[i]));
    profile_prefer_timeline(profile);
    return NULL;
}
