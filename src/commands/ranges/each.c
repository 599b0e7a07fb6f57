/* ranges --each: every occurrence, with its projection onto the GPU. */
#include "measure/allocators.h"
#include "measure/occurrences.h"
#include "measure/range_usage.h"
#include "measure/range_work.h"

static const struct column columns[] = {
    NS_COLUMN("self_ns", SHOW_ON_REQUEST),  NS_COLUMN("op_cpu_ns", SHOW_IF_WIDE),
    COUNT_COLUMN("gpu_ops", SHOW_IF_ROOM),  NS_COLUMN("gpu_ns", SHOW_IF_WIDE),
    NS_COLUMN("gpu_busy_ns", SHOW_ALWAYS),  TIME_COLUMN("gpu_start_ns", SHOW_ON_REQUEST),
    NS_COLUMN("gpu_span_ns", SHOW_IF_ROOM), COUNT_COLUMN("oom_count", SHOW_IF_VARIED),
    FLAG_COLUMN("open", SHOW_IF_VARIED),    TEXT_COLUMN("shapes", SHOW_IF_WIDE),
};

static int64_t failures_in(const struct allocators *allocators, const struct profile *profile,
                           const struct range *range)
{
    int64_t count = allocators->count ? 0 : UNKNOWN;
    for (size_t i = 0; i < allocators->count; i++)
        if (allocators->items[i].process == profile->threads.items[range->thread].process)
            count += failures_between(&allocators->items[i], range->start, range->end);
    return count;
}

static gtl_error *measure_each(struct view *view, const struct metrics *metrics,
                               const struct occurrence *occurrences, size_t count,
                               struct group_work *result, struct usage **usages)
{
    struct claim *claims = arena_array(&view->arena, struct claim, count);
    struct work_request request = {claims, 0, count, metrics};
    struct member *members =
        arena_array(&view->arena, struct member, view->overlay.gpus ? count : 0);
    CHECK_ALLOC(claims && members);
    for (uint32_t i = 0; i < count; i++) {
        struct stretch stretch = view->ownership.of_range[occurrences[i].range];
        if (stretch.first < stretch.end)
            claims[request.claim_count++] = (struct claim){stretch, i};
        if (view->overlay.gpus)
            members[i] = (struct member){occurrences[i].range, i};
    }
    TRY(measure_usage(view, members, count, count, usages));
    return measure_work(view, request, result);
}

static gtl_error *list(gtl_query *query, struct view *view)
{
    const struct metrics *metrics = query->state;
    enum role role = role_of_subject(query->subject);
    gtl_table *table = &query->tables[0];
    struct occurrence *occurrences;
    size_t count;
    struct group_work result;
    struct usage *usages;
    struct allocators allocators;
    TRY(list_occurrences(view, role, &occurrences, &count));
    TRY(measure_each(view, metrics, occurrences, count, &result, &usages));
    TRY(find_allocators(view, &allocators));

    for (size_t i = 0; i < count; i++) {
        const struct range *range = &view->profile->ranges.items[occurrences[i].range];
        const struct nest *nest = &view->nests[occurrences[i].range];
        const struct work *work = &result.work[i];
        add_occurrence_cells(table, view, occurrences[i]);
        table_add_integer(table, nest->self);
        table_add_integer(table, role == ROLE_USER_RANGE ? nest->operator_time : UNKNOWN);
        table_add_integer(table, work->ops);
        table_add_integer(table, work->total);
        table_add_integer(table, work->busy);
        table_add_integer(table, work->ops ? view_time(view, work->first) : UNKNOWN);
        table_add_integer(table, work->ops ? work->last - work->first : UNKNOWN);
        table_add_integer(table, failures_in(&allocators, view->profile, range));
        table_add_integer(table, range->is_open);
        table_add_text(table, range->kind == RANGE_OPERATOR
                                  ? profile_string(view->profile, range->detail)
                                  : NULL);
        add_metric_cells(table, metrics, group_metric_cells(&result, metrics, i),
                         add_energy_cells(table, usages ? &usages[i] : NULL));
        add_usage_cells(table, usages ? &usages[i] : NULL);
        TRY(table_end_row(table));
    }
    return NULL;
}

gtl_error *prepare_each_range(gtl_query *query)
{
    gtl_table *table = query_add_table(query, "rows", NULL, 0);
    add_occurrence_columns(table);
    table_add_columns(table, columns, COUNT_OF(columns));
    query->needs |=
        NEED_TIME_ZERO | PART_MEMORY | (query->subject == SUBJECT_OPERATORS ? PART_SHAPES : 0);
    add_energy_columns(query);
    query->list = list;
    TRY(prepare_metrics_of_listing(query));
    add_usage_columns(query);
    return NULL;
}
