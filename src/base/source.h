/*
 * The content of a file as UTF-8: inflated if it is gzip, and converted if a byte-order mark
 * names another encoding.
 */
#pragma once

#include "base/text.h"

struct source;

gtl_error *source_open(const char *path, struct source **source);
void source_close(struct source *source);

/* Appends up to `size` bytes to `text` and pads it. Fewer only at the end of the content. */
gtl_error *source_read(struct source *source, struct text *text, size_t size);

/* Whether the content is the file's own bytes, so that threads can use source_read_at. */
bool source_is_plain(const struct source *source);
gtl_error *source_read_at(const struct source *source, struct text *text, size_t size,
                          uint64_t offset);
/* Of the file, less a byte-order mark. */
uint64_t source_size(const struct source *source);

/* Bytes of the file that source_read has used. */
uint64_t source_position(const struct source *source);
bool source_is_gzip(const struct source *source);
/* Whether a gzip stream stopped before its end. */
bool source_was_cut(const struct source *source);

/* Reads the first `limit` bytes of a file's content. */
gtl_error *read_file_start(const char *path, size_t limit, struct text *text);
