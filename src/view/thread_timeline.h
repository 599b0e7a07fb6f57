/* A timeline flattens nested ranges or calls, to give one name for each moment of each thread. */
#pragma once

#include "view/view.h"

struct segment {
    int64_t start;
    int64_t end;
    string_id name;
    uint32_t thread;
};

struct timeline {
    struct segment *segments; /* by thread, then time; they do not overlap */
    uint32_t *first;          /* by thread: the index of its first segment; then the total */
    size_t *latest;           /* by thread: where the last search ended, and the next begins */
};

enum flattening { INNERMOST, OUTERMOST };

#define ROLE_BIT(role) (1U << (role))
/* Among the roles, this adds the annotations that their file counts as operators. */
#define FILED_AS_OPERATOR (1U << 31)

/*
 * Which ranges or calls make up a timeline. Patterns are in lower case, with `|` between them.
 *
 * ROLE_MODULE and ROLE_SOURCE need NEED_CODE, and each must be the only role. Their segments have
 * the names that frame_name gives, and also cover the backward operators that belong to a frame,
 * on the thread where those ran. Of the patterns, only `named` applies to them.
 */
struct timeline_filter {
    unsigned roles; /* 0 for API calls */
    enum flattening flattening;
    const char *only;   /* or NULL */
    const char *except; /* or NULL */
    const char *named;  /* a pattern as --range takes it; or NULL */
    /* By thread: the thread that gets its events, or NO_INDEX to drop them. NULL changes none. */
    const uint32_t *lane_of;
};

/*
 * The timeline lasts to the end of the query, for all who give the same filter. So its arrays must
 * not be changed, nor what the filter points to.
 */
gtl_error *build_timeline(struct view *view, struct timeline_filter filter,
                          struct timeline *timeline);

/* The segments of `thread` that end after `time`. The thread may be NO_INDEX, which has none. */
const struct segment *segments_from(const struct timeline *timeline, uint32_t thread, int64_t time,
                                    const struct segment **end);

/* The name of the segment at `time`, or 0. The end of a segment counts as inside it. */
string_id timeline_name_at(const struct timeline *timeline, uint32_t thread, int64_t time);
/* How much of [start, end) the thread's segments cover. */
int64_t timeline_overlap(const struct timeline *timeline, uint32_t thread, int64_t start,
                         int64_t end);
