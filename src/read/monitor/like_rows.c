/*
 * This file adds the rows that differ from a model only in their readings and their time of day
 * (see row_reader.h). The numbers of a pattern are those of `fields.metrics`, in thousandths, and
 * then the time.
 */
#include "read/monitor/monitor.h"

/* A model is a run of `log->models`: these two, and the index of each metric's series or NO_INDEX.
 */
enum { MODEL_TRACK, MODEL_MISSING_VALUES, MODEL_SERIES };

static void add_metric(struct log *log, const struct metric_field *field)
{
    struct row_pattern *pattern = &log->rows.pattern;
    struct pattern_number number = {.shift = 3, .most_places = 3};
    struct slice stated = log->sheet.headings.items[field->column].unit;
    struct slice unit = stated.length ? stated : field->unit;
    if (unit.length && unit.length + 1 < sizeof number.unit && !is_digit(unit.start[0])) {
        number.unit[0] = ' ';
        memcpy(number.unit + 1, unit.start, unit.length);
    }
    pattern_add_number(pattern, field->column + log->dropped_cells, number);
}

static void add_time(struct log *log)
{
    struct slice cell = sheet_cell(&log->sheet, log->fields.time);
    const char *colon = memchr(cell.start, ':', min_size(cell.length, UINT8_MAX));
    size_t date_length = colon && colon >= cell.start + 2 ? (size_t)(colon - 2 - cell.start) : 0;
    size_t places = cell.length - min_size(cell.length, date_length + strlen("HH:MM:SS."));
    if (date_length && is_digit(cell.start[date_length - 1]))
        log->rows.pattern.cells = 0;
    pattern_add_number(&log->rows.pattern, log->fields.time + log->dropped_cells,
                       (struct pattern_number){.form = TIME_OF_DAY,
                                               .most_places = (uint8_t)min_size(places, 7),
                                               .date_length = (uint8_t)date_length});
}

static void state_pattern(struct log *log)
{
    const struct sheet *sheet = &log->sheet;
    const struct fields *fields = &log->fields;
    size_t dropped = log->dropped_cells;
    struct row_pattern *pattern = start_pattern(&log->rows, sheet->headings.count + dropped);
    log->models.count = 0;
    pattern->has_quotes = memchr(sheet->line.start, '"', sheet->line.length);
    for (size_t i = 0; i < fields->metrics.count; i++)
        add_metric(log, &fields->metrics.items[i]);
    if (fields->time != NO_INDEX)
        add_time(log);
    const size_t keys[] = {fields->date,   fields->index, fields->uuid, fields->bus,
                           fields->serial, fields->host,  fields->name};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        pattern_add_key(pattern, keys[i] + dropped);
    for (size_t i = 0; i < fields->limit_count; i++)
        pattern_add_key(pattern, fields->limits[i].field.column + dropped);
    for (size_t i = 0; i < dropped; i++)
        pattern_add_key(pattern, i);
    /* Any of these may be the first to give a number. */
    for (size_t i = 0; !fields->has_chosen_power && i < sheet->headings.count; i++)
        if (slice_starts_with(sheet->headings.items[i].name, "power.draw"))
            pattern_add_key(pattern, i + dropped);
}

/* The series that took a value of the metric from the track's last row; or NO_INDEX. */
static uint32_t series_that_took(const struct track *track, string_id metric)
{
    for (uint32_t i = 0; i < track->series.count; i++)
        if (track->series.items[i].metric == metric)
            return isnan(stored_value(&track->series.items[i], track->rows - 1)) ? NO_INDEX : i;
    return NO_INDEX;
}

/* Whether the general way stores the field's plain numbers as they stand, with or without a unit.
 */
static bool is_stored_plainly(const struct log *log, const struct metric_field *field,
                              const struct series *series)
{
    struct slice unit = log->sheet.headings.items[field->column].unit;
    return scale_of_unit(field, unit) == series->scale;
}

gtl_error *learn_log_row(struct log *log, const struct track *track)
{
    const struct scanned_row *row = log->rows.candidate;
    size_t count = log->fields.metrics.count;
    if (!log->rows.has_pattern) {
        state_pattern(log);
        return NULL;
    }
    if (!row || log->rows.pattern.cells != log->sheet.headings.count + log->dropped_cells ||
        (track == &log->unassigned && log->names.count < MOST_POLLED_NAMES) ||
        (log->fields.time != NO_INDEX && row->numbers[count] == UNKNOWN))
        return NULL;
    CHECK_ALLOC(vec_reserve(&log->models, MODEL_SERIES + count));
    uint32_t *model = log->models.items + log->models.count;
    model[MODEL_TRACK] =
        track == &log->unassigned ? NO_INDEX : (uint32_t)(track - log->profile->tracks.items);
    model[MODEL_MISSING_VALUES] = 0;
    for (size_t i = 0; i < count; i++) {
        const struct metric_field *field = &log->fields.metrics.items[i];
        uint32_t series = model[MODEL_SERIES + i] = series_that_took(track, field->metric);
        if ((series == NO_INDEX) != (row->numbers[i] == UNKNOWN) ||
            (series != NO_INDEX && !is_stored_plainly(log, field, &track->series.items[series])))
            return NULL;
        model[MODEL_MISSING_VALUES] += series == NO_INDEX && field->is_main;
    }
    make_model(&log->rows, log->models.count);
    log->models.count += MODEL_SERIES + count;
    return NULL;
}

static bool store_thousandths(struct series *series, size_t row, int64_t thousandths)
{
    /* Up to 2^53 this is the double that the digits give. */
    double value = thousandths >> 53
                       ? (double)(thousandths / 1000) + (double)(thousandths % 1000) / 1000
                       : (double)thousandths / 1000;
    return series_store(series, row, value);
}

bool take_like_log_row(void *context, uint32_t index, const struct scanned_row *row)
{
    struct log *log = context;
    if (log->is_broken)
        return false;
    const uint32_t *model = log->models.items + index;
    struct track *track = model[MODEL_TRACK] == NO_INDEX
                              ? &log->unassigned
                              : &log->profile->tracks.items[model[MODEL_TRACK]];
    const size_t count = log->fields.metrics.count;
    const size_t rows = track->rows;
    bool is_stored = true;
    for (size_t i = 0; i < count; i++) {
        if (model[MODEL_SERIES + i] == NO_INDEX)
            continue;
        struct series *series = &track->series.items[model[MODEL_SERIES + i]];
        if (!series_append(series, rows, row->numbers[i]))
            is_stored &= store_thousandths(series, rows, row->numbers[i]);
    }
    if (log->fields.time != NO_INDEX)
        is_stored &= vec_push(&track->times, log_clock_follow(&log->clock, row->numbers[count]));
    track->rows++;
    log->sheet.failed |= !is_stored;
    notes_count(&log->profile->notes, NOTE_MISSING_VALUES, model[MODEL_MISSING_VALUES]);
    *last_cell_length(log, track) = row->last_cell_length;
    return true;
}
