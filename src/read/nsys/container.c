/* This file finds the sections and frames of a report, and unpacks frames. */
#include <fcntl.h>
#include <lz4.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "read/nsys/report.h"

#define TRAILER "U3w[END]"
#define FRAMES_MAGIC "QDTEXT00"
#define LONGEST_VARINT ((size_t)10)
#define BEST_LZ4_RATIO 255
#define LARGEST_PLAIN_FRAME (256 * MIB)
#define NEWEST_COMPARED_RELEASE 202601 /* the year and its number */

static gtl_error *read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
    size_t got;
    TRY(read_at(fd, buffer, size, offset, &got));
    return got == size ? NULL : error_failed("the file shrank while it was read");
}

static gtl_error *load(struct report_file *file, struct frames place, struct message *message)
{
    size_t size = place.end - place.at;
    if (size > LARGEST_PLAIN_FRAME)
        return not_understood("a frame is larger than %zu MiB", LARGEST_PLAIN_FRAME / MIB);
    char *bytes = arena_alloc(&file->arena, size + 1);
    CHECK_ALLOC(bytes);
    *message = (struct message){bytes, bytes + size, &file->is_damaged};
    return read_exactly(file->fd, bytes, size, place.at);
}

/* A frame starts with its size. With `unpacked_size`, it is packed, and that size comes second. */
static gtl_error *next_frame(int fd, struct frames *frames, struct frames *content,
                             uint64_t *unpacked_size)
{
    char bytes[2 * LONGEST_VARINT];
    bool is_damaged = false;
    struct message head = {bytes, bytes + min_size(sizeof bytes, frames->end - frames->at),
                           &is_damaged};
    TRY(read_exactly(fd, bytes, message_bytes(head).length, frames->at));
    uint64_t size = take_varint(&head);
    if (unpacked_size)
        *unpacked_size = take_varint(&head);
    content->at = frames->at + (uint64_t)(head.at - bytes);
    if (is_damaged || size > frames->end - content->at)
        return not_understood("a frame runs past its section");
    frames->at = content->end = content->at + size;
    return NULL;
}

static gtl_error *next_plain_frame(struct report_file *file, struct frames *frames,
                                   struct message *message)
{
    struct frames content = {0};
    TRY(next_frame(file->fd, frames, &content, NULL));
    return load(file, content, message);
}

gtl_error *next_packed_frame(const struct report_file *file, struct frames *frames, size_t limit,
                             struct packed_frame *frame)
{
    struct frames content = {0};
    uint64_t unpacked_size = 0;
    TRY(next_frame(file->fd, frames, &content, &unpacked_size));
    *frame = (struct packed_frame){content.at, content.end - content.at, unpacked_size};
    if (unpacked_size > limit || frame->size > 2 * limit - 1)
        return not_understood("a frame unpacks to more than %zu MiB", limit / MIB);
    if (!unpacked_size || unpacked_size / BEST_LZ4_RATIO > frame->size)
        return not_understood("a frame states an impossible size");
    return NULL;
}

gtl_error *unpack_frame(const struct report_file *file, struct packed_frame frame, char *room,
                        struct slice *content)
{
    char *packed = room + frame.unpacked_size;
    TRY(read_exactly(file->fd, packed, frame.size, frame.at));
    bool is_damaged = LZ4_decompress_safe(packed, room, (int)frame.size,
                                          (int)frame.unpacked_size) != (int)frame.unpacked_size;
    struct message plain = {room, packed, &is_damaged};
    uint64_t size = is_damaged ? 0 : take_varint(&plain);
    *content = message_bytes(plain);
    return is_damaged || size != content->length ? not_understood("a frame does not unpack") : NULL;
}

/* Finds the list of sections. A transfer as text may have added a line end after the trailer. */
static gtl_error *load_section_list(struct report_file *file, uint64_t *size, struct message *list)
{
    enum { TAIL = 64, MARK = sizeof TRAILER - 1 };
    struct message tail = {0};
    uint64_t offset;
    TRY(load(file, (struct frames){*size - min_size(*size, TAIL), *size}, &tail));
    for (; tail.end > tail.at && is_space(tail.end[-1]); tail.end--)
        --*size;
    if (message_bytes(tail).length < sizeof offset + MARK ||
        !slice_ends_with(message_bytes(tail), TRAILER))
        return not_understood("it is cut short, or was not finished");
    memcpy(&offset, tail.end - MARK - sizeof offset, sizeof offset);
    *size -= sizeof offset + MARK;
    if (offset > *size)
        return not_understood("its list of sections is missing");
    return load(file, (struct frames){offset, *size}, list);
}

/* A missing section is empty. */
static struct frames find_section(struct message list, uint64_t file_size, const char *name)
{
    for (struct message section; next_child(&list, 1, &section);) {
        uint64_t offset = (uint64_t)integer_at(section, 2, 0);
        uint64_t size = (uint64_t)integer_at(section, 3, 0);
        if (offset > file_size || size > file_size - offset)
            reject_message(&list);
        else if (slice_is(text_at(section, 1), name))
            return (struct frames){offset, offset + size};
    }
    return (struct frames){0, 0};
}

/* Nothing marks a frame as plain or packed; its position decides that. */
static gtl_error *find_frames(struct report_file *file, struct frames data, struct message offsets)
{
    struct message magic = {0};
    uint64_t first = data.at + min_size(strlen(FRAMES_MAGIC), data.end - data.at);
    TRY(load(file, (struct frames){data.at, first}, &magic));
    if (!slice_is(message_bytes(magic), FRAMES_MAGIC) || !slice_is(text_at(offsets, 1), "lz4"))
        return not_understood("its data is not in frames of LZ4");
    uint64_t strings = (uint64_t)integer_at(offsets, 2, -1);
    uint64_t schemas = (uint64_t)integer_at(offsets, 3, (int64_t)(data.end - first));
    if (strings > schemas || schemas > data.end - first)
        return not_understood("its frames are out of place");
    file->batches = (struct frames){first, first + strings};
    file->schemas = (struct frames){first + schemas, data.end};
    TRY(next_plain_frame(file, &file->batches, &file->session));
    TRY(next_plain_frame(file, &file->batches, &file->index));
    if (!slice_is(text_at(file->index, 9), "lz4"))
        return not_understood("its data is not in frames of LZ4");

    struct frames rest = {first + strings, first + schemas};
    struct frames content;
    TRY(next_frame(file->fd, &rest, &content, &(uint64_t){0}));
    file->strings = (struct frames){first + strings, rest.at};
    file->thread_names = message_of(slice_of(""), &file->is_damaged);
    if (integer_at(file->index, 5, 0))
        TRY(next_plain_frame(file, &rest, &file->thread_names));
    TRY(next_plain_frame(file, &rest, &file->target));
    return rest.at == rest.end ? NULL : not_understood("it has frames of an unknown kind");
}

/* The version is text such as 2025.5.1.121. */
static bool is_newer(struct slice version)
{
    char text[24];
    char *rest;
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(version));
    double year = (double)strtol(text, &rest, 10);
    return *rest == '.' &&
           year * 100 + (double)strtol(rest + 1, NULL, 10) > NEWEST_COMPARED_RELEASE;
}

gtl_error *open_report(const char *path, struct report_file *file)
{
    struct stat status;
    struct message list = {0};
    struct message interface = {0};
    struct message offsets = {0};
    *file = (struct report_file){.fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return error_errno("cannot open");
    uint64_t size = (uint64_t)status.st_size;
    TRY(load_section_list(file, &size, &list));
    TRY(load(file, find_section(list, size, "UI Data"), &interface));
    file->is_newer = is_newer(text_at(interface, 6));
    TRY(load(file, find_section(list, size, "Sampling Data Offsets"), &offsets));
    TRY(load(file, find_section(list, size, "Analysis Options Data"), &file->options));
    TRY(load(file, find_section(list, size, "Time Conversion Data"), &file->time_conversion));
    TRY(find_frames(file, find_section(list, size, "Raw Sampling Data"), offsets));
    return file->is_damaged ? not_understood("its sections are damaged") : NULL;
}

void close_report(struct report_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    arena_free(&file->arena);
}
