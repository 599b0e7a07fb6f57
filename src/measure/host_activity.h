/* This file tells what the host was doing while a GPU was idle. */
#pragma once

#include "measure/idle.h"

/* Each moment is named after the first of these layers that has an event at that time. */
enum layer {
    LAYER_LOADING,
    LAYER_RANGES,
    LAYER_OPERATORS,
    LAYER_CALLS,
    LAYER_FRAMES,
    LAYER_STEPS,
    LAYER_COUNT
};

struct activity {
    string_id name;
    int64_t time;
};

struct host {
    struct timeline layers[LAYER_COUNT];
    unsigned layer_count;
    string_id untraced;
    int64_t *time_by_name;       /* all zero between calls */
    struct activity *activities; /* filled by divide_gap */
    size_t activity_count;
};

/* The arrays of `host` live in the view's arena. */
gtl_error *open_host(struct view *view, struct host *host);
/* The same, with modules or source lines as the only layer. Time outside them has the name 0. */
gtl_error *open_host_code(struct view *view, enum role role, struct host *host);

/* Divides a gap among activities, skipping layers before `first_layer`. Returns the longest. */
string_id divide_gap(struct host *host, const struct gap *gap, enum layer first_layer);
