/* This file applies --fold to the names of kernels, ranges and operators. */
#include "base/folded_name.h"
#include "view/view.h"

static string_id fold(struct profile *profile, string_id name, struct text *scratch)
{
    text_truncate(scratch, 0);
    add_folded_name(scratch, profile_slice(profile, name));
    return name ? profile_add_text(profile, text_slice(scratch)) : 0;
}

gtl_error *fold_names(struct view *view)
{
    struct profile *profile = view->profile;
    struct labels *labels = &view->labels;
    struct label *own = arena_array(&view->arena, struct label, labels->distinct.count);
    string_id *folded = arena_array(&view->arena, string_id, pool_id_limit(&profile->strings));
    CHECK_ALLOC(own && folded);
    struct text scratch = {0};
    for (size_t i = 0; i < labels->distinct.count; i++) {
        own[i] = labels->distinct.items[i];
        labels->distinct.items[i].name = fold(profile, own[i].name, &scratch);
        labels->distinct.items[i].short_name = fold(profile, own[i].short_name, &scratch);
    }
    for (size_t i = 0; i < profile->ranges.count; i++) {
        string_id name = range_own_name(&view->roles, &profile->ranges.items[i]);
        if (!folded[name])
            folded[name] = fold(profile, name, &scratch);
        /* A module also has the name of its frame. */
        if (has_role(&view->roles, &profile->ranges.items[i], ROLE_MODULE))
            folded[profile->ranges.items[i].name] =
                fold(profile, profile->ranges.items[i].name, &scratch);
    }
    for (size_t i = 0; i < profile->range_summaries.count; i++) {
        string_id name = profile->range_summaries.items[i].name;
        folded[name] = fold(profile, name, &scratch);
    }
    labels->own = own;
    view->roles.folded = folded;
    bool has_failed = scratch.failed || profile->strings.failed;
    text_free(&scratch);
    CHECK_ALLOC(!has_failed);
    return NULL;
}
