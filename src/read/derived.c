#include "read/derived.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/source.h"
#include "read/nsys/converter.h"
#include "read/nsys/export.h"

struct search {
    struct input_file *files;
    size_t count;
    struct arena arena;
};

static int compare_path(const void *path, const void *file)
{
    return strverscmp(path, ((const struct input_file *)file)->path);
}

/* The file called `stem` plus `suffix`, if it has the given format. */
static struct input_file *find_file(struct search *search, struct slice stem, const char *suffix,
                                    const struct format *format)
{
    const char *path = arena_printf(&search->arena, "%.*s%s", SLICE_ARGS(stem), suffix);
    struct input_file *file =
        path ? bsearch(path, search->files, search->count, sizeof *file, compare_path) : NULL;
    return file && file->format == format ? file : NULL;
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
    bool same = heads[0].length && heads[0].length == heads[1].length &&
                memcmp(heads[0].bytes, heads[1].bytes, heads[0].length) == 0;
    text_free(&heads[0]);
    text_free(&heads[1]);
    return same;
}

/* False if the file is not a readable export. */
static bool origin_of(const char *path, struct export_origin *origin)
{
    struct database *database;
    gtl_error *error = database_open(path, &database);
    if (!error)
        error = read_export_origin(database, origin);
    bool is_whole = !error && !database_damage(database)->is_cut;
    database_close(database);
    gtl_error_destroy(error);
    return is_whole;
}

/* An export that may lack tables stands in only where no better one can be made. */
static bool can_stand_in(struct arena *arena, const struct stat *export,
                         const struct export_origin *origin, const struct input_file *report)
{
    return modified_ns(export) >= modified_ns(&report->status) && !origin->lacks_times &&
           (!origin->lacks_tables || !find_nsys(arena));
}

static void pair_with_report(struct search *search, struct input_file *export)
{
    struct export_origin origin = {0};
    bool is_whole = origin_of(export->path, &origin);
    struct slice stem = without_extension(export->path);
    struct slice folder = slice_between(export->path, base_name(export->path));
    struct input_file *report = find_file(search, stem, ".nsys-rep", &nsys_report_format);
    if (!report)
        report = find_file(search, stem, ".qdrep", &nsys_report_format);
    if (!report)
        report = find_file(search, folder, base_name(origin.report), &nsys_report_format);
    if (!report)
        return;
    if (is_whole && !report->stand_in &&
        can_stand_in(&search->arena, &export->status, &origin, report))
        report->stand_in = export;
    else
        export->stand_in = report;
}

void find_stand_ins(struct input_file *files, size_t count)
{
    struct search search = {files, count, {0}};
    bool has_reports = false;
    for (size_t i = 0; i < count; i++)
        has_reports |= files[i].format == &nsys_report_format;
    for (struct input_file *file = files; file < files + count; file++) {
        if (!file->format)
            continue;
        struct input_file *packed = find_file(&search, slice_of(file->path), ".gz", file->format);
        if (packed && is_packed_copy(packed, file))
            packed->stand_in = file;
        if (has_reports && file->format == &nsys_export_format)
            pair_with_report(&search, file);
    }
    for (struct input_file *file = files; file < files + count; file++)
        while (file->stand_in && file->stand_in->stand_in)
            file->stand_in = file->stand_in->stand_in;
    arena_free(&search.arena);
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
                origin_of(path, &origin) &&
                same_string(base_name(origin.report), base_name(report->path)) &&
                can_stand_in(arena, &status, &origin, report);
    return fits ? path : NULL;
}
