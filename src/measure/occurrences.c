#include "measure/occurrences.h"

#include "base/sort.h"

static bool starts_before(const void *a, const void *b, const void *context)
{
    const struct range *left =
        (const struct range *)context + ((const struct occurrence *)a)->range;
    const struct range *right =
        (const struct range *)context + ((const struct occurrence *)b)->range;
    return left->start != right->start ? left->start < right->start : left->end > right->end;
}

gtl_error *list_occurrences(const struct view *view, enum role role, struct arena *arena,
                            struct occurrence **occurrences, size_t *count)
{
    const struct profile *profile = view->profile;
    struct occurrence *all = *occurrences =
        arena_array(arena, struct occurrence, profile->ranges.count);
    size_t total = 0;
    CHECK_ALLOC(all);
    for (uint32_t i = 0; i < profile->ranges.count; i++)
        if (has_role(&view->roles, &profile->ranges.items[i], role))
            all[total++].range = i;
    CHECK_ALLOC(sort_items(all, total, sizeof *all, starts_before, profile->ranges.items));

    struct pool names = {0};
    uint32_t *seen = arena_array(arena, uint32_t, total + 1); /* by id in `names` */
    CHECK_ALLOC(seen);
    *count = 0;
    for (size_t i = 0; i < total; i++) {
        const struct range *range = &profile->ranges.items[all[i].range];
        uint32_t key[] = {profile->threads.items[range->thread].process,
                          range_name(&view->roles, range), range->domain};
        all[i].number = seen[pool_add_value(&names, &key)]++;
        if (range_is_selected(view, all[i].range))
            all[(*count)++] = all[i];
    }
    bool has_failed = names.failed;
    pool_free(&names);
    CHECK_ALLOC(!has_failed);
    return NULL;
}
