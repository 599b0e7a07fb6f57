/*
 * The fast parser for valid events. A trace has few shapes of event, so the bytes between one
 * value and the next (`, "pid": `) repeat exactly. The scanner keeps them in a tree, checks the
 * likely one with a vector compare, and parses only what it has not seen.
 */
#pragma once

#include "read/trace/event.h"

#define LONGEST_JOINT 52
#define MOST_JOINTS 2048

/* The bytes between two values, and what comes after them. */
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

/* Steps over the event whose `{` is at `*at`. If it is invalid, stops at the fault. */
bool scanner_take_event(struct scanner *scanner, const char **at, struct event *event);
