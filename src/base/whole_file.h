/* An output that is written whole or not at all. */
#pragma once

#include "base/base.h"

struct whole_file {
    FILE *file;
    char *target;
    char *temporary; /* NULL for a device or pipe, which is written directly */
};

gtl_error *whole_file_open(struct whole_file *output, const char *path);
/* Puts the file in place if `error` is NULL, and otherwise removes it. Returns the outcome. */
gtl_error *whole_file_close(struct whole_file *output, gtl_error *error);
