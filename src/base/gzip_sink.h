/* A gzip sink compresses what it is given and writes it to a file. */
#pragma once

#include "base/slice.h"

struct gzip_sink;

/* The caller frees it with free(). NULL when out of memory. */
struct gzip_sink *gzip_sink_create(FILE *file);
gtl_error *gzip_sink_write(struct gzip_sink *sink, struct slice bytes, bool is_last);
