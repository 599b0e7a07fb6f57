/* This file reads what nvprof prints. It finds tables by their headers, and skips the rest. */
#include "read/nvprof/nvprof.h"

#include "base/pattern.h"
#include "model/condensed_ops.h"
#include "read/duplicates.h"

#define SEPARATORS ",;\t|\1"

static int recognise(const struct sheet *sheet)
{
    bool has_statistics =
        sheet_has(sheet, "avg") && sheet_has(sheet, "min") && sheet_has(sheet, "max");
    if (has_statistics && sheet_has(sheet, "calls") && sheet_has(sheet, "time") &&
        sheet_has(sheet, "name"))
        return SUMMARY_TABLE;
    if (sheet_has(sheet, "start") && sheet_has(sheet, "duration") && sheet_has(sheet, "name") &&
        sheet_has(sheet, "grid x|grid size"))
        return TRACE_TABLE;
    if (has_statistics && sheet_has(sheet, "invocations") &&
        sheet_has(sheet, "metric name|event name"))
        return METRIC_TABLE;
    if (has_statistics && sheet_has(sheet, "count") &&
        sheet_column(sheet, "count") + 4 == sheet->headings.count)
        return SIGNAL_TABLE;
    if (sheet_has(sheet, "device") && sheet_has(sheet, "context") && sheet_has(sheet, "stream") &&
        sheet_has(sheet, "kernel"))
        return LAUNCH_METRIC_TABLE;
    return sheet_has(sheet, "avg size") ||
                   (sheet_has(sheet, "name") && sheet_has(sheet, "percent|duration"))
               ? OTHER_TABLE
               : NO_TABLE;
}

/* Finds the message in a line that starts with ==PID== or eight equals signs. */
static bool find_message(struct slice line, struct slice *message)
{
    while (line.length && strchr("\"', ;\t", line.start[0]))
        line = slice_between(line.start + 1, slice_end(line));
    if (!slice_starts_with(line, "=="))
        return false;
    size_t at = 2;
    while (at < line.length && is_digit(line.start[at]))
        at++;
    const char *close = at > 2 ? "== " : "====== ";
    if (!slice_starts_with(slice_between(line.start + at, slice_end(line)), close))
        return false;
    *message = slice_between(line.start + at + strlen(close), slice_end(line));
    while (message->length && strchr("\",;|\t ", slice_end(*message)[-1]))
        message->length--;
    *message = slice_trim(*message);
    return true;
}

/* Returns the quoted text after a word such as Device. The quotes may be doubled or missing. */
static struct slice quoted_after(struct slice text, const char *word)
{
    text = slice_trim(slice_between(text.start + strlen(word), slice_end(text)));
    while (slice_starts_with(text, "\""))
        text = slice_between(text.start + 1, slice_end(text));
    while (slice_ends_with(text, "\""))
        text.length--;
    return text;
}

static enum note_kind kind_of_warning(struct slice message)
{
    if (any_pattern_matches("Error*|*No CUDA application was profiled*", message))
        return NOTE_FAILED_RUN;
    bool is_loss = any_pattern_matches("*invalid records*|*invalid timestamps*|*dropped*", message);
    return is_loss ? NOTE_DROPPED : NOTE_PROFILER_WARNING;
}

static void end_table(struct output *output)
{
    finish_share_check(&output->tables);
    drop_pattern(&output->tables.rows);
    output->table = NO_TABLE;
}

static gtl_error *take_device_line(struct output *output, struct slice line)
{
    output->device = device_named(output->tables.profile, quoted_after(line, "Device"));
    CHECK_ALLOC(output->device != NO_INDEX);
    return NULL;
}

static gtl_error *take_message(struct output *output, struct slice message)
{
    struct profile *profile = output->tables.profile;
    output->ends_on_heading =
        !any_pattern_matches("CPU*|Warning*|Error*", message) &&
        any_pattern_matches("* result:|Device \"*|Thread \"*|Domain \"*|Range \"*", message);
    if (slice_starts_with(message, "Warning") || slice_starts_with(message, "Error")) {
        notes_add(&profile->notes, kind_of_warning(message), 1, "%.*s",
                  (int)min_size(message.length, 160), message.start);
        /* A warning after a table of metrics explains those that a kernel lacks. */
        output->metric_rows = (struct metric_rows){0};
    } else if (slice_starts_with(message, "Device ")) {
        TRY(take_device_line(output, message));
    } else if (slice_starts_with(message, "Domain ")) {
        struct slice domain = quoted_after(message, "Domain");
        output->domain = slice_is(domain, "<unnamed>") ? 0 : profile_add_text(profile, domain);
    } else if (slice_is(message, "API calls:") || slice_find(message, " result")) {
        end_table(output);
        output->group = slice_is(message, "API calls:") ? API_ROWS : GPU_ROWS;
        output->in_nvtx = slice_starts_with(message, "NVTX");
        output->device = NO_INDEX;
        output->has_cpu_result |= slice_starts_with(message, "CPU");
        output->has_result |= !slice_starts_with(message, "CPU");
        output->expects_table =
            any_pattern_matches("Profiling result*|System profiling*|API calls:", message);
    }
    return NULL;
}

static void start_table(struct output *output, enum table_kind kind)
{
    struct sheet *sheet = &output->tables.sheet;
    end_table(output);
    output->table = kind;
    output->ends_on_heading = true;
    output->metric_rows = (struct metric_rows){0};
    output->has_result |= kind != OTHER_TABLE;
    output->expects_table = kind == SUMMARY_TABLE || kind == TRACE_TABLE || kind == SIGNAL_TABLE;
    output->expects_units =
        sheet->separator != BY_GAPS &&
        (kind == SUMMARY_TABLE || kind == TRACE_TABLE || kind == LAUNCH_METRIC_TABLE);
    output->starts_trace = true;
    output->type_column = sheet_column(sheet, "type");
    if (kind == TRACE_TABLE)
        find_trace_columns(&output->tables);
    else if (kind == SUMMARY_TABLE)
        find_summary_columns(&output->tables);
    else
        sheet->name_column = sheet_column(sheet, "kernel");
}

/* Aligned text keeps five digits of a start time, and CSV in seconds nothing below 1 us. */
static void note_rounding(struct output *output, size_t column)
{
    const struct sheet *sheet = &output->tables.sheet;
    bool is_coarse = sheet->separator == BY_GAPS
                         ? output->table == TRACE_TABLE
                         : slice_is_any_case(sheet->headings.items[column].unit, "s");
    struct notes *notes = &output->tables.profile->notes;
    if (!is_coarse || notes->counts[NOTE_ROUNDED])
        return;
    notes_add(notes, NOTE_ROUNDED, 1, "nvprof --csv -u ns keeps every digit");
    /* The durations so far were judged as exact. */
    if (output->tables.profile->ops.count)
        stop_condensing_ops(output->tables.profile);
}

static ALWAYS_INLINE bool add_trace_op(struct output *output, const struct gpu_op *op,
                                       uint32_t like)
{
    output->last_start = op->start;
    output->last_end = max_i64(output->last_end, op->end);
    return profile_add_op(output->tables.profile, op, like);
}

static gtl_error *read_trace(struct output *output)
{
    struct profile *profile = output->tables.profile;
    struct gpu_op op;
    if (slice_find(output->tables.sheet.line, "[Unified Memory")) {
        notes_count(&profile->notes, NOTE_UNIFIED_MEMORY, 1);
        output->tables.outcome = ROW_READ;
        return NULL;
    }
    TRY(read_trace_row(&output->tables, &op));
    if (output->tables.outcome != ROW_READ)
        return NULL;
    if (output->starts_trace && profile->ops.count &&
        op.start + output->shift < output->last_start) {
        output->shift = output->last_end - op.start;
        notes_count(&profile->notes, NOTE_JOINED_RUNS, 1);
    }
    output->starts_trace = false;
    note_rounding(output, output->tables.trace.start);
    if (!is_valid_span(op.start + output->shift, op.end + output->shift))
        return error_failed("line %zu: the runs in this file last longer than 2^62 ns",
                            output->tables.sheet.lines.number);
    op.start += output->shift;
    op.end += output->shift;
    CHECK_ALLOC(add_trace_op(output, &op, NO_INDEX));
    learn_trace_row(&output->tables, profile->ops.count - 1);
    return NULL;
}

static bool take_like(void *context, uint32_t model, const struct scanned_row *row)
{
    struct output *output = context;
    struct profile *profile = output->tables.profile;
    struct gpu_op op = profile->ops.items[model];
    if (!take_trace_numbers(row, output->shift, &op.start, &op.end, &op.correlation))
        return false;
    output->expects_table = output->ends_on_heading = false;
    return add_trace_op(output, &op, model);
}

/*
 * Reads the Type column, and returns false for a line to skip. Aligned text has that cell only on
 * the first row of a group, so the cells of other rows are shifted to match the header.
 */
static bool read_type(struct output *output)
{
    struct sheet *sheet = &output->tables.sheet;
    struct slice type = sheet_cell(sheet, output->type_column);
    if (output->type_column == NO_INDEX)
        return true;
    if (sheet->separator == BY_GAPS && starts_as_number(type)) {
        sheet->failed |= !vec_push(&sheet->cells, type);
        memmove(sheet->cells.items + 1, sheet->cells.items, (sheet->cells.count - 1) * sizeof type);
        return true;
    }
    static const char *const names[] = {
        [GPU_ROWS] = "GPU activities", [API_ROWS] = "API calls", [RANGE_ROWS] = "Range"};
    type.length -= slice_ends_with(type, ":");
    for (enum group group = 0; group < COUNT_OF(names); group++) {
        if (!slice_is_any_case(type, names[group]))
            continue;
        if (group != output->group)
            finish_share_check(&output->tables);
        output->in_nvtx |= group == RANGE_ROWS;
        output->group = group;
        return true;
    }
    /* OpenACC and OpenMP rows describe the same work again. */
    if (any_pattern_matches("Open*", type))
        end_table(output);
    return !type.length;
}

static gtl_error *add_gpu_summary(struct output *output, struct summary_row row)
{
    struct profile *profile = output->tables.profile;
    struct gpu_op op = op_named(profile, row.name);
    op.device = output->device == NO_INDEX ? profile_device(profile, UNKNOWN) : output->device;
    if (!output->tables.shares.rows && output->gpu_tables++ && output->device == NO_INDEX)
        notes_count(&profile->notes, NOTE_JOINED_RUNS, 1);
    output->last_start = 0;
    stop_condensing_ops(profile);
    return profile_add_op_summary(profile, op, row);
}

static gtl_error *read_summary(struct output *output)
{
    struct profile *profile = output->tables.profile;
    struct summary_row row;
    if (!read_type(output))
        return NULL;
    TRY(read_summary_row(&output->tables, &row));
    if (output->tables.outcome != ROW_READ)
        return NULL;
    if (output->in_nvtx && output->group != RANGE_ROWS) {
        add_share(&output->tables, &row);
        return NULL;
    }
    note_rounding(output, output->tables.summary.time);
    if (output->group == RANGE_ROWS) {
        row.domain = output->domain;
        CHECK_ALLOC(vec_push(&profile->range_summaries, row));
        return NULL;
    }
    output->api_tables += output->group == API_ROWS && !output->tables.shares.rows;
    if (output->group == GPU_ROWS)
        TRY(add_gpu_summary(output, row));
    else
        CHECK_ALLOC(vec_push(&profile->call_summaries, row));
    add_share(&output->tables, &row);
    return NULL;
}

static bool is_units_row(const struct sheet *sheet)
{
    size_t units = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < sheet->cells.count; i++) {
        numbers += starts_as_number(sheet->cells.items[i]);
        units += sheet->cells.items[i].length && sheet->cells.items[i].length <= 4;
    }
    /* A script that joins runs may put a label of its own before every line. */
    return numbers <= 1 && units > numbers && sheet->cells.count > 2;
}

static gtl_error *take_other_line(struct output *output)
{
    struct sheet *sheet = &output->tables.sheet;
    struct slice line = slice_trim(sheet->line);
    if (line.length)
        output->ends_on_heading = any_pattern_matches("Device \"*|Kernel: *", line);
    if (slice_starts_with(line, "Device \""))
        return take_device_line(output, line);
    if (slice_starts_with(line, "Kernel: ")) {
        output->kernel =
            profile_add_text(output->tables.profile,
                             slice_between(line.start + strlen("Kernel: "), slice_end(line)));
        return NULL;
    }
    output->expects_table &= !slice_find(line, " were profiled");
    note_second_profiler(&output->tables.profile->notes, line, NVPROF);
    enum table_kind kind = (enum table_kind)sheet_try_header(sheet, SEPARATORS, recognise);
    if (kind)
        start_table(output, kind);
    else if (sheet->lines.may_be_cut && sheet->is_quote_open)
        output->tables.outcome = ROW_DAMAGED;
    return NULL;
}

static gtl_error *take_line(void *context)
{
    static gtl_error *(*const row_readers[OTHER_TABLE + 1])(struct output *) = {
        [SUMMARY_TABLE] = read_summary,
        [TRACE_TABLE] = read_trace,
        [SIGNAL_TABLE] = read_signal_row,
        [METRIC_TABLE] = read_metric_row,
        [LAUNCH_METRIC_TABLE] = read_launch_metric_row};
    struct output *output = context;
    struct sheet *sheet = &output->tables.sheet;
    struct slice message;
    if (find_message(sheet->line, &message))
        return take_message(output, message);
    if (output->expects_units && is_units_row(sheet)) {
        output->expects_units = false;
        sheet_take_units(sheet);
        return NULL;
    }
    if (row_readers[output->table])
        TRY(row_readers[output->table](output));
    if (output->tables.outcome == NOT_A_ROW)
        return take_other_line(output);
    output->expects_units = output->expects_table = output->ends_on_heading = false;
    return NULL;
}

static gtl_error *finish_output(struct output *output)
{
    struct profile *profile = output->tables.profile;
    struct notes *notes = &profile->notes;
    notes->counts[NOTE_CUT] |= output->expects_table || output->ends_on_heading;
    if (!output->has_result && notes->counts[NOTE_FAILED_RUN])
        return error_failed("the run failed, and nvprof printed no results: %s",
                            notes->details[NOTE_FAILED_RUN]);
    if (!output->has_result)
        return error_failed(output->has_cpu_result
                                ? "this nvprof output holds only CPU profiling, and no GPU table"
                                : "this nvprof output stops before any results");
    /* Each table has its own 100%. */
    for (size_t i = 0; output->gpu_tables > 1 && i < profile->op_summaries.count; i++)
        profile->op_summaries.items[i].percent = NAN;
    for (size_t i = 0; output->api_tables > 1 && i < profile->call_summaries.count; i++)
        profile->call_summaries.items[i].percent = NAN;
    note_missing_signals(profile);
    note_missing_metrics(output);
    profile_prefer_timeline(profile);
    return place_metrics(output);
}

static gtl_error *read_output(const struct read_request *request, struct profile *profile)
{
    struct output output = {.tables = {.profile = profile, .kilo = 1024}, .device = NO_INDEX};
    start_condensing_ops(profile, request->parts);
    gtl_error *error =
        read_gpu_tables(&output.tables, request->path, request, take_line, take_like);
    if (!error)
        error = finish_output(&output);
    vec_free(&output.metrics);
    pool_free(&output.metric_keys);
    intmap_free(&output.metric_ops);
    return error;
}

static int recognise_own(const struct sheet *sheet)
{
    int kind = recognise(sheet);
    return kind != OTHER_TABLE && kind != SIGNAL_TABLE ? kind : NO_TABLE;
}

static bool is_output(const struct probe *probe)
{
    struct lines lines = lines_of(probe->text);
    struct slice line;
    struct slice message;
    /* Valgrind frames its messages alike, so a bare warning counts only as the first line. */
    while (lines_next(&lines, &line))
        if (find_message(line, &message) &&
            (any_pattern_matches("NVPROF*|Profiling *|CPU profiling*", message) ||
             (lines.number == 1 && any_pattern_matches("Warning:*|Error:*", message)) ||
             slice_starts_with(line, "======== Error:") ||
             slice_starts_with(line, "======== Warning:")))
            return true;
    return has_header(probe->text, "calls|grid |invocations|context", SEPARATORS, recognise_own);
}

/* Printed output that is named after a database beside it is a duplicate of that database. */
static gtl_error *pair_output_with_databases(struct file_set *files)
{
    bool has_databases = has_file_of_format(files, &nvprof_database_format);
    for (struct input_file *file = files->items;
         has_databases && file < files->items + files->count; file++)
        for (struct slice stem = slice_of(file->path);
             is_unpaired(file, &nvprof_output_format) && shorten_stem(&stem);)
            file->duplicate_of = find_file(files, stem, &nvprof_database_format);
    return NULL;
}

const struct format nvprof_output_format = {"nvprof",
                                            is_output,
                                            .read = read_output,
                                            .title = "nvprof",
                                            .extensions = ".csv",
                                            .group = pair_output_with_databases};
