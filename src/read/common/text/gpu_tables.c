#include "read/common/text/gpu_tables.h"

#include "base/number.h"
#include "base/units.h"
#include "read/common/copies.h"

struct trace_columns find_trace_columns(struct sheet *sheet)
{
    sheet->name_column = sheet_column(sheet, "name");
    return (struct trace_columns){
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
        .stream = sheet_column(sheet, "stream|strm"),
        .name = sheet->name_column,
        .grid = {sheet_column(sheet, "grid x|grdx|grid size"), sheet_column(sheet, "grid y|grdy"),
                 sheet_column(sheet, "grid z|grdz")},
        .block = {sheet_column(sheet, "block x|blkx|block size"),
                  sheet_column(sheet, "block y|blky"), sheet_column(sheet, "block z|blkz")},
    };
}

struct total_columns find_total_columns(struct sheet *sheet)
{
    sheet->name_column = sheet_column(sheet, "name|operation|range");
    return (struct total_columns){
        .percent = sheet_column(sheet, "percent"),
        .time = sheet_column(sheet, "total time|time"),
        .count = sheet_column(sheet, "calls|num calls|instances|count|operations"),
        .mean = sheet_column(sheet, "avg|average"),
        .median = sheet_column(sheet, "med|median"),
        .min = sheet_column(sheet, "min|minimum"),
        .max = sheet_column(sheet, "max|maximum"),
        .stddev = sheet_column(sheet, "stddev"),
        .name = sheet->name_column,
    };
}

void note_damaged_row(const struct sheet *sheet, struct notes *notes)
{
    if (sheet->lines.may_be_cut && !sheet->lines.rest.length)
        notes->counts[NOTE_CUT] = 1;
    else
        notes_add(notes, NOTE_DAMAGED_EVENT, 1, "line %zu lacks values or has too many",
                  sheet->lines.number);
}

/* The number in the last `open`...`close` of `*text`, which is then cut off; else UNKNOWN. */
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

/* Unquoted decimal commas between commas push numbers into the name. */
static gtl_error *check_shape(const struct sheet *sheet, struct slice name,
                              enum row_outcome *outcome)
{
    /* In aligned text, further cells are parts of the name. */
    bool is_too_long = sheet->cells.count > sheet->headings.count &&
                       (sheet->separator != BY_GAPS || starts_as_number(name));
    if (is_too_long && sheet->separator == ',' && (parse_integer(name) != UNKNOWN || !name.length))
        return error_failed("line %zu has more cells than the header: commas seem to be both its "
                            "separator and its decimal mark, which is ambiguous",
                            sheet->lines.number);
    *outcome = is_too_long || !name.length || sheet->is_quote_open ? ROW_DAMAGED : ROW_READ;
    return NULL;
}

/* In aligned text the name is the rest of the line, whatever spaces it holds. */
static struct slice name_cell(const struct sheet *sheet, size_t column)
{
    struct slice name = sheet_cell(sheet, column);
    return sheet->separator == BY_GAPS && name.length
               ? slice_trim(slice_between(name.start, slice_end(sheet->line)))
               : name;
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

static gtl_error *read_config(const struct sheet *sheet, const struct trace_columns *columns,
                              struct dialect dialect, struct profile *profile, struct gpu_op *op)
{
    struct launch_config config = unknown_config;
    TRY(read_dimensions(sheet, columns->grid, config.grid));
    TRY(read_dimensions(sheet, columns->block, config.block));
    TRY(read_count(sheet, columns->registers, &config.registers));
    TRY(read_size(sheet, columns->static_shared, dialect.kilo, &config.static_shared_bytes));
    TRY(read_size(sheet, columns->dynamic_shared, dialect.kilo, &config.dynamic_shared_bytes));
    add_up_shared_memory(&config);
    op->config = pool_add_value(&profile->configs, &config);
    return NULL;
}

gtl_error *read_trace_row(const struct sheet *sheet, const struct trace_columns *columns,
                          struct dialect dialect, struct profile *profile, struct gpu_op *op,
                          enum row_outcome *outcome)
{
    struct slice name = name_cell(sheet, columns->name);
    *outcome = NOT_A_ROW;
    if (!starts_as_number(sheet_cell(sheet, columns->start)) ||
        (sheet->cells.count < 3 && !sheet->lines.may_be_cut))
        return NULL;
    TRY(check_shape(sheet, name, outcome));
    if (*outcome != ROW_READ)
        return NULL;
    int64_t correlation =
        columns->correlation == NO_INDEX ? take_trailing_number(&name, " [", "]") : UNKNOWN;
    int64_t duration;
    *op = op_named(profile, profile_add_text(profile, name));
    op->device = device_named(profile, sheet_cell(sheet, columns->device));
    CHECK_ALLOC(op->device != NO_INDEX && op->process != NO_INDEX);
    TRY(read_time(sheet, columns->start, dialect.time_unit, NULL, &op->start));
    TRY(read_time(sheet, columns->duration, dialect.time_unit, NULL, &duration));
    if (duration < 0 || __builtin_add_overflow(op->start, duration, &op->end) ||
        !is_valid_span(op->start, op->end))
        *outcome = ROW_DAMAGED;
    TRY(read_count(sheet, columns->correlation, &op->correlation));
    op->correlation = max_i64(op->correlation, correlation);
    TRY(read_count(sheet, columns->stream, &op->stream));
    op->is_pageable = slice_is_any_case(sheet_cell(sheet, columns->source), "pageable") ||
                      slice_is_any_case(sheet_cell(sheet, columns->destination), "pageable");
    return op->kind == OP_KERNEL ? read_config(sheet, columns, dialect, profile, op)
                                 : read_size(sheet, columns->bytes, dialect.kilo, &op->bytes);
}

gtl_error *read_total_row(const struct sheet *sheet, const struct total_columns *columns,
                          struct dialect dialect, struct profile *profile,
                          struct summary_row *total, enum row_outcome *outcome)
{
    struct slice name = name_cell(sheet, columns->name);
    size_t numbers = (size_t)starts_as_number(sheet_cell(sheet, columns->percent)) +
                     starts_as_number(sheet_cell(sheet, columns->time)) +
                     starts_as_number(sheet_cell(sheet, columns->count));
    *outcome = NOT_A_ROW;
    if (numbers < 2 - (size_t)sheet->lines.may_be_cut)
        return NULL;
    TRY(check_shape(sheet, name, outcome));
    if (*outcome != ROW_READ)
        return NULL;
    *total = UNKNOWN_SUMMARY_ROW;
    total->name = profile_add_text(profile, name);
    TRY(read_real(sheet, columns->percent, &total->percent));
    TRY(read_count(sheet, columns->count, &total->count));
    TRY(read_time(sheet, columns->time, dialect.time_unit, NULL, &total->time));
    TRY(read_time(sheet, columns->min, dialect.time_unit, NULL, &total->min));
    TRY(read_time(sheet, columns->max, dialect.time_unit, NULL, &total->max));
    TRY(read_time(sheet, columns->mean, dialect.time_unit, &total->mean, NULL));
    TRY(read_time(sheet, columns->median, dialect.time_unit, &total->median, NULL));
    TRY(read_time(sheet, columns->stddev, dialect.time_unit, &total->stddev, NULL));
    if (total->count < 1 || total->count > (int64_t)1 << 48 || total->time < 0 ||
        total->time > TIME_LIMIT || total->min < 0 || total->max < 0 || isnan(total->mean) ||
        (isnan(total->percent) && columns->percent != NO_INDEX))
        *outcome = ROW_DAMAGED;
    return NULL;
}

void add_share(struct share_check *check, const struct sheet *sheet, size_t column, double percent)
{
    /* Half of the last place shown. nsys shows one decimal, and old releases cut it off. */
    static const double slack[] = {1, 0.1, 0.005, 0.0005};
    struct slice cell = sheet_cell(sheet, column);
    size_t places = 0;
    cell.length -= slice_ends_with(cell, "%");
    while (places < cell.length && is_digit(cell.start[cell.length - 1 - places]))
        places++;
    check->sum += percent;
    check->slack += slack[places == cell.length ? 0 : min_size(places, COUNT_OF(slack) - 1)];
}

void finish_share_check(struct share_check *check, struct notes *notes)
{
    if (check->sum > 0 && check->sum + check->slack < 100 && !notes->counts[NOTE_CUT] &&
        !notes->counts[NOTE_DAMAGED_EVENT])
        notes_add(notes, NOTE_CUT, 1, "the shares of a table add up to only %s",
                  readable_percent(check->sum).text);
    *check = (struct share_check){0, 0};
}
