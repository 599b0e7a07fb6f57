/*
 * Profilers do not record work that was launched before they started. The first work of a stream
 * may wait behind such a backlog while the GPU seems idle. That wait belongs to the step before,
 * and a capture of one step has no other step to go by.
 */
#pragma once

#include "measure/steps.h"

/* Starts an only step at the end of such a wait, if nothing else explains it, and adds a note. */
gtl_error *skip_unseen_backlog(struct view *view, const struct steps *steps, struct step *step);
