#include "read/common/text/gpu_tables.h"

#include "base/number.h"
#include "base/units.h"
#include "read/common/copies.h"

void find_trace_columns(struct gpu_tables *tables)
{
    struct sheet *sheet = &tables->sheet;
    sheet->name_column = sheet_column(sheet, "name");
    cell_memo_free(&tables->configs);
    tables->trace = (struct trace_columns){
        .start = sheet_column(sheet, "start"),
        .duration = sheet_column(sheet, "duration"),
        .correlation = sheet_column(sheet, "correlation_id|corrid"),
        .registers = sheet_column(sheet, "registers per thread|regs|reg/trd"),
        .static_shared = sheet_column(sheet, "static smem|ssmem|stcsmem"),
        .dynamic_shared = sheet_column(sheet, "dynamic smem|dsmem|dymsmem"),
        .bytes = sheet_column(sheet, "size|bytes"),
        .source = sheet_column(sheet, "srcmemtype|srcmemkd"),
        .destination = sheet_column(sheet, "dstmemtype|dstmemkd"),
        .device = sheet_column(sheet, "device"),
        .context = sheet_column(sheet, "context|ctx"),
        .stream = sheet_column(sheet, "stream|strm"),
        .grid = {sheet_column(sheet, "grid x|grdx|grid size"), sheet_column(sheet, "grid y|grdy"),
                 sheet_column(sheet, "grid z|grdz")},
        .block = {sheet_column(sheet, "block x|blkx|block size"),
                  sheet_column(sheet, "block y|blky"), sheet_column(sheet, "block z|blkz")},
    };
}

void find_summary_columns(struct gpu_tables *tables)
{
    struct sheet *sheet = &tables->sheet;
    sheet->name_column = sheet_column(sheet, "name|operation|range");
    tables->summary = (struct summary_columns){
        .percent = sheet_column(sheet, "percent"),
        .time = sheet_column(sheet, "total time|time"),
        .count = sheet_column(sheet, "calls|num calls|instances|count|operations"),
        .mean = sheet_column(sheet, "avg|average"),
        .median = sheet_column(sheet, "med|median"),
        .min = sheet_column(sheet, "min|minimum"),
        .max = sheet_column(sheet, "max|maximum"),
        .stddev = sheet_column(sheet, "stddev"),
    };
}

void note_damaged_row(const struct sheet *sheet, struct notes *notes)
{
    if (sheet->lines.may_be_cut && !sheet->lines.rest.length)
        notes->counts[NOTE_CUT] = 1;
    else
        notes_add(notes, NOTE_DAMAGED_EVENT, 1, "line %zu has missing, extra or invalid values",
                  sheet->lines.number);
}

static gtl_error *take_table_line(void *context)
{
    struct gpu_tables *tables = context;
    sheet_split(&tables->sheet);
    tables->outcome = NOT_A_ROW;
    gtl_error *error = tables->take_line(tables);
    if (tables->outcome == ROW_DAMAGED)
        note_damaged_row(&tables->sheet, &tables->profile->notes);
    return error;
}

gtl_error *read_gpu_tables(struct gpu_tables *tables, const char *path,
                           const struct read_request *request,
                           gtl_error *(*take_line)(void *context), take_like_fn *take_like)
{
    struct sheet *sheet = &tables->sheet;
    *sheet = (struct sheet){0};
    tables->take_line = take_line;
    tables->rows = (struct row_reader){sheet, tables, take_table_line, .take_like = take_like};
    gtl_error *error = lines_open(&sheet->lines, path, request);
    if (!error)
        error = read_rows(&tables->rows);
    cell_memo_free(&tables->configs);
    finish_share_check(tables);
    if (!error && source_was_cut(sheet->lines.source))
        tables->profile->notes.counts[NOTE_CUT] = 1;
    return sheet_close(sheet, error);
}

/* Cuts a trailing number such as " (0)" or " [12]" off `*text`, and returns it; else UNKNOWN. */
static int64_t take_trailing_number(struct slice *text, const char *open, const char *close)
{
    const char *start =
        slice_ends_with(*text, close) ? memrchr(text->start, open[1], text->length) : NULL;
    if (!start || start == text->start || start[-1] != open[0])
        return UNKNOWN;
    int64_t number = parse_integer(slice_between(start + 1, slice_end(*text) - 1));
    if (number != UNKNOWN)
        *text = slice_between(text->start, start - 1);
    return number;
}

uint32_t device_named(struct profile *profile, struct slice cell)
{
    int64_t number = take_trailing_number(&cell, " (", ")");
    uint32_t device = profile_device(profile, number == UNKNOWN ? parse_integer(cell) : number);
    if (device != NO_INDEX && number != UNKNOWN && !profile->devices.items[device].name)
        profile->devices.items[device].name = profile_add_text(profile, cell);
    return device;
}

struct gpu_op op_named(struct profile *profile, string_id id)
{
    struct slice name = profile_slice(profile, id);
    struct gpu_op op = new_gpu_op(OP_KERNEL, id);
    op.process = profile_process(profile, UNKNOWN, UNKNOWN);
    struct slice start = {name.start, min_size(name.length, strlen("[CUDA memcpy"))};
    if (slice_is_any_case(start, "[CUDA memset")) {
        op.kind = OP_FILL;
    } else if (slice_is_any_case(start, "[CUDA memcpy") ||
               slice_starts_with(name, "[CUDA Unified")) {
        op.kind = OP_COPY;
        describe_copy(&op, name);
    }
    return op;
}

/* Finds the row's name, and sets `outcome` by whether the row has the right number of cells. */
static gtl_error *read_name(struct gpu_tables *tables, struct slice *found)
{
    const struct sheet *sheet = &tables->sheet;
    struct slice name = sheet_cell(sheet, sheet->name_column);
    /* In aligned text the name is the rest of the line, however many cells that makes. */
    if (sheet->separator == BY_GAPS && name.length)
        name = slice_trim(slice_between(name.start, slice_end(sheet->line)));
    *found = name;
    bool is_too_long = sheet->cells.count > sheet->headings.count &&
                       (sheet->separator != BY_GAPS || starts_as_number(name));
    /* Unquoted decimal commas split numbers, and push their parts into the name's column. */
    if (is_too_long && sheet->separator == ',' && (parse_integer(name) != UNKNOWN || !name.length))
        return error_failed("line %zu has more cells than the header: commas seem to be both its "
                            "separator and its decimal mark, which is ambiguous",
                            sheet->lines.number);
    tables->outcome = is_too_long || !name.length || sheet->is_quote_open ? ROW_DAMAGED : ROW_READ;
    return NULL;
}

static gtl_error *read_dimensions(const struct sheet *sheet, const size_t columns[3],
                                  int64_t sizes[3])
{
    struct slice cell = sheet_cell(sheet, columns[0]);
    bool is_triple = slice_starts_with(cell, "(") && slice_ends_with(cell, ")");
    struct slice rest = is_triple ? slice_between(cell.start + 1, slice_end(cell) - 1) : cell;
    for (int i = 0; i < 3; i++) {
        if (is_triple)
            sizes[i] = slice_split(&rest, ' ', &cell) ? parse_integer(cell) : UNKNOWN;
        else
            TRY(read_count(sheet, columns[i], &sizes[i]));
    }
    return NULL;
}

static gtl_error *read_config(struct gpu_tables *tables, struct gpu_op *op)
{
    const struct sheet *sheet = &tables->sheet;
    const struct trace_columns *columns = &tables->trace;
    const size_t cells[] = {columns->grid[0],   columns->grid[1],       columns->grid[2],
                            columns->block[0],  columns->block[1],      columns->block[2],
                            columns->registers, columns->static_shared, columns->dynamic_shared};
    uint32_t *known = recall_cells(&tables->configs, sheet, cells, COUNT_OF(cells));
    CHECK_ALLOC(known);
    op->config = *known;
    if (op->config)
        return NULL;
    struct launch_config config = unknown_config;
    TRY(read_dimensions(sheet, columns->grid, config.grid));
    TRY(read_dimensions(sheet, columns->block, config.block));
    TRY(read_count(sheet, columns->registers, &config.registers));
    TRY(read_size(sheet, columns->static_shared, tables->kilo, &config.static_shared_bytes));
    TRY(read_size(sheet, columns->dynamic_shared, tables->kilo, &config.dynamic_shared_bytes));
    add_up_shared_memory(&config);
    op->config = *known = pool_add_value(&tables->profile->configs, &config);
    return NULL;
}

gtl_error *read_trace_row(struct gpu_tables *tables, struct gpu_op *op)
{
    const struct sheet *sheet = &tables->sheet;
    const struct trace_columns *columns = &tables->trace;
    struct profile *profile = tables->profile;
    struct slice name;
    /* A named row with a duration is a damaged one if its start is no number. */
    bool is_row = starts_as_number(sheet_cell(sheet, columns->start)) ||
                  (starts_as_number(sheet_cell(sheet, columns->duration)) &&
                   sheet->cells.count == sheet->headings.count &&
                   sheet_cell(sheet, sheet->name_column).length);
    if (!is_row || (sheet->cells.count < 3 && !sheet->lines.may_be_cut))
        return NULL;
    TRY(read_name(tables, &name));
    if (tables->outcome != ROW_READ)
        return NULL;
    int64_t correlation =
        columns->correlation == NO_INDEX ? take_trailing_number(&name, " [", "]") : UNKNOWN;
    int64_t duration;
    *op = op_named(profile, profile_add_text(profile, name));
    op->device = device_named(profile, sheet_cell(sheet, columns->device));
    CHECK_ALLOC(op->device != NO_INDEX && op->process != NO_INDEX);
    TRY(read_time(sheet, columns->start, tables->time_unit, NULL, &op->start));
    TRY(read_time(sheet, columns->duration, tables->time_unit, NULL, &duration));
    if (duration < 0 || __builtin_add_overflow(op->start, duration, &op->end) ||
        !is_valid_span(op->start, op->end))
        tables->outcome = ROW_DAMAGED;
    TRY(read_count(sheet, columns->correlation, &op->correlation));
    op->correlation = max_i64(op->correlation, correlation);
    TRY(read_count(sheet, columns->stream, &op->stream));
    op->is_pageable = slice_is_any_case(sheet_cell(sheet, columns->source), "pageable") ||
                      slice_is_any_case(sheet_cell(sheet, columns->destination), "pageable");
    return op->kind == OP_KERNEL ? read_config(tables, op)
                                 : read_size(sheet, columns->bytes, tables->kilo, &op->bytes);
}

enum { START_NUMBER, DURATION_NUMBER, CORRELATION_NUMBER };

static void add_time_to_pattern(struct gpu_tables *tables, size_t column)
{
    struct slice unit = tables->sheet.headings.items[column].unit;
    int shift =
        shift_of_time_unit(unit.length || !tables->time_unit ? unit : slice_of(tables->time_unit));
    if (shift < 0)
        tables->rows.pattern.cells = 0;
    pattern_add_number(&tables->rows.pattern, column,
                       (struct pattern_number){.shift = (uint8_t)shift, .most_places = 7});
}

static void state_trace_pattern(struct gpu_tables *tables)
{
    const struct sheet *sheet = &tables->sheet;
    const struct trace_columns *columns = &tables->trace;
    struct row_pattern *pattern = start_pattern(&tables->rows, sheet->headings.count);
    pattern->has_quotes = true;
    add_time_to_pattern(tables, columns->start);
    add_time_to_pattern(tables, columns->duration);
    if (columns->correlation == NO_INDEX) {
        pattern_add_number(pattern, sheet->name_column,
                           (struct pattern_number){.form = NUMBER_SUFFIX});
    } else {
        pattern_add_number(pattern, columns->correlation, (struct pattern_number){0});
        pattern_add_key(pattern, sheet->name_column);
    }
    /* The context is not read, but with it the cells on either side are hashed as one. */
    const size_t keys[] = {
        columns->registers, columns->static_shared,     columns->dynamic_shared,   columns->bytes,
        columns->source,    columns->destination,       columns->device,           columns->context,
        columns->stream,    sheet_column(sheet, "pid"), sheet_column(sheet, "tid")};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        pattern_add_key(pattern, keys[i]);
    for (size_t i = 0; i < 3; i++) {
        pattern_add_key(pattern, columns->grid[i]);
        pattern_add_key(pattern, columns->block[i]);
    }
}

void learn_trace_row(struct gpu_tables *tables, size_t index)
{
    if (!tables->rows.has_pattern)
        state_trace_pattern(tables);
    make_model(&tables->rows, index);
}

bool take_trace_numbers(const struct scanned_row *row, int64_t shift, int64_t *start, int64_t *end,
                        int64_t *correlation)
{
    const int64_t *numbers = row->numbers;
    if ((uint64_t)numbers[START_NUMBER] > TIME_LIMIT ||
        (uint64_t)numbers[DURATION_NUMBER] > (uint64_t)(TIME_LIMIT - numbers[START_NUMBER]))
        return false;
    *start = numbers[START_NUMBER] + shift;
    *end = *start + numbers[DURATION_NUMBER];
    if (numbers[CORRELATION_NUMBER] != UNKNOWN)
        *correlation = numbers[CORRELATION_NUMBER];
    return is_valid_span(*start, *end);
}

gtl_error *read_summary_row(struct gpu_tables *tables, struct summary_row *row)
{
    const struct sheet *sheet = &tables->sheet;
    const struct summary_columns *columns = &tables->summary;
    struct slice name;
    size_t numbers = (size_t)starts_as_number(sheet_cell(sheet, columns->percent)) +
                     starts_as_number(sheet_cell(sheet, columns->time)) +
                     starts_as_number(sheet_cell(sheet, columns->count));
    if (numbers < 2 - (size_t)sheet->lines.may_be_cut)
        return NULL;
    TRY(read_name(tables, &name));
    if (tables->outcome != ROW_READ)
        return NULL;
    *row = UNKNOWN_SUMMARY_ROW;
    row->name = profile_add_text(tables->profile, name);
    TRY(read_real(sheet, columns->percent, &row->percent));
    TRY(read_count(sheet, columns->count, &row->count));
    TRY(read_time(sheet, columns->time, tables->time_unit, NULL, &row->time));
    TRY(read_time(sheet, columns->min, tables->time_unit, NULL, &row->min));
    TRY(read_time(sheet, columns->max, tables->time_unit, NULL, &row->max));
    TRY(read_time(sheet, columns->mean, tables->time_unit, &row->mean, NULL));
    TRY(read_time(sheet, columns->median, tables->time_unit, &row->median, NULL));
    TRY(read_time(sheet, columns->stddev, tables->time_unit, &row->stddev, NULL));
    if (row->count < 1 || row->count > (int64_t)1 << 48 || row->time < 0 ||
        row->time > TIME_LIMIT || row->min < 0 || row->max < 0 || isnan(row->mean) ||
        (isnan(row->percent) && columns->percent != NO_INDEX))
        tables->outcome = ROW_DAMAGED;
    return NULL;
}

/* The value of a cell's last digit, as a part of the cell's value; infinite for zero. */
static double last_digit_share(struct slice cell)
{
    double digits = 0;
    for (size_t i = 0; i < cell.length && to_lower(cell.start[i]) != 'e'; i++)
        digits = is_digit(cell.start[i]) ? 10 * digits + (cell.start[i] - '0') : digits;
    return digits > 0 ? 1 / digits : INFINITY;
}

static double rounding_of_percent(struct slice cell, double percent)
{
    /* By number of decimals. Old nsys releases truncate their one. */
    static const double errors[] = {1, 0.1, 0.005, 0.0005, 0.00005, 0.000005, 0.0000005};
    size_t places = 0;
    cell = slice_trim((struct slice){cell.start, cell.length - slice_ends_with(cell, "%")});
    while (places < cell.length && is_digit(cell.start[cell.length - 1 - places]))
        places++;
    if (places == cell.length ||
        (cell.length > places + 1 && to_lower(cell.start[cell.length - places - 2]) == 'e'))
        return places == cell.length ? errors[0] : fmin(percent * last_digit_share(cell), 1);
    return errors[min_size(places, COUNT_OF(errors) - 1)] + 1e-9;
}

void add_share(struct gpu_tables *tables, const struct summary_row *row)
{
    struct shares *shares = &tables->shares;
    if (!shares->rows++)
        shares->most_whole = INFINITY;
    if (isnan(row->percent))
        return;
    double time = (double)row->time;
    double error =
        rounding_of_percent(sheet_cell(&tables->sheet, tables->summary.percent), row->percent);
    double time_error = time * last_digit_share(sheet_cell(&tables->sheet, tables->summary.time));
    /* A time of zero does not show its precision, which is then taken from the rows above. */
    time_error = row->time ? time_error : shares->coarsest;
    shares->coarsest = fmax(shares->coarsest, time_error);
    shares->stated += row->percent;
    shares->percent += row->percent + error;
    shares->time += time + time_error;
    shares->least_whole =
        fmax(shares->least_whole, 100 * (time - time_error) / (row->percent + error));
    if (row->percent > error)
        shares->most_whole =
            fmin(shares->most_whole, 100 * (time + time_error) / (row->percent - error));
}

/*
 * The rounding of many percentages adds up and can hide missing rows. The total that the best
 * single row implies is more exact, but counts only if all rows agree on it.
 */
void finish_share_check(struct gpu_tables *tables)
{
    struct notes *notes = &tables->profile->notes;
    struct shares shares = tables->shares;
    tables->shares = (struct shares){0};
    if (!(shares.stated > 0) || notes->counts[NOTE_CUT] || notes->counts[NOTE_DAMAGED_EVENT])
        return;
    if (shares.percent < 100)
        notes_add(notes, NOTE_CUT, 1, "the shares of a table add up to only %.9g%%", shares.stated);
    else if (shares.least_whole <= shares.most_whole && shares.time < shares.least_whole)
        notes_add(notes, NOTE_CUT, 1, "by its shares, a table lacks rows of at least %s",
                  readable_ns(shares.least_whole - shares.time).text);
}
