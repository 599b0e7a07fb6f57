/*
 * All parallel work goes through a pipeline. Items are produced in parallel and consumed in order,
 * one at a time, so a result never depends on the number of threads.
 */
#pragma once

#include "base/base.h"

struct pipeline {
    void *context;
    size_t count;   /* of items; SIZE_MAX if `claim` will report the last one */
    size_t threads; /* including the calling thread */
    /* At most this many items are in flight, so the caller can keep item i in slot i % window. */
    size_t window;
    /* Optional. Runs in order, one at a time, before the item is produced. */
    gtl_error *(*claim)(void *context, size_t item, bool *is_last);
    gtl_error *(*produce)(void *context, size_t item);
    /* Optional. Runs in order, one at a time, after the item is produced. */
    gtl_error *(*consume)(void *context, size_t item);
};

/* Stops at the earliest item that fails, and returns its error. */
gtl_error *pipeline_run(const struct pipeline *pipeline);
