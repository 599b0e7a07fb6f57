/*
 * This folder turns files into profiles, with a subfolder for each format and `common` for what
 * they share. A format is a `struct format`, listed in format.c. Its probe recognises a file by
 * content, never by name. Its reader fills a profile (model/profile.h) and knows no analysis.
 * Its `group` tells which files hold the same capture, or parts of one, so that each is read once.
 */
#pragma once

#include "base/text.h"
#include "base/zone.h"
#include "model/input_file.h"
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

/* What a probe may look at. */
struct probe {
    /* The first PROBE_SIZE bytes or more, inflated and without a byte-order mark. */
    struct slice head;
    struct slice text; /* the same, with no-break spaces made plain, as text formats read it */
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

struct file_set;

struct format {
    const char *name;
    bool (*probe)(const struct probe *probe);
    /* Errors give the place and the cause; the caller adds the file's name. */
    gtl_error *(*read)(const struct read_request *request, struct profile *profile);
    /* In place of `read`: why a format that is recognised cannot be read. */
    const char *refusal;
    bool is_log;
    const char *title;      /* the tool that writes it, as messages name it; NULL for none */
    const char *extensions; /* the usual ones, as in ".json, .json.gz"; or NULL */
    /* Sets `duplicate_of`, and links companions. It is called once if any file has this format. */
    gtl_error *(*group)(struct file_set *files);
    /* For a file that is named alone: the path of another that may be read instead; or NULL. */
    const char *(*find_substitute)(struct arena *arena, const struct input_file *file);
    bool is_converted;      /* another program has to open it, which is slow and needs its path */
    bool describes_capture; /* it lies beside a capture, and is no stray file to be noted */
    bool is_anonymous;      /* it holds no host's name, command line or variables */
};

/* Fails with GTL_ERROR_FORMAT unless the file is in a format that can be read. A format that is
 * recognised but refused is left in `file` too. */
gtl_error *identify_format(struct input_file *file, const struct read_options *options);

/* Reads and finishes a profile, which the caller frees in any case. */
gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile);

/* The same, whether or not there is a cache. */
gtl_error *read_from_file(const struct format *format, const struct read_request *request,
                          struct profile *profile);

/* What read_profile does if there is one. */
gtl_error *read_through_cache(const struct format *format, const struct read_request *request,
                              struct profile *profile);

/* In the order in which they are probed. NULL past the last. */
const struct format *format_at(size_t index);
