/*
 * This file adds the rows that differ from a model only in their readings and their time of day
 * (see row_reader.h). The numbers of a pattern are those of `fields.metrics`, in thousandths, and
 * then the time. A model is only the number of a track, from 1, or 0 for `unassigned`.
 */
#include "read/monitor/monitor.h"

/*
 * A track's numbers wait until there are this many rows. Adding to all series in turn would be
 * slow, as their ends compete for the same few lines of the cache.
 */
#define WAITING_ROWS 64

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
    /* The date must not run into the hour. */
    if (date_length && is_digit(colon[-3]))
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
    pattern->has_quotes = memchr(sheet->line.start, '"', sheet->line.length);
    for (size_t i = 0; i < fields->metrics.count; i++)
        add_metric(log, &fields->metrics.items[i]);
    if (fields->time != NO_INDEX)
        add_time(log);
    const size_t keys[] = {fields->date,
                           fields->index,
                           fields->uuid,
                           fields->bus,
                           fields->serial,
                           fields->host,
                           fields->index == NO_INDEX ? fields->name : NO_INDEX};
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

static struct series *series_of(struct track *track, string_id metric)
{
    for (size_t i = 0; i < track->series.count; i++)
        if (track->series.items[i].metric == metric)
            return &track->series.items[i];
    return NULL;
}

/* Whether the general way took the number as it stands, and nothing from any other cell. */
static bool was_stored_plainly(const struct log *log, struct track *track,
                               const struct metric_field *field, int64_t number)
{
    const struct series *series = series_of(track, field->metric);
    if (!series || isnan(stored_value(series, track->rows - 1)))
        return number == UNKNOWN;
    struct slice unit = log->sheet.headings.items[field->column].unit;
    return number != UNKNOWN && scale_of_unit(field, unit) == series->scale;
}

static size_t model_of(const struct log *log, const struct track *track)
{
    return track == &log->unassigned ? 0 : (size_t)(track - log->profile->tracks.items) + 1;
}

static struct track *track_of(struct log *log, size_t model)
{
    return model ? &log->profile->tracks.items[model - 1] : &log->unassigned;
}

gtl_error *learn_log_row(struct log *log, struct track *track)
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
    for (size_t i = 0; i < count; i++)
        if (!was_stored_plainly(log, track, &log->fields.metrics.items[i], row->numbers[i]))
            return NULL;
    size_t model = model_of(log, track);
    CHECK_ALLOC(vec_extend_to(&log->waiting, model + 1) &&
                vec_reserve(&log->waiting.items[model].numbers, WAITING_ROWS * count));
    make_model(&log->rows, model);
    return NULL;
}

/* How many rows the track is likely to end with. Growing straight to that saves page faults. */
static size_t expected_rows(const struct log *log, const struct track *track)
{
    const struct lines *lines = &log->sheet.lines;
    /* How well the start of a file compresses says little about the rest. */
    if (lines->reported < MIB || source_compression(lines->source))
        return track->rows;
    double growth = 1.1 * (double)source_size(lines->source) / (double)lines->reported;
    return (size_t)fmin((double)track->rows * fmax(growth, 1), NO_INDEX / 2);
}

void store_waiting_rows(struct log *log, struct track *track)
{
    size_t model = model_of(log, track);
    if (model >= log->waiting.count || !log->waiting.items[model].rows)
        return;
    struct waiting_rows *waiting = &log->waiting.items[model];
    size_t count = log->fields.metrics.count;
    size_t expected = expected_rows(log, track);
    if (track->times.count && track->times.count + WAITING_ROWS > track->times.capacity)
        log->sheet.failed |= !vec_reserve(&track->times, expected - track->rows);
    for (size_t i = 0; i < count; i++) {
        const struct metric_field *field = &log->fields.metrics.items[i];
        struct series *series = series_of(track, field->metric);
        size_t missing = waiting->rows;
        struct thousandths run = {waiting->numbers.items + i, waiting->rows, count};
        log->sheet.failed |=
            series && !series_store_run(series, track->rows - run.count, run, expected, &missing);
        notes_count(&log->profile->notes, NOTE_MISSING_VALUES,
                    field->is_main ? (int64_t)missing : 0);
    }
    waiting->rows = 0;
}

void forget_models(struct log *log)
{
    for (size_t model = 0; model < log->waiting.count; model++) {
        store_waiting_rows(log, track_of(log, model));
        vec_free(&log->waiting.items[model].numbers);
    }
    vec_free(&log->waiting);
    drop_pattern(&log->rows);
}

bool take_like_log_row(void *context, uint32_t model, const struct scanned_row *row)
{
    struct log *log = context;
    if (log->is_broken)
        return false;
    struct track *track = track_of(log, model);
    struct waiting_rows *waiting = &log->waiting.items[model];
    const size_t count = log->fields.metrics.count;
    for (size_t i = 0, first = waiting->rows * count; i < count; i++)
        waiting->numbers.items[first + i] = row->numbers[i];
    if (log->fields.time != NO_INDEX &&
        !vec_push(&track->times, log_clock_follow(&log->clock, row->numbers[count])))
        log->sheet.failed = true;
    track->rows++;
    log->last_cell_length[model - (model > 0)] = row->last_cell_length;
    if (++waiting->rows == WAITING_ROWS)
        store_waiting_rows(log, track);
    return true;
}
