/* This file finds the files that hold the same capture, so that it is read only once. */
#pragma once

#include "read/format.h"

/* A run's files, sorted by path with strverscmp, and working memory for grouping them. */
struct file_set {
    struct input_file *items;
    size_t count;
    struct arena arena;
    struct pool keys; /* see claim_key */
    VEC(struct input_file *) holders;
};

/* Sets `duplicate_of` for links and unpacked copies, and then lets each format group its files. */
gtl_error *find_duplicates(struct input_file *files, size_t count);

/* The rest is for the formats' `group` functions. */

static inline bool is_unpaired(const struct input_file *file, const struct format *format)
{
    return file->format == format && !file->duplicate_of;
}

bool has_file_of_format(const struct file_set *files, const struct format *format);
/* The file at `path`, or NULL. */
struct input_file *any_file_at(const struct file_set *files, const char *path);

/* The file of that format at `stem` plus one of the format's extensions, or NULL. */
struct input_file *find_file(const struct file_set *files, struct slice stem,
                             const struct format *format);
struct slice without_extension(const char *path);
/* Cuts the name that ends a path at its last dot, underscore or dash. False if it has none left. */
bool shorten_stem(struct slice *stem);
/* Sets `holder` to the first file that claimed `key`. A NULL key counts as out of memory. */
gtl_error *claim_key(struct file_set *files, const char *key, struct input_file *file,
                     struct input_file **holder);
