/* This file manages the folder in which the exports of reports are cached. */
#include "read/nsys/nsys.h"

#include <dirent.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/number.h"
#include "base/sort.h"

#define DEFAULT_LIMIT_MB 4000
#define ABANDONED_AFTER_SECONDS ((time_t)24 * 3600)

const char *open_cache(struct arena *arena)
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

void trim_cache(const char *folder)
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
