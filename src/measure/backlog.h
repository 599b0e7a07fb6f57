/*
 * Profilers do not record work that was launched before they started. The first work of a stream
 * may wait behind such a backlog while the GPU seems idle. That wait belongs to the step before,
 * and a capture of one step has no other step to go by.
 */
#pragma once

#include "measure/steps.h"

struct first_wait {
    uint32_t op;    /* NO_INDEX if nothing waited */
    int64_t length; /* the part of its wait that no recorded work explains */
};

/* The longest wait among the first operations of streams, before the step has done much work. */
struct first_wait find_first_wait(const struct view *view, const struct steps *steps,
                                  const struct step *step);
/* Starts an only step at the end of that wait, and adds a note, if a backlog explains it. */
void skip_unseen_backlog(struct view *view, const struct steps *steps, struct step *step);
