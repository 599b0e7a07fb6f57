/* `ranges --each` lists every occurrence of a range, with its projection onto the GPU. */
#include "commands/ranges/ranges.h"
#include "query/listing.h"

static gtl_error *list(gtl_query *query, struct view *view)
{
    const struct listing *listing = query->state;
    gtl_table *table = query_rows(query);
    struct range_rows rows;
    struct usage *usages;
    TRY(open_range_rows(view,
                        (struct range_request){role_of_subject(query->subject), &view->arena,
                                               .metrics = &listing->metrics},
                        &rows));
    if (query->subject == SUBJECT_MODULES)
        note_missing_stacks(view, ROLE_MODULE);
    size_t logged = view->overlay.gpus ? rows.count : 0;
    struct member *members = arena_array(&view->arena, struct member, logged);
    CHECK_ALLOC(members);
    for (uint32_t i = 0; i < logged; i++)
        members[i] = (struct member){rows.source.occurrences[i].range, i};
    TRY(measure_usage(view, members, logged, logged, &usages));

    for (size_t i = 0; i < rows.count; i++) {
        if (skips_row(query))
            continue;
        add_field_cells(table, &listing->fields, &rows.source, i);
        add_metric_cells(table, &listing->metrics,
                         group_metric_cells(&rows.work, &listing->metrics, i),
                         add_energy_cells(table, usages ? &usages[i] : NULL));
        add_usage_cells(table, usages ? &usages[i] : NULL);
        TRY(table_end_row(table));
    }
    return NULL;
}

gtl_error *prepare_each_range(gtl_query *query)
{
    TRY(prepare_listing(query, query->subject,
                        IN_LISTINGS | (query->subject == SUBJECT_MODULES ? IN_MODULES : 0)));
    /* Shapes are costly to read, and only operators have them. */
    if (query->subject != SUBJECT_OPERATORS)
        query->needs &= ~PART_SHAPES;
    query->list = list;
    add_energy_columns(query);
    TRY(prepare_listing_metrics(query));
    add_usage_columns(query);
    return NULL;
}
