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

static gtl_error *number_and_select(const struct view *view, struct occurrence *occurrences,
                                    size_t *count)
{
    static const struct row {
        int64_t process, name, domain, seen;
    } folds = {.seen = FOLD_SUM};
    struct tally_shape shape = SHAPE_OF(TALLY_GROUPS, folds);
    struct tally names = {.shape = &shape};
    size_t kept = 0;
    size_t i = 0;
    for (; i < *count; i++) {
        const struct range *range = &view->profile->ranges.items[occurrences[i].range];
        struct row *row =
            tally_find(&names, &(struct row){view->profile->threads.items[range->thread].process,
                                             range_name(&view->roles, range), range->domain, 0});
        if (!row)
            break;
        occurrences[i].number = (uint32_t)row->seen++;
        if (range_is_selected(view, occurrences[i].range))
            occurrences[kept++] = occurrences[i];
    }
    tally_free(&names);
    CHECK_ALLOC(i == *count);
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

void add_occurrence_columns(gtl_table *table)
{
    static const struct column columns[] = {
        TEXT_COLUMN("name", SHOW_ALWAYS),       TEXT_COLUMN("domain", SHOW_IF_WIDE),
        TEXT_COLUMN("file", SHOW_IF_VARIED),    ID_COLUMN("rank", SHOW_IF_VARIED),
        ID_COLUMN("thread", SHOW_ON_REQUEST),   ID_COLUMN("depth", SHOW_ON_REQUEST),
        ID_COLUMN("occurrence", SHOW_ALWAYS),   TIME_COLUMN("start_ns", SHOW_IF_ROOM),
        NS_COLUMN("duration_ns", SHOW_IF_ROOM),
    };
    table_add_columns(table, columns, COUNT_OF(columns));
}

void add_occurrence_cells(gtl_table *table, const struct view *view, struct occurrence occurrence)
{
    const struct profile *profile = view->profile;
    const struct range *range = &profile->ranges.items[occurrence.range];
    table_add_text(table, profile_string(profile, range_name(&view->roles, range)));
    table_add_text(table, profile_string(profile, range->domain));
    table_add_text(table, profile_string(profile, view->file));
    table_add_integer(table, thread_process(profile, range->thread)->rank);
    table_add_integer(table, profile->threads.items[range->thread].tid);
    table_add_integer(table, view->nests[occurrence.range].depth);
    table_add_integer(table, occurrence.number);
    table_add_integer(table, view_time(view, range->start));
    table_add_integer(table, range->end - range->start);
}
