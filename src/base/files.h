/* These functions read, copy and name files, and manage temporary folders. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"

/* Reads until `size` bytes or the end of the file. */
gtl_error *read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got);
/* Copies the rest of `from`, which may be a pipe. */
gtl_error *copy_descriptor(int from, int to);

/* $TMPDIR, or /tmp. */
const char *temporary_root(void);
/* Makes a new folder there that only its owner can enter. */
gtl_error *make_private_folder(struct arena *arena, const char **path);
/* Removes a folder of ours and all in it, without following links. */
void remove_folder(const char *path);

const char *base_name(const char *path);

/* The result keeps its final slash. It is empty if `path` has no folder. */
static inline struct slice folder_of(const char *path)
{
    return slice_between(path, base_name(path));
}

static inline bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline int64_t modified_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 +
                     (uint64_t)status->st_mtim.tv_nsec);
}
