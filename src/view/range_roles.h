/*
 * This file tells the user's own ranges from framework operators. --tag changes the answer,
 * and it and --fold change the names.
 */
#pragma once

#include "model/profile.h"

/* range_role gives one of the first three. The last two are kinds of frame; see code.h. */
enum role { ROLE_USER_RANGE, ROLE_OPERATOR, ROLE_FRAME, ROLE_MODULE, ROLE_SOURCE };

struct range_roles {
    /* Only with --tag. By string id: the name without the tag, or 0 if it lacks the tag. */
    string_id *untagged;
    /* Only with --fold. By the string id of each range's own name: that name, folded. */
    string_id *folded;
    /* Only with NEED_CODE. By the string id of a frame's name: its module's class, or 0. */
    string_id *classes;
};

static inline enum role range_role(const struct range_roles *roles, const struct range *range)
{
    if (range->kind == RANGE_FRAME)
        return ROLE_FRAME;
    bool is_user_range =
        roles->untagged ? roles->untagged[range->name] : range->kind == RANGE_ANNOTATION;
    return is_user_range ? ROLE_USER_RANGE : ROLE_OPERATOR;
}

/* `role` may also be ROLE_MODULE. */
static inline bool has_role(const struct range_roles *roles, const struct range *range,
                            enum role role)
{
    return role == ROLE_MODULE
               ? range->kind == RANGE_FRAME && roles->classes && roles->classes[range->name]
               : range_role(roles, range) == role;
}

/* Whether a range decides whose code the work inside it is; see code.h. */
static inline bool is_caller(const struct range *range)
{
    return range->kind == RANGE_FRAME || range->is_backward || range->has_stack;
}

/* The name by which patterns select a range, with or without --fold. */
static inline string_id range_own_name(const struct range_roles *roles, const struct range *range)
{
    if (has_role(roles, range, ROLE_MODULE))
        return roles->classes[range->name];
    return roles->untagged && roles->untagged[range->name] ? roles->untagged[range->name]
                                                           : range->name;
}

/* `name` is the own name of a range, or of the summary row of ranges. */
static inline string_id shown_range_name(const struct range_roles *roles, string_id name)
{
    return roles->folded ? roles->folded[name] : name;
}

/* The name under which a range is shown and grouped. */
static inline string_id range_name(const struct range_roles *roles, const struct range *range)
{
    return shown_range_name(roles, range_own_name(roles, range));
}

/* For an autograd thread, the forward thread, whose ranges also own its work; else NO_INDEX. */
static inline uint32_t adopting_thread(const struct profile *profile, uint32_t thread)
{
    return profile->threads.items[thread].is_autograd
               ? thread_process(profile, thread)->forward_thread
               : NO_INDEX;
}
