/* This file finds, identifies and names the files under the inputs, and chooses those to read. */
#include "run/run.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cache.h"
#include "base/files.h"
#include "base/pipeline.h"
#include "base/sort.h"
#include "run/file_pattern.h"

#define DEEPEST_FOLDER 32

struct gathering {
    struct plan *plan;
    struct pool seen; /* of device and inode numbers */
    size_t input;
    size_t name_offset;   /* where, in the paths under the current input, their names start */
    struct slice pattern; /* that those names must match; all do if it is zeroed */
    bool has_match;
};

/*
 * Links can lead to one folder twice, or round in a circle. A folder that is only searched for a
 * pattern is new again for the next input.
 */
static bool is_new(struct gathering *gathering, const struct stat *status, bool is_whole)
{
    uint64_t identity[] = {status->st_dev, status->st_ino, is_whole ? SIZE_MAX : gathering->input};
    size_t known = gathering->seen.entries.count;
    return pool_add_value(&gathering->seen, &identity) > known;
}

static bool read_status(struct input_file *file, const char *path)
{
    if (lstat(path, &file->status) != 0)
        return false;
    file->is_link = S_ISLNK(file->status.st_mode);
    return !file->is_link || stat(path, &file->status) == 0;
}

static gtl_error *add_folder(struct gathering *gathering, const struct input_file *folder,
                             int depth);

static gtl_error *add_entry(struct gathering *gathering, const struct input_file *folder,
                            const char *name, int depth)
{
    struct plan *plan = gathering->plan;
    const char *separator = slice_ends_with(slice_of(folder->as_given), "/") ? "" : "/";
    struct input_file file = {
        .path = arena_printf(&plan->arena, "%s/%s", folder->path, name),
        .as_given = arena_printf(&plan->arena, "%s%s%s", folder->as_given, separator, name),
    };
    CHECK_ALLOC(file.path && file.as_given);
    file.name = file.path + gathering->name_offset;
    file.input = gathering->input;
    file.is_in_subfolder = depth > 0;
    enum path_match match = match_path(gathering->pattern, slice_of(file.name));
    if (match == NO_MATCH)
        return NULL;
    gathering->has_match |= match == MATCHES;
    bool exists = read_status(&file, file.path);
    if (match != MATCHES && !(exists && S_ISDIR(file.status.st_mode)))
        return NULL;
    if (!exists) {
        file.refusal = error_errno("cannot open");
    } else if (S_ISDIR(file.status.st_mode)) {
        if (!is_new(gathering, &file.status, match == MATCHES))
            return NULL;
        file.refusal = add_folder(gathering, &file, depth + 1);
        if (!file.refusal || gtl_error_get_kind(file.refusal) == GTL_ERROR_NO_MEMORY)
            return file.refusal;
    } else if (!S_ISREG(file.status.st_mode)) {
        file.refusal = error_new(GTL_ERROR_FORMAT, "not a regular file");
    }
    if (vec_push(&plan->files, file))
        return NULL;
    gtl_error_destroy(file.refusal);
    return out_of_memory();
}

static gtl_error *add_folder(struct gathering *gathering, const struct input_file *folder,
                             int depth)
{
    if (depth > DEEPEST_FOLDER)
        return error_failed("folders nest deeper than the limit of %d", DEEPEST_FOLDER);
    struct dirent **entries;
    int count = scandir(folder->path, &entries, NULL, versionsort);
    if (count < 0)
        return error_errno("cannot list the folder");
    gtl_error *error = NULL;
    for (int i = 0; i < count; i++) {
        if (!error && entries[i]->d_name[0] != '.')
            error = add_entry(gathering, folder, entries[i]->d_name, depth);
        free(entries[i]);
    }
    free(entries);
    return error;
}

/* Probing and reading both start from the first byte, so a pipe is first saved to a file. */
static gtl_error *add_pipe(struct plan *plan, const char *input, int from)
{
    char *name = arena_printf(&plan->arena, "%s/gputally-input-XXXXXX", temporary_root());
    CHECK_ALLOC(name && vec_reserve(&plan->spools, 1));
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot make a file in %s", temporary_root());
    unlink(name);
    plan->spools.items[plan->spools.count++] = fd;
    TRY(copy_descriptor(from, fd));
    struct input_file file = {.path = arena_printf(&plan->arena, "/proc/self/fd/%d", fd),
                              .as_given = input,
                              .name = base_name(input),
                              .is_named = true,
                              .is_pipe = true};
    fstat(fd, &file.status);
    CHECK_ALLOC(file.path && vec_push(&plan->files, file));
    return NULL;
}

static gtl_error *add_named_pipe(struct plan *plan, const char *input)
{
    int fd = open(input, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open");
    gtl_error *error = add_pipe(plan, input, fd);
    close(fd);
    return error;
}

/* Resolves links in the folder's path, but keeps the file's own name even if it is a link. */
static const char *absolute_path(struct arena *arena, const char *input, bool is_folder)
{
    const char *name = is_folder ? "" : base_name(input);
    const char *folder =
        is_folder ? input : arena_printf(arena, "%.*s.", SLICE_ARGS(slice_between(input, name)));
    char *resolved = folder ? realpath(folder, NULL) : NULL;
    const char *path =
        resolved ? arena_printf(arena, "%s%s%s", resolved, *name ? "/" : "", name) : NULL;
    free(resolved);
    return path;
}

/* A pattern is read like a folder that holds only what matches. `pattern` is the end of `input`. */
static gtl_error *add_matches(struct gathering *gathering, const char *input, const char *pattern)
{
    struct arena *arena = &gathering->plan->arena;
    struct input_file folder = {
        .as_given = pattern == input ? "." : arena_copy(arena, slice_between(input, pattern))};
    CHECK_ALLOC(folder.as_given);
    folder.path = absolute_path(arena, folder.as_given, true);
    if (!folder.path)
        return error_errno("cannot open");
    gathering->name_offset = strlen(folder.path) + 1;
    gathering->pattern = slice_of(pattern);
    gathering->has_match = false;
    TRY(add_folder(gathering, &folder, 0));
    gathering->pattern = (struct slice){0};
    return gathering->has_match ? NULL : error_failed("no file matches");
}

static gtl_error *add_input(struct gathering *gathering, const char *input)
{
    struct plan *plan = gathering->plan;
    struct input_file file = {.as_given = input, .input = gathering->input, .is_named = true};
    if (same_string(input, "-")) {
        fstat(STDIN_FILENO, &plan->standard_input);
        return add_pipe(plan, input, STDIN_FILENO);
    }
    if (!read_status(&file, input)) {
        gtl_error *error = error_errno("cannot open");
        const char *pattern = file.is_link ? NULL : file_pattern_in(input);
        if (!pattern)
            return error;
        gtl_error_destroy(error);
        return add_matches(gathering, input, pattern);
    }
    if (S_ISFIFO(file.status.st_mode))
        return add_named_pipe(plan, input);
    bool is_folder = S_ISDIR(file.status.st_mode);
    if (!is_folder && !S_ISREG(file.status.st_mode))
        return error_new(GTL_ERROR_FORMAT, "not a file, folder or pipe");
    file.path = absolute_path(&plan->arena, input, is_folder);
    if (!file.path)
        return error_errno("cannot open");
    gathering->name_offset = strlen(file.path) + 1;
    if (is_folder)
        return is_new(gathering, &file.status, true) ? add_folder(gathering, &file, 0) : NULL;
    file.name = base_name(file.path);
    CHECK_ALLOC(vec_push(&plan->files, file));
    return NULL;
}

static bool path_before(const void *a, const void *b, const void *context)
{
    const struct input_file *left = a;
    const struct input_file *right = b;
    int order = strverscmp(left->path, right->path);
    (void)context;
    return order ? order < 0 : left->is_named > right->is_named;
}

/* A path that was reached twice is read once. Two links to one file are two inputs. */
static gtl_error *sort_files(struct plan *plan)
{
    CHECK_ALLOC(sort_vec(&plan->files, path_before, NULL));
    size_t kept = 0;
    for (size_t i = 0; i < plan->files.count; i++) {
        if (kept && same_string(plan->files.items[i].path, plan->files.items[kept - 1].path))
            gtl_error_destroy(plan->files.items[i].refusal);
        else
            plan->files.items[kept++] = plan->files.items[i];
    }
    plan->files.count = kept;
    return NULL;
}

/* While files of different inputs have the same name, each takes one more folder of its path. */
static gtl_error *make_names_distinct(struct plan *plan)
{
    struct input_file *end = plan->files.items + plan->files.count;
    for (bool changed = true; changed;) {
        struct pool names = {0};
        uint32_t *uses = arena_array(&plan->arena, uint32_t, plan->files.count + 1);
        CHECK_ALLOC(uses);
        for (struct input_file *file = plan->files.items; file < end; file++)
            uses[pool_add_string(&names, file->name)]++;
        changed = false;
        for (struct input_file *file = plan->files.items; file < end; file++) {
            if (file->is_pipe || file->name <= file->path + 1 ||
                uses[pool_find(&names, slice_of(file->name))] < 2)
                continue;
            for (file->name--; file->name[-1] != '/';)
                file->name--;
            changed = true;
        }
        bool failed = names.failed;
        pool_free(&names);
        CHECK_ALLOC(!failed);
    }
    return NULL;
}

/* Makes the names valid UTF-8, and numbers those that are then equal. */
static gtl_error *clean_names(struct plan *plan, bool hides_hosts)
{
    size_t hidden = 0;
    for (struct input_file *file = plan->files.items; file < plan->files.items + plan->files.count;
         file++) {
        /* Profiler file names often contain the hostname, so published ones become unsent-N. */
        if (hides_hosts && (!file->format || !(file->format->is_anonymous || file->is_log)))
            CHECK_ALLOC(file->name = arena_printf(&plan->arena, "unsent-%zu", ++hidden));
        size_t known = plan->names.entries.count;
        string_id id = pool_add_clean(&plan->names, slice_of(file->name));
        for (size_t twin = 2; id && id <= known; twin++) {
            const char *numbered = arena_printf(&plan->arena, "%s (%zu)", file->name, twin);
            id = numbered ? pool_add_clean(&plan->names, slice_of(numbered)) : 0;
        }
        CHECK_ALLOC(file->name = pool_string(&plan->names, id));
    }
    return NULL;
}

/* All that identify_format finds out about a file that it accepts. */
struct identity {
    const struct format *format;
    uint64_t fingerprint;
};

/* On a network's disk, opening a thousand files again would take longer than the query does. */
static gtl_error *identify_through_cache(struct input_file *file,
                                         const struct read_options *options)
{
    if (!options->cache || file->is_pipe)
        return identify_format(file, options);
    struct text key = {0};
    text_printf(&key, "identity %d %llx %lld %lld %s", file->is_named,
                (unsigned long long)options->log_variant, (long long)file->status.st_size,
                (long long)modified_ns(&file->status), file->path);
    bool may_fit = false;
    const struct identity *known =
        key.failed ? NULL : cache_find(options->cache, text_slice(&key), &may_fit);
    gtl_error *error = known ? NULL : identify_format(file, options);
    if (known) {
        file->format = known->format;
        file->format_name = known->format->name;
        file->is_log = known->format->is_log;
        file->fingerprint = known->fingerprint;
    } else if (!error && may_fit) {
        struct identity *found = malloc(sizeof *found);
        if (found)
            *found = (struct identity){file->format, file->fingerprint};
        if (found && !cache_keep(options->cache, text_slice(&key),
                                 (struct cached){found, sizeof *found + key.length, free}))
            free(found);
    }
    text_free(&key);
    return error;
}

static gtl_error *probe_file(void *context, size_t index)
{
    gtl_run *run = context;
    struct input_file *file = &run->plan.files.items[index];
    if (!file->refusal)
        file->refusal = identify_through_cache(file, &run->read_options);
    if (!file->refusal)
        return NULL;
    if (file->format && file->format->describes_capture && !file->is_named) {
        gtl_error_destroy(file->refusal);
        file->refusal = NULL;
        file->is_companion = true;
    }
    file->format = NULL;
    file->format_name = NULL;
    return NULL;
}

static gtl_error *take_refusal(struct input_file *file)
{
    gtl_error *refusal = file->refusal;
    file->refusal = NULL;
    return error_at(file->as_given, refusal);
}

static bool is_unit(const struct input_file *file)
{
    return file->format && !file->duplicate_of && !file->is_companion;
}

static gtl_error *list_units(struct plan *plan, unsigned needs)
{
    struct input_file *end = plan->files.items + plan->files.count;
    bool has_profiles = false;
    for (struct input_file *file = plan->files.items; file < end; file++) {
        bool is_beside_source = file->duplicate_of && file->format && file->format->is_derived &&
                                file->duplicate_of->format != file->format;
        if (needs & NEED_EVERY_FILE && !is_beside_source)
            file->duplicate_of = NULL;
        has_profiles |= is_unit(file) && !file->format->is_log;
    }
    for (struct input_file *file = plan->files.items; file < end; file++) {
        if (!is_unit(file) || (file->format->is_log && has_profiles && !(needs & NEED_LOG_UNITS)))
            continue;
        CHECK_ALLOC(vec_push(&plan->units, file));
        plan->total_bytes += (uint64_t)file->status.st_size;
    }
    return NULL;
}

static gtl_error *check_refusals(struct plan *plan, bool judges_files, const char *first_input)
{
    struct input_file *unreadable = NULL;
    for (struct input_file *file = plan->files.items; file < plan->files.items + plan->files.count;
         file++) {
        if (file->refusal && file->is_named && !judges_files)
            return take_refusal(file);
        if (file->refusal && !unreadable &&
            (file->is_named || gtl_error_get_kind(file->refusal) != GTL_ERROR_FORMAT))
            unreadable = file;
    }
    if (plan->units.count || (unreadable && judges_files))
        return NULL;
    if (unreadable)
        return take_refusal(unreadable);
    if (!plan->files.count)
        return error_new(GTL_ERROR_FORMAT, "%s: the folder is empty", first_input);
    return error_new(GTL_ERROR_FORMAT, "%s: no file here is a profile that gputally reads (%s: %s)",
                     first_input, plan->files.items[0].name,
                     plan->files.items[0].refusal ? gtl_error_message(plan->files.items[0].refusal)
                                                  : "nothing was captured");
}

gtl_error *plan_make(gtl_run *run)
{
    struct plan *plan = &run->plan;
    struct gathering gathering = {.plan = plan};
    gtl_error *error = NULL;
    for (; !error && gathering.input < run->inputs.count; gathering.input++)
        error = error_at(run->inputs.items[gathering.input],
                         add_input(&gathering, run->inputs.items[gathering.input]));
    if (!error && gathering.seen.failed)
        error = out_of_memory();
    pool_free(&gathering.seen);
    TRY(error);
    TRY(sort_files(plan));
    TRY(pipeline_run(&(struct pipeline){.context = run,
                                        .count = plan->files.count,
                                        .threads = run->threads,
                                        .window = 64 * run->threads,
                                        .produce = probe_file}));
    TRY(make_names_distinct(plan));
    TRY(clean_names(plan, run->read_options.hides_hosts));
    TRY(find_duplicates(plan->files.items, plan->files.count));
    TRY(list_units(plan, run->needs));
    return check_refusals(plan, run->judges_files, run->inputs.items[0]);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->files.count; i++)
        gtl_error_destroy(plan->files.items[i].refusal);
    for (size_t i = 0; i < plan->spools.count; i++)
        close(plan->spools.items[i]);
    vec_free(&plan->files);
    vec_free(&plan->units);
    vec_free(&plan->spools);
    pool_free(&plan->names);
    arena_free(&plan->arena);
}

struct input_file *plan_file(const struct plan *plan, const char *name)
{
    string_id id = name ? pool_find(&plan->names, slice_of(name)) : 0;
    return id ? &plan->files.items[id - 1] : NULL;
}

bool plan_holds(const struct plan *plan, const struct stat *status, bool makes_export)
{
    for (size_t i = 0; i < plan->files.count; i++) {
        const struct input_file *file = &plan->files.items[i];
        bool is_other = file->refusal && gtl_error_get_kind(file->refusal) == GTL_ERROR_FORMAT;
        if (is_other || !same_file(&file->status, status))
            continue;
        /* An earlier export that lies beside its sources is not read, and can be made anew. */
        if (!makes_export || file->is_named || !file->duplicate_of || !file->is_export)
            return true;
    }
    return S_ISREG(plan->standard_input.st_mode) && same_file(&plan->standard_input, status);
}
