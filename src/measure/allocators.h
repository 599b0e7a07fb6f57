/* This file groups memory events by allocator. There is one for each device in each process. */
#pragma once

#include "view/thread_timeline.h"

struct allocator {
    uint32_t process;
    uint32_t device; /* NO_INDEX for the host */
    bool has_totals; /* every allocation and free reports the bytes then allocated */
    const struct allocator_dump *dump; /* NULL unless it is of a snapshot */
    /* Indexes in the profile's memory events, by time; and their times. */
    struct event_list {
        uint32_t *events;
        int64_t *times;
        size_t count;
    } changes, failures;
};

struct allocators {
    struct allocator *items; /* by process, then device number, the host last */
    size_t count;
};

/* The view owns the result. */
gtl_error *find_allocators(struct view *view, struct allocators *allocators);

/* The positions in a list of the events in [start, end], both included. */
struct stretch events_between(const struct event_list *list, int64_t start, int64_t end);

static inline int64_t failures_between(const struct allocator *allocator, int64_t start,
                                       int64_t end)
{
    struct stretch stretch = events_between(&allocator->failures, start, end);
    return stretch.end - stretch.first;
}

static inline const struct memory_event *
change_at(const struct view *view, const struct allocator *allocator, size_t position)
{
    return &view->profile->memory_events.items[allocator->changes.events[position]];
}

/* Whether all that is known of the allocator is its state in a snapshot. */
static inline bool lacks_history(const struct allocator *allocator)
{
    return allocator->dump && !allocator->dump->has_history;
}

/* What was allocated before the change at `position`, which may be one past the last. */
int64_t level_before(const struct view *view, const struct allocator *allocator, size_t position);

struct peak {
    int64_t bytes;             /* UNKNOWN without totals or history, or if nothing is selected */
    size_t position;           /* how many changes had happened by then */
    bool is_on_entry;          /* this much was already allocated when the selected time began */
    struct memory_event event; /* the event that reached the peak, or else the moment of entry */
};

struct peak find_peak(const struct view *view, const struct allocator *allocator);

/* What a snapshot tells of a failed allocation. */
struct shortage {
    int64_t unused;     /* reserved by the allocator, but not allocated */
    bool is_fragmented; /* the request would have fitted, had the unused memory been in one piece */
    bool is_limited;    /* the GPU had room, so something else kept the allocator from growing */
};

/* False if the file does not tell. */
bool explain_failure(const struct profile *profile, const struct memory_event *failure,
                     struct shortage *shortage);

/* Notes what the profile's memory events lack, or that it has none. */
void note_memory_limits(const struct view *view, const struct allocators *allocators);

/* A locator tells in which user range and operator a memory event happened. */
struct locator {
    const struct view *view;
    struct timeline ranges;
    struct timeline operators; /* without those that only allocate, such as aten::empty */
    struct timeline any_operators;
};

gtl_error *open_locator(struct view *view, struct locator *locator);
string_id range_of_event(const struct locator *locator, const struct memory_event *event);
string_id operator_of_event(const struct locator *locator, const struct memory_event *event);
