/*
 * A source reads a file as UTF-8 text. It inflates gzip and zstd, and converts UTF-16 and UTF-32
 * that start with a byte-order mark.
 */
#pragma once

#include "base/text.h"

struct source;

gtl_error *source_open(const char *path, struct source **source);
void source_close(struct source *source);

/* Appends `size` bytes to `text`, or fewer at the end of the content, and pads it. */
gtl_error *source_read(struct source *source, struct text *text, size_t size);

/* True if nothing is inflated or converted. Only then may threads use source_read_at. */
bool source_is_plain(const struct source *source);
gtl_error *source_read_at(const struct source *source, struct text *text, size_t size,
                          uint64_t offset);
/* The size on disk, without the UTF-8 byte-order mark of a plain file. */
uint64_t source_size(const struct source *source);

/* How many bytes of the file on disk source_read has consumed. */
uint64_t source_position(const struct source *source);
/* "gzip", "zstd", or NULL for a file that is not compressed. */
const char *source_compression(const struct source *source);
/* Whether a compressed stream stopped before its end. */
bool source_was_cut(const struct source *source);
/* Whether a compressed file holds `size` bytes. It may read on, so close the source afterwards. */
bool source_inflates_to(struct source *source, uint64_t size);

/* Reads the first `limit` bytes of a file's content. */
gtl_error *read_file_start(const char *path, size_t limit, struct text *text);
