/*
 * This folder reads XPlane, the profile of JAX and TensorFlow. A file is one protobuf message, the
 * space. It has a plane for the host and for each GPU, a plane has a line for each thread or
 * stream, and a line has events. An event's values are called stats. Events and stats refer to
 * their names by ids, which the plane's metadata explains.
 */
#pragma once

#include "base/source.h"
#include "read/common/protobuf.h"
#include "read/common/xla/xla.h"
#include "read/format.h"

/* These are the field numbers of each message. */
enum { SPACE_PLANE = 1, SPACE_ERROR, SPACE_WARNING, SPACE_HOST };
enum { PLANE_NAME = 2, PLANE_LINE, PLANE_EVENT_METADATA, PLANE_STAT_METADATA, PLANE_STAT };
enum { LINE_ID = 1, LINE_NAME, LINE_START, LINE_EVENT, LINE_DISPLAY_ID = 10 };
enum { EVENT_METADATA_ID = 1, EVENT_OFFSET, EVENT_DURATION, EVENT_STAT, EVENT_OCCURRENCES };
enum { STAT_METADATA_ID = 1, STAT_TEXT = 5, STAT_REFERENCE = 7 };
enum { METADATA_NAME = 2, METADATA_DISPLAY_NAME = 4, METADATA_STAT };
enum { MAP_KEY = 1, MAP_VALUE };

extern const struct format xplane_format;

struct space {
    struct source *source;
    const struct read_request *request;
    uint64_t reported;
    struct text block;
    struct slice rest; /* of the block */
    VEC(char) plane;
    struct text texts; /* the errors, warnings and host name so far, as a message */
    size_t whole_fields;
    bool is_broken; /* it ends inside a field, or goes on with something else */
    bool has_host;
};

enum wanted_planes { NO_PLANES, DEVICE_PLANES, ALL_PLANES };

/* `request` may be NULL. The caller calls close_space even if this fails. */
gtl_error *open_space(const char *path, const struct read_request *request, struct space *space);
void close_space(struct space *space);
/* The plane is valid until the next call. Its start is NULL after the last whole one. */
gtl_error *next_plane(struct space *space, enum wanted_planes wanted, struct slice *plane);
/* Ask after the last plane. The host's name comes last, so even a cut between planes shows. */
bool space_is_cut(const struct space *space);

/* Rounds to the nearest nanosecond. */
static inline int64_t ns_of_ps(uint64_t picoseconds)
{
    return (int64_t)(picoseconds / 1000 + (picoseconds % 1000 >= 500));
}

/* An event's offset from its line's start is signed, as it may begin before the line. */
static inline int64_t start_of_event(int64_t line_start, uint64_t offset_ps)
{
    return line_start + ((int64_t)offset_ps < 0 ? -ns_of_ps(-offset_ps) : ns_of_ps(offset_ps));
}

/* Adds the events of a plane, and what it says of its GPU or of the capture, to process 0. */
gtl_error *read_plane(struct xla *xla, struct slice bytes, const struct read_request *request);

/* Pairs each file with the trace JSON that was made from it. */
gtl_error *pair_with_traces(struct file_set *files);
