/* This file reads one plane: its metadata, its own stats, and the events on its lines. */
#include "base/pattern.h"
#include "read/xplane/xplane.h"

#define LONGEST_DETAILS 256 /* bytes of kernel_details, or of a name, that are interpreted */
#define EVENTS_BETWEEN_CHECKS 65536

/* These are the stats that are used. Those from STAT_PID on describe a plane. */
enum stat_role {
    STAT_UNUSED,
    STAT_CORRELATION,
    STAT_DETAILS,
    STAT_HLO_OP,
    STAT_STEP,
    STAT_IS_EAGER, /* only TensorFlow's operators have it on the host */
    STAT_ALLOCATOR,
    STAT_LEVEL,
    STAT_SIZE,
    STAT_ADDRESS,
    STAT_PID,
    STAT_ORIGIN,
    STAT_GPU_NAME,
    STAT_MEMORY,
    STAT_BANDWIDTH,
    STAT_CORES,
    STAT_MAJOR,
    STAT_MINOR,
    STAT_COUNT
};

static const struct {
    const char *name;
    enum stat_role role;
} stat_names[] = {
    {"correlation_id", STAT_CORRELATION},
    {"kernel_details", STAT_DETAILS},
    {"memcpy_details", STAT_DETAILS},
    {"memset_details", STAT_DETAILS},
    {"hlo_op", STAT_HLO_OP},
    {"step_num", STAT_STEP},
    {"is_eager", STAT_IS_EAGER},
    {"allocator_name", STAT_ALLOCATOR},
    {"bytes_allocated", STAT_LEVEL},
    {"allocation_bytes", STAT_SIZE},
    {"addr", STAT_ADDRESS},
    {"process_id", STAT_PID},
    {"profile_start_time", STAT_ORIGIN},
    {"gpu_device_name", STAT_GPU_NAME},
    {"memory_size", STAT_MEMORY},
    {"memory_bandwidth", STAT_BANDWIDTH},
    {"core_count", STAT_CORES},
    {"compute_cap_major", STAT_MAJOR},
    {"compute_cap_minor", STAT_MINOR},
};

/* A stat's name. A stat whose value is text may also refer to one of these for it. */
struct stat_metadata {
    struct slice name;
    string_id id; /* in the profile, once it is used */
    enum stat_role role;
};

struct event_metadata {
    struct message message;
    string_id name; /* this and the next two are set when the first event uses it */
    enum range_kind kind;
    int direction;  /* 1 for an allocation, -1 for a deallocation; else 0 */
    uint32_t stats; /* those that all its events share, in `shared_stats`; or NO_INDEX */
};

struct stats {
    uint32_t present; /* a bit for each role */
    struct wire_field values[STAT_COUNT];
};

struct event {
    int64_t start;
    int64_t end;
    struct event_metadata *metadata;
    struct stats stats;
};

struct plane {
    struct xla *xla;
    struct profile *profile;
    const struct read_request *request;
    uint32_t device; /* NO_INDEX unless it is a GPU's */
    size_t events_read;
    VEC(struct event_metadata) events;
    VEC(struct stat_metadata) stats;
    struct intmap event_ids; /* these two give indexes in the two above */
    struct intmap stat_ids;
    uint8_t roles[4096]; /* of the stats with small ids, as nearly all have */
    VEC(struct stats) shared_stats;
    /* An operation is worked out once for each name and details. */
    struct pool details;
    struct intmap op_keys;
    VEC(struct gpu_op) ops;
};

static enum stat_role role_named(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(stat_names); i++)
        if (slice_is(name, stat_names[i].name))
            return stat_names[i].role;
    return STAT_UNUSED;
}

static gtl_error *read_metadata(struct plane *plane, struct message rest)
{
    for (struct wire_field field; next_field(&rest, &field);) {
        bool is_of_event = field.number == PLANE_EVENT_METADATA;
        if (field.type != WIRE_BYTES || (!is_of_event && field.number != PLANE_STAT_METADATA))
            continue;
        int64_t id = integer_at(field.content, MAP_KEY, 0);
        struct message value = child_at(field.content, MAP_VALUE);
        if (is_of_event) {
            CHECK_ALLOC(intmap_set(&plane->event_ids, id, (uint32_t)plane->events.count) &&
                        vec_push(&plane->events, (struct event_metadata){.message = value}));
            continue;
        }
        struct stat_metadata stat = {.name = text_at(value, METADATA_NAME)};
        stat.role = role_named(stat.name);
        if ((uint64_t)id < COUNT_OF(plane->roles))
            plane->roles[id] = (uint8_t)stat.role;
        CHECK_ALLOC(intmap_set(&plane->stat_ids, id, (uint32_t)plane->stats.count) &&
                    vec_push(&plane->stats, stat));
    }
    return NULL;
}

static struct stat_metadata *find_stat_metadata(const struct plane *plane, uint64_t id)
{
    uint32_t index = intmap_get(&plane->stat_ids, (int64_t)id);
    return index == NO_INDEX ? NULL : &plane->stats.items[index];
}

static void take_any_stat(const struct plane *plane, struct message stat, struct stats *stats)
{
    const struct stat_metadata *metadata =
        find_stat_metadata(plane, (uint64_t)integer_at(stat, STAT_METADATA_ID, 0));
    for (struct wire_field field; metadata && metadata->role && next_field(&stat, &field);)
        if (field.number != STAT_METADATA_ID) {
            stats->values[metadata->role] = field;
            stats->present |= 1U << metadata->role;
        }
}

/* Stats make up most of a file, so the usual layout has a fast path: a small id, then the value. */
static ALWAYS_INLINE void take_stat(const struct plane *plane, struct message stat,
                                    struct stats *stats)
{
    struct message whole = stat;
    bool has_id_first = stat.at < stat.end && *stat.at++ == STAT_METADATA_ID << 3;
    uint64_t id = has_id_first ? take_varint(&stat) : UINT64_MAX;
    if (id >= COUNT_OF(plane->roles)) {
        take_any_stat(plane, whole, stats);
        return;
    }
    unsigned role = plane->roles[id];
    if (role && next_field(&stat, &stats->values[role]))
        stats->present |= 1U << role;
    else if (role)
        stats->present &= ~(1U << role);
}

static void take_stats(const struct plane *plane, struct message rest, uint64_t number,
                       struct stats *stats)
{
    stats->present = 0;
    for (struct message stat; next_child(&rest, number, &stat);)
        take_stat(plane, stat, stats);
}

static bool has_stat(const struct stats *stats, enum stat_role role)
{
    return stats->present >> role & 1;
}

static struct stat_metadata *referent(const struct plane *plane, const struct wire_field *value)
{
    return value->number == STAT_REFERENCE ? find_stat_metadata(plane, value->integer) : NULL;
}

/* Empty if it is absent. */
static struct slice stat_text(const struct plane *plane, const struct stats *stats,
                              enum stat_role role)
{
    const struct wire_field *value = &stats->values[role];
    if (!has_stat(stats, role))
        return slice_of("");
    if (value->number == STAT_TEXT && value->type == WIRE_BYTES)
        return message_bytes(value->content);
    const struct stat_metadata *metadata = referent(plane, value);
    return metadata ? metadata->name : slice_of("");
}

static string_id stat_string(struct plane *plane, const struct stats *stats, enum stat_role role)
{
    struct stat_metadata *metadata =
        has_stat(stats, role) ? referent(plane, &stats->values[role]) : NULL;
    if (metadata && metadata->id)
        return metadata->id;
    struct slice text = stat_text(plane, stats, role);
    string_id id = text.length ? profile_add_text(plane->profile, text) : 0;
    if (metadata)
        metadata->id = id;
    return id;
}

/* A number may also be stored as text. */
static ALWAYS_INLINE int64_t stat_integer(const struct plane *plane, const struct stats *stats,
                                          enum stat_role role)
{
    const struct wire_field *value = &stats->values[role];
    if (!has_stat(stats, role))
        return UNKNOWN;
    return value->type == WIRE_VARINT && value->number != STAT_REFERENCE
               ? (int64_t)value->integer
               : parse_integer(stat_text(plane, stats, role));
}

static int64_t stat_size(const struct plane *plane, const struct stats *stats, enum stat_role role)
{
    int64_t size = stat_integer(plane, stats, role);
    return size < 0 || size > TIME_LIMIT ? UNKNOWN : size;
}

static struct slice shortened(struct slice text)
{
    return (struct slice){text.start, min_size(text.length, LONGEST_DETAILS)};
}

/* As in the trace JSON, the display name is preferred. That of an operator is its type. */
static gtl_error *prepare_metadata(struct plane *plane, struct event_metadata *metadata)
{
    struct slice name = text_at(metadata->message, METADATA_DISPLAY_NAME);
    if (!name.length)
        name = text_at(metadata->message, METADATA_NAME);
    CHECK_ALLOC(metadata->name = profile_add_text(plane->profile, name));
    metadata->kind = xla_range_kind(name);
    metadata->direction = slice_is(name, "MemoryAllocation") - slice_is(name, "MemoryDeallocation");
    struct stats stats;
    take_stats(plane, metadata->message, METADATA_STAT, &stats);
    metadata->stats = stats.present ? (uint32_t)plane->shared_stats.count : NO_INDEX;
    CHECK_ALLOC(!stats.present || vec_push(&plane->shared_stats, stats));
    return NULL;
}

static void add_shared_stats(const struct stats *shared, struct stats *stats)
{
    for (enum stat_role role = 0; role < STAT_COUNT; role++)
        if (has_stat(shared, role) && !has_stat(stats, role))
            stats->values[role] = shared->values[role];
    stats->present |= shared->present;
}

/* Leaves `metadata` NULL, with a note, if the event cannot be used. */
static ALWAYS_INLINE gtl_error *parse_event(struct plane *plane, struct message rest,
                                            int64_t line_start, struct event *event)
{
    bool is_damaged = false;
    uint64_t numbers[EVENT_OCCURRENCES + 1] = {0};
    rest.is_damaged = &is_damaged;
    event->stats.present = 0;
    event->metadata = NULL;
    for (struct wire_field field; next_field(&rest, &field);) {
        if (field.number == EVENT_STAT && field.type == WIRE_BYTES)
            take_stat(plane, field.content, &event->stats);
        else if (field.number < COUNT_OF(numbers))
            numbers[field.number] = field.integer;
    }
    event->start = start_of_event(line_start, numbers[EVENT_OFFSET]);
    event->end = event->start + ns_of_ps(numbers[EVENT_DURATION]);
    uint32_t index = intmap_get(&plane->event_ids, (int64_t)numbers[EVENT_METADATA_ID]);
    if (is_damaged || index == NO_INDEX || (int64_t)numbers[EVENT_DURATION] < 0 ||
        !is_valid_span(event->start, event->end)) {
        notes_add(&plane->profile->notes, NOTE_DAMAGED_EVENT, 1, "it has no valid name or times");
        return NULL;
    }
    if (numbers[EVENT_OCCURRENCES]) {
        notes_add(&plane->profile->notes, NOTE_UNTIMED, 1, "it is a total of several events");
        return NULL;
    }
    event->metadata = &plane->events.items[index];
    if (!event->metadata->name)
        TRY(prepare_metadata(plane, event->metadata));
    if (event->metadata->stats != NO_INDEX)
        add_shared_stats(&plane->shared_stats.items[event->metadata->stats], &event->stats);
    return NULL;
}

static gtl_error *add_op(struct plane *plane, const struct event *event, int64_t stream)
{
    struct slice details = shortened(stat_text(plane, &event->stats, STAT_DETAILS));
    int64_t key =
        (int64_t)((uint64_t)event->metadata->name << 32 | pool_add(&plane->details, details));
    uint32_t index = intmap_get(&plane->op_keys, key);
    if (index == NO_INDEX) {
        index = (uint32_t)plane->ops.count;
        CHECK_ALLOC(!plane->details.failed && intmap_set(&plane->op_keys, key, index) &&
                    vec_push(&plane->ops, xla_op(plane->profile, event->metadata->name, details)));
    }
    CHECK_ALLOC(vec_push(&plane->profile->ops, plane->ops.items[index]));
    struct gpu_op *op = vec_last(&plane->profile->ops);
    op->start = event->start;
    op->end = event->end;
    op->correlation = stat_integer(plane, &event->stats, STAT_CORRELATION);
    op->stream = stream;
    op->process = 0;
    op->device = plane->device;
    return xla_set_owner(plane->xla, op->correlation,
                         stat_string(plane, &event->stats, STAT_HLO_OP));
}

/* A GPU's allocator is called GPU_N_bfc. Of the host's, only that of pinned memory is kept. */
static gtl_error *add_memory_event(struct plane *plane, const struct event *event, uint32_t thread)
{
    struct profile *profile = plane->profile;
    profile->first_event = min_i64(profile->first_event, event->start);
    if (!(plane->xla->parts & PART_MEMORY))
        return NULL;
    struct slice allocator = shortened(stat_text(plane, &event->stats, STAT_ALLOCATOR));
    struct slice rest = allocator;
    int64_t number = parse_integer(take_digits_after(&rest, "GPU_"));
    int64_t size = stat_size(plane, &event->stats, STAT_SIZE);
    if (size == UNKNOWN || (number == UNKNOWN && !slice_ends_with(allocator, "gpu_host_bfc")))
        return NULL;
    struct memory_event memory = {
        .time = event->start,
        .bytes = event->metadata->direction * size,
        .address = stat_integer(plane, &event->stats, STAT_ADDRESS),
        .allocated = stat_size(plane, &event->stats, STAT_LEVEL),
        .reserved = UNKNOWN, /* bytes_reserved is 0 whatever the allocator holds */
        .thread = thread,
        .device = number == UNKNOWN ? NO_INDEX : profile_device(profile, number)};
    CHECK_ALLOC((number == UNKNOWN || memory.device != NO_INDEX) &&
                vec_push(&profile->memory_events, memory));
    return NULL;
}

static gtl_error *add_host_event(struct plane *plane, const struct event *event, uint32_t thread)
{
    const struct stats *stats = &event->stats;
    if (event->metadata->direction)
        return add_memory_event(plane, event, thread);
    return xla_add_host_event(
        plane->xla,
        &(struct xla_event){
            event->start, event->end, stat_integer(plane, stats, STAT_CORRELATION),
            stat_integer(plane, stats, STAT_STEP), event->metadata->name,
            has_stat(stats, STAT_HLO_OP) ? stat_string(plane, stats, STAT_HLO_OP) : 0, thread,
            has_stat(stats, STAT_IS_EAGER) ? RANGE_OPERATOR : event->metadata->kind});
}

struct line {
    int64_t id;
    int64_t display_id;
    int64_t start;
    struct slice name;
    size_t events;
};

static struct line describe_line(struct message rest)
{
    struct line line = {.name = slice_of("")};
    for (struct wire_field field; next_field(&rest, &field);) {
        if (field.number == LINE_EVENT)
            line.events++;
        else if (field.number == LINE_ID)
            line.id = (int64_t)field.integer;
        else if (field.number == LINE_DISPLAY_ID)
            line.display_id = (int64_t)field.integer;
        else if (field.number == LINE_START)
            line.start = (int64_t)field.integer;
        else if (field.number == LINE_NAME && field.type == WIRE_BYTES)
            line.name = message_bytes(field.content);
    }
    return line;
}

static gtl_error *read_line(struct plane *plane, struct message rest, const struct line *line)
{
    struct profile *profile = plane->profile;
    int64_t stream = xla_stream(line->name);
    uint32_t thread = NO_INDEX;
    if (!is_valid_span(line->start, line->start)) {
        notes_add(&profile->notes, NOTE_DAMAGED_EVENT, (int64_t)line->events,
                  "their line has no valid start");
        return NULL;
    }
    if (plane->device == NO_INDEX) {
        /* The trace JSON has the same tid. */
        uint32_t tid = (uint32_t)(line->display_id ? line->display_id : line->id);
        CHECK_ALLOC((thread = profile_thread(profile, 0, line->id, tid)) != NO_INDEX);
        profile->threads.items[thread].name = profile_add_text(profile, line->name);
    }
    for (struct message bytes; next_child(&rest, LINE_EVENT, &bytes);) {
        struct event event;
        TRY(parse_event(plane, bytes, line->start, &event));
        if (event.metadata)
            TRY(thread == NO_INDEX ? add_op(plane, &event, stream)
                                   : add_host_event(plane, &event, thread));
        if (++plane->events_read % EVENTS_BETWEEN_CHECKS == 0)
            TRY(request_advance(plane->request, 0));
    }
    return NULL;
}

/* A GPU's other lines, such as "XLA Ops" and "Steps", only repeat the work of its streams. */
static gtl_error *read_lines(struct plane *plane, struct message rest, struct slice name)
{
    bool is_gpu = plane->device != NO_INDEX;
    bool is_host = slice_starts_with(name, "/host:");
    size_t unread = 0;
    for (struct message bytes; next_child(&rest, PLANE_LINE, &bytes);) {
        struct line line = describe_line(bytes);
        if (line.events && (is_host || (is_gpu && xla_stream(line.name) != UNKNOWN)))
            TRY(read_line(plane, bytes, &line));
        else
            unread += line.events;
    }
    if (unread && is_gpu && !plane->events_read)
        notes_add(&plane->profile->notes, NOTE_UNKNOWN_EVENT, (int64_t)unread,
                  "no line of the GPU is named Stream #N");
    else if (unread && !is_gpu)
        notes_add(&plane->profile->notes, NOTE_UNKNOWN_EVENT, (int64_t)unread, "%.*s is not a GPU",
                  (int)min_size(name.length, 60), name.start);
    return NULL;
}

static gtl_error *read_whole_plane(struct plane *plane, struct message message)
{
    struct profile *profile = plane->profile;
    struct slice name = text_at(message, PLANE_NAME);
    struct stats stats;
    struct message line;
    bool has_lines = next_child((struct message[]){message}, PLANE_LINE, &line);
    TRY(read_metadata(plane, message));
    take_stats(plane, message, PLANE_STAT, &stats);
    if (stat_size(plane, &stats, STAT_PID) > 0)
        profile->processes.items[0].pid = stat_size(plane, &stats, STAT_PID);
    if (stat_size(plane, &stats, STAT_ORIGIN) > 0)
        profile->origin = stat_size(plane, &stats, STAT_ORIGIN);
    /* Every GPU of the machine has a plane, even if it was not used. */
    if (has_lines && xla_device(name) != UNKNOWN) {
        CHECK_ALLOC((plane->device = profile_device(profile, xla_device(name))) != NO_INDEX);
        struct device *device = &profile->devices.items[plane->device];
        device->name = stat_string(plane, &stats, STAT_GPU_NAME);
        device->memory_bytes = stat_size(plane, &stats, STAT_MEMORY);
        set_device_limits(
            device, stat_size(plane, &stats, STAT_CORES), stat_size(plane, &stats, STAT_MAJOR),
            stat_size(plane, &stats, STAT_MINOR), stat_size(plane, &stats, STAT_BANDWIDTH));
    }
    return read_lines(plane, message, name);
}

gtl_error *read_plane(struct xla *xla, struct slice bytes, const struct read_request *request)
{
    bool is_damaged = false;
    struct plane plane = {xla, xla->profile, request, .device = NO_INDEX};
    gtl_error *error = read_whole_plane(&plane, message_of(bytes, &is_damaged));
    if (is_damaged)
        notes_add(&xla->profile->notes, NOTE_DAMAGED_EVENT, 1, "part of a plane is unreadable");
    vec_free(&plane.events);
    vec_free(&plane.stats);
    intmap_free(&plane.event_ids);
    intmap_free(&plane.stat_ids);
    vec_free(&plane.shared_stats);
    pool_free(&plane.details);
    intmap_free(&plane.op_keys);
    vec_free(&plane.ops);
    return error;
}
