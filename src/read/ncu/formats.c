/* This file recognises Nsight Compute's reports and output, and tells which repeat each other. */
#include "read/duplicates.h"
#include "read/ncu/ncu.h"

/* Printed durations keep at least three digits. */
#define MOST_ROUNDING 0.005

extern const struct format ncu_report_format, ncu_format;

static bool is_report(const struct probe *probe)
{
    return probe->head.length >= sizeof "NVR" && !memcmp(probe->head.start, "NVR", sizeof "NVR");
}

static bool is_output(const struct probe *probe)
{
    /* The last two start the pages that have no metrics, which are refused with that reason. */
    if (slice_find(probe->text, "==PROF==") || has_csv_header(probe->text) ||
        slice_find(probe->text, "\"Address\",\"Source\"") ||
        slice_starts_with(probe->text, "Launch Settings"))
        return true;
    struct lines lines = lines_of(probe->text);
    bool has_launch = false;
    for (struct slice line; lines_next(&lines, &line); has_launch |= is_launch_line(line))
        if (has_launch && slice_find(line, "--- ---"))
            return true;
    return false;
}

static bool have_same_launches(const struct profile *a, const struct profile *b)
{
    int64_t counts[2] = {0};
    double times[2] = {0};
    const struct profile *both[] = {a, b};
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < both[side]->ops.count; i++) {
            counts[side] += op_count(both[side], i);
            times[side] += (double)op_time(both[side], i);
        }
    return counts[0] && counts[0] == counts[1] &&
           a->processes.items[0].pid == b->processes.items[0].pid &&
           fabs(times[0] - times[1]) <= MOST_ROUNDING * times[0];
}

/* A file that cannot be read is no duplicate, and gives its error when its turn comes. */
static bool was_printed_from(const struct input_file *output, const struct input_file *report)
{
    const struct input_file *files[] = {report, output};
    struct profile profiles[2];
    bool are_read = true;
    for (size_t i = 0; i < 2; i++) {
        struct read_request request = {files[i]->path, .options = &(struct read_options){0},
                                       .parts = PART_OPS, .threads = 1};
        gtl_error *error = read_profile(files[i]->format, &request, &profiles[i]);
        are_read &= !error;
        gtl_error_destroy(error);
    }
    bool is_same = are_read && have_same_launches(&profiles[0], &profiles[1]);
    profile_free(&profiles[0]);
    profile_free(&profiles[1]);
    return is_same;
}

/* Output that is named after a report beside it, and has the same launches, is a duplicate. */
static gtl_error *pair_output_with_reports(struct file_set *files)
{
    bool has_reports = find_any(files, &ncu_report_format);
    for (struct input_file *file = files->items; has_reports && file < files->items + files->count;
         file++)
        for (struct slice stem = slice_of(file->path);
             is_unpaired(file, &ncu_format) && shorten_stem(&stem);) {
            const struct input_file *report = find_file(files, stem, &ncu_report_format);
            if (report && was_printed_from(file, report))
                file->duplicate_of = report;
        }
    return NULL;
}

const struct format ncu_report_format = {"ncu_report",
                                         is_report,
                                         .read = read_ncu_report,
                                         .title = "Nsight Compute",
                                         .extensions = ".ncu-rep, .ncu-repz",
                                         .is_replayed = true};

const struct format ncu_format = {"ncu",
                                  is_output,
                                  .read = read_ncu_output,
                                  .title = "Nsight Compute",
                                  .extensions = ".csv",
                                  .group = pair_output_with_reports,
                                  .is_replayed = true};
