/*
 * The one way that work is spread over threads. Items are produced in parallel and consumed in
 * order, one at a time, so a result never depends on the number of threads.
 */
#pragma once

#include "base/base.h"

struct pipeline {
    void *context;
    size_t count;   /* of items; SIZE_MAX when `claim` finds the last */
    size_t threads; /* the caller's included */
    /* At most this many items are in flight, so item i may use slot i % window of the caller's. */
    size_t window;
    /* Optional. Runs in order, one at a time, before the item is produced. */
    gtl_error *(*claim)(void *context, size_t item, bool *is_last);
    gtl_error *(*produce)(void *context, size_t item);
    /* Optional. */
    gtl_error *(*consume)(void *context, size_t item);
};

/* Stops at the error of the earliest item that has one. */
gtl_error *pipeline_run(const struct pipeline *pipeline);
