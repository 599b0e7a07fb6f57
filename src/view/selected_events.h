/*
 * What a selection leaves of a whole profile, for outputs that hold events of every kind. Names,
 * categories, devices and streams choose GPU work, which brings the calls that launched it. Ranges
 * give that work its context, so only ranks, times and --range choose among them.
 */
#pragma once

#include "view/view.h"

struct excerpt {
    const struct view *view;
    struct view nameless; /* a shallow copy that lets every name pass */
    bool *has_launched;   /* by call: selected work. NULL without a selection */
    int64_t from;         /* of samples, on the profile's clock */
    int64_t to;
};

/* With a selection, the view needs launches if its calls are asked about. */
gtl_error *open_excerpt(struct view *view, struct excerpt *excerpt);

/* A small file can give a long name to many events, and so an output of any size. */
gtl_error *check_names_can_be_spelled_out(const struct profile *profile);

bool excerpt_has_call(const struct excerpt *excerpt, size_t call);

static inline bool excerpt_has_range(const struct excerpt *excerpt, size_t range)
{
    return range_is_selected(&excerpt->nameless, range);
}

/* The rows of a track that hold at some time in the excerpt. Without times, all of them. */
struct stretch excerpt_rows(const struct excerpt *excerpt, const struct track *track);

/* False for samples without times, and for a log beside traces that have no wall clock. */
bool track_is_on_clock(const struct view *view, const struct track *track);
