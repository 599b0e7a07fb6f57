/* This file works out which reports, exports and CSV files come from the same capture. */
#include "read/nsys/nsys.h"

#include "base/files.h"
#include "base/pattern.h"
#include "read/nsys/converter.h"

/* False if the file is not a whole, readable export. */
static bool read_origin_of(const char *path, struct export_origin *origin)
{
    struct database *database;
    *origin = (struct export_origin){0};
    gtl_error *error = database_open(path, &database);
    if (!error)
        error = read_export_origin(database, origin);
    bool is_whole = !error && !database_damage(database)->is_cut;
    database_close(database);
    gtl_error_destroy(error);
    return is_whole;
}

/* Returns the end of the name of an `nsys stats` report that starts at `at`. */
static const char *end_of_report_name(const char *at)
{
    static const char words[] = "gpu|api|kern|mem|time|size|gb|sum|trace|exec|pushpop|startend|"
                                "proj|base|mangled|nvtx|name";
    for (at += strspn(at, "abcdefghijklmnopqrstuvwxyz"); *at && strchr("_:-", *at);) {
        struct slice word = {at + 1, strcspn(at + 1, "_:-. ")};
        if (!any_pattern_matches(words, word))
            break;
        at = slice_end(word);
    }
    return at;
}

/*
 * Returns the part of a CSV's path before its report's name, as "run" in run_cuda_api_sum.csv;
 * empty if it names no report. `ending` is what follows the name, and may distinguish captures too.
 */
static struct slice stem_of_stats(const char *path, const char **ending)
{
    static const char *const reports[] = {"cuda_gpu_", "cuda_api_", "cuda_kern_", "nvtx",
                                          "gputrace",  "gpukern",   "gpumem",     "gpusum",
                                          "cudaapi",   "apigpusum", "osrt"};
    struct slice name = slice_of(base_name(path));
    const char *start = NULL;
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        for (const char *at = name.start;
             (at = slice_find(slice_between(at, slice_end(name)), reports[i])); at++)
            if ((at == name.start || strchr("_.-", at[-1])) && (!start || at > start))
                start = at;
    *ending = start ? end_of_report_name(start) : "";
    return start ? slice_between(path, start - (start > name.start)) : slice_of("");
}

/*
 * Without their report, exports with the same report name and start time are one capture. Those of
 * equal size are copies, which run/repeats.c deals with.
 */
static gtl_error *pair_exports(struct file_set *files, struct input_file *export,
                               const struct export_origin *origin)
{
    struct input_file *first;
    if (!origin->report[0] || !origin->identity.start || origin->lacks_times)
        return NULL;
    TRY(claim_key(
        files,
        arena_printf(&files->arena, "%lld %s", (long long)origin->identity.start, origin->report),
        export, &first));
    if (first->status.st_size != export->status.st_size)
        export->duplicate_of = first;
    return NULL;
}

struct known_report {
    struct input_file *file;
    struct capture_identity identity;
    bool is_identified;
};

/* Compares the starts if both files state one, else the ends, else the threads, else the names. */
static bool is_export_of(struct file_set *files, const struct input_file *export,
                         const struct export_origin *origin, const struct known_report *report)
{
    const struct capture_identity *ours = &origin->identity;
    const struct capture_identity *theirs = &report->identity;
    if (ours->start && theirs->start)
        return ours->start == theirs->start;
    if (ours->stop && theirs->stop)
        return ours->stop == theirs->stop && (!ours->threads || ours->threads == theirs->threads);
    if (ours->threads && theirs->threads)
        return ours->threads == theirs->threads;
    /* If nothing can read the report, the export must be read. */
    if (!report->is_identified && !find_nsys(&files->arena))
        return false;
    return slices_equal(without_extension(export->path), without_extension(report->file->path)) ||
           (slices_equal(folder_of(export->path), folder_of(report->file->path)) &&
            same_string(base_name(origin->report), base_name(report->file->path)));
}

/* The report holds more, so it is read unless the user named only the export or it is damaged. */
static gtl_error *pair_export(struct file_set *files, struct input_file *export,
                              const struct known_report *reports, size_t count)
{
    struct export_origin origin;
    bool is_whole = read_origin_of(export->path, &origin);
    for (const struct known_report *report = reports; report < reports + count; report++) {
        if (!is_export_of(files, export, &origin, report))
            continue;
        if (!report->file->is_named && !report->file->duplicate_of &&
            (export->is_named ||
             (is_whole && !origin.lacks_times && !is_decodable(report->file->path))))
            report->file->duplicate_of = export;
        else
            export->duplicate_of = report->file;
        return NULL;
    }
    return is_whole ? pair_exports(files, export, &origin) : NULL;
}

gtl_error *pair_exports_with_reports(struct file_set *files)
{
    struct known_report *reports = arena_array(&files->arena, struct known_report, files->count);
    size_t count = 0;
    CHECK_ALLOC(reports);
    for (struct input_file *file = files->items; file < files->items + files->count; file++)
        if (is_unpaired(file, &nsys_report_format)) {
            reports[count].file = file;
            reports[count].is_identified = identify_report(file->path, &reports[count].identity);
            count++;
        }
    for (size_t i = 0; i < files->count; i++)
        if (is_unpaired(&files->items[i], &nsys_export_format))
            TRY(pair_export(files, &files->items[i], reports, count));
    return NULL;
}

/* The keys "first" and "second" of a folder are held by its first two captures. */
static const char *folder_key(struct file_set *files, const char *place,
                              const struct input_file *file)
{
    return arena_printf(&files->arena, "%s %.*s", place, SLICE_ARGS(folder_of(file->path)));
}

static const struct input_file *capture_in_folder(struct file_set *files, const char *place,
                                                  const struct input_file *file)
{
    const char *key = folder_key(files, place, file);
    size_t id = key ? pool_find(&files->keys, slice_of(key)) : 0;
    return id ? files->holders.items[id - 1] : NULL;
}

static gtl_error *pair_one_stats(struct file_set *files, struct input_file *stats)
{
    const char *ending;
    struct slice stem = stem_of_stats(stats->path, &ending);
    const struct input_file *first = capture_in_folder(files, "first", stats);
    for (struct slice name = slice_of(stats->path);
         first && !stats->duplicate_of && shorten_stem(&name);)
        if (!(stats->duplicate_of = find_file(files, name, &nsys_report_format)))
            stats->duplicate_of = find_file(files, name, &nsys_export_format);
    /* A CSV whose name points to no capture belongs to the folder's only capture, if any. */
    if (!stats->duplicate_of && !stats->is_named && stem.length <= folder_of(stats->path).length &&
        *ending != '_' && !capture_in_folder(files, "second", stats))
        stats->duplicate_of = first;
    if (stats->duplicate_of || !stem.length)
        return NULL;
    struct input_file *leader;
    TRY(claim_key(files, arena_printf(&files->arena, "stats %.*s/%s", SLICE_ARGS(stem), ending),
                  stats, &leader));
    stats->is_companion = leader != stats;
    while (stats->is_companion && leader->next_companion)
        leader = leader->next_companion;
    if (stats->is_companion)
        leader->next_companion = stats;
    return NULL;
}

gtl_error *pair_stats(struct file_set *files)
{
    for (struct input_file *file = files->items, *first; file < files->items + files->count;
         file++) {
        if (!is_unpaired(file, &nsys_export_format) && !is_unpaired(file, &nsys_report_format))
            continue;
        TRY(claim_key(files, folder_key(files, "first", file), file, &first));
        if (first != file)
            TRY(claim_key(files, folder_key(files, "second", file), file, &first));
    }
    for (size_t i = 0; i < files->count; i++)
        if (is_unpaired(&files->items[i], &nsys_stats_format))
            TRY(pair_one_stats(files, &files->items[i]));
    return NULL;
}
