/* This file tells the user's own ranges from framework operators. --tag changes the answer. */
#pragma once

#include "model/profile.h"

enum role { ROLE_USER_RANGE, ROLE_OPERATOR, ROLE_FRAME };

struct range_roles {
    /* Only with --tag. By string id: the name without the tag, or 0 if it lacks the tag. */
    string_id *untagged;
};

static inline enum role range_role(const struct range_roles *roles, const struct range *range)
{
    if (range->kind == RANGE_FRAME)
        return ROLE_FRAME;
    bool is_user_range =
        roles->untagged ? roles->untagged[range->name] : range->kind == RANGE_ANNOTATION;
    return is_user_range ? ROLE_USER_RANGE : ROLE_OPERATOR;
}

static inline string_id range_name(const struct range_roles *roles, const struct range *range)
{
    return roles->untagged && roles->untagged[range->name] ? roles->untagged[range->name]
                                                           : range->name;
}

/* For an autograd thread, the forward thread, whose ranges also own its work; else NO_INDEX. */
static inline uint32_t adopting_thread(const struct profile *profile, uint32_t thread)
{
    return profile->threads.items[thread].is_autograd
               ? thread_process(profile, thread)->forward_thread
               : NO_INDEX;
}
