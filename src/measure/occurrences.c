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

static gtl_error *number_and_select(struct view *view, struct occurrence *occurrences,
                                    size_t *count)
{
    uint32_t *seen = arena_array(&view->arena, uint32_t, *count + 1); /* by id in `names` */
    CHECK_ALLOC(seen);
    struct pool names = {0};
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const struct range *range = &view->profile->ranges.items[occurrences[i].range];
        uint32_t key[] = {view->profile->threads.items[range->thread].process,
                          range_name(&view->roles, range), range->domain};
        occurrences[i].number = seen[pool_add_value(&names, &key)]++;
        if (range_is_selected(view, occurrences[i].range))
            occurrences[kept++] = occurrences[i];
    }
    bool has_failed = names.failed;
    pool_free(&names);
    CHECK_ALLOC(!has_failed);
    *count = kept;
    return NULL;
}

gtl_error *list_occurrences(struct view *view, enum role role, struct occurrence **occurrences,
                            size_t *count)
{
    const struct profile *profile = view->profile;
    *count = 0;
    *occurrences = arena_array(&view->arena, struct occurrence, profile->ranges.count);
    CHECK_ALLOC(*occurrences);
    for (uint32_t i = 0; i < profile->ranges.count; i++)
        if (range_role(&view->roles, &profile->ranges.items[i]) == role)
            (*occurrences)[(*count)++].range = i;
    CHECK_ALLOC(sort_items(*occurrences, *count, sizeof **occurrences, starts_before,
                           profile->ranges.items));
    return number_and_select(view, *occurrences, count);
}
