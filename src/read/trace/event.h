/* One trace event as the places of the values that matter in it. */
#pragma once

#include "base/number.h"
#include "model/attributes.h"
#include "read/trace/json.h"

enum field {
    FIELD_OTHER,
    FIELD_PHASE,
    FIELD_CATEGORY,
    FIELD_NAME,
    FIELD_PID,
    FIELD_TID,
    FIELD_START,
    FIELD_DURATION,
    FIELD_ARGS,
    FIELD_FLOW, /* unused, but a sure sign of an event */

    ARG_NAME,
    ARG_CORRELATION,
    ARG_DEVICE,
    ARG_STREAM,
    ARG_GRID,
    ARG_BLOCK,
    ARG_REGISTERS,
    ARG_SHARED_MEMORY,
    ARG_BYTES,
    ARG_ADDRESS,
    ARG_DEVICE_TYPE,
    ARG_ALLOCATED,
    ARG_RESERVED,
    ARG_SHAPES,
    ARG_TYPES,
    ARG_FORWARD_THREAD,
    ARG_FINISHED,
    ARG_ELEMENT_TYPE,
    ARG_COPY_KIND,
    ARG_SOURCE_KIND,
    ARG_DESTINATION_KIND,
    ARG_XLA_DETAILS,
    ARG_XLA_OP,
    ARG_XLA_STEP,

    ARG_ROW_FACTS, /* these are in our own exports */
    ARG_HOST_PROCESS,
    ARG_STATIC_SHARED,
    ARG_DYNAMIC_SHARED,
    ARG_DIRECTION,
    ARG_PAGEABLE,
    ARG_DOMAIN,
    ARG_OTHER_THREAD,
    ARG_TASK,
    ARG_VALUE,
    ARG_ATTRIBUTES, /* the first of one for each enum attribute */
    FIELD_COUNT = ARG_ATTRIBUTES + ATTRIBUTE_COUNT,
};

_Static_assert(FIELD_COUNT <= 64, "an event has one bit for each field");

struct event {
    uint64_t present; /* a bit for each field */
    struct json_value values[FIELD_COUNT];
};

enum field field_named(struct slice key, bool in_args);

static inline bool event_has(const struct event *event, enum field field)
{
    return event->present >> field & 1;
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
