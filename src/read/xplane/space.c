/* This file streams the outermost message, so that only one plane at a time is in memory. */
#include "read/xplane/xplane.h"

#define LARGEST_PLANE (2048 * MIB) /* protobuf writes no larger message */
#define LONGEST_TEXTS MIB          /* of errors, warnings and host names together */
#define BLOCK_SIZE (128 * KIB)
#define LONGEST_HEAD 256 /* a field's tag and length, and the name of a plane */

gtl_error *open_space(const char *path, const struct read_request *request, struct space *space)
{
    *space = (struct space){.request = request, .rest = slice_of("")};
    return source_open(path, &space->source);
}

void close_space(struct space *space)
{
    source_close(space->source);
    text_free(&space->block);
    text_free(&space->texts);
    vec_free(&space->plane);
}

static gtl_error *refill(struct space *space)
{
    if (space->rest.length >= LONGEST_HEAD)
        return NULL;
    text_drop(&space->block, space->block.length - space->rest.length);
    TRY(source_read(space->source, &space->block, BLOCK_SIZE));
    space->rest = text_slice(&space->block);
    return request_advance_to(space->request, source_position(space->source), &space->reported);
}

/* Steps over `size` bytes, and keeps them in `plane` if they are wanted. */
static gtl_error *take_bytes(struct space *space, uint64_t size, bool is_wanted)
{
    space->plane.count = 0;
    CHECK_ALLOC(vec_reserve(&space->plane, 1));
    while (size && !space->is_broken) {
        TRY(refill(space));
        size_t length = min_size(size, space->rest.length);
        if (is_wanted) {
            CHECK_ALLOC(vec_reserve(&space->plane, length));
            memcpy(space->plane.items + space->plane.count, space->rest.start, length);
            space->plane.count += length;
        }
        space->rest = slice_between(space->rest.start + length, slice_end(space->rest));
        space->is_broken = !length;
        size -= length;
    }
    return NULL;
}

/* "/host:metadata" holds the compiled programs, which are often most of the file. */
static bool is_wanted(struct slice name, enum wanted_planes wanted)
{
    if (slice_starts_with(name, "/host:"))
        return wanted == ALL_PLANES && !slice_is(name, "/host:metadata");
    return wanted != NO_PLANES;
}

gtl_error *next_plane(struct space *space, enum wanted_planes wanted, struct slice *plane)
{
    *plane = (struct slice){0};
    while (!plane->start && !space->is_broken) {
        TRY(refill(space));
        if (!space->rest.length)
            break;
        struct message head = message_of(space->rest, &space->is_broken);
        uint64_t tag = take_varint(&head);
        uint64_t size = take_varint(&head);
        uint64_t number = tag >> 3;
        space->is_broken |= !number || (tag & 7) != WIRE_BYTES;
        if (space->is_broken)
            break;
        if (size > LARGEST_PLANE)
            return error_failed("a plane is larger than the limit of 2 GiB");
        bool is_text = number > SPACE_PLANE && number <= SPACE_HOST &&
                       (number == SPACE_HOST ? size <= LONGEST_HEAD && !space->has_host
                                             : space->texts.length + size <= LONGEST_TEXTS);
        size_t known = space->texts.length;
        if (is_text)
            text_add_slice(&space->texts, slice_between(space->rest.start, head.at));
        space->rest = message_bytes(head);
        bool is_nameless = false;
        struct slice start = {head.at, min_size(size, min_size(space->rest.length, LONGEST_HEAD))};
        bool is_plane = number == SPACE_PLANE &&
                        is_wanted(text_at(message_of(start, &is_nameless), PLANE_NAME), wanted);
        TRY(take_bytes(space, size, is_plane || is_text));
        struct slice content = {space->plane.items, space->plane.count};
        if (space->is_broken)
            text_truncate(&space->texts, known);
        else if (is_text)
            text_add_slice(&space->texts, content);
        else if (is_plane)
            *plane = content;
        space->has_host |= number == SPACE_HOST && !space->is_broken;
        space->whole_fields += !space->is_broken;
    }
    CHECK_ALLOC(!space->texts.failed);
    return NULL;
}

bool space_is_cut(const struct space *space)
{
    return space->is_broken || !space->has_host || source_was_cut(space->source);
}
