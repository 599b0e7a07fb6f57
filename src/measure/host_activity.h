/* What the host was doing while a GPU was idle. */
#pragma once

#include "measure/idle.h"

/* Each moment gets the name from the first of these that has one for it. */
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
    string_id untraced;
    int64_t *time_by_name;       /* all zero between calls */
    struct activity *activities; /* of the last gap */
    size_t activity_count;
};

/* In the view's arena. */
gtl_error *open_host(struct view *view, struct host *host);

/* Divides a gap among activities, from `first_layer` down. Returns the name of the longest. */
string_id divide_gap(struct host *host, const struct gap *gap, enum layer first_layer);
