/* events: one row for each GPU operation or API call. */
#include "base/sort.h"
#include "measure/sampled.h"
#include "query/fields.h"

struct state {
    struct metrics metrics;
    struct facet_list facets;
};

static gtl_error *list_ops(gtl_query *query, struct view *view)
{
    const struct state *state = query->state;
    struct sampler sampler;
    TRY(open_sampler(view, &state->metrics, &sampler));
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[i];
        if (!op_is_selected(view, i))
            continue;
        int64_t cells[2 * MOST_METRICS + 1] = {0};
        sample_window(&sampler, op->device, op->start, op->end, 1, cells);
        add_facet_cells(&query->tables[0], &state->facets, view, i);
        add_metric_cells(&query->tables[0], &state->metrics, cells, UNKNOWN);
        TRY(table_end_row(&query->tables[0]));
    }
    return NULL;
}

static bool call_starts_before(const void *a, const void *b, const void *context)
{
    const struct api_call *calls = context;
    return calls[*(const uint32_t *)a].start < calls[*(const uint32_t *)b].start;
}

/* What one call launched. */
struct launched {
    uint32_t count;
    uint32_t first_op;
    int64_t total;
};

static gtl_error *add_call_row(gtl_query *query, struct view *view, size_t call,
                               const struct launched *launched)
{
    const struct profile *profile = view->profile;
    const struct gpu_op *first = launched->count ? &profile->ops.items[launched->first_op] : NULL;
    gtl_table *table = &query->tables[0];
    add_facet_cells(table, &((const struct state *)query->state)->facets, view, call);
    table_add_integer(table, launched->count);
    table_add_integer(table, launched->total);
    table_add_text(table,
                   first ? profile_string(profile, op_label(view, launched->first_op)->short_name)
                         : NULL);
    table_add_integer(table, first ? view_time(view, first->start) : UNKNOWN);
    table_add_integer(table, first ? launch_latency(&profile->calls.items[call], first) : UNKNOWN);
    return table_end_row(table);
}

static gtl_error *list_calls(gtl_query *query, struct view *view)
{
    const struct profile *profile = view->profile;
    uint32_t *order = arena_array(&view->arena, uint32_t, profile->calls.count);
    struct launched *launched = arena_array(&view->arena, struct launched, profile->calls.count);
    CHECK_ALLOC(order && launched);
    for (uint32_t i = (uint32_t)profile->ops.count; i--;) {
        if (view->profile->call_of_op[i] == NO_INDEX)
            continue;
        struct launched *work = &launched[view->profile->call_of_op[i]];
        int64_t duration = profile->ops.items[i].end - profile->ops.items[i].start;
        *work = (struct launched){work->count + 1, i, work->total + duration};
    }
    size_t count = 0;
    for (uint32_t i = 0; i < profile->calls.count; i++)
        if (call_is_selected(view, i))
            order[count++] = i;
    CHECK_ALLOC(sort_items(order, count, sizeof *order, call_starts_before, profile->calls.items));
    for (size_t i = 0; i < count; i++)
        TRY(add_call_row(query, view, order[i], &launched[order[i]]));
    return NULL;
}

static gtl_error *prepare_calls(gtl_query *query, struct facet_list *facets)
{
    static const struct column work_columns[] = {
        COUNT_COLUMN("gpu_ops", SHOW_IF_WIDE),       NS_COLUMN("gpu_ns", SHOW_IF_WIDE),
        TEXT_COLUMN("gpu_name", SHOW_IF_ROOM),       TIME_COLUMN("gpu_start_ns", SHOW_ON_REQUEST),
        NS_COLUMN("launch_latency_ns", SHOW_ALWAYS),
    };
    if (query_option(query, "metric"))
        return error_usage("--metric measures GPU work, so it does not go with --calls");
    query->subject = SUBJECT_CALLS;
    query->needs = PART_LAUNCHES;
    query->list = list_calls;
    add_facets(facets, SUBJECT_CALLS, "file rank pid thread name start_ns duration_ns correlation");
    add_facet_columns(query, facets);
    table_add_columns(&query->tables[0], work_columns, COUNT_OF(work_columns));
    return NULL;
}

static gtl_error *prepare(gtl_query *query)
{
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    query_add_table(query, "rows", NULL, 0);
    if (query_option(query, "calls"))
        return prepare_calls(query, &state->facets);
    query->needs = PART_OPS;
    query->list = list_ops;
    add_facets(&state->facets, SUBJECT_OPS,
               "file rank pid device stream kind name short_name class category start_ns "
               "duration_ns correlation launch_start_ns launch_duration_ns launch_latency_ns "
               "grid_x grid_y grid_z block_x block_y block_z registers shared_bytes "
               "static_shared_bytes dynamic_shared_bytes bytes range operator");
    add_facet_columns(query, &state->facets);
    return prepare_metrics_of_listing(query);
}

const struct analysis events_analysis = {
    {"events", "every kernel, copy, fill and graph launch, in order",
     "One row for each GPU operation, by file and start, with its launch call, configuration, and "
     "the innermost range and operator that launched it.",
     "gputally events run.sqlite -o events.csv\n"
     "gputally events trace.json --from 1.5s --to 1.6s --stream 7\n"
     "gputally events trace.json --sort duration --top 10\n"
     "gputally events run.sqlite --range outer --range step --occurrence last\n"},
    (const gtl_option[]){
        {"calls", NULL, "list the API calls instead, with what they launched"}, METRIC_OPTION, {0}},
    ALL_SELECTORS,
    prepare,
};
