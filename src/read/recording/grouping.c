/* This file finds the files of a recording that must be read together. */

#include "base/disjoint_sets.h"
#include "base/files.h"
#include "base/intmap.h"
#include "read/duplicates.h"
#include "read/recording/walk.h"

extern const struct format recording_format, recorded_samples_format;

struct groups {
    uint32_t *leaders; /* by file: an earlier one of its group, or itself */
    struct intmap first_with_key;
};

static gtl_error *join(struct groups *groups, uint32_t file, uint64_t key)
{
    uint32_t first = intmap_get(&groups->first_with_key, (int64_t)key);
    if (first == NO_INDEX) {
        CHECK_ALLOC(intmap_set(&groups->first_with_key, (int64_t)key, file));
        return NULL;
    }
    uint32_t a = root_of(groups->leaders, first);
    uint32_t b = root_of(groups->leaders, file);
    groups->leaders[a > b ? a : b] = a > b ? b : a;
    return NULL;
}

static gtl_error *join_file(struct groups *groups, const struct input_file *file, uint32_t index)
{
    struct file_header header;
    /* A file that cannot be read stays alone, and fails when its turn comes. */
    gtl_error *unreadable = read_recording_header(file->path, &header);
    gtl_error_destroy(unreadable);
    if (unreadable)
        return NULL;
    uint64_t place[] = {header.run, header.host};
    uint64_t seed = hash_bytes((struct slice){(const char *)place, sizeof place},
                               hash_bytes(folder_of(file->path), 0));
    if (file->format->is_log)
        return join(groups, index, seed);
    TRY(join(groups, index, seed ^ recorded_process_key(&header)));
    for (size_t i = 0; i < header.gpu_count; i++)
        TRY(join(groups, index,
                 hash_bytes((struct slice){(const char *)header.gpus[i], UUID_SIZE}, seed)));
    return NULL;
}

static gtl_error *group(struct input_file *files, size_t count, const struct format *format)
{
    struct arena arena = {0};
    struct groups groups = {.leaders = arena_array(&arena, uint32_t, count)};
    gtl_error *error = groups.leaders ? NULL : out_of_memory();
    for (uint32_t i = 0; !error && i < count; i++) {
        groups.leaders[i] = i;
        if (is_unpaired(&files[i], format))
            error = join_file(&groups, &files[i], i);
    }
    for (uint32_t i = (uint32_t)count; !error && i--;) {
        struct input_file *leader = &files[root_of(groups.leaders, i)];
        if (leader == &files[i])
            continue;
        files[i].is_companion = true;
        files[i].next_companion = leader->next_companion;
        leader->next_companion = &files[i];
    }
    intmap_free(&groups.first_with_key);
    arena_free(&arena);
    return error;
}

gtl_error *group_processes(struct file_set *files)
{
    return group(files->items, files->count, &recording_format);
}

gtl_error *group_samplers(struct file_set *files)
{
    return group(files->items, files->count, &recorded_samples_format);
}
