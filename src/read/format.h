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

/* These options supply what a monitor log does not state itself. */
struct read_options {
    const char *columns; /* the fields of a log without a header; or NULL */
    size_t gpus;         /* in each poll; or 0 */
    struct zone zone;
    uint64_t log_variant;    /* a hash that covers the three above, for the cache */
    bool hides_hosts;        /* leave hostnames out, for results that are published */
    struct gtl_cache *cache; /* or NULL */
};

/* What a probe may look at. */
struct probe {
    /* The first PROBE_SIZE bytes or more, inflated and without a byte-order mark. */
    struct slice head;
    struct slice text;         /* `head` with no-break spaces replaced by plain ones */
    bool is_whole;             /* `head` holds the whole file */
    bool is_last_try;          /* no probe will be shown more of it */
    bool is_named;             /* by the user, rather than found in a folder */
    const char *compression;   /* "gzip", "zstd" or NULL */
    struct database *database; /* NULL unless the file is SQLite */
    const struct read_options *options;
};

struct read_request {
    const char *path;
    const struct input_file *companions;
    const struct read_options *options;
    unsigned parts; /* of enum part */
    size_t threads;
    size_t block_size; /* bytes of a trace or a text that are read at a time; 0 for the default */
    /* Reports how many more bytes have been read. An error stops the reader. */
    gtl_error *(*advance)(void *context, uint64_t bytes);
    void *context;
};

static inline gtl_error *request_advance(const struct read_request *request, uint64_t bytes)
{
    return request && request->advance ? request->advance(request->context, bytes) : NULL;
}

/* Reports the bytes from `*reported` up to `position` in the file, and moves `*reported` there. */
static inline gtl_error *request_advance_to(const struct read_request *request, uint64_t position,
                                            uint64_t *reported)
{
    uint64_t bytes = position - *reported;
    *reported = position;
    return request_advance(request, bytes);
}

/* Whether `path` ends as the files of gzip and zstd do. */
bool has_compressed_extension(struct slice path);

struct file_set;

struct format {
    const char *name;
    bool (*probe)(const struct probe *probe);
    /* Errors give the place and the cause; the caller adds the file's name. */
    gtl_error *(*read)(const struct read_request *request, struct profile *profile);
    /* Set instead of `read`, to say why a recognised format cannot be read. */
    const char *refusal;
    bool is_log;
    const char *title;      /* the tool that writes it, as messages name it; NULL for none */
    const char *extensions; /* the usual ones, as in ".json, .json.gz"; or NULL */
    /* Sets `duplicate_of`, and links companions. It is called once if any file has this format. */
    gtl_error *(*group)(struct file_set *files);
    bool is_derived; /* from another format, so even `check` passes it over beside its source */
    bool describes_capture; /* it accompanies a capture, so skipping it needs no note */
    bool needs_plain_file;  /* its reader seeks, so a compressed one is refused */
    bool is_anonymous;      /* it holds no hostname, command line or environment */
};

/* A file that holds other files, or is packed in a way that readers cannot undo. */
struct archive {
    const char *description;
    const char *unpacker; /* a command that takes its path */
};

/* NULL if the file that starts with `head` is none. */
const struct archive *identify_archive(struct slice head);

/* Why a file is not read, going by a signature at its start or anywhere in `head`; or NULL. */
const char *known_refusal(struct slice head, bool is_anywhere);

/* Sets `file->format`, even to a format that is refused. Fails if the file cannot be read. */
gtl_error *identify_format(struct input_file *file, const struct read_options *options);

/* Reads and finishes a profile, through the cache if there is one. The caller always frees it. */
gtl_error *read_profile(const struct format *format, const struct read_request *request,
                        struct profile *profile);

/* Lists the formats in the order in which they are probed. NULL past the last. */
const struct format *format_at(size_t index);
