/* Telling when several files hold one capture, so that it is read once. */
#pragma once

#include <sys/stat.h>

#include "read/format.h"

struct input_file {
    const char *path;     /* absolute */
    const char *as_given; /* for errors */
    const char *name;     /* as results show it: a tail of `path` */
    struct stat status;
    bool is_named; /* by the user, rather than found in a folder */
    bool is_pipe;  /* saved to a file that has no name */
    const struct format *format;
    gtl_error *refusal;                /* why it has no format */
    const struct input_file *stand_in; /* the file that is read in its place */
};

/* Sets `stand_in` where needed. `files` is sorted by path, with strverscmp. */
void find_stand_ins(struct input_file *files, size_t count);

/* The path of a whole, up-to-date export beside a report that is named alone; else NULL. */
const char *export_beside(struct arena *arena, const struct input_file *report);
