/*
 * This header declares the parsers of single events, which find values without copying them. The
 * text must end in TEXT_PADDING NULs, which stop every loop, so most need not know where it ends.
 */
#pragma once

#include "model/attributes.h"
#include "model/provenance.h"
#include "read/common/json/json.h"

/*
 * Each row is a field and its keys, in any letter case. ARG_ fields are inside "args", and those
 * from ARG_ROW_FACTS on are in gputally's own exports. FIELD_FLOW only helps to recognise events.
 * The last key in an event counts: TraceLens shifts each correlation id and appends the original.
 */
/* clang-format off */
#define EVENT_FIELDS(X) \
    X(FIELD_PHASE, "ph") \
    X(FIELD_CATEGORY, "cat") \
    X(FIELD_NAME, "name") \
    X(FIELD_PID, "pid") \
    X(FIELD_TID, "tid") \
    X(FIELD_START, "ts") \
    X(FIELD_DURATION, "dur") \
    X(FIELD_ARGS, "args") \
    X(FIELD_FLOW, "id", "bp", "s") \
    X(ARG_NAME, "name") \
    X(ARG_CORRELATION, "correlation", "correlation_id", "correlation_raw") \
    X(ARG_DEVICE, "device", "Device Id") \
    X(ARG_STREAM, "stream") \
    X(ARG_RANK, "rank") \
    X(ARG_KERNEL, "kernel") \
    X(ARG_GRID, "grid") \
    X(ARG_BLOCK, "block") \
    X(ARG_REGISTERS, "registers per thread") \
    X(ARG_SHARED_MEMORY, "shared memory") \
    X(ARG_BYTES, "bytes", "size") \
    X(ARG_ADDRESS, "Addr") \
    X(ARG_DEVICE_TYPE, "Device Type") \
    X(ARG_ALLOCATED, "Total Allocated") \
    X(ARG_RESERVED, "Total Reserved") \
    X(ARG_SHAPES, "Input Dims") \
    X(ARG_SEQUENCE, "Sequence number") \
    X(ARG_FORWARD_THREAD, "Fwd thread id") \
    X(ARG_FINISHED, "finished") \
    X(ARG_ELEMENT_TYPE, "dtype") \
    X(ARG_COPY_KIND, "copy kind") \
    X(ARG_SOURCE_KIND, "src kind") \
    X(ARG_DESTINATION_KIND, "dst kind") \
    X(ARG_XLA_DETAILS, "kernel_details", "memcpy_details", "memset_details") \
    X(ARG_XLA_OP, "hlo_op") \
    X(ARG_NODE, "parent_name") \
    X(ARG_NODE_TYPE, "op_name") \
    X(ARG_EVENT, "wait_on_cuda_event_id", "event_id") \
    X(ARG_RECORD_STREAM, "wait_on_stream") \
    X(ARG_RECORD_CALL, "wait_on_cuda_event_record_corr_id") \
    X(ARG_ROW_FACTS, "gputally") \
    X(ARG_HOST_PROCESS, EXPORT_HOST_PROCESS) \
    X(ARG_STATIC_SHARED, "static shared memory") \
    X(ARG_DYNAMIC_SHARED, "dynamic shared memory") \
    X(ARG_DIRECTION, "direction") \
    X(ARG_PAGEABLE, "pageable") \
    X(ARG_DOMAIN, "NVTX domain") \
    X(ARG_OTHER_THREAD, "ended on other thread") \
    X(ARG_TASK, EXPORT_IS_TASK) \
    X(ARG_SYNCS, EXPORT_SYNCS) \
    X(ARG_VALUE, "value")
/* clang-format on */

#define FIELD_ENUMERATOR(field, ...) field,
enum field {
    FIELD_OTHER,
    EVENT_FIELDS(FIELD_ENUMERATOR) NAMED_FIELD_COUNT,
    ARG_ATTRIBUTES = 64, /* plus an enum attribute */
    FIELD_COUNT = ARG_ATTRIBUTES + ATTRIBUTE_COUNT,
};

_Static_assert(NAMED_FIELD_COUNT <= ARG_ATTRIBUTES && ATTRIBUTE_COUNT <= 64,
               "an event has one bit for each field");

struct event {
    uint64_t present[2]; /* a bit for each named field, and for each attribute */
    struct json_value values[FIELD_COUNT];
};

enum field field_named(struct slice key, bool in_args);

static inline bool event_has(const struct event *event, enum field field)
{
    return event->present[field / 64] >> field % 64 & 1;
}

/* Empty when the field is absent. Escapes are not decoded. */
static inline struct slice event_raw(const struct event *event, enum field field)
{
    return event_has(event, field) ? event->values[field].text : slice_of("");
}

/* Takes a number in quotes too. UNKNOWN when the field is absent or not a number. */
static inline int64_t event_integer(const struct event *event, enum field field)
{
    return event_has(event, field) ? parse_scaled(event->values[field].text, 0) : UNKNOWN;
}

#define LONGEST_JOINT 52
#define MOST_JOINTS 2048

/* A joint is the text between two values, such as `, "pid": `. It is a node in a tree. */
struct joint {
    char literal[LONGEST_JOINT];
    uint8_t length;
    uint8_t action; /* the enum field of the next value, or the end of an object */
    uint16_t first_follower;
    uint16_t next_choice;
    uint16_t unused[3]; /* fills a cache line */
};

#define KNOWN_KEYS 256

/* Where keys come in no fixed order, joints do not repeat, but the keys still do. */
struct known_key {
    char text[45];
    uint8_t length;
    uint8_t field;
    bool in_args;
};

/* A zeroed scanner is ready. */
struct scanner {
    size_t count;
    struct known_key keys[KNOWN_KEYS];    /* by a hash of the text */
    struct joint joints[MOST_JOINTS + 1]; /* joint 0 is the root; the last is only padding */
};

/* Steps over the valid event whose `{` is at `*at`. If it is invalid, stops at the fault. */
bool scanner_take_event(struct scanner *scanner, const char **at, struct event *event);

/* The rest is for invalid JSON. This finds the `{` of the next event in [from, end), or NULL. */
const char *find_event_start(const char *from, const char *end);

/* The `]` that closes the event array, after a damaged last event; or NULL. */
const char *find_array_end(const char *from, const char *end);

/* Steps over the event whose `{` is at `*at`, which must close before `limit`. */
bool repair_event(const char **at, const char *limit, struct event *event);

enum member_step { MEMBER_FOUND, MEMBER_END, MEMBER_BROKEN };

/* Inside an object: steps to the value of the next member, or past the closing `}`. */
enum member_step repair_key(const char **at, const char *limit, struct slice *key);

/* Steps over a member's value. `in_event` means that the next key must be one of an event's. */
bool repair_value(const char **at, const char *limit, bool in_event, struct json_value *value);
