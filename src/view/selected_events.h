/*
 * This file applies a selection to a whole profile, for outputs that hold events of every kind.
 * Names, categories, devices and streams select GPU work, together with the calls that launched it.
 * Ranges give that work its context, so only ranks, times and --range filter them.
 */
#pragma once

#include "view/view.h"

struct excerpt {
    const struct view *view;
    struct view nameless; /* a shallow copy that lets every name pass */
    bool *has_launched;   /* by call: whether it launched selected work; NULL if all is selected */
    int64_t from;         /* the window for samples, on the profile's clock */
    int64_t to;
};

/* To use excerpt_has_call with a selection, build the view with PART_LAUNCHES. */
gtl_error *open_excerpt(struct view *view, struct excerpt *excerpt);

/* Fails if names are so long that repeating them for every event would make a huge output. */
gtl_error *check_names_can_be_spelled_out(const struct profile *profile);

bool excerpt_has_call(const struct excerpt *excerpt, size_t call);

static inline bool excerpt_has_range(const struct excerpt *excerpt, size_t range)
{
    return range_is_selected(&excerpt->nameless, range);
}

/* The rows of a track that hold in the selected window; all of them if the track has no times. */
struct stretch excerpt_rows(const struct excerpt *excerpt, const struct track *track);

/* False for samples without times, and for a log beside traces that have no wall clock. */
bool track_is_on_clock(const struct view *view, const struct track *track);
