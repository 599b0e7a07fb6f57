#include "read/recording/walk.h"

#include <limits.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/sort.h"
#include "base/source.h"

static gtl_error *check_header(struct slice bytes, struct file_header *header)
{
    if (bytes.length < sizeof *header || !slice_starts_with(bytes, RECORDING_MAGIC))
        return error_failed("the recording is cut short inside its header");
    memcpy(header, bytes.start, sizeof *header);
    if (header->version > RECORDING_VERSION)
        return error_failed("the recording has format %u, and needs a newer gputally",
                            header->version);
    bool is_sound = header->version && header->gpu_count <= MOST_RECORDED_GPUS &&
                    header->dropped >= 0 && header->dropped < TIME_LIMIT >> 24 &&
                    header->missed >= 0 && header->missed < TIME_LIMIT >> 24 &&
                    is_valid_span(0, header->started) && is_valid_span(0, header->last_seen) &&
                    is_valid_span(0, header->ended) && is_valid_span(0, header->stopped);
    return is_sound ? NULL : error_failed("the recording's header is damaged");
}

gtl_error *read_recording_header(const char *path, struct file_header *header)
{
    struct text start = {0};
    gtl_error *error = read_file_start(path, RECORDING_PAGE, &start);
    if (!error)
        error = check_header(text_slice(&start), header);
    text_free(&start);
    return error;
}

static bool started_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct recorded_file *)a)->header.started <
           ((const struct recorded_file *)b)->header.started;
}

/* A recording whose header names no launcher has the command's status in capture_meta.json. */
static int32_t status_in_capture_meta(const char *recorded_path)
{
    static const char key[] = "\"target_exit_code\": ";
    char path[PATH_MAX];
    struct text meta = {0};
    snprintf(path, sizeof path, "%.*scapture_meta.json",
             (int)(base_name(recorded_path) - recorded_path), recorded_path);
    gtl_error_destroy(read_file_start(path, MIB, &meta));
    const char *found = strstr(text_string(&meta), key);
    int32_t status = found ? (int32_t)strtol(found + strlen(key), NULL, 10) : 0;
    text_free(&meta);
    return status;
}

gtl_error *list_recorded_files(const struct read_request *request, struct profile *profile,
                               struct recorded_file **files, size_t *count)
{
    *count = 1;
    for (const struct input_file *other = request->companions; other; other = other->next_companion)
        ++*count;
    struct recorded_file *next = *files =
        arena_array(&profile->arena, struct recorded_file, *count);
    CHECK_ALLOC(next);
    next->path = request->path;
    for (const struct input_file *other = request->companions; other; other = other->next_companion)
        (++next)->path = other->path;
    for (size_t i = 0; i < *count; i++)
        TRY(read_recording_header((*files)[i].path, &(*files)[i].header));
    CHECK_ALLOC(sort_items(*files, *count, sizeof **files, started_before, NULL));
    if ((*files)->header.role == ROLE_OF_PROCESS && !(*files)->header.launcher &&
        !(*files)->header.command_status)
        (*files)->header.command_status = status_in_capture_meta(request->path);
    profile->origin = (*files)->header.origin;
    profile->host.id = (*files)->header.host | 1;
    profile->host.recording = (*files)->header.run | 1;
    return NULL;
}

static bool is_chunk(const struct chunk_header *header)
{
    return header->magic == CHUNK_MAGIC && header->size && header->size <= LARGEST_CHUNK &&
           header->size % RECORDING_PAGE == 0 && is_valid_span(0, header->time);
}

struct walk {
    const struct read_request *request;
    gtl_error *(*take)(void *context, struct chunk *chunk);
    void *context;
    struct source *source;
    struct text buffer;
    uint64_t offset;
    int64_t damaged;
};

/* A thread that was killed while it took a chunk leaves pages that are blank but for its header. */
static bool is_blank(struct slice page)
{
    for (size_t i = 0; i < page.length; i++)
        if (page.start[i] && (i < sizeof(uint32_t) || i >= sizeof(struct chunk_header)))
            return false;
    return true;
}

static gtl_error *walk_pages(struct walk *walk)
{
    TRY(source_read(walk->source, &walk->buffer, RECORDING_PAGE));
    for (walk->offset = walk->buffer.length;; walk->offset += walk->buffer.length) {
        struct chunk chunk = {0};
        TRY(request_advance(walk->request, walk->buffer.length));
        text_truncate(&walk->buffer, 0);
        TRY(source_read(walk->source, &walk->buffer, RECORDING_PAGE));
        if (walk->buffer.length < sizeof chunk.header)
            return NULL;
        memcpy(&chunk.header, walk->buffer.bytes, sizeof chunk.header);
        if (!is_chunk(&chunk.header)) {
            walk->damaged += !is_blank(text_slice(&walk->buffer));
            continue;
        }
        if (chunk.header.size > RECORDING_PAGE)
            TRY(source_read(walk->source, &walk->buffer, chunk.header.size - RECORDING_PAGE));
        chunk.next = (const uint64_t *)(walk->buffer.bytes + sizeof chunk.header);
        chunk.end = (const uint64_t *)walk->buffer.bytes + walk->buffer.length / sizeof(uint64_t);
        TRY(walk->take(walk->context, &chunk));
        walk->damaged += chunk.is_damaged && walk->buffer.length == chunk.header.size;
    }
}

gtl_error *walk_chunks(const struct read_request *request, const struct recorded_file *file,
                       struct notes *notes, gtl_error *(*take)(void *context, struct chunk *chunk),
                       void *context, bool *is_whole)
{
    struct walk walk = {request, take, .context = context};
    TRY(source_open(file->path, &walk.source));
    gtl_error *error = walk_pages(&walk);
    source_close(walk.source);
    text_free(&walk.buffer);
    notes_count(notes, NOTE_CUT, walk.offset < file->header.size);
    notes_add(notes, NOTE_DAMAGED_EVENT, walk.damaged, "parts of the recording make no sense");
    *is_whole = !walk.damaged && walk.offset >= file->header.size;
    return error;
}

string_id add_field_text(struct profile *profile, const char *field, size_t size)
{
    struct slice text = {field, strnlen(field, size)};
    return text.length ? profile_add_text(profile, text) : 0;
}

struct device describe_recorded_device(struct profile *profile, const struct device_record *record,
                                       struct slice name)
{
    struct text uuid = {0};
    struct device device = {.number = record->number};
    bool has_uuid = false;
    for (size_t i = 0; i < UUID_SIZE; i++) {
        has_uuid |= record->uuid[i];
        text_printf(&uuid, "%s%02x",
                    !i                                ? "GPU-"
                    : i >= 4 && i <= 10 && i % 2 == 0 ? "-"
                                                      : "",
                    record->uuid[i]);
    }
    device.uuid = has_uuid ? profile_add_text(profile, text_slice(&uuid)) : 0;
    device.name = add_field_text(profile, name.start, name.length);
    device.bus = add_field_text(profile, record->bus, sizeof record->bus);
    device.memory_bytes = record->memory_bytes > 0 ? record->memory_bytes : UNKNOWN;
    text_free(&uuid);
    return device;
}
