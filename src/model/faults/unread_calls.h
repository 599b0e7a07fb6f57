/*
 * Lost work shows only in the calls that launched it, but totals of GPU work are read without the
 * calls, which are most of a file. A reader then keeps the ids of the launches that it passes over,
 * or of a sample of them. If too many have no work, the file is read again with its calls, and only
 * that reading adds a note.
 */
#pragma once

#include "model/profile.h"

static inline bool needs_unread_calls(unsigned parts)
{
    return parts & PART_OPS && !(parts & PART_LAUNCHES);
}

/* `pid` is that of the call's process, or UNKNOWN for all calls. False when out of memory. */
bool add_unread_call(struct profile *profile, struct slice name, int64_t correlation, int64_t pid);

/* Whether the unread calls ask for work that the profile lacks, rightly or not. */
gtl_error *may_have_lost_work(const struct profile *profile, bool *is_doubtful);
