/* This file defines the database's tables, and makes their rows from a profile. */
#include "query/sqlite/store.h"

#define TEXT(name) TEXT_COLUMN(name, SHOW_ALWAYS)
#define INTEGER(name) ID_COLUMN(name, SHOW_ALWAYS)

static gtl_error *add_ops(gtl_table *table, const struct listing *listing, struct view *view,
                          const struct excerpt *excerpt)
{
    (void)excerpt;
    return list_ops(table, listing, view);
}

static gtl_error *add_ranges(gtl_table *table, const struct listing *listing, struct view *view,
                             const struct excerpt *excerpt)
{
    gtl_error *error = NULL;
    (void)view;
    for (enum role role = ROLE_USER_RANGE; !error && role <= ROLE_OPERATOR; role++) {
        /* Each role gets an arena of its own, so that its working memory is freed at once. */
        struct view nameless = excerpt->nameless;
        struct range_rows rows;
        nameless.arena = (struct arena){0};
        error = open_range_rows(listing, &nameless, role, &rows);
        for (size_t i = 0; !error && i < rows.count; i++) {
            add_field_cells(table, &listing->fields, &rows.source, i);
            error = table_end_row(table);
        }
        arena_free(&nameless.arena);
    }
    return error;
}

static const struct column memory_columns[] = {TEXT("file"),
                                               INTEGER("rank"),
                                               INTEGER("pid"),
                                               INTEGER("thread"),
                                               INTEGER("device"),
                                               INTEGER("time_ns"),
                                               INTEGER("bytes"),
                                               INTEGER("address"),
                                               INTEGER("allocated_bytes"),
                                               INTEGER("reserved_bytes"),
                                               INTEGER("oom"),
                                               {0}};

static gtl_error *add_memory_events(gtl_table *table, const struct listing *listing,
                                    struct view *view, const struct excerpt *excerpt)
{
    const struct profile *profile = view->profile;
    (void)excerpt, (void)listing;
    for (size_t i = 0; i < profile->memory_events.count; i++) {
        const struct memory_event *event = &profile->memory_events.items[i];
        const struct process *process = thread_process(profile, event->thread);
        if (!memory_event_is_selected(view, event))
            continue;
        const int64_t cells[] = {process->rank,
                                 process->pid,
                                 profile->threads.items[event->thread].tid,
                                 device_number(profile, event->device),
                                 profile->has_only_order ? UNKNOWN : view_time(view, event->time),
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

static const struct column sample_columns[] = {TEXT("file"),
                                               INTEGER("device"),
                                               TEXT("metric"),
                                               INTEGER("time_ns"),
                                               INTEGER("duration_ns"),
                                               COLUMN("value", GTL_REAL, GTL_UNIT_NONE, 0),
                                               {0}};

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

static gtl_error *add_samples(gtl_table *table, const struct listing *listing, struct view *view,
                              const struct excerpt *excerpt)
{
    (void)listing;
    for (size_t i = 0; i < view->profile->tracks.count; i++) {
        const struct track *track = &view->profile->tracks.items[i];
        for (size_t k = 0; k < track->series.count; k++)
            TRY(add_series(table, view, track, &track->series.items[k],
                           excerpt_rows(excerpt, track)));
    }
    return NULL;
}

static const struct column device_columns[] = {
    TEXT("file"), INTEGER("device"), TEXT("name"), INTEGER("memory_bytes"), {0}};

static gtl_error *add_devices(gtl_table *table, const struct listing *listing, struct view *view,
                              const struct excerpt *excerpt)
{
    const struct profile *profile = view->profile;
    (void)excerpt, (void)listing;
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
    {"gpu_ops", PART_OPS, SUBJECT_OPS, NULL, add_ops},
    {"calls", PART_LAUNCHES, SUBJECT_CALLS, NULL, list_calls},
    {"ranges", PART_RANGES, SUBJECT_RANGES, NULL, add_ranges},
    {"memory_events", PART_MEMORY, .columns = memory_columns, add_memory_events},
    {"samples", PART_SAMPLES | PART_ALL_METRICS | NEED_LOG_UNITS, .columns = sample_columns,
     add_samples},
    {"devices", PART_MEMORY | PART_SAMPLES | NEED_LOG_UNITS, .columns = device_columns,
     add_devices},
};
