/* This file puts backward work under the forward operator or module that it belongs to. */
#pragma once

#include "view/view.h"

/* Where a range lies on its own thread. */
enum pass {
    IN_FORWARD,
    IN_BACKWARD,     /* in a backward operator, with no module between */
    IN_RECOMPUTATION /* in a module that a backward operator runs again, as checkpointing does */
};

/*
 * Changes the callers in `view->code.places`. `passes` has, by range, the enum pass of what is
 * around it. Every link leads to an earlier start, so the callers stay a tree.
 */
gtl_error *link_backward(struct view *view, const uint8_t *passes);
