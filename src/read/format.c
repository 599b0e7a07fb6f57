#include "read/format.h"

#include "base/files.h"
#include "base/options.h"
#include "base/pattern.h"
#include "base/source.h"
#include "read/common/sqlite/database.h"
#include "read/common/text/lines.h"

#define LONGEST_PREAMBLE (4 * MIB)
#define NEEDS_A_PATH "a database cannot come through a pipe; name its file"

/*
 * Each name stands for a `struct format` called NAME_format. The first probe that matches wins.
 * Formats that may be buried in a program's other output come last, as that can hold anything.
 */
/* clang-format off */
#define FORMATS(X) \
    X(capture_meta) \
    X(rocprof_json) \
    X(trace) \
    X(nsys_export) \
    X(nsys_report) \
    X(nvprof_database) \
    X(rocprof_database) \
    X(ncu_report) \
    X(recording) \
    X(recorded_samples) \
    X(snapshot) \
    X(pickle) \
    X(xplane) \
    X(nvprof_output) \
    X(ncu) \
    X(rocprof) \
    X(nsys_stats) \
    X(pmon) \
    X(monitor_log) \
    X(headerless_log) \
    X(tegrastats) \
    X(smi_screen) \
    X(smi_table) \
    X(job_output) \
    X(changed_rocprof) \
    X(changed_nsys_stats)
/* clang-format on */

#define DECLARE(name) extern const struct format name##_format;
#define ADDRESS(name) &name##_format,
FORMATS(DECLARE)
static const struct format *const formats[] = {FORMATS(ADDRESS)};

const struct format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const char *gtl_input_title(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t first = 0;
        while (first < i && !(formats[first]->title && formats[i]->title &&
                              same_string(formats[first]->title, formats[i]->title)))
            first++;
        if (formats[i]->title && first == i && index-- == 0)
            return formats[i]->title;
    }
    return NULL;
}

bool has_compressed_extension(struct slice path)
{
    return slice_ends_with(path, ".gz") || slice_ends_with(path, ".zst") ||
           slice_ends_with(path, ".zstd");
}

static bool has_profile_extension(struct slice path)
{
    struct slice extension;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (struct slice rest = slice_of(formats[i]->extensions ? formats[i]->extensions : "");
             slice_split(&rest, ',', &extension);) {
            extension = slice_trim(extension);
            if (extension.length && path.length >= extension.length &&
                slices_equal((struct slice){slice_end(path) - extension.length, extension.length},
                             extension))
                return true;
        }
    return has_compressed_extension(path);
}

/* An empty or crashed file counts as a lost profile if it has a profile's extension. */
static gtl_error *refuse_remains(const struct input_file *file, const char *cause)
{
    bool was_profile = has_profile_extension(slice_of(file->path));
    return error_new(was_profile ? GTL_ERROR_FAILED : GTL_ERROR_FORMAT, "%s", cause);
}

static gtl_error *refuse_unknown(const char *kind, const struct read_options *options)
{
    struct text titles = {0};
    for (size_t i = 0; gtl_input_title(i); i++)
        text_printf(&titles, "%s%s", i ? ", " : "", gtl_input_title(i));
    gtl_error *error = error_new(GTL_ERROR_FORMAT, "this %s is not from %s%s", kind,
                                 spell_choices(text_string(&titles), "").text,
                                 options->columns ? ", and its rows do not fit --columns" : "");
    text_free(&titles);
    return error;
}

static gtl_error *refuse_archive(const struct input_file *file, const struct archive *archive,
                                 const struct read_options *options)
{
    struct text command = {0};
    text_add(&command, archive->unpacker);
    /* The refusal may become a note, and results hold no absolute paths. */
    bool has_path = file->as_given && !file->is_pipe && !options->hides_hosts;
    add_shell_word(&command, slice_of(has_path ? (*file->as_given == '/' ? base_name(file->as_given)
                                                                         : file->as_given)
                                               : "FILE"));
    gtl_error *error = error_new(GTL_ERROR_FORMAT, "this is %s" UNPACK_IT_WITH "%s",
                                 archive->description, text_string(&command));
    text_free(&command);
    return error;
}

static const char *unpacker_of(const struct probe *probe)
{
    return same_string(probe->compression, "gzip") ? "gunzip" : "unzstd";
}

static gtl_error *choose_format(struct input_file *file, const struct probe *probe)
{
    const struct archive *archive = identify_archive(probe->head);
    if (archive)
        return refuse_archive(file, archive, probe->options);
    const char *refusal = known_refusal(probe->head, false);
    if (refusal)
        return error_new(GTL_ERROR_FORMAT, "%s", refusal);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!formats[i]->probe(probe))
            continue;
        if (probe->compression && formats[i]->needs_plain_file)
            return refuse_archive(
                file,
                &(struct archive){"a report that cannot be read compressed", unpacker_of(probe)},
                probe->options);
        file->format = formats[i];
        file->format_name = formats[i]->name;
        file->is_log = formats[i]->is_log;
        return formats[i]->read ? NULL : error_new(GTL_ERROR_FORMAT, "%s", formats[i]->refusal);
    }
    struct slice head = slice_trim(probe->text);
    size_t zeros = 0;
    while (zeros < head.length && !head.start[zeros])
        zeros++;
    if (zeros == head.length)
        return refuse_remains(file, zeros ? "the file holds only zeros" : "the file is empty");
    if (!probe->database && head.start[0] != '{' &&
        any_pattern_matches(
            "*Segmentation fault*|*Traceback (most recent call last)*|*core dumped*|Killed*", head))
        return refuse_remains(file, "the file holds the message of a crash, and no profile");
    refusal = probe->is_last_try && !probe->database ? known_refusal(head, true) : NULL;
    if (refusal)
        return error_new(GTL_ERROR_FORMAT, "%s", refusal);
    const char *kind = "text";
    if (probe->database)
        kind = "SQLite database";
    else if (memchr(head.start, 0, head.length))
        kind = "binary data";
    else if (head.start[0] == '{' || head.start[0] == '[')
        kind = "JSON";
    return refuse_unknown(kind, probe->options);
}

/* Reads `size` more bytes into `head`. `plain` is used only if they hold no-break spaces. */
static gtl_error *read_head(struct source *source, size_t size, struct text *head,
                            struct text *plain, struct probe *probe)
{
    TRY(source_read(source, head, size));
    probe->head = probe->text = text_slice(head);
    if (!slice_find(probe->head, "\xc2\xa0"))
        return NULL;
    text_truncate(plain, 0);
    text_add_slice(plain, probe->head);
    CHECK_ALLOC(!plain->failed);
    replace_hard_spaces(plain);
    probe->text = text_slice(plain);
    return NULL;
}

static gtl_error *probe_source(struct input_file *file, struct probe *probe, struct source *source,
                               struct text *head, struct text *plain)
{
    TRY(read_head(source, PROBE_SIZE, head, plain, probe));
    probe->is_whole = head->length < PROBE_SIZE && !source_was_cut(source);
    probe->compression = source_compression(source);
    file->fingerprint = hash_bytes(probe->head, (uint64_t)file->status.st_size);
    if (!head->length && !probe->is_whole)
        return error_failed("the %s file is cut short before any content", probe->compression);
    bool is_database = slice_starts_with(probe->head, "SQLite format 3");
    if (is_database && file->is_pipe)
        return error_failed(NEEDS_A_PATH);
    if (is_database && probe->compression)
        return error_failed("a database cannot be read compressed; %s it first",
                            unpacker_of(probe));
    if (is_database)
        TRY(database_open(file->path, &probe->database));
    probe->is_last_try = probe->is_whole || is_database || memchr(head->bytes, 0, head->length);
    gtl_error *error = choose_format(file, probe);
    if (!error || probe->is_last_try)
        return error;
    /* A program may print a lot before the first table. */
    gtl_error_destroy(error);
    probe->is_last_try = true;
    TRY(read_head(source, LONGEST_PREAMBLE, head, plain, probe));
    return choose_format(file, probe);
}

gtl_error *identify_format(struct input_file *file, const struct read_options *options)
{
    struct source *source;
    struct text head = {0};
    struct text plain = {0};
    struct probe probe = {.is_named = file->is_named, .options = options};
    TRY(source_open(file->path, &source));
    gtl_error *error = probe_source(file, &probe, source, &head, &plain);
    database_close(probe.database);
    text_free(&head);
    text_free(&plain);
    source_close(source);
    return error;
}

gtl_error *gtl_identify(const char *path, gtl_file_kind *kind)
{
    struct read_options options = {0};
    struct input_file file = {.path = path};
    gtl_error *error = identify_format(&file, &options);
    const struct format *format = file.format;
    if (!format || (error && !format->describes_capture))
        return error;
    *kind = (gtl_file_kind){format->name, format->is_log, !format->is_anonymous};
    /* Only reading a log shows whether it holds more than its rows. */
    if (format->is_log && kind->may_be_private) {
        struct profile profile;
        error = read_profile(format,
                             &(struct read_request){path, .parts = PART_ALL_METRICS,
                                                    .options = &options, .threads = 1},
                             &profile);
        kind->may_be_private =
            error || profile.has_other_text || profile.notes.counts[NOTE_DAMAGED_EVENT];
        profile_free(&profile);
    }
    gtl_error_destroy(error);
    return NULL;
}
