/* This file defines the tables, and makes their rows from a profile. */
#include "query/sqlite/store.h"

#define TEXT(name)                               \
    {                                            \
        .column = TEXT_COLUMN(name, SHOW_ALWAYS) \
    }
#define INTEGER(name)                          \
    {                                          \
        .column = ID_COLUMN(name, SHOW_ALWAYS) \
    }
#define TIME(name)                                              \
    {                                                           \
        TIME_COLUMN(name, SHOW_ALWAYS), .needs = NEED_TIME_ZERO \
    }

/* Adds the events in `order`, or the first `count` if it is NULL, to the columns with a getter. */
static void add_events(struct stored_table *table, const struct field_source *source,
                       const uint32_t *order, size_t count)
{
    const struct pool *strings = &source->view->profile->strings;
    /* The events of one batch stay in the CPU's cache from one column to the next. */
    for (size_t first = 0; first < count; first += CHUNK_ROWS) {
        for (size_t k = 0; k < table->fields.count; k++) {
            const struct field *field = &table->fields.items[k];
            if (!table->own[k] || !field->get)
                continue;
            for (size_t i = first; i < min_size(first + CHUNK_ROWS, count); i++)
                column_add(table->own[k], strings, get_field(field, source, order ? order[i] : i));
        }
    }
}

/* Adds one row to the last `count` columns. The cells are as a getter would give them. */
static void add_cells(struct stored_table *table, const struct view *view, const int64_t *cells,
                      size_t count)
{
    struct stored_column **columns = table->own + table->fields.count - count;
    for (size_t i = 0; i < count; i++)
        if (columns[i])
            column_add(columns[i], &view->profile->strings, cells[i]);
}

static const struct field sampled_columns[] = {
    {PERCENT_COLUMN(METRIC_SM_ACTIVE, SHOW_ALWAYS), .needs = PART_SAMPLES},
    {FLAG_COLUMN("approximate", SHOW_ALWAYS), .needs = PART_SAMPLES},
    {.get = NULL}};

static gtl_error *add_sm_activity(struct stored_table *table, struct view *view,
                                  const uint32_t *order, size_t count)
{
    static const char *names[] = {METRIC_SM_ACTIVE};
    const struct metrics metrics = {names, COUNT_OF(names)};
    struct op_meter meter;
    TRY(open_op_meter(view, &metrics, &meter));
    for (size_t i = 0; i < count; i++) {
        TRY(measure_op(&meter, order ? order[i] : i));
        const int64_t cells[] = {real_to_cell(metric_mean(meter.cells, 0)),
                                 metrics_are_approximate(&metrics, meter.cells)};
        add_cells(table, view, cells, COUNT_OF(cells));
    }
    return NULL;
}

static gtl_error *add_ops(struct stored_table *table, struct view *view,
                          const struct excerpt *excerpt)
{
    size_t count = view->profile->ops.count;
    uint32_t *order = NULL;
    (void)excerpt;
    if (view->selection->given) {
        CHECK_ALLOC(order = arena_array(&view->arena, uint32_t, count));
        count = 0;
        for (uint32_t i = 0; i < view->profile->ops.count; i++)
            if (op_is_selected(view, i))
                order[count++] = i;
    }
    add_events(table, &(struct field_source){.view = view}, order, count);
    struct stored_column **sampled = table->own + table->fields.count - 2;
    return sampled[0] || sampled[1] ? add_sm_activity(table, view, order, count) : NULL;
}

static gtl_error *add_calls(struct stored_table *table, struct view *view,
                            const struct excerpt *excerpt)
{
    struct call_rows rows;
    TRY(open_call_rows(view, excerpt, &rows));
    add_events(table, &rows.source, rows.order, rows.count);
    return NULL;
}

static gtl_error *add_ranges(struct stored_table *table, struct view *view,
                             const struct excerpt *excerpt)
{
    static const struct metrics no_metrics;
    bool needs_work = false;
    for (size_t i = 0; i < table->fields.count; i++)
        needs_work |= table->own[i] && table->fields.items[i].needs & NEED_OWNERS;
    for (enum role role = ROLE_USER_RANGE; role <= ROLE_OPERATOR; role++) {
        /* Each role gets an arena of its own, so that its working memory is freed at once. */
        struct arena arena = {0};
        struct range_rows rows;
        gtl_error *error = open_range_rows(
            view, (struct range_request){role, &arena, needs_work ? &no_metrics : NULL, excerpt},
            &rows);
        if (!error)
            add_events(table, &rows.source, NULL, rows.count);
        arena_free(&arena);
        TRY(error);
    }
    return NULL;
}

static const struct field memory_columns[] = {TEXT("file"),
                                              INTEGER("rank"),
                                              INTEGER("pid"),
                                              INTEGER("thread"),
                                              INTEGER("device"),
                                              TIME("time_ns"),
                                              INTEGER("bytes"),
                                              INTEGER("address"),
                                              INTEGER("allocated_bytes"),
                                              INTEGER("reserved_bytes"),
                                              INTEGER("oom"),
                                              {.get = NULL}};

static gtl_error *add_memory_events(struct stored_table *table, struct view *view,
                                    const struct excerpt *excerpt)
{
    const struct profile *profile = view->profile;
    (void)excerpt;
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        const struct process *process = thread_process(profile, event->thread);
        if (!memory_event_is_selected(view, event))
            continue;
        const int64_t cells[] = {view->file,
                                 process->rank,
                                 process->pid,
                                 profile->threads.items[event->thread].tid,
                                 device_number(profile, event->device),
                                 profile->has_only_order ? UNKNOWN : view_time(view, event->time),
                                 event->bytes,
                                 event->address,
                                 event->allocated,
                                 event->reserved,
                                 event->is_failure};
        add_cells(table, view, cells, COUNT_OF(cells));
    }
    return NULL;
}

static const struct field sample_columns[] = {
    TEXT("file"),           INTEGER("device"),
    TEXT("metric"),         TIME("time_ns"),
    INTEGER("duration_ns"), {.column = COLUMN("value", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS)},
    {.get = NULL}};

static void add_series(struct stored_table *table, const struct view *view,
                       const struct track *track, const struct series *series, struct stretch rows)
{
    bool is_on_clock = track_is_on_clock(view, track);
    for (size_t row = rows.first; row < rows.end; row++) {
        double value = series_value(series, row);
        if (isnan(value))
            continue;
        const int64_t cells[] = {view->file,
                                 device_number(view->profile, track->device),
                                 series->metric,
                                 is_on_clock ? view_time(view, track->times.items[row]) : UNKNOWN,
                                 track->period ? track_hold(track, row) : UNKNOWN,
                                 real_to_cell(value)};
        add_cells(table, view, cells, COUNT_OF(cells));
    }
}

static gtl_error *add_samples(struct stored_table *table, struct view *view,
                              const struct excerpt *excerpt)
{
    for (size_t i = 0; i < view->profile->tracks.count; i++) {
        const struct track *track = &view->profile->tracks.items[i];
        for (size_t k = 0; k < track->series.count; k++)
            add_series(table, view, track, &track->series.items[k], excerpt_rows(excerpt, track));
    }
    return NULL;
}

static const struct field device_columns[] = {
    TEXT("file"), INTEGER("device"), TEXT("name"), INTEGER("memory_bytes"), {.get = NULL}};

static gtl_error *add_devices(struct stored_table *table, struct view *view,
                              const struct excerpt *excerpt)
{
    const struct profile *profile = view->profile;
    (void)excerpt;
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct device *device = &profile->devices.items[i];
        const int64_t cells[] = {view->file, device->number, device->name, device->memory_bytes};
        if (selection_allows_number(view->selection, SELECT_DEVICE, device->number))
            add_cells(table, view, cells, COUNT_OF(cells));
    }
    return NULL;
}

const struct model_table model_tables[MODEL_TABLE_COUNT] = {
    {"gpu_ops", PART_OPS, SUBJECT_OPS, sampled_columns, add_ops},
    {"calls", PART_LAUNCHES, SUBJECT_CALLS, NULL, add_calls},
    {"ranges", PART_RANGES, SUBJECT_RANGES, NULL, add_ranges},
    {"memory_events", PART_MEMORY, SUBJECT_EVENTS, memory_columns, add_memory_events},
    {"samples", PART_SAMPLES | PART_ALL_METRICS | NEED_LOG_UNITS, SUBJECT_EVENTS, sample_columns,
     add_samples},
    {"devices", PART_MEMORY | PART_SAMPLES | NEED_LOG_UNITS, SUBJECT_EVENTS, device_columns,
     add_devices},
};
