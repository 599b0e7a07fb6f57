#include "record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/slice.h"
#include "base/system.h"
#include "record/clock.h"
#include "record/file.h"
#include "record/job.h"
#include "record/name.h"

/*
 * A claim is a hidden symbolic link whose target is a number. Links are made whole or not at all,
 * also on network file systems, and need no free block.
 */
#define JOB_CLAIM ".job"
#define RUN_CLAIM ".run"

/* Claims `name` with `*value`. If it was claimed already, `*value` becomes the earlier value. */
static int settle_claim(const struct folder *folder, const char *name, uint64_t *value)
{
    char path[PATH_MAX];
    char text[24] = "";
    snprintf(path, sizeof path, "%s/%s", folder->path, name);
    snprintf(text, sizeof text, "%016llx", (unsigned long long)*value);
    if (symlink(text, path) != 0 && (errno != EEXIST || readlink(path, text, 16) < 0))
        return errno;
    *value = strtoull(text, NULL, 16);
    return 0;
}

static uint64_t process_key(int64_t pid, const struct process_status *status)
{
    return mix_words(mix_words((uint64_t)pid, this_host()), (uint64_t)status->start);
}

static bool is_own_or_ancestors(uint64_t key)
{
    struct process_status status;
    for (int64_t pid = getpid(); pid > 0 && read_process_status(pid, &status); pid = status.parent)
        if (process_key(pid, &status) == key)
            return true;
    return false;
}

static int make_folders(const char *path)
{
    char parent[PATH_MAX];
    if (snprintf(parent, sizeof parent, "%s", path) >= (int)sizeof parent)
        return ENAMETOOLONG;
    for (size_t i = 1; parent[0] && parent[i]; i++) {
        if (parent[i] != '/' || !parent[i + strspn(parent + i, "/")])
            continue;
        parent[i] = '\0';
        mkdir(parent, 0777);
        parent[i] = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : errno;
}

static int check_unused(const struct folder *folder)
{
    DIR *listing = opendir(folder->path);
    if (!listing)
        return errno;
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(listing));)
        is_empty = same_string(entry->d_name, ".") || same_string(entry->d_name, "..");
    /* Ranks claim the folder before they write, so files without a claim are someone else's. */
    bool is_claimed =
        fstatat(dirfd(listing), JOB_CLAIM, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
    closedir(listing);
    return is_empty || is_claimed ? 0 : EEXIST;
}

static int settle_claims(struct folder *folder)
{
    struct job job = this_job();
    struct process_status status = {0};
    read_process_status(getpid(), &status);
    uint64_t own = process_key(getpid(), &status);
    uint64_t wanted = job.rank == UNKNOWN ? own : job.key;
    uint64_t holder = wanted;
    int fault = settle_claim(folder, JOB_CLAIM, &holder);
    if (fault || (holder != wanted && !is_own_or_ancestors(holder)))
        return fault ? fault : EEXIST;
    /* A later job may get the same key, so each rank also claims its own number. */
    if (job.rank != UNKNOWN && holder == wanted) {
        char name[32];
        snprintf(name, sizeof name, ".rank%lld", (long long)job.rank);
        holder = own;
        fault = settle_claim(folder, name, &holder);
        if (fault || (holder != own && !is_own_or_ancestors(holder)))
            return fault ? fault : EEXIST;
    }
    folder->owner = holder == own ? getpid() : 0;
    folder->run = mix_words(own, (uint64_t)read_clock(CLOCK_REALTIME));
    return settle_claim(folder, RUN_CLAIM, &folder->run);
}

static int set_path(struct folder *folder, const char *path)
{
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return errno;
    if (strlen(resolved) >= sizeof folder->path)
        return ENAMETOOLONG;
    *folder = (struct folder){.host = this_host()};
    memcpy(folder->path, resolved, strlen(resolved) + 1);
    return 0;
}

int folder_claim(struct folder *folder, const char *path)
{
    int fault = make_folders(path);
    if (!fault)
        fault = set_path(folder, path);
    if (!fault)
        fault = check_unused(folder);
    if (!fault)
        fault = settle_claims(folder);
    if (!fault)
        chmod(folder->path, 0700);
    return fault;
}

bool folder_inherit(struct folder *folder)
{
    const char *path = variable(OUTPUT_VARIABLE);
    const char *run = variable(RUN_VARIABLE);
    if (!path || !run)
        return false;
    /* On another host, a folder on a local disk is not there yet. */
    if (make_folders(path) || set_path(folder, path))
        return false;
    char *pid = NULL;
    const char *launcher = variable(LAUNCHER_VARIABLE);
    if (launcher && strtoull(launcher, &pid, 16) == folder->host)
        folder->launcher = strtoll(pid, NULL, 10);
    uint64_t wanted = folder->run = strtoull(run, NULL, 16);
    return !settle_claim(folder, RUN_CLAIM, &folder->run) && folder->run == wanted;
}

bool folder_awaits_ending(const struct folder *folder)
{
    return folder->launcher || folder->owner == getpid();
}

const char *folder_fault(int fault)
{
    return fault == EEXIST ? "it holds another run or other files" : strerror(fault);
}

void folder_notices_path(const struct folder *folder, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/.host-%08x", folder->path, (uint32_t)folder->host);
}

bool folder_post(const struct folder *folder, const struct notice *notice)
{
    char path[PATH_MAX];
    struct stat status;
    folder_notices_path(folder, path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (fstat(fd, &status) == 0 && may_grow_to((uint64_t)status.st_size + RECORDING_PAGE))
        (void)!write(fd, notice, sizeof *notice);
    close(fd);
    return true;
}

bool folder_post_root(const struct folder *folder, int64_t pid)
{
    struct process_status status;
    return read_process_status(pid, &status) &&
           folder_post(folder, &(struct notice){pid, status.start, {0}});
}
