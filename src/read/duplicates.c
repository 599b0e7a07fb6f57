#include "read/duplicates.h"

#include <limits.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/source.h"

gtl_error *claim_key(struct file_set *files, const char *key, struct input_file *file,
                     struct input_file **holder)
{
    size_t id = pool_add_string(&files->keys, key);
    CHECK_ALLOC(id && (id <= files->holders.count || vec_push(&files->holders, file)));
    *holder = files->holders.items[id - 1];
    return NULL;
}

bool has_file_of_format(const struct file_set *files, const struct format *format)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].format == format)
            return true;
    return false;
}

static int compare_path(const void *path, const void *file)
{
    return strverscmp(path, ((const struct input_file *)file)->path);
}

struct input_file *any_file_at(const struct file_set *files, const char *path)
{
    return path ? bsearch(path, files->items, files->count, sizeof *files->items, compare_path)
                : NULL;
}

static struct input_file *file_at(const struct file_set *files, const char *path,
                                  const struct format *format)
{
    struct input_file *file = any_file_at(files, path);
    return file && file->format == format ? file : NULL;
}

struct input_file *find_file(const struct file_set *files, struct slice stem,
                             const struct format *format)
{
    struct input_file *file = NULL;
    struct slice extension;
    for (struct slice rest = slice_of(format->extensions);
         !file && slice_split(&rest, ',', &extension);) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%.*s", SLICE_ARGS(stem),
                 SLICE_ARGS(slice_trim(extension)));
        file = file_at(files, path, format);
    }
    return file;
}

struct slice without_extension(const char *path)
{
    const char *dot = strrchr(base_name(path), '.');
    return dot ? slice_between(path, dot) : slice_of(path);
}

bool shorten_stem(struct slice *stem)
{
    while (stem->length > 1 && stem->start[--stem->length - 1] != '/')
        if (strchr("._-", *slice_end(*stem)))
            return true;
    return false;
}

/* Recognises the result of `gunzip --keep` or `unzstd` by its start and its length. */
static bool is_packed_copy(const struct input_file *packed, const struct input_file *plain)
{
    struct source *source = NULL;
    struct text heads[2] = {{0}, {0}};
    gtl_error_destroy(source_open(packed->path, &source));
    if (source)
        gtl_error_destroy(source_read(source, &heads[0], PROBE_SIZE));
    gtl_error_destroy(read_file_start(plain->path, PROBE_SIZE, &heads[1]));
    bool same = heads[0].length && slices_equal(text_slice(&heads[0]), text_slice(&heads[1])) &&
                source_inflates_to(source, (uint64_t)plain->status.st_size);
    source_close(source);
    text_free(&heads[0]);
    text_free(&heads[1]);
    return same;
}

/* Pairs a link such as "latest" with its target, or a compressed file with its unpacked copy. */
static void pair_with_twin(struct file_set *files, struct input_file *file)
{
    char *target = file->is_link ? realpath(file->path, NULL) : NULL;
    file->duplicate_of = file_at(files, target, file->format);
    free(target);
    if (file->duplicate_of || !has_compressed_extension(slice_of(file->path)))
        return;
    const struct input_file *plain =
        file_at(files, arena_copy(&files->arena, without_extension(file->path)), file->format);
    if (plain && is_packed_copy(file, plain))
        file->duplicate_of = plain;
}

gtl_error *find_duplicates(struct input_file *items, size_t count)
{
    struct file_set files = {items, .count = count};
    gtl_error *error = NULL;
    for (size_t i = 0; i < count; i++)
        if (items[i].format)
            pair_with_twin(&files, &items[i]);
    for (size_t i = 0; !error && count > 1 && format_at(i); i++)
        if (format_at(i)->group && has_file_of_format(&files, format_at(i)))
            error = format_at(i)->group(&files);
    for (size_t i = 0; i < count; i++)
        while (items[i].duplicate_of && items[i].duplicate_of->duplicate_of)
            items[i].duplicate_of = items[i].duplicate_of->duplicate_of;
    arena_free(&files.arena);
    pool_free(&files.keys);
    vec_free(&files.holders);
    return error;
}
