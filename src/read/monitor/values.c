/* This file stores the numbers of a row in its GPU's track. */
#include "read/monitor/monitor.h"

#include "base/number.h"

static ALWAYS_INLINE bool store_plain_value(const struct sheet *sheet,
                                            const struct metric_field *field, struct series *series,
                                            size_t row)
{
    struct plain_number plain;
    if (!read_plain_number(sheet, field->column, &plain) || plain.places > 3)
        return false;
    struct slice unit = plain.unit.length ? plain.unit : sheet->headings.items[field->column].unit;
    bool is_usual = !unit.length || unit.length == field->unit.length;
    for (size_t i = 0; is_usual && i < unit.length; i++)
        is_usual = unit.start[i] == field->unit.start[i];
    return is_usual && series->scale == field->scale &&
           series_append(series, row, plain.digits * powers_of_ten[3 - plain.places]);
}

/* Recognises what monitors write in place of a number, such as N/A, P0 or [Not Supported]. */
static bool is_placeholder(struct slice cell)
{
    enum { LONGEST = 28 };
    for (size_t i = 0; i < cell.length; i++)
        if (!is_word_char(cell.start[i]) && !strchr("[]/-. %", cell.start[i]))
            return false;
    return cell.length <= LONGEST;
}

static gtl_error *store_metrics(struct log *log, struct track *track)
{
    for (size_t i = 0; i < log->fields.metrics.count; i++) {
        const struct metric_field *field = &log->fields.metrics.items[i];
        bool is_next = i < track->series.count && track->series.items[i].metric == field->metric;
        if (is_next && store_plain_value(&log->sheet, field, &track->series.items[i], track->rows))
            continue;
        struct quantity quantity;
        TRY(read_quantity(&log->sheet, field->column, &quantity));
        double scale = scale_of_unit(field, quantity.unit);
        double value = parse_real(quantity.digits);
        if (scale == 0 || !isfinite(value) ||
            (!field->unit.length && slice_starts_with(quantity.unit, "x"))) {
            log->profile->has_other_text |= !is_placeholder(sheet_cell(&log->sheet, field->column));
            if (slice_starts_with(sheet_cell(&log->sheet, field->column), "[GPU "))
                note_lost_gpu(log); /* [GPU is lost], or [GPU requires reset] */
            if (field->is_main)
                notes_add(&log->profile->notes, NOTE_MISSING_VALUES, 1, "%.*s on line %zu",
                          SLICE_ARGS(log->sheet.headings.items[field->column].name),
                          log->sheet.lines.number);
            continue;
        }
        struct series *series =
            is_next ? &track->series.items[i] : track_series(track, field->metric, field->scale);
        CHECK_ALLOC(series &&
                    series_store(series, track->rows,
                                 scale == series->scale ? value : value * scale / series->scale));
    }
    return NULL;
}

/* NaN if the cell holds no number. */
static double read_limit(const struct sheet *sheet, const struct metric_field *field)
{
    struct quantity quantity;
    gtl_error *error = read_quantity(sheet, field->column, &quantity);
    double value = error ? NAN : parse_real(quantity.digits) * scale_of_unit(field, quantity.unit);
    gtl_error_destroy(error);
    return value;
}

static void raise_limits(struct log *log, struct track *track)
{
    for (struct limit_field *limit = log->fields.limits;
         limit < log->fields.limits + log->fields.limit_count; limit++) {
        struct slice cell = sheet_cell(&log->sheet, limit->field.column);
        uint64_t start = 0;
        if (cell.length >= sizeof start)
            memcpy(&start, cell.start, sizeof start);
        for (size_t i = 0; cell.length < sizeof start && i < cell.length; i++)
            start = start << 8 | (unsigned char)cell.start[i];
        if (start != limit->start)
            limit->value = read_limit(&log->sheet, &limit->field);
        limit->start = start;
        double *highest = limit->is_power ? &track->limits.watts : &track->limits.memory_bytes;
        *highest = limit->value > *highest ? limit->value : *highest;
    }
}

gtl_error *store_values(struct log *log, struct track *track)
{
    if (!log->fields.has_chosen_power) {
        choose_power_field(&log->sheet, log->profile, &log->fields);
        if (log->fields.has_chosen_power)
            forget_models(log);
    }
    store_waiting_rows(log, track);
    raise_limits(log, track);
    return store_metrics(log, track);
}
