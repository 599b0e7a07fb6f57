/* Merging the events of a timeline's lane into fewer boxes. */
#pragma once

#include "base/pool.h"
#include "view/rules.h"

struct lane_event {
    int64_t start;
    int64_t end;
    string_id name;
    enum op_class op_class; /* of GPU work */
};

/* By start. */
typedef VEC(struct lane_event) lane_events;

/*
 * The end of the box that starts with event `first`. An event as long as `resolution` has a box of
 * its own; shorter ones share one with those that start within that time.
 */
size_t end_of_box(const lane_events *events, size_t first, int64_t resolution);

/* About the finest at which the lanes have at most `budget` boxes; 0 if no events need merging. */
int64_t find_resolution(const lane_events *lanes, size_t count, size_t budget);

struct box {
    int64_t start;
    int64_t end;
    string_id name;                   /* of what takes most of its time */
    int64_t up_to_class[CLASS_COUNT]; /* the time in which that class or one before it runs */
};

/* `time_of_name` is zeroed, before and after. */
struct box merge_events(const struct lane_event *events, size_t count, int64_t *time_of_name);
