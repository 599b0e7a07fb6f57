#include "base/files.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"

gtl_error *read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got)
{
    for (*got = 0; *got < size;) {
        ssize_t count = pread(fd, (char *)buffer + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return error_errno("cannot read");
    }
    return NULL;
}

static gtl_error *write_all(int fd, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return error_errno("cannot write a temporary copy");
    }
    return NULL;
}

gtl_error *copy_descriptor(int from, int to)
{
    char buffer[64 * KIB];
    for (;;) {
        ssize_t count = read(from, buffer, sizeof buffer);
        if (count == 0)
            return NULL;
        if (count > 0)
            TRY(write_all(to, buffer, (size_t)count));
        else if (errno != EINTR)
            return error_errno("cannot read");
    }
}

const char *temporary_root(void)
{
    return variable("TMPDIR") ? variable("TMPDIR") : "/tmp";
}

gtl_error *make_private_folder(struct arena *arena, const char **path)
{
    const char *parent = temporary_root();
    char *name = arena_printf(arena, "%s/gputally-work-XXXXXX", parent);
    CHECK_ALLOC(name);
    if (!mkdtemp(name))
        return error_errno("cannot make a folder in %s", parent);
    *path = name;
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void remove_folder(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
