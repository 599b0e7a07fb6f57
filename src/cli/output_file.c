/* This file removes an unfinished output file if a signal ends the program. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

static char *volatile unfinished;

static void remove_unfinished(int signal_number)
{
    if (unfinished)
        unlink(unfinished);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

gtl_error *output_file_open(struct whole_file *output, const char *path)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    TRY(whole_file_open(output, path));
    if (!output->temporary)
        return NULL;
    unfinished = strdup(output->temporary);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (signal(fatal[i], remove_unfinished) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    /* A write past the size limit then fails like any other. */
    signal(SIGXFSZ, SIG_IGN);
    return NULL;
}

gtl_error *output_file_close(struct whole_file *output, gtl_error *error)
{
    error = whole_file_close(output, error);
    char *path = unfinished;
    unfinished = NULL;
    free(path);
    return error;
}
