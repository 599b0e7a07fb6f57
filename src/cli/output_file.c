#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"

static const char *volatile unfinished;

static void remove_unfinished(int signal_number)
{
    if (unfinished)
        unlink(unfinished);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_on_signals(const char *path)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    unfinished = path;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (signal(fatal[i], remove_unfinished) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    /* A write past the size limit then fails like any other. */
    signal(SIGXFSZ, SIG_IGN);
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static gtl_error *open_temporary(struct output_file *output, const char *path, mode_t mode)
{
    /* Through a link, it is the file at its end that is replaced. */
    output->target = realpath(path, NULL);
    if (!output->target)
        output->target = strdup(path);
    NEED(output->target);
    char *temporary;
    NEED(asprintf(&temporary, "%.*s.gputally-XXXXXX",
                  SLICE_ARGS(slice_between(output->target, base_name(output->target)))) >= 0);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        gtl_error *error = error_errno("cannot write %s", path);
        free(temporary);
        return error;
    }
    remove_on_signals(output->temporary = temporary);
    fchmod(fd, mode);
    output->file = fdopen(fd, "w");
    NEED(output->file);
    return NULL;
}

gtl_error *output_file_open(struct output_file *output, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *output = (struct output_file){0};
    if (exists && !S_ISREG(status.st_mode)) {
        output->file = fopen(path, "we");
        return output->file ? NULL : error_errno("cannot write %s", path);
    }
    gtl_error *error =
        open_temporary(output, path, exists ? status.st_mode & 0777 : new_file_mode());
    return error ? output_file_close(output, error) : NULL;
}

gtl_error *output_file_close(struct output_file *output, gtl_error *error)
{
    if (output->file && fclose(output->file) != 0 && !error)
        error = error_errno("cannot write the output");
    if (output->temporary && !error && rename(output->temporary, output->target) != 0)
        error = error_errno("cannot write %s", output->target);
    if (output->temporary && error)
        unlink(output->temporary);
    unfinished = NULL;
    free(output->temporary);
    free(output->target);
    return error;
}
