#include "read/duplicates.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/source.h"
#include "read/nsys/pairing.h"
#include "read/recording/grouping.h"

struct search {
    struct input_file *files;
    size_t count;
    struct arena arena;
    /* Each key stands for the first file that had it. */
    struct pool keys;
    VEC(struct input_file *) holders;
};

/* Gives the file that holds a key, which is `file` if none did. */
static gtl_error *claim(struct search *search, const char *key, struct input_file *file,
                        struct input_file **holder)
{
    size_t id = pool_add_string(&search->keys, key);
    CHECK_ALLOC(id && (id <= search->holders.count || vec_push(&search->holders, file)));
    *holder = search->holders.items[id - 1];
    return NULL;
}

static int compare_path(const void *path, const void *file)
{
    return strverscmp(path, ((const struct input_file *)file)->path);
}

/* The file called `stem` plus one of `suffixes`, which `|` separates, if it has the given format.
 */
static struct input_file *find_file(struct search *search, struct slice stem, const char *suffixes,
                                    const struct format *format)
{
    struct slice suffix;
    for (struct slice rest = slice_of(suffixes); slice_split(&rest, '|', &suffix);) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%.*s", SLICE_ARGS(stem), SLICE_ARGS(suffix));
        struct input_file *file =
            bsearch(path, search->files, search->count, sizeof *file, compare_path);
        if (file && file->format == format)
            return file;
    }
    return NULL;
}

static struct slice without_extension(const char *path)
{
    const char *dot = strrchr(base_name(path), '.');
    return dot ? slice_between(path, dot) : slice_of(path);
}

/* As `gunzip --keep` leaves them: the same start, and the length in the gzip trailer. */
static bool is_packed_copy(const struct input_file *packed, const struct input_file *plain)
{
    uint8_t trailer[4] = {0};
    int fd = open(packed->path, O_RDONLY | O_CLOEXEC);
    bool has_trailer = fd >= 0 && pread(fd, trailer, 4, packed->status.st_size - 4) == 4;
    if (fd >= 0)
        close(fd);
    uint32_t length = 0;
    for (int i = 4; i--;)
        length = length << 8 | trailer[i];
    if (!has_trailer || length != (uint32_t)plain->status.st_size)
        return false;
    struct text heads[2] = {{0}, {0}};
    gtl_error_destroy(read_file_start(packed->path, PROBE_SIZE, &heads[0]));
    gtl_error_destroy(read_file_start(plain->path, PROBE_SIZE, &heads[1]));
    bool same = heads[0].length && slices_equal(text_slice(&heads[0]), text_slice(&heads[1]));
    text_free(&heads[0]);
    text_free(&heads[1]);
    return same;
}

static gtl_error *pair_packed_copy(struct search *search, struct input_file *packed)
{
    struct slice path = slice_of(packed->path);
    const struct input_file *plain =
        slice_ends_with(path, ".gz")
            ? find_file(search, without_extension(packed->path), "", packed->format)
            : NULL;
    if (plain && is_packed_copy(packed, plain))
        packed->duplicate_of = plain;
    return NULL;
}

/* A link such as "latest" to another of the inputs. */
static gtl_error *pair_link(struct search *search, struct input_file *link)
{
    char *target = link->is_link ? realpath(link->path, NULL) : NULL;
    if (target)
        link->duplicate_of = find_file(search, slice_of(target), "", link->format);
    free(target);
    return NULL;
}

/* Without their report, exports are known as one capture's by its name and start. Equal copies are
 * kept. */
static gtl_error *pair_exports(struct search *search, struct input_file *export,
                               const struct export_origin *origin)
{
    struct input_file *first;
    if (!origin->report[0] || !origin->session_start || origin->lacks_times)
        return NULL;
    TRY(claim(
        search,
        arena_printf(&search->arena, "%lld %s", (long long)origin->session_start, origin->report),
        export, &first));
    if (first->status.st_size != export->status.st_size)
        export->duplicate_of = first;
    return NULL;
}

static gtl_error *pair_export(struct search *search, struct input_file *export)
{
    struct export_origin origin;
    if (export->format != &nsys_export_format)
        return NULL;
    bool is_whole = read_origin_of(export->path, &origin);
    struct input_file *report =
        find_file(search, without_extension(export->path), ".nsys-rep|.qdrep", &nsys_report_format);
    if (!report)
        report = find_file(search, folder_of(export->path), base_name(origin.report),
                           &nsys_report_format);
    if (!report)
        return is_whole ? pair_exports(search, export, &origin) : NULL;
    if (is_whole && !report->duplicate_of &&
        export_matches_report(&search->arena, &export->status, &origin, &report->status))
        report->duplicate_of = export;
    else
        export->duplicate_of = report;
    return NULL;
}

static bool is_capture(const struct input_file *file)
{
    return !file->duplicate_of &&
           (file->format == &nsys_export_format || file->format == &nsys_report_format ||
            file->format == &nvprof_database_format);
}

static const char *folder_key(struct search *search, const char *kind,
                              const struct input_file *file)
{
    bool is_nvprof =
        file->format == &nvprof_database_format || file->format == &nvprof_output_format;
    return arena_printf(&search->arena, "%s %d %.*s", kind, is_nvprof,
                        SLICE_ARGS(folder_of(file->path)));
}

static gtl_error *count_capture(struct search *search, struct input_file *file)
{
    struct input_file *first;
    if (!is_capture(file))
        return NULL;
    TRY(claim(search, folder_key(search, "first", file), file, &first));
    return first == file ? NULL : claim(search, folder_key(search, "second", file), file, &first);
}

/* A capture whose name, without its extension, starts the text's own and is followed by a mark. */
static const struct input_file *capture_named_in(struct search *search,
                                                 const struct input_file *text)
{
    const char *name = base_name(text->path);
    for (const char *end = name + strlen(name); end > name; end--) {
        struct slice stem = slice_between(text->path, end);
        const struct input_file *capture = NULL;
        if (*end != '.' && *end != '_' && *end != '-')
            continue;
        if (text->format == &nvprof_output_format)
            capture = find_file(search, stem, ".nvvp|.nvprof|.prof", &nvprof_database_format);
        else if (!(capture = find_file(search, stem, ".nsys-rep|.qdrep", &nsys_report_format)))
            capture = find_file(search, stem, ".sqlite", &nsys_export_format);
        if (capture)
            return capture;
    }
    return NULL;
}

/* Text that a profiler printed from a capture beside it. */
static gtl_error *pair_printout(struct search *search, struct input_file *text)
{
    bool is_stats = text->format == &nsys_stats_format;
    if (!is_stats && text->format != &nvprof_output_format)
        return NULL;
    const char *ending = "";
    struct slice stem = is_stats ? stem_of_stats(text->path, &ending) : slice_of("");
    size_t first = search->holders.count
                       ? pool_find(&search->keys, slice_of(folder_key(search, "first", text)))
                       : 0;
    if (first) {
        text->duplicate_of = capture_named_in(search, text);
        /* Stats whose name points to no other capture are of the folder's only one. */
        if (!text->duplicate_of && is_stats && !text->is_named &&
            stem.length <= folder_of(text->path).length && *ending != '_' &&
            !pool_find(&search->keys, slice_of(folder_key(search, "second", text))))
            text->duplicate_of = search->holders.items[first - 1];
    }
    if (text->duplicate_of || !stem.length)
        return NULL;
    struct input_file *leader;
    TRY(claim(search, arena_printf(&search->arena, "stats %.*s/%s", SLICE_ARGS(stem), ending), text,
              &leader));
    text->is_companion = leader != text;
    while (text->is_companion && leader->next_companion)
        leader = leader->next_companion;
    if (text->is_companion)
        leader->next_companion = text;
    return NULL;
}

gtl_error *find_duplicates(struct input_file *files, size_t count)
{
    static gtl_error *(*const steps[])(struct search *, struct input_file *) = {
        pair_link, pair_packed_copy, pair_export, count_capture, pair_printout};
    struct search search = {.files = files, .count = count};
    gtl_error *error = NULL;
    for (size_t step = 0; count > 1 && step < COUNT_OF(steps); step++)
        for (struct input_file *file = files; !error && file < files + count; file++)
            if (file->format && !file->duplicate_of)
                error = steps[step](&search, file);
    for (struct input_file *file = files; file < files + count; file++)
        while (file->duplicate_of && file->duplicate_of->duplicate_of)
            file->duplicate_of = file->duplicate_of->duplicate_of;
    arena_free(&search.arena);
    pool_free(&search.keys);
    vec_free(&search.holders);
    return error ? error : group_recordings(files, count);
}

const char *export_beside(struct arena *arena, const struct input_file *report)
{
    if (report->format != &nsys_report_format)
        return NULL;
    const char *path =
        arena_printf(arena, "%.*s.sqlite", SLICE_ARGS(without_extension(report->path)));
    struct stat status;
    struct export_origin origin;
    /* Nobody named this file, so it must itself name the report. */
    bool fits = path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                read_origin_of(path, &origin) &&
                same_string(base_name(origin.report), base_name(report->path)) &&
                export_matches_report(arena, &status, &origin, &report->status);
    return fits ? path : NULL;
}
