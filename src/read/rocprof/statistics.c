/* This file places the rows of `--stats`, which have one header for every kind of work. */
#include "base/files.h"
#include "base/pattern.h"
#include "read/rocprof/rocprof.h"

/* The rows of v3's domain_stats.csv repeat the totals of the other files. */
#define NOT_WORK                                                                                 \
    "KERNEL_DISPATCH|MEMORY_COPY|MEMORY_ALLOCATION*|SCRATCH_MEMORY*|COUNTER_COLLECTION|HIP_API|" \
    "HSA_API|MARKER_API|RCCL_API|ROCDECODE_API|ROCJPEG_API|PC_SAMPLING*|KFD_*"

/* Only a compiler, or one of ROCm's libraries, gives such names. */
#define GENERATED_NAMES "void *(*)|_Z*|Cijk_*|triton_*_fused*|__amd_*|<barrier packet>"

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

/* A symbol has spaces only around its types, while people often put them in the labels of ranges.
 */
static bool is_label(struct slice name)
{
    return follows(name, "roctx") ||
           (slice_find(name, " ") && !slice_find(name, "(") && !slice_find(name, "<"));
}

/*
 * The statistics of kernels and of ranges have the same columns, and a range can have any name.
 * This tells which of the two the rows from `first` on are, or WORK_NONE if their names leave
 * doubt.
 */
static enum work kernels_or_ranges(const struct rocprof *rocprof, size_t first)
{
    size_t like_kernels = 0;
    bool has_label = false;
    for (size_t i = first; i < rocprof->statistics.count; i++) {
        const struct statistic *statistic = &rocprof->statistics.items[i];
        struct slice name = profile_slice(rocprof->profile, statistic->row.name);
        struct gpu_op op;
        bool takes_pointer = slice_ends_with(name, ")") && slice_find(name, "*");
        if (statistic->names_descriptor || takes_pointer ||
            any_pattern_matches(GENERATED_NAMES, name))
            return WORK_KERNELS;
        has_label |= is_label(name);
        like_kernels +=
            any_pattern_matches("*_kernel*|*Kernel*|*<*>*", name) ||
            (op_of_name(rocprof->profile, statistic->row.name, 0, &op) && op.kind != OP_KERNEL);
    }
    if (has_label)
        return WORK_RANGES;
    return 2 * like_kernels > rocprof->statistics.count - first ? WORK_KERNELS : WORK_NONE;
}

/* A file has one kind of work, so most of its rows decide. Copies count as kernels here. */
static enum work commonest_work(const struct rocprof *rocprof, size_t first)
{
    size_t votes[WORK_NONE + 1] = {0};
    enum work work = WORK_KERNELS;
    for (size_t i = first; i < rocprof->statistics.count; i++) {
        enum work named =
            work_named(profile_slice(rocprof->profile, rocprof->statistics.items[i].row.name));
        if (++votes[named] > votes[work])
            work = named;
    }
    return work;
}

static void add_to_survey(struct survey *survey, enum work work, int64_t time)
{
    if (survey && work != WORK_NONE)
        survey->times[work] = (int64_t)((uint64_t)survey->times[work] + (uint64_t)time);
}

void classify_statistics(struct rocprof *rocprof, size_t first, const char *path)
{
    struct slice file = slice_of(base_name(path));
    enum work work = any_pattern_matches("*marker_api_stats*|*marker_stats*|*roctx_stats*", file)
                         ? WORK_RANGES
                         : commonest_work(rocprof, first);
    bool is_unclear = false;
    if (work == WORK_KERNELS &&
        !any_pattern_matches("*kernel_stats*|*copy_stats*|*.stats.csv*", file)) {
        work = kernels_or_ranges(rocprof, first);
        is_unclear = work == WORK_NONE;
    }
    for (size_t i = first; i < rocprof->statistics.count; i++) {
        struct statistic *statistic = &rocprof->statistics.items[i];
        struct gpu_op op;
        if (work != WORK_KERNELS)
            statistic->work = work;
        else if (op_of_name(rocprof->profile, statistic->row.name, statistic->row.count, &op))
            statistic->work = op.kind == OP_KERNEL ? WORK_KERNELS : WORK_COPIES;
        else
            statistic->work = WORK_NONE;
        add_to_survey(rocprof->survey, is_unclear ? WORK_KERNELS : statistic->work,
                      statistic->row.time);
        add_to_survey(rocprof->survey, is_unclear ? WORK_RANGES : WORK_NONE, statistic->row.time);
        rocprof->unclear_statistics += is_unclear;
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
    /* A trace that lost whole rows looks complete, but has fewer kernels than its statistics. */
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
    notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, rocprof->unclear_statistics, UNCLEAR_STATISTICS);
    profile_prefer_timeline(profile);
    return NULL;
}
