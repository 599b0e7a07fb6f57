#include "record/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.h"
#include "record/clock.h"
#include "record/job.h"
#include "record/warn.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

bool may_grow_to(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

/* It writes the zeros first. On a full disk that fails, while a store to the page would kill. */
static void *map_zeros(int fd, uint64_t offset, size_t size)
{
    static char zeros[256 * KIB];
    if (!may_grow_to(offset + size)) {
        errno = EFBIG;
        return NULL;
    }
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(fd, zeros, min_size(size - done, sizeof zeros), (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return NULL;
        done += written > 0 ? (size_t)written : 0;
    }
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (mapping == MAP_FAILED)
        return NULL;
    if (madvise(mapping, size, MADV_POPULATE_WRITE) == 0 || errno != EFAULT)
        return mapping;
    munmap(mapping, size);
    errno = ENOSPC;
    return NULL;
}

/* A process that calls exec, or starts to record again, takes a further file. */
static int open_new(struct record_file *file, const struct folder *folder,
                    const struct file_header *header)
{
    char stem[32] = "process";
    if (header->role == ROLE_OF_SAMPLER)
        snprintf(stem, sizeof stem, "samples");
    else if (header->rank != UNKNOWN)
        snprintf(stem, sizeof stem, "rank%lld", (long long)header->rank);
    for (unsigned number = 1;; number++) {
        char suffix[16] = "";
        if (number > 1)
            snprintf(suffix, sizeof suffix, "-%u", number);
        snprintf(file->path, sizeof file->path, "%s/%s-%08x-%lld%s.gtl", folder->path, stem,
                 (uint32_t)header->host, (long long)header->pid, suffix);
        int fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

bool is_named_for_host(const struct folder *folder, const char *name)
{
    char host[16];
    snprintf(host, sizeof host, "-%08x-", (uint32_t)folder->host);
    return strstr(name, host);
}

static struct file_header make_header(const struct folder *folder, enum file_role role)
{
    struct job job = this_job();
    struct process_status status = {0};
    read_process_status(getpid(), &status);
    struct file_header header = {
        .version = RECORDING_VERSION,
        .role = role,
        .run = folder->run,
        .host = folder->host,
        .pid = getpid(),
        .process_start = status.start,
        .rank = job.rank,
        .world_size = job.world_size,
        .started = monotonic_now(),
        .launcher = role == ROLE_OF_PROCESS ? (int32_t)folder->launcher : 0,
        .is_awaited = role == ROLE_OF_PROCESS && folder_awaits_ending(folder),
        .is_worker = is_worker_process(),
    };
    memcpy(header.magic, RECORDING_MAGIC, sizeof header.magic);
    header.origin = read_clock(CLOCK_REALTIME) - monotonic_now();
    return header;
}

struct record_file *record_file_create(const struct folder *folder, enum file_role role)
{
    struct file_header header = make_header(folder, role);
    struct record_file *file = calloc(1, sizeof *file);
    int fd = file ? open_new(file, folder, &header) : -1;
    if (fd >= 0 && fstat(fd, &file->status) == 0) {
        header.size = file->reserved = file->granule = (uint64_t)sysconf(_SC_PAGESIZE);
        file->cap = (uint64_t)number_in_variable(SIZE_VARIABLE, 1, DEFAULT_SIZE_CAP);
        file->header = map_zeros(fd, 0, file->granule);
    }
    int fault = errno;
    if (fd >= 0)
        close(fd);
    if (!file || !file->header) {
        if (!lacks_descriptors(fault))
            warn("process %d is not recorded: cannot write in %s: %s", getpid(), folder->path,
                 strerror(fault));
        free(file);
        errno = fault;
        return NULL;
    }
    *file->header = header;
    return record_file_hold(file);
}

struct record_file *record_file_hold(struct record_file *file)
{
    __atomic_add_fetch(&file->holders, 1, __ATOMIC_RELAXED);
    return file;
}

void record_file_release(struct record_file *file)
{
    if (!file || __atomic_sub_fetch(&file->holders, 1, __ATOMIC_ACQ_REL))
        return;
    munmap(file->header, file->granule);
    free(file);
}

static void stop_file(struct record_file *file, int fault)
{
    if (!__atomic_compare_exchange_n(&file->header->stopped, &(int64_t){0}, monotonic_now(), false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return;
    STORE(file->header->stop_errno, fault);
    /* The launcher reports it, unless the file is gone. */
    if (!variable(RUN_VARIABLE) || fault == ENOENT)
        warn("recording to %s has stopped: %s", file->path,
             fault == EFBIG ? "it reached its size cap" : strerror(fault));
}

/* Returns NULL with errno. `*end` is where the part ends in the file. */
static void *map_part(struct record_file *file, size_t size, uint64_t *end)
{
    struct stat status;
    int fd = open(file->path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    *end = __atomic_add_fetch(&file->reserved, size, __ATOMIC_RELAXED);
    bool is_ours = fstat(fd, &status) == 0 && status.st_ino == file->status.st_ino;
    errno = is_ours ? EFBIG : ENOENT;
    void *mapping = is_ours && *end <= file->cap ? map_zeros(fd, *end - size, size) : NULL;
    int fault = errno;
    close(fd);
    errno = fault;
    return mapping;
}

void *record_file_extend(struct record_file *file, size_t size)
{
    uint64_t end = 0;
    if (LOAD(file->header->stopped))
        return NULL;
    void *mapping = map_part(file, size, &end);
    if (!mapping && !lacks_descriptors(errno))
        stop_file(file, errno);
    if (!mapping)
        return NULL;
    for (uint64_t known = LOAD(file->header->size);
         known < end && !__atomic_compare_exchange_n(&file->header->size, &known, end, true,
                                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
        ;
    return mapping;
}
