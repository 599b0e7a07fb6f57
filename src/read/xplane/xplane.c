/* This file recognises XPlane, and reads the outermost message. */
#include "read/xplane/xplane.h"

#include "base/pattern.h"
#include "base/source.h"

#define LARGEST_SPACE (2048 * MIB) /* protobuf writes no larger message */
#define BLOCK_SIZE (128 * KIB)
#define LONGEST_MESSAGE 200

static gtl_error *load_blocks(struct source *source, const struct read_request *request,
                              struct space *space, struct text *block)
{
    uint64_t reported = 0;
    do {
        text_truncate(block, 0);
        TRY(source_read(source, block, BLOCK_SIZE));
        if (max_size(source_size(source), space->bytes.count + block->length) > LARGEST_SPACE)
            return error_failed("it is larger than the limit of 2 GiB for an XPlane file");
        CHECK_ALLOC(vec_reserve(&space->bytes, block->length + 1));
        memcpy(space->bytes.items + space->bytes.count, text_string(block), block->length);
        space->bytes.count += block->length;
        if (request)
            TRY(request_advance(request, source_position(source) - reported));
        reported = source_position(source);
    } while (block->length == BLOCK_SIZE);
    space->is_cut = source_was_cut(source);
    return NULL;
}

gtl_error *load_space(const char *path, const struct read_request *request, struct space *space)
{
    struct source *source;
    struct text block = {0};
    *space = (struct space){.is_cut = false};
    TRY(source_open(path, &source));
    gtl_error *error = load_blocks(source, request, space, &block);
    text_free(&block);
    source_close(source);
    TRY(error);

    /* The name of the host comes last, so it also shows a cut between two planes. */
    bool has_host = false;
    struct wire_field field;
    space->whole_fields = (struct slice){space->bytes.items, 0};
    struct message rest =
        message_of((struct slice){space->bytes.items, space->bytes.count}, &space->is_cut);
    while (next_field(&rest, &field) && (field.type == WIRE_BYTES || field.number > SPACE_HOST)) {
        space->whole_fields = slice_between(space->bytes.items, rest.at);
        has_host |= field.number == SPACE_HOST;
    }
    space->is_cut |= !has_host || space->whole_fields.length < space->bytes.count;
    return NULL;
}

/* The profiler starts a message with the name of the host, which results must not carry. */
static void note_message(struct notes *notes, enum note_kind kind, struct slice text,
                         struct slice host)
{
    text.length = min_size(text.length, LONGEST_MESSAGE);
    if (host.length && slice_find_slice(text, host) == text.start &&
        slice_starts_with(slice_between(text.start + host.length, slice_end(text)), ": "))
        text = slice_between(text.start + host.length + 2, slice_end(text));
    if (any_pattern_matches("*drop*|*Drop*", text))
        kind = NOTE_DROPPED;
    if (slice_find_slice(text, host) || slice_find(text, "/"))
        notes_count(notes, kind, 1);
    else
        notes_add(notes, kind, 1, "%.*s", SLICE_ARGS(text));
}

static gtl_error *read_space(struct xla *xla, const struct space *space,
                             const struct read_request *request)
{
    struct profile *profile = xla->profile;
    bool is_damaged = false;
    struct message rest = message_of(space->whole_fields, &is_damaged);
    struct slice host = text_at(rest, SPACE_HOST);
    if (!space->whole_fields.length)
        return error_failed("the XPlane file is cut short before the end of its first plane");
    set_host_name(profile, host);

    CHECK_ALLOC(profile_process(profile, 0, UNKNOWN) != NO_INDEX);
    for (struct wire_field field; next_field(&rest, &field);) {
        if (field.number == SPACE_PLANE)
            TRY(read_plane(xla, field.content, request));
        else if (field.number == SPACE_ERROR || field.number == SPACE_WARNING)
            note_message(&profile->notes,
                         field.number == SPACE_ERROR ? NOTE_FAILED_RUN : NOTE_PROFILER_WARNING,
                         message_bytes(field.content), host);
    }
    if (space->is_cut)
        notes_add(&profile->notes, NOTE_CUT, 1, "%s",
                  space->whole_fields.length < space->bytes.count
                      ? "only its whole planes can be read"
                      : "it lacks the name of its host, which comes last");
    return NULL;
}

static gtl_error *read_xplane(const struct read_request *request, struct profile *profile)
{
    struct space space;
    struct xla xla = {profile, .parts = request->parts};
    gtl_error *error = load_space(request->path, request, &space);
    if (!error)
        error = read_space(&xla, &space, request);
    vec_free(&space.bytes);
    return xla_finish(&xla, error);
}

/* The format has no magic number, but starts with a plane, whose name comes early. */
static bool is_xplane(const struct probe *probe)
{
    bool is_damaged = false;
    struct message head = message_of(probe->head, &is_damaged);
    return take_varint(&head) == (SPACE_PLANE << 3 | WIRE_BYTES) && take_varint(&head) &&
           any_pattern_matches("/host:*|/device:*|Task Environment", text_at(head, PLANE_NAME));
}

const struct format xplane_format = {"xplane",
                                     is_xplane,
                                     .read = read_xplane,
                                     .title = "JAX",
                                     .extensions = ".xplane.pb, .xplane.pb.gz",
                                     .group = pair_with_traces};
