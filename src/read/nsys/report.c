/* This file reads .nsys-rep and .qdrep files through nsys, and caches their exports by content. */
#include <fcntl.h>

#include "base/files.h"
#include "base/source.h"
#include "read/nsys/converter.h"
#include "read/nsys/nsys.h"

static gtl_error *digest_report(const char *path, uint64_t digest[2])
{
    struct source *source;
    struct text chunk = {0};
    gtl_error *error;
    TRY(source_open(path, &source));
    /* The list of tables is hashed too, so that changing it invalidates the cache. */
    for (uint64_t i = 0; i < 2; i++)
        digest[i] = hash_bytes(slice_of(EXPORTED_TABLES), i);
    do {
        text_truncate(&chunk, 0);
        error = source_read(source, &chunk, 256 * KIB);
        for (size_t i = 0; i < 2; i++)
            digest[i] = hash_bytes(text_slice(&chunk), digest[i]);
    } while (!error && chunk.length);
    text_free(&chunk);
    source_close(source);
    return error;
}

static gtl_error *read_export_at(const char *path, struct read_request request,
                                 struct profile *profile)
{
    request.path = path;
    /* Progress counts bytes of the report, so those of its export must not be reported. */
    request.advance = NULL;
    return read_nsys_export(&request, profile);
}

/* An entry that is damaged, or that another process removes meanwhile, counts as a miss. */
static bool read_cached(const char *entry, const struct read_request *request,
                        struct profile *profile)
{
    if (utimensat(AT_FDCWD, entry, NULL, 0) != 0)
        return false;
    gtl_error *error = read_export_at(entry, *request, profile);
    if (!error && !profile->notes.counts[NOTE_CUT] && !profile->notes.counts[NOTE_DAMAGED_PAGE])
        return true;
    gtl_error_destroy(error);
    profile_free(profile);
    profile_init(profile);
    return false;
}

static gtl_error *convert_and_read(const struct read_request *request, struct profile *profile,
                                   struct arena *arena, const char **work_folder)
{
    uint64_t before[2];
    uint64_t after[2];
    TRY(digest_report(request->path, before));
    const char *cache = open_cache(arena);
    const char *entry = arena_printf(arena, "%s/%016llx%016llx.sqlite", cache ? cache : "",
                                     (unsigned long long)before[0], (unsigned long long)before[1]);
    CHECK_ALLOC(entry);
    if (cache && read_cached(entry, request, profile)) {
        trim_cache(cache);
        return NULL;
    }

    const char *exported = NULL;
    TRY(make_private_folder(arena, cache ? cache : temporary_root(), work_folder));
    TRY(export_report(arena, request->path, *work_folder, &exported));
    TRY(digest_report(request->path, after));
    if (memcmp(before, after, sizeof before) != 0)
        return error_failed("the report changed while it was being exported");
    TRY(read_export_at(exported, *request, profile));
    if (cache && rename(exported, entry) == 0)
        trim_cache(cache);
    return NULL;
}

static gtl_error *read_report(const struct read_request *request, struct profile *profile)
{
    struct arena arena = {0};
    const char *work_folder = NULL;
    gtl_error *error = convert_and_read(request, profile, &arena, &work_folder);
    if (work_folder)
        remove_folder(work_folder);
    arena_free(&arena);
    return error;
}

static bool is_report(const struct probe *probe)
{
    return !probe->is_gzip && slice_starts_with(probe->head, "NVIDIA Tegra Profiler Report");
}

const struct format nsys_report_format = {"nsys_report",
                                          is_report,
                                          .read = read_report,
                                          .title = "Nsight Systems",
                                          .extensions = ".nsys-rep, .qdrep",
                                          .find_substitute = export_beside,
                                          .is_converted = true};
