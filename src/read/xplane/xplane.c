/* This file recognises XPlane, and reads its planes and messages. */
#include "read/xplane/xplane.h"

#include "base/pattern.h"

#define LONGEST_MESSAGE 200
#define HOST_PARTS (PART_CALLS | PART_RANGES | PART_FRAMES | PART_MEMORY | PART_FIRST_EVENT)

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
    if ((host.length && slice_find_slice(text, host)) || slice_find(text, "/"))
        notes_count(notes, kind, 1);
    else
        notes_add(notes, kind, 1, "%.*s", SLICE_ARGS(text));
}

static void read_texts(struct profile *profile, struct slice texts)
{
    bool is_damaged = false;
    struct message rest = message_of(texts, &is_damaged);
    struct slice host = text_at(rest, SPACE_HOST);
    set_host_name(profile, host);
    for (struct wire_field field; next_field(&rest, &field);)
        if (field.number != SPACE_HOST)
            note_message(&profile->notes,
                         field.number == SPACE_ERROR ? NOTE_FAILED_RUN : NOTE_PROFILER_WARNING,
                         message_bytes(field.content), host);
}

static gtl_error *read_space(struct xla *xla, struct space *space)
{
    struct profile *profile = xla->profile;
    CHECK_ALLOC(profile_process(profile, 0, UNKNOWN) != NO_INDEX);
    for (struct slice plane;;) {
        TRY(next_plane(space, xla->parts & HOST_PARTS ? ALL_PLANES : DEVICE_PLANES, &plane));
        if (!plane.start)
            break;
        TRY(read_plane(xla, plane, space->request));
    }
    if (!space->whole_fields)
        return error_failed("the XPlane file is cut short before the end of its first plane");
    read_texts(profile, text_slice(&space->texts));
    if (space_is_cut(space))
        notes_add(&profile->notes, NOTE_CUT, 1, "%s",
                  space->is_broken || space->has_host
                      ? "only its whole planes can be read"
                      : "it lacks the name of its host, which comes last");
    return NULL;
}

static gtl_error *read_xplane(const struct read_request *request, struct profile *profile)
{
    struct space space;
    struct xla xla = {profile, .parts = request->parts};
    gtl_error *error = open_space(request->path, request, &space);
    if (!error)
        error = read_space(&xla, &space);
    close_space(&space);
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
