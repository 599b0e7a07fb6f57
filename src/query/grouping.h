/* runs.c lists the captures and numbers the windows. grouping.c decides which are one window. */
#pragma once

#include "query/members.h"

/* Members that are known to be together: one file's, one recording's or one exported window's. */
struct capture {
    const struct run_member *lead; /* the member with events that has the lowest rank */
    int64_t first, last;           /* run times; UNKNOWN without a timeline */
    int64_t began, ended;          /* likewise, but host events count too */
    int64_t processes, gpus;
    uint32_t first_member; /* `next_member` links the rest */
    uint32_t group;        /* the capture that founded its window */
    uint32_t place;        /* among the captures with its lead's rank, in order of time */

    /* These describe the group that it founded. */
    int64_t group_processes;
    const struct capture *latest; /* that ends last; those that communicate take precedence */
};

struct grouping {
    const struct tally *members;
    struct arena *arena;
    struct capture *captures;
    size_t count;
    uint32_t *next_member;
    uint32_t *groups; /* their founders, in order of time */
    size_t group_count;
    struct pool keys; /* see struct key */
};

/* One pool holds several kinds of fact, and most are about a group. */
struct key {
    int64_t kind, first, second, third;
};

enum { KEY_CAPTURE, KEY_RANK_IN_GROUP, KEY_PROCESS_IN_GROUP };

static inline const struct run_member *member_at(const struct grouping *grouping, uint32_t index)
{
    return tally_row(grouping->members, index);
}

/* Sorts the captures, and sets the `group` of each. */
gtl_error *group_captures(struct grouping *grouping);
