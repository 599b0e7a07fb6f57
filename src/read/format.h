/* The table of input formats. A format is told by its content, never by the name of its file. */
#pragma once

#include <sys/stat.h>

#include "base/text.h"
#include "base/zone.h"
#include "model/profile.h"

#define PROBE_SIZE (64 * KIB)

/* What the user can say about logs that do not say it themselves. */
struct read_options {
    const char *columns; /* of a log without a header; or NULL */
    size_t gpus;         /* in each poll; or 0 */
    struct zone zone;
    uint64_t log_variant; /* differs whenever those three do */
    bool hides_hosts; /* for results that are published: no host's name, and no file's that may hold
                         one */
    struct gtl_cache *cache; /* or NULL */
};

struct input_file {
    const char *path;     /* absolute */
    const char *as_given; /* for errors */
    const char *name;     /* as results show it */
    size_t input;         /* which of the run's led to it */
    struct stat status;
    bool is_named; /* by the user, rather than found in a folder */
    bool is_in_subfolder;
    bool is_link;
    bool is_pipe; /* saved to a file that has no name */
    const struct format *format;
    gtl_error *refusal;                    /* why it has no format */
    const struct input_file *duplicate_of; /* the file that is read in its place */
    /* Files that each hold a part of one capture are read together, with the first. */
    bool is_companion;
    struct input_file *next_companion;
};

/* What a probe may look at. */
struct probe {
    struct slice head; /* the first PROBE_SIZE bytes of the content or more, as UTF-8 */
    bool is_whole;     /* `head` is all there is */
    bool is_gzip;
    struct database *database; /* NULL unless the file is SQLite */
    const struct read_options *options;
};

struct read_request {
    const char *path;
    const struct input_file *companions;
    const struct read_options *options;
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
    bool is_log;
};

/* Fails with GTL_ERROR_FORMAT unless the file is in a format that can be read. */
gtl_error *identify_format(const struct input_file *file, const struct read_options *options,
                           const struct format **format);

/* Reads and finishes a profile, which the caller frees in any case. */
gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile);

/* The same, whether or not there is a cache. */
gtl_error *read_from_file(const struct format *format, const struct read_request *request,
                          struct profile *profile);

/* What read_profile does if there is one. */
gtl_error *read_through_cache(const struct format *format, const struct read_request *request,
                              struct profile *profile);

extern const struct format trace_format, nsys_export_format, nsys_report_format, nsys_stats_format,
    nvprof_database_format, nvprof_output_format, monitor_log_format, pmon_format,
    headerless_log_format, recording_format, recorded_samples_format, capture_meta_format;
