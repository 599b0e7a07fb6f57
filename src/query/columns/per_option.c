/* This file checks that --per names a range, and suggests names if it does not. */
#include "base/pattern.h"
#include "query/columns/columns.h"

/* A row without a name records that some profile has steps. */
struct tally_shape step_names_shape(void)
{
    static const int64_t shape = FOLD_TEXT_KEY;
    return SHAPE_OF(TALLY_GROUPS, shape);
}

gtl_error *tally_step_names(const struct view *view, const struct steps *steps, const char *pattern,
                            struct tally *names)
{
    if (steps->count)
        CHECK_ALLOC(tally_find(names, &(int64_t){0}));
    for (size_t i = 0; pattern && !steps->count && i < view->profile->ranges.count; i++) {
        const struct range *range = &view->profile->ranges.items[i];
        if (range_role(&view->roles, range) == ROLE_USER_RANGE && range->name)
            CHECK_ALLOC(tally_find(names, &(int64_t){range_name(&view->roles, range)}));
    }
    return NULL;
}

gtl_error *check_per_option(const char *pattern, const struct query_results *results,
                            const struct tally *names)
{
    if (!pattern)
        return NULL;
    struct near_names near = {.wanted = pattern};
    for (size_t i = 0; i < names->count; i++) {
        const char *name =
            reduction_text(results->reduction, *(const int64_t *)tally_row(names, i));
        if (!name)
            return NULL;
        near_names_offer(&near, name);
    }
    struct text list = {0};
    near_names_list(&near, &list);
    gtl_error *error =
        error_new(GTL_ERROR_NO_MATCH, "--per '%s' matches nothing; %s%s", pattern,
                  near.count ? "the nearest are " : "the input has no ranges", text_string(&list));
    text_free(&list);
    return error;
}
