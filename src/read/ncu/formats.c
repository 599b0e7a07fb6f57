/* This file recognises Nsight Compute's reports and output, and tells which repeat each other. */
#include "base/sort.h"
#include "read/duplicates.h"
#include "read/ncu/ncu.h"

/* Printed durations keep at least three digits. */
#define MOST_ROUNDING 0.005
/* A file is compared with this many others, so that many runs with one pid take linear time. */
#define NEAR_FILES 64

extern const struct format ncu_report_format, ncu_format;

static bool is_report(const struct probe *probe)
{
    return probe->head.length >= sizeof "NVR" && !memcmp(probe->head.start, "NVR", sizeof "NVR");
}

static bool is_output(const struct probe *probe)
{
    /* The last two start the pages that have no metrics, which are refused with that reason. */
    if (has_csv_header(probe->text) || slice_find(probe->text, "\"Address\",\"Source\"") ||
        slice_starts_with(probe->text, "Launch Settings"))
        return true;
    struct lines lines = lines_of(probe->text);
    bool has_launch = false;
    bool has_message = false;
    bool has_stats = false;
    for (struct slice line; lines_next(&lines, &line); has_launch |= is_launch_line(line)) {
        if (has_launch && slice_find(line, "--- ---"))
            return true;
        has_message |= slice_starts_with(message_in(without_label(line)), "==PROF== ");
        has_stats |= profiler_of_header(line) == NSYS_STATS;
    }
    /* If ncu wrote a report, only its messages are here, and the tables of nsys are worth more. */
    return has_message && !has_stats;
}

/* What a launch did, besides its duration. Each figure is NaN if the file lacks it. */
struct traits {
    double figures[3];
};

/* What tells the launches of one run from those of another. */
struct timing {
    struct input_file *file;
    int64_t pid, launches, total;
    int64_t *times;        /* of each launch, or each row of a summary */
    struct traits *traits; /* likewise */
    size_t count;
    bool is_rounded;
};

static struct traits traits_of(const struct profile *profile, const struct gpu_op *op)
{
    int64_t compute = get_attribute(profile, op->attributes, ATTRIBUTE_COMPUTE_THROUGHPUT);
    int64_t memory = get_attribute(profile, op->attributes, ATTRIBUTE_MEMORY_THROUGHPUT);
    return (struct traits){{product_of(op_config(profile, op)->grid),
                            compute == UNKNOWN ? NAN : cell_to_real(compute),
                            memory == UNKNOWN ? NAN : cell_to_real(memory)}};
}

/* Percentages are printed with two decimals. */
static bool traits_differ(const struct traits *a, const struct traits *b)
{
    for (size_t i = 0; i < COUNT_OF(a->figures); i++)
        if (fabs(a->figures[i] - b->figures[i]) > 0.011)
            return true;
    return false;
}

/* `total` stays 0 without durations. A file that cannot be read says why when its turn comes. */
static gtl_error *read_timing(struct arena *arena, struct input_file *file, struct timing *timing)
{
    struct profile profile;
    struct read_request request = {file->path, .options = &(struct read_options){0},
                                   .parts = PART_OPS, .threads = 1};
    gtl_error *error = read_profile(file->format, &request, &profile);
    size_t count = error ? 0 : profile.ops.count;
    *timing = (struct timing){file,
                              count ? profile.processes.items[0].pid : UNKNOWN,
                              .times = arena_array(arena, int64_t, count),
                              .traits = arena_array(arena, struct traits, count),
                              .count = count,
                              .is_rounded = profile.notes.counts[NOTE_ROUNDED]};
    for (size_t i = 0; timing->times && timing->traits && i < count; i++) {
        timing->traits[i] = traits_of(&profile, &profile.ops.items[i]);
        timing->launches += op_count(&profile, i);
        timing->total += timing->times[i] = op_time(&profile, i);
    }
    /* ncu makes its passes within one run, so a file that has durations is a run of its own. */
    file->may_be_pass = !count || !op_time(&profile, 0);
    gtl_error_destroy(error);
    profile_free(&profile);
    CHECK_ALLOC(timing->times && timing->traits);
    return NULL;
}

/* A rounded duration has two decimals of the largest unit that fits it. */
static bool may_be_rounded_alike(int64_t a, int64_t b)
{
    int64_t unit = 1;
    while (unit <= max_i64(a, b) / 1000)
        unit *= 1000;
    return max_i64(a, b) - min_i64(a, b) <= unit / 200;
}

/* Containers give every run the same pid, and locked clocks nearly the same total. */
static bool have_same_launches(const struct timing *a, const struct timing *b)
{
    if (a->pid != b->pid || a->launches != b->launches)
        return false;
    /* A summary has only totals to compare with the launches. */
    if (a->count != b->count)
        return fabs((double)(a->total - b->total)) <= MOST_ROUNDING * (double)a->total;
    for (size_t i = 0; i < a->count; i++)
        if ((a->is_rounded || b->is_rounded ? !may_be_rounded_alike(a->times[i], b->times[i])
                                            : a->times[i] != b->times[i]) ||
            traits_differ(&a->traits[i], &b->traits[i]))
            return false;
    return true;
}

/* Of two files of one run, the fuller one is read. */
static bool is_fuller(const struct timing *a, const struct timing *b)
{
    if (a->file->format != b->file->format)
        return a->file->format == &ncu_report_format;
    if (a->count != b->count)
        return a->count > b->count;
    return a->is_rounded != b->is_rounded ? b->is_rounded
                                          : a->file->status.st_size > b->file->status.st_size;
}

static bool is_candidate(const struct input_file *file)
{
    return is_unpaired(file, &ncu_format) || is_unpaired(file, &ncu_report_format);
}

static gtl_error *mark_replayed(struct file_set *files)
{
    for (struct input_file *file = files->items; file < files->items + files->count; file++)
        file->is_replayed |= file->format == &ncu_format || file->format == &ncu_report_format;
    return NULL;
}

/* Finds the reports and pages of output that have the same launches. */
static gtl_error *pair_by_launches(struct file_set *files)
{
    TRY(mark_replayed(files));
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++)
        count += is_candidate(&files->items[i]);
    if (count < 2)
        return NULL;
    struct timing *timings = arena_array(&files->arena, struct timing, count);
    CHECK_ALLOC(timings);
    count = 0;
    for (size_t i = 0; i < files->count; i++)
        if (is_candidate(&files->items[i])) {
            TRY(read_timing(&files->arena, &files->items[i], &timings[count]));
            count += timings[count].total > 0;
        }
    CHECK_ALLOC(sort_by_member(timings, count, total) && sort_by_member(timings, count, launches) &&
                sort_by_member(timings, count, pid));
    for (size_t i = 0; i < count; i++)
        for (size_t k = i - min_size(i, NEAR_FILES); k < i && !timings[i].file->duplicate_of; k++) {
            if (timings[k].file->duplicate_of || !have_same_launches(&timings[i], &timings[k]))
                continue;
            if (is_fuller(&timings[i], &timings[k]))
                timings[k].file->duplicate_of = timings[i].file;
            else
                timings[i].file->duplicate_of = timings[k].file;
        }
    return NULL;
}

const struct format ncu_report_format = {"ncu_report",
                                         is_report,
                                         .read = read_ncu_report,
                                         .title = "Nsight Compute",
                                         .extensions = ".ncu-rep, .ncu-repz",
                                         .group = mark_replayed};

const struct format ncu_format = {"ncu",
                                  is_output,
                                  .read = read_ncu_output,
                                  .title = "Nsight Compute",
                                  .extensions = ".csv",
                                  .group = pair_by_launches};
