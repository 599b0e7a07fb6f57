#include "query/listing.h"

#include "base/sort.h"

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    (void)query;
    return tally_metric_names(view, tallies);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    const struct listing *listing = query->state;
    return check_metrics(query, &listing->metrics, results, results->tallies);
}

gtl_error *prepare_listing(gtl_query *query, enum subject subject, unsigned places)
{
    struct listing *listing = query->state = arena_array(&query->arena, struct listing, 1);
    CHECK_ALLOC(listing);
    TRY(list_fields(subject, places, &query->arena, &listing->fields));
    query->subject = subject;
    query->needs |= add_field_columns(query_add_table(query, "rows", NULL, 0), &listing->fields);
    return NULL;
}

gtl_error *prepare_listing_metrics(gtl_query *query)
{
    query->reduce = reduce;
    query->finish = finish;
    return prepare_metrics(query, &((struct listing *)query->state)->metrics);
}

bool skips_row(gtl_query *query)
{
    gtl_table *table = query_rows(query);
    bool is_full = query->rows_wanted != SIZE_MAX &&
                   table->cells.count / table->columns.count >= query->rows_wanted;
    table->omitted += is_full;
    return is_full;
}

gtl_error *list_ops(gtl_query *query, struct view *view)
{
    const struct listing *listing = query->state;
    gtl_table *table = query_rows(query);
    struct op_meter meter;
    TRY(open_op_meter(view, &listing->metrics, &meter));
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        if (!op_is_selected(view, i) || skips_row(query))
            continue;
        add_field_cells(table, &listing->fields, &(struct field_source){.view = view}, i);
        TRY(measure_op(&meter, i));
        add_metric_cells(table, &listing->metrics, meter.cells, UNKNOWN);
        TRY(table_end_row(table));
    }
    return NULL;
}

static bool call_starts_before(const void *a, const void *b, const void *context)
{
    const struct api_call *calls = context;
    return calls[*(const uint32_t *)a].start < calls[*(const uint32_t *)b].start;
}

gtl_error *open_call_rows(struct view *view, const struct excerpt *excerpt, struct call_rows *rows)
{
    const struct profile *profile = view->profile;
    uint32_t *order = arena_array(&view->arena, uint32_t, profile->calls.count);
    struct launched *launched = arena_array(&view->arena, struct launched, profile->calls.count);
    CHECK_ALLOC(order && launched);
    for (uint32_t i = (uint32_t)profile->ops.count; i--;) {
        if (profile->call_of_op[i] == NO_INDEX)
            continue;
        struct launched *work = &launched[profile->call_of_op[i]];
        *work = (struct launched){work->count + 1, i, work->total + op_time(profile, i)};
    }
    size_t count = 0;
    for (uint32_t i = 0; i < profile->calls.count; i++)
        if (excerpt ? excerpt_has_call(excerpt, i) : call_is_selected(view, i))
            order[count++] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, call_starts_before, profile->calls.items));
    *rows = (struct call_rows){{view, .launched = launched}, order, count};
    return NULL;
}

gtl_error *list_calls(gtl_query *query, struct view *view)
{
    const struct listing *listing = query->state;
    gtl_table *table = query_rows(query);
    struct call_rows rows;
    TRY(open_call_rows(view, NULL, &rows));
    for (size_t i = 0; i < rows.count; i++) {
        if (skips_row(query))
            continue;
        add_field_cells(table, &listing->fields, &rows.source, rows.order[i]);
        TRY(table_end_row(table));
    }
    return NULL;
}

static gtl_error *measure_range_work(struct view *view, struct range_request request,
                                     struct range_rows *rows)
{
    struct claim *claims = arena_array(request.arena, struct claim, rows->count);
    struct work_request claimed = {claims, 0, rows->count, request.metrics};
    CHECK_ALLOC(claims);
    for (uint32_t i = 0; i < rows->count; i++) {
        struct stretch stretch = view->ownership.of_range[rows->source.occurrences[i].range];
        if (stretch.first < stretch.end)
            claims[claimed.claim_count++] = (struct claim){stretch, i};
    }
    TRY(measure_work(view, claimed, request.arena, &rows->work));
    rows->source.work = rows->work.work;
    return NULL;
}

gtl_error *open_range_rows(struct view *view, struct range_request request, struct range_rows *rows)
{
    struct occurrence *occurrences;
    *rows = (struct range_rows){.source.view = view};
    TRY(list_occurrences(request.excerpt ? &request.excerpt->nameless : view, request.role,
                         request.arena, &occurrences, &rows->count));
    rows->source.occurrences = occurrences;
    TRY(find_allocators(view, &rows->source.allocators));
    return request.metrics && view->ownership.of_range ? measure_range_work(view, request, rows)
                                                       : NULL;
}
