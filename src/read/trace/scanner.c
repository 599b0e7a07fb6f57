/*
 * This file is the fast parser for valid events. A trace has few shapes of event, so the joints
 * between values repeat exactly. The scanner keeps them in a tree, checks the likely one with a
 * vector compare, and parses only those that it has not seen.
 */
#include "read/trace/event.h"

#define MOST_CHOICES 12 /* joints tried at one node; beyond that, parsing is faster */

enum { END_OF_ARGS = FIELD_COUNT, END_OF_EVENT, OPEN_ARGS, INVALID };

#define MOST_KEYS 3
#define FIELD_KEYS(field, ...) [field] = {__VA_ARGS__},

enum field field_named(struct slice key, bool in_args)
{
    static const char *const keys[NAMED_FIELD_COUNT][MOST_KEYS] = {EVENT_FIELDS(FIELD_KEYS)};
    /* Merging tools add "rank". PyTorch's "Rank" is the place within one collective's group. */
    if (slice_is(key, "Rank"))
        return FIELD_OTHER;
    enum field end = in_args ? NAMED_FIELD_COUNT : ARG_NAME;
    for (enum field field = in_args ? ARG_NAME : FIELD_PHASE; field < end; field++)
        for (size_t i = 0; i < MOST_KEYS && keys[field][i]; i++)
            if (slice_is_any_case(key, keys[field][i]))
                return field;
    for (enum attribute i = 0; in_args && i < ATTRIBUTE_COUNT; i++)
        if (attribute_types[i].trace_key && slice_is_any_case(key, attribute_types[i].trace_key))
            return ARG_ATTRIBUTES + i;
    return FIELD_OTHER;
}

static enum field find_field(struct scanner *scanner, struct slice key, bool in_args)
{
    if (!key.length || key.length > sizeof scanner->keys->text)
        return field_named(key, in_args);
    const uint8_t *bytes = (const uint8_t *)key.start;
    size_t hash = 67 * key.length + 29 * bytes[0] + 7 * bytes[key.length / 2] +
                  2 * bytes[key.length - 1] + in_args;
    struct known_key *known = &scanner->keys[hash % KNOWN_KEYS];
    if (known->length != key.length || known->in_args != in_args ||
        !starts_with_literal(key.start, known->text, key.length)) {
        memcpy(known->text, key.start, key.length);
        known->length = (uint8_t)key.length;
        known->field = (uint8_t)field_named(key, in_args);
        known->in_args = in_args;
    }
    return known->field;
}

/* Parses from the end of a value, or from just inside a `{`, to the next value or past a `}`. */
static unsigned parse_joint(struct scanner *scanner, const char **at, bool is_first, bool in_args)
{
    struct json_value key;
    *at = skip_space(*at);
    if (**at == '}') {
        ++*at;
        return in_args ? END_OF_ARGS : END_OF_EVENT;
    }
    if (!is_first) {
        if (**at != ',')
            return INVALID;
        *at = skip_space(*at + 1);
    }
    if (!json_take_key(at, &key))
        return INVALID;
    enum field field = find_field(scanner, key.text, in_args);
    return field == FIELD_ARGS ? OPEN_ARGS : field;
}

/* Returns the new joint, or 0 if it cannot be kept. */
static uint16_t remember(struct scanner *scanner, uint16_t previous, struct slice literal,
                         unsigned action)
{
    uint16_t *link = &scanner->joints[previous].first_follower;
    size_t choices = 0;
    for (; *link; link = &scanner->joints[*link].next_choice)
        choices++;
    if (literal.length > LONGEST_JOINT || choices == MOST_CHOICES ||
        scanner->count + 1 == MOST_JOINTS)
        return 0;
    *link = (uint16_t)++scanner->count;
    struct joint *joint = &scanner->joints[*link];
    *joint = (struct joint){.length = (uint8_t)literal.length, .action = (uint8_t)action};
    memcpy(joint->literal, literal.start, literal.length);
    return *link;
}

/* The state of a scan. Once it is off the tree, every further joint is parsed. */
struct place {
    uint16_t joint;
    bool off_tree;
    bool is_first;
    bool in_args;
};

static ALWAYS_INLINE unsigned take_joint(struct scanner *scanner, const char **at,
                                         struct place *place)
{
    if (!place->off_tree) {
        for (uint16_t i = scanner->joints[place->joint].first_follower; i;) {
            const struct joint *joint = &scanner->joints[i];
            if (starts_with_literal(*at, joint->literal, joint->length)) {
                *at += joint->length;
                place->joint = i;
                return joint->action;
            }
            i = joint->next_choice;
        }
    }
    const char *end = *at;
    unsigned action = parse_joint(scanner, &end, place->is_first, place->in_args);
    if (action != INVALID && !place->off_tree) {
        place->joint = remember(scanner, place->joint, slice_between(*at, end), action);
        place->off_tree = !place->joint;
    }
    *at = end;
    return action;
}

bool scanner_take_event(struct scanner *scanner, const char **at, struct event *event)
{
    if (scanner->count + 1 == MOST_JOINTS) {
        scanner->count = 0;
        scanner->joints[0].first_follower = 0;
    }
    struct place place = {.is_first = true};
    const char *next = *at + 1;
    uint64_t present = 0;
    event->present[1] = 0;
    unsigned action;
    for (;;) {
        action = take_joint(scanner, &next, &place);
        place.is_first = false;
        if (action < FIELD_COUNT) {
            if (action < ARG_ATTRIBUTES)
                present |= (uint64_t)1 << action;
            else
                event->present[1] |= (uint64_t)1 << (action - ARG_ATTRIBUTES);
            if (!json_take_value(&next, &event->values[action]))
                break;
        } else if (action == END_OF_ARGS) {
            place.in_args = false;
        } else if (action == OPEN_ARGS) {
            next = skip_space(next);
            place.is_first = place.in_args = *next == '{';
            /* After "args" that is no object, the next joints must not be stored as inside one. */
            place.off_tree |= !place.in_args;
            if (place.in_args)
                next++;
            else if (!json_take_value(&next, &event->values[FIELD_OTHER]))
                break;
        } else {
            break;
        }
    }
    event->present[0] = present;
    *at = next;
    return action == END_OF_EVENT;
}
