/* An output is written under a temporary name and renamed, so it appears whole or not at all. */
#pragma once

#include "base/base.h"

struct whole_file {
    FILE *file;
    char *target;
    char *temporary; /* NULL for a device or pipe, which is written directly */
};

gtl_error *whole_file_open(struct whole_file *output, const char *path);
/* Renames the file into place if `error` is NULL, or else removes it. Returns the first error. */
gtl_error *whole_file_close(struct whole_file *output, gtl_error *error);
