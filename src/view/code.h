/*
 * This file finds whose code launched GPU work: its nn.Module, and its line of the user's source.
 *
 * Both come from the Python frames of a trace that was recorded with with_stack=True. The frames
 * and operators of a process form one tree, in which each has a caller: as a rule, the frame around
 * it. A backward operator's caller is its forward operator, so it belongs to the same module and
 * line. One without a forward operator, such as AccumulateGrad, has only the frames around it, and
 * an autograd thread has none. Traces from 2021 have no frames, but give each operator its stack.
 * Such an operator stands for its source line.
 *
 * All indexes are those of the profile's ranges, and NO_INDEX stands for none. Every function
 * needs NEED_CODE, and gives "none" for a file without frames.
 */
#pragma once

#include "view/range_roles.h"

struct view;

/* Where a range lies in the tree. The last three are the range itself, or the nearest caller. */
struct code_place {
    uint32_t caller;
    uint32_t frame;  /* of any kind */
    uint32_t module; /* a frame that is the call of an nn.Module */
    uint32_t source; /* a frame of the user's own code, or else of a library; see frame_names.h */
};

/* This is zeroed if the file has no frames. */
struct code {
    struct code_place *places; /* by range */
    uint32_t *order;           /* all ranges, each after its caller */
    uint32_t *of_op;           /* by operation: the frame or backward operator that launched it */
    struct frame_name *names;  /* by frame_text */
};

/* Fills `code`, unless that is done. */
gtl_error *find_code(struct view *view);
/* Adds a note on how to record stacks, if the file lacks what that role needs. */
void note_missing_stacks(struct view *view, enum role role);

/* The name of a frame as its file gives it, or the whole stack of an old trace's operator. */
static inline string_id frame_text(const struct profile *profile, uint32_t frame)
{
    const struct range *range = &profile->ranges.items[frame];
    return range->has_stack ? (string_id)get_attribute(profile, range->attributes, ATTRIBUTE_STACK)
                            : range->name;
}

/* The class of the operation's innermost module, such as "Linear"; 0 if it has none. */
string_id op_module(const struct view *view, size_t op);
/* The operation's source line, such as "models/gpt.py(41): forward"; 0 if it has none. */
string_id op_source(const struct view *view, size_t op);

/*
 * In the rest, `role` is ROLE_MODULE, ROLE_SOURCE, or ROLE_FRAME for all frames. This gives an
 * operation's innermost frame with that role, and outer_frame leads outwards from there.
 */
uint32_t op_frame(const struct view *view, size_t op, enum role role);
/* The range itself if it has that role, or else the nearest caller that has. */
uint32_t frame_at(const struct view *view, uint32_t range, enum role role);
/* The nearest caller with that role. */
uint32_t outer_frame(const struct view *view, uint32_t range, enum role role);

/* The class of a module, or the name of another frame without absolute paths. NO_INDEX gives 0. */
string_id frame_name(const struct view *view, uint32_t frame);
/* Whether a pattern matches that name, or a module's instance, such as "Linear_3". */
bool frame_matches(const struct view *view, uint32_t frame, const char *pattern);
