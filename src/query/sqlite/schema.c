#include "query/sqlite/schema.h"

#include "measure/occurrences.h"
#include "measure/range_work.h"
#include "query/fields.h"

#define TEXT(name) TEXT_COLUMN(name, SHOW_ALWAYS)
#define INTEGER(name) ID_COLUMN(name, SHOW_ALWAYS)

static struct facet_list facets_of(enum subject subject)
{
    struct facet_list list = {0};
    add_facets(&list, subject,
               subject == SUBJECT_CALLS
                   ? "file rank pid thread name start_ns duration_ns correlation"
                   : "file rank pid device stream kind name short_name class category start_ns "
                     "duration_ns correlation launch_start_ns launch_duration_ns launch_latency_ns "
                     "grid_x grid_y grid_z block_x block_y block_z registers shared_bytes bytes "
                     "direction pageable range operator");
    return list;
}

static void add_event_columns(gtl_table *table, enum subject subject)
{
    struct facet_list facets = facets_of(subject);
    for (size_t i = 0; i < facets.count; i++)
        table_add_column(table, facets.items[i]->column);
    table_add_column(table, (struct column)INTEGER("end_ns"));
}

static void add_op_columns(gtl_table *table)
{
    add_event_columns(table, SUBJECT_OPS);
    table_add_column(table, (struct column)INTEGER("range_id"));
    table_add_column(table, (struct column)INTEGER("operator_id"));
}

static int64_t range_id(uint32_t range, int64_t first_id)
{
    return range == NO_INDEX ? UNKNOWN : first_id + range;
}

static gtl_error *add_ops(gtl_table *table, struct view *view, const struct excerpt *excerpt,
                          int64_t first_id)
{
    struct facet_list facets = facets_of(SUBJECT_OPS);
    (void)excerpt;
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        if (!op_is_selected(view, i))
            continue;
        add_facet_cells(table, &facets, view, i);
        table_add_integer(table, view_time(view, view->profile->ops.items[i].end));
        for (enum role role = ROLE_USER_RANGE; role <= ROLE_OPERATOR; role++)
            table_add_integer(table, range_id(view->ownership.innermost[role][i], first_id));
        TRY(table_end_row(table));
    }
    return NULL;
}

static void add_call_columns(gtl_table *table)
{
    add_event_columns(table, SUBJECT_CALLS);
}

static gtl_error *add_calls(gtl_table *table, struct view *view, const struct excerpt *excerpt,
                            int64_t first_id)
{
    struct facet_list facets = facets_of(SUBJECT_CALLS);
    (void)first_id;
    for (size_t i = 0; i < view->profile->calls.count; i++) {
        if (!excerpt_has_call(excerpt, i))
            continue;
        add_facet_cells(table, &facets, view, i);
        table_add_integer(table, view_time(view, view->profile->calls.items[i].end));
        TRY(table_end_row(table));
    }
    return NULL;
}

static void add_range_columns(gtl_table *table)
{
    static const struct column columns[] = {
        INTEGER("end_ns"),      INTEGER("pid"),     INTEGER("id"),      INTEGER("parent_id"),
        TEXT("kind"),           INTEGER("self_ns"), INTEGER("gpu_ops"), INTEGER("gpu_ns"),
        INTEGER("gpu_busy_ns"), INTEGER("open"),    TEXT("shapes")};
    add_occurrence_columns(table);
    table_add_columns(table, columns, COUNT_OF(columns));
}

static gtl_error *add_ranges_of(gtl_table *table, struct view *view, enum role role,
                                int64_t first_id)
{
    const struct profile *profile = view->profile;
    struct occurrence *occurrences;
    struct group_work result;
    size_t count;
    TRY(list_occurrences(view, role, &occurrences, &count));
    struct claim *claims = arena_array(&view->arena, struct claim, count);
    CHECK_ALLOC(claims);
    for (uint32_t i = 0; i < count; i++)
        claims[i] = (struct claim){view->ownership.of_range[occurrences[i].range], i};
    TRY(measure_work(
        view, (struct work_request){claims, count, count, &(struct metrics){.count = 0}}, &result));
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &profile->ranges.items[occurrences[i].range];
        const struct nest *nest = &view->nests[occurrences[i].range];
        add_occurrence_cells(table, view, occurrences[i]);
        table_add_integer(table, view_time(view, range->end));
        table_add_integer(table, thread_process(profile, range->thread)->pid);
        table_add_integer(table, range_id(occurrences[i].range, first_id));
        table_add_integer(table, range_id(nest->parent, first_id));
        table_add_text(table, role == ROLE_USER_RANGE ? "range" : "operator");
        table_add_integer(table, nest->self);
        table_add_integer(table, result.work[i].ops);
        table_add_integer(table, result.work[i].total);
        table_add_integer(table, result.work[i].busy);
        table_add_integer(table, range->is_open);
        table_add_text(table, range->kind == RANGE_OPERATOR ? profile_string(profile, range->detail)
                                                            : NULL);
        TRY(table_end_row(table));
    }
    return NULL;
}

static gtl_error *add_ranges(gtl_table *table, struct view *view, const struct excerpt *excerpt,
                             int64_t first_id)
{
    struct view nameless = excerpt->nameless;
    gtl_error *error = NULL;
    (void)view;
    for (enum role role = ROLE_USER_RANGE; !error && role <= ROLE_OPERATOR; role++) {
        nameless.arena = (struct arena){0};
        error = add_ranges_of(table, &nameless, role, first_id);
        arena_free(&nameless.arena);
    }
    return error;
}

static void add_memory_columns(gtl_table *table)
{
    static const struct column columns[] = {TEXT("file"),
                                            INTEGER("rank"),
                                            INTEGER("pid"),
                                            INTEGER("thread"),
                                            INTEGER("device"),
                                            INTEGER("time_ns"),
                                            INTEGER("bytes"),
                                            INTEGER("address"),
                                            INTEGER("allocated_bytes"),
                                            INTEGER("reserved_bytes"),
                                            INTEGER("oom")};
    table_add_columns(table, columns, COUNT_OF(columns));
}

static gtl_error *add_memory_events(gtl_table *table, struct view *view,
                                    const struct excerpt *excerpt, int64_t first_id)
{
    const struct profile *profile = view->profile;
    (void)excerpt, (void)first_id;
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        const struct process *process = thread_process(profile, event->thread);
        if (!memory_event_is_selected(view, event))
            continue;
        const int64_t cells[] = {process->rank,
                                 process->pid,
                                 profile->threads.items[event->thread].tid,
                                 device_number(profile, event->device),
                                 view_time(view, event->time),
                                 event->bytes,
                                 event->address,
                                 event->allocated,
                                 event->reserved,
                                 event->is_failure};
        table_add_text(table, profile_string(profile, view->file));
        for (size_t k = 0; k < COUNT_OF(cells); k++)
            table_add_integer(table, cells[k]);
        TRY(table_end_row(table));
    }
    return NULL;
}

static void add_sample_columns(gtl_table *table)
{
    static const struct column columns[] = {
        TEXT("file"),       INTEGER("device"),      TEXT("metric"),
        INTEGER("time_ns"), INTEGER("duration_ns"), COLUMN("value", GTL_REAL, GTL_UNIT_NONE, 0)};
    table_add_columns(table, columns, COUNT_OF(columns));
}

static gtl_error *add_series(gtl_table *table, const struct view *view, const struct track *track,
                             const struct series *series, struct stretch rows)
{
    bool is_on_clock = track_is_on_clock(view, track);
    for (size_t row = rows.first; row < rows.end; row++) {
        double value = series_value(series, row);
        if (isnan(value))
            continue;
        table_add_text(table, profile_string(view->profile, view->file));
        table_add_integer(table, device_number(view->profile, track->device));
        table_add_text(table, profile_string(view->profile, series->metric));
        table_add_integer(table, is_on_clock ? view_time(view, track->times.items[row]) : UNKNOWN);
        table_add_integer(table, track->period ? track_hold(track, row) : UNKNOWN);
        table_add_real(table, value);
        TRY(table_end_row(table));
    }
    return NULL;
}

static gtl_error *add_samples(gtl_table *table, struct view *view, const struct excerpt *excerpt,
                              int64_t first_id)
{
    (void)first_id;
    for (size_t i = 0; i < view->profile->tracks.count; i++) {
        const struct track *track = &view->profile->tracks.items[i];
        for (size_t k = 0; k < track->series.count; k++)
            TRY(add_series(table, view, track, &track->series.items[k],
                           excerpt_rows(excerpt, track)));
    }
    return NULL;
}

static void add_device_columns(gtl_table *table)
{
    static const struct column columns[] = {TEXT("file"), INTEGER("device"), TEXT("name"),
                                            INTEGER("memory_bytes")};
    table_add_columns(table, columns, COUNT_OF(columns));
}

static gtl_error *add_devices(gtl_table *table, struct view *view, const struct excerpt *excerpt,
                              int64_t first_id)
{
    const struct profile *profile = view->profile;
    (void)excerpt, (void)first_id;
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct device *device = &profile->devices.items[i];
        if (!selection_allows_number(view->selection, SELECT_DEVICE, device->number))
            continue;
        table_add_text(table, profile_string(profile, view->file));
        table_add_integer(table, device->number);
        table_add_text(table, profile_string(profile, device->name));
        table_add_integer(table, device->memory_bytes);
        TRY(table_end_row(table));
    }
    return NULL;
}

const struct model_table model_tables[MODEL_TABLE_COUNT] = {
    {"gpu_ops", NEED_OWNERS, add_op_columns, add_ops},
    {"calls", PART_LAUNCHES, add_call_columns, add_calls},
    {"ranges", NEED_OWNERS | NEED_NESTING | PART_SHAPES, add_range_columns, add_ranges},
    {"memory_events", PART_MEMORY, add_memory_columns, add_memory_events},
    {"samples", PART_SAMPLES | PART_ALL_METRICS | NEED_LOG_UNITS, add_sample_columns, add_samples},
    {"devices", PART_MEMORY | PART_SAMPLES | NEED_LOG_UNITS, add_device_columns, add_devices},
};
