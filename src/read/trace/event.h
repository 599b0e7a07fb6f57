/*
 * This header declares the parsers of single events, which find values without copying them. The
 * text must end in TEXT_PADDING NULs, which stop every loop, so most need not know where it ends.
 */
#pragma once

#include "base/number.h"
#include "base/text.h"
#include "model/attributes.h"
#include "read/trace/simd.h"

enum json_form {
    JSON_BARE,      /* a number or a word */
    JSON_STRING,    /* needs no decoding; the quotes are not part of `text` */
    JSON_ESCAPED,   /* a string with escapes to decode */
    JSON_COMPOSITE, /* an array or object, with its brackets */
};

struct json_value {
    struct slice text;
    enum json_form form;
};

static ALWAYS_INLINE const char *skip_space(const char *at)
{
    while ((unsigned char)*at <= ' ' && is_space(*at))
        at++;
    return at;
}

static inline const char *skip_commas(const char *at)
{
    while (*at == ',' || is_space(*at))
        at++;
    return at;
}

/* The length of the escape at `at`, or 0 if JSON has no such escape. */
size_t json_escape_length(const char *at);

/* Steps over `"key":` and the space after it. If that is invalid, stops at the fault. */
bool json_take_key(const char **at, struct json_value *key);
bool json_take_other_value(const char **at, struct json_value *value);

/* Steps over the value at `*at`. If it is invalid, stops at the fault and returns false. */
static ALWAYS_INLINE bool json_take_value(const char **at, struct json_value *value)
{
    const char *start = *at;
    if (*start == '"') {
        const char *stop = find_string_stop(start + 1);
        if (*stop == '"') {
            *value = (struct json_value){slice_between(start + 1, stop), JSON_STRING};
            *at = stop + 1;
            return true;
        }
    } else if (is_digit(*start)) {
        const char *stop = skip_digits(start);
        if ((*stop | 0x20) != 'e') {
            *value = (struct json_value){slice_between(start, stop), JSON_BARE};
            *at = stop;
            return true;
        }
    }
    /* Through a copy, so that the caller's pointer can stay in a register. */
    bool valid = json_take_other_value(&start, value);
    *at = start;
    return valid;
}

/* The text of a value, decoded into `scratch` if it has escapes. */
struct slice json_text(const struct json_value *value, struct text *scratch);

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

    ARG_ROW_FACTS, /* this and the next nine are in gputally's own exports */
    ARG_HOST_PROCESS,
    ARG_STATIC_SHARED,
    ARG_DYNAMIC_SHARED,
    ARG_DIRECTION,
    ARG_PAGEABLE,
    ARG_DOMAIN,
    ARG_OTHER_THREAD,
    ARG_TASK,
    ARG_VALUE,
    ARG_ATTRIBUTES, /* plus an enum attribute */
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

/* A zeroed scanner is ready. */
struct scanner {
    size_t count;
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
