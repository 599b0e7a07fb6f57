/* This file tells the recording how the command ended, so that a failed run cannot pass as good. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/record/launcher.h"
#include "record/file.h"

#define WRITE_MEMBER(fd, header, member)                                                          \
    (pwrite(fd, &(header).member, sizeof(header).member, offsetof(struct file_header, member)) == \
     sizeof(header).member)

/* Returns false for a file that is not of one of our processes. */
static bool mark_file(const struct folder *folder, int folder_fd, const char *name, int32_t status)
{
    struct file_header header;
    int fd = openat(folder_fd, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_ours = pread(fd, &header, sizeof header, 0) == sizeof header &&
                   header.run == folder->run && header.host == folder->host &&
                   header.launcher == getpid();
    header.command_status = status;
    header.is_awaited = false;
    /* A process that outlives the command still writes the other members. */
    is_ours =
        is_ours && WRITE_MEMBER(fd, header, command_status) && WRITE_MEMBER(fd, header, is_awaited);
    close(fd);
    return is_ours;
}

void record_outcome(const struct folder *folder, int wait_status)
{
    int32_t status = WIFSIGNALED(wait_status) ? -WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    bool is_recorded = false;
    DIR *listing = opendir(folder->path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (is_named_for_host(folder, entry->d_name))
            is_recorded |= mark_file(folder, dirfd(listing), entry->d_name, status);
    if (listing)
        closedir(listing);
    /* A command or a rank can fail before it has recorded anything. */
    struct record_file *file =
        status && !is_recorded ? record_file_create(folder, ROLE_OF_PROCESS) : NULL;
    if (file) {
        file->header->command_status = status;
        file->header->ended = file->header->started;
        file->header->is_awaited = false;
    }
    record_file_release(file);
}
