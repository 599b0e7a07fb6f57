#include "view/selected_events.h"

/* Keeps the samples from the first picked range until the picked ranges and their work end. */
static void narrow_to_scope(const struct view *view, struct excerpt *excerpt)
{
    const struct profile *profile = view->profile;
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (size_t i = 0; i < view->scope.by_process.count; i++) {
        first = min_i64(first, view->scope.by_process.items[i].start);
        last = max_i64(last, view->scope.by_process.items[i].reach);
    }
    for (size_t i = 0; i < profile->ops.count; i++)
        if (op_is_selected(view, i))
            last = max_i64(last, profile->ops.items[i].end);
    excerpt->from = max_i64(excerpt->from, first);
    excerpt->to = min_i64(excerpt->to, last);
}

gtl_error *check_names_can_be_spelled_out(const struct profile *profile)
{
    enum { LONGEST_MEAN_NAME = 16 * KIB, ALWAYS_ALLOWED = 256 * MIB };
    uint64_t bytes = 0;
    for (size_t i = 0; i < profile->ops.count; i++)
        bytes += profile_slice(profile, profile->ops.items[i].name).length;
    for (size_t i = 0; i < profile->calls.count; i++)
        bytes += profile_slice(profile, profile->calls.items[i].name).length;
    for (size_t i = 0; i < profile->ranges.count; i++)
        bytes += profile_slice(profile, profile->ranges.items[i].name).length +
                 profile_slice(profile, profile->ranges.items[i].detail).length;
    uint64_t events = profile->ops.count + profile->calls.count + profile->ranges.count;
    if (bytes > ALWAYS_ALLOWED && bytes > events * LONGEST_MEAN_NAME)
        return error_failed("the names of its events pass the limit of 16 KiB on average");
    return NULL;
}

gtl_error *open_excerpt(struct view *view, struct excerpt *excerpt)
{
    const struct profile *profile = view->profile;
    *excerpt = (struct excerpt){view, *view, NULL, view->from, view->to};
    excerpt->nameless.name_allowed = NULL;
    if (view->selection->given & SELECTOR(RANGE) && !profile->is_log)
        narrow_to_scope(view, excerpt);
    if (!view->selection->given)
        return NULL;
    CHECK_ALLOC(excerpt->has_launched = arena_array(&view->arena, bool, profile->calls.count));
    for (size_t i = 0; profile->call_of_op && i < profile->ops.count; i++)
        if (op_is_selected(view, i) && profile->call_of_op[i] != NO_INDEX)
            excerpt->has_launched[profile->call_of_op[i]] = true;
    return NULL;
}

bool excerpt_has_call(const struct excerpt *excerpt, size_t call)
{
    if (!excerpt->has_launched || excerpt->has_launched[call])
        return true;
    return !(excerpt->view->selection->given & (GPU_SELECTORS | SELECTOR(MATCH))) &&
           call_passes_selection(excerpt->view, call);
}

static bool has_chosen_rank(const struct view *view)
{
    bool is_chosen = view->profile->is_log || !(view->selection->given & SELECTOR(RANK));
    for (uint32_t i = 0; !is_chosen && i < view->profile->processes.count; i++)
        is_chosen = view_allows_process(view, i);
    return is_chosen;
}

struct stretch excerpt_rows(const struct excerpt *excerpt, const struct track *track)
{
    const struct view *view = excerpt->view;
    if (!has_chosen_rank(view) || excerpt->from >= excerpt->to ||
        (track->device != NO_INDEX && !view_allows_device(view, track->device)))
        return (struct stretch){0, 0};
    if (!track->times.count)
        return (struct stretch){0, (uint32_t)track->rows};
    struct track_window window = find_window(track, excerpt->from, excerpt->to);
    return (struct stretch){(uint32_t)first_row_in(track, &window),
                            (uint32_t)window.rows_before_end};
}

bool track_is_on_clock(const struct view *view, const struct track *track)
{
    if (!track->times.count)
        return false;
    if (!view->profile->is_log || !view->clock.profiles)
        return true;
    return view->clock.first_wall != INT64_MAX &&
           view->profile->origin + track->times.items[0] >= EARLIEST_WALL_CLOCK;
}
