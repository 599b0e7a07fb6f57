/* This file reads .nsys-rep and .qdrep files through nsys, and caches their exports by content. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/number.h"
#include "base/sort.h"
#include "base/source.h"
#include "read/nsys/converter.h"
#include "read/nsys/nsys.h"

#define DEFAULT_LIMIT_MB 4000
#define ABANDONED_AFTER_SECONDS ((time_t)24 * 3600)

/* Returns the folder of cached exports, made private as they hold environments; else NULL. */
static const char *open_cache(struct arena *arena)
{
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (!caches || caches[0] != '/')
        caches = home && *home ? arena_printf(arena, "%s/.cache", home) : NULL;
    const char *folder = caches ? arena_printf(arena, "%s/gputally", caches) : NULL;
    if (!folder)
        return NULL;
    mkdir(caches, 0700);
    mkdir(folder, 0700);
    struct stat status;
    bool is_ours = stat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
                   status.st_uid == geteuid() && access(folder, W_OK) == 0;
    return is_ours && (!(status.st_mode & 077) || chmod(folder, 0700) == 0) ? folder : NULL;
}

struct entry {
    const char *path;
    int64_t used;
    int64_t size;
};

static bool used_later(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct entry *)a)->used > ((const struct entry *)b)->used;
}

static int64_t size_limit(void)
{
    const char *megabytes = getenv("GPUTALLY_CACHE_MB");
    int64_t bytes = megabytes ? parse_scaled(slice_of(megabytes), 6) : UNKNOWN;
    return bytes >= 0 ? bytes : (int64_t)DEFAULT_LIMIT_MB * 1000000;
}

static bool is_export_name(const char *name)
{
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == 32 && same_string(name + digits, ".sqlite");
}

/* Removes the least recently used exports until the rest fit the limit. */
static void trim_cache(const char *folder)
{
    struct arena arena = {0};
    VEC(struct entry) entries = {0};
    DIR *listing = opendir(folder);
    for (const struct dirent *found; listing && (found = readdir(listing));) {
        struct stat status;
        const char *path = arena_printf(&arena, "%s/%s", folder, found->d_name);
        if (!path || lstat(path, &status) != 0)
            continue;
        if (starts_with(found->d_name, PRIVATE_FOLDER_PREFIX) &&
            time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS)
            remove_folder(path);
        else if (is_export_name(found->d_name) &&
                 !vec_push(&entries, (struct entry){path, modified_ns(&status), status.st_size}))
            break;
    }
    if (listing)
        closedir(listing);

    sort_vec(&entries, used_later, NULL);
    int64_t room = size_limit();
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.items[i].size <= room)
            room -= entries.items[i].size;
        else
            unlink(entries.items[i].path);
    }
    vec_free(&entries);
    arena_free(&arena);
}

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
