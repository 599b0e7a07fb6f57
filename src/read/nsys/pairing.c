#include "read/nsys/pairing.h"

#include "base/files.h"
#include "base/pattern.h"
#include "read/nsys/converter.h"

#define COPIED_TOGETHER_SECONDS 2

bool read_origin_of(const char *path, struct export_origin *origin)
{
    struct database *database;
    *origin = (struct export_origin){.lacks_tables = true};
    gtl_error *error = database_open(path, &database);
    if (!error)
        error = read_export_origin(database, origin);
    bool is_whole = !error && !database_damage(database)->is_cut;
    database_close(database);
    gtl_error_destroy(error);
    return is_whole;
}

bool export_matches_report(struct arena *arena, const struct stat *export,
                           const struct export_origin *origin, const struct stat *report)
{
    /* mv and rsync keep a report's old date, but not the time at which its inode changed. */
    bool may_be_replaced = report->st_ctime > export->st_ctime + COPIED_TOGETHER_SECONDS;
    bool is_doubtful = may_be_replaced || origin->lacks_tables;
    return modified_ns(export) >= modified_ns(report) && !origin->lacks_times &&
           (!is_doubtful || !find_nsys(arena));
}

/* Steps over the words of a report's name, of which the first is known to be one. */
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

struct slice stem_of_stats(const char *path, const char **ending)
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
