#include "base/whole_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/files.h"

/* `replaced` is NULL for a new file. mkstemp is not used because it would ignore the umask. */
static gtl_error *open_temporary(struct whole_file *output, const char *path,
                                 const struct stat *replaced)
{
    /* If `path` is a symlink, its target is replaced and the link is kept. */
    output->target = realpath(path, NULL);
    if (!output->target)
        output->target = strdup(path);
    CHECK_ALLOC(output->target);
    unsigned long long tag;
    char *temporary;
    if (getrandom(&tag, sizeof tag, 0) != sizeof tag)
        return error_errno("cannot write %s", path);
    CHECK_ALLOC(asprintf(&temporary, "%.*s.gputally-%llx", SLICE_ARGS(folder_of(output->target)),
                         tag) >= 0);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaced ? 0600 : 0666);
    if (fd < 0) {
        gtl_error *error = error_errno("cannot write %s", path);
        free(temporary);
        return error;
    }
    output->temporary = temporary;
    if (replaced)
        fchmod(fd, replaced->st_mode & 0777);
    output->file = fdopen(fd, "w");
    if (!output->file)
        close(fd);
    CHECK_ALLOC(output->file);
    return NULL;
}

gtl_error *whole_file_open(struct whole_file *output, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *output = (struct whole_file){0};
    if (exists && !S_ISREG(status.st_mode)) {
        output->file = fopen(path, "we");
        return output->file ? NULL : error_errno("cannot write %s", path);
    }
    gtl_error *error = open_temporary(output, path, exists ? &status : NULL);
    return error ? whole_file_close(output, error) : NULL;
}

gtl_error *whole_file_close(struct whole_file *output, gtl_error *error)
{
    if (output->file && fclose(output->file) != 0 && !error)
        error = error_errno("cannot write the output");
    if (output->temporary && !error && rename(output->temporary, output->target) != 0)
        error = error_errno("cannot write %s", output->target);
    if (output->temporary && error)
        unlink(output->temporary);
    free(output->temporary);
    free(output->target);
    return error;
}
