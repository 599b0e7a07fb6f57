/* The table of input formats. A format is told by its content, never by the name of its file. */
#pragma once

#include "base/text.h"
#include "model/profile.h"

#define PROBE_SIZE (64 * KIB)

/* What a probe may look at. */
struct probe {
    struct slice head; /* the first PROBE_SIZE bytes of the content, as UTF-8 */
    bool is_whole;     /* `head` is all there is */
    bool is_gzip;
    struct database *database; /* NULL unless the file is SQLite */
};

struct read_request {
    const char *path;
    unsigned parts; /* of enum part */
    size_t threads;
    size_t block_size; /* in which text is read; 0 for the default */
    /* Told of each stretch of the file that has been read. An error stops the reader. */
    gtl_error *(*advance)(void *context, uint64_t bytes);
    void *context;
};

static inline gtl_error *request_advance(const struct read_request *request, uint64_t bytes)
{
    return request->advance ? request->advance(request->context, bytes) : NULL;
}

struct format {
    const char *name;
    bool (*probe)(const struct probe *probe);
    /* Errors give the place and the cause; the caller adds the file's name. */
    gtl_error *(*read)(const struct read_request *request, struct profile *profile);
    /* In place of `read`: why a format that is recognised cannot be read. */
    const char *refusal;
};

/* Fails with GTL_ERROR_FORMAT unless the file is in a format that can be read. */
gtl_error *identify_format(const char *path, bool is_pipe, const struct format **format);

/* Reads and finishes a profile, which the caller frees in any case. */
gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile);

extern const struct format trace_format, nsys_export_format, nsys_report_format;
