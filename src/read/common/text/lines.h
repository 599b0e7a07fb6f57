/* This file splits text into lines at LF, CR LF, CR, or a run of NULs such as a crash leaves. */
#pragma once

#include "base/source.h"
#include "read/format.h"

#define LONGEST_LINE (16 * MIB)

struct lines {
    struct source *source; /* NULL when the text is all in `rest` */
    const struct read_request *request;
    struct text buffer;
    struct slice rest;
    size_t block_size;
    size_t refills;
    uint64_t reported;
    bool has_odd_ends; /* the buffer holds a CR or a NUL */
    bool is_last_block;

    size_t number;    /* of the current line, from 1 */
    bool may_be_cut;  /* no line end follows it */
    bool may_be_torn; /* it follows NULs, so its start may be missing */
    gtl_error *error; /* why lines_next stopped early, or NULL */
};

/* The caller calls lines_close even if this fails. */
gtl_error *lines_open(struct lines *lines, const char *path, const struct read_request *request);
/* Splits text that is already in memory, and borrows it. */
struct lines lines_of(struct slice text);
/* Returns the error that ended the lines, if any. */
gtl_error *lines_close(struct lines *lines);

/* The line is valid until the next call. */
bool lines_next(struct lines *lines, struct slice *line);

/* Whether the current line is known to be the last. */
static inline bool is_last_line(const struct lines *lines)
{
    return !lines->rest.length && lines->is_last_block;
}

/* Resumes after a caller has read the source itself for a while. It takes over `unread`. */
void lines_go_on_from(struct lines *lines, struct text unread);
bool has_odd_ends(struct slice text);

/* Text that was copied from a web page has no-break spaces. */
void replace_hard_spaces(struct text *text);
