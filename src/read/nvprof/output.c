/* Walks nvprof's output. Tables are found by their headers; whatever else is there is passed over.
 */
#include "read/nvprof/output.h"

#include "base/pattern.h"
#include "read/duplicates.h"

#define SEPARATORS ",;\t|\1"

static const struct dialect dialect = {NULL, 1024};

enum group { GPU_ROWS, API_ROWS, RANGE_ROWS };

struct reader {
    struct output output;
    struct trace_columns trace;
    struct total_columns totals;
    size_t type_column;
    bool expects_units;
    enum group group;
    bool in_nvtx; /* its tables repeat work that the main table has */
    string_id domain;
    struct share_check shares;
    size_t gpu_tables;
    size_t api_tables;
    bool expects_table; /* a result was announced, and nothing has come of it yet */
    bool has_result;
    bool has_cpu_result;

    /* Each run's clock starts at zero, so runs that share a file are laid end to end. */
    bool starts_trace;
    int64_t shift;
    int64_t last_end;
};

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

/* The text of a line that starts with ==PID== or eight equals signs. */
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

/* What stands in the quotes after a word such as Device, which may have been doubled or lost. */
static struct slice quoted_after(struct slice text, const char *word)
{
    text = slice_trim(slice_between(text.start + strlen(word), slice_end(text)));
    while (slice_starts_with(text, "\""))
        text = slice_between(text.start + 1, slice_end(text));
    while (slice_ends_with(text, "\""))
        text.length--;
    return text;
}

static void note_message(struct notes *notes, struct slice message)
{
    int shown = (int)min_size(message.length, 160);
    if (slice_starts_with(message, "Error") ||
        slice_find(message, "No CUDA application was profiled"))
        notes_add(notes, NOTE_FAILED_RUN, 1, "%.*s", shown, message.start);
    else if (any_pattern_matches("*invalid records*|*invalid timestamps*|*dropped*", message))
        notes_add(notes, NOTE_DROPPED, 1, "%.*s", shown, message.start);
    else
        notes_add(notes, NOTE_PROFILER_WARNING, 1, "%.*s", shown, message.start);
}

static void end_table(struct reader *reader)
{
    finish_share_check(&reader->shares, &reader->output.profile->notes);
    reader->output.table = NO_TABLE;
}

static gtl_error *take_device_line(struct output *output, struct slice line)
{
    output->device = device_named(output->profile, quoted_after(line, "Device"));
    CHECK_ALLOC(output->device != NO_INDEX);
    return NULL;
}

static gtl_error *take_message(struct reader *reader, struct slice message)
{
    struct profile *profile = reader->output.profile;
    if (slice_starts_with(message, "Warning") || slice_starts_with(message, "Error")) {
        note_message(&profile->notes, message);
    } else if (slice_starts_with(message, "Device ")) {
        TRY(take_device_line(&reader->output, message));
    } else if (slice_starts_with(message, "Domain ")) {
        struct slice domain = quoted_after(message, "Domain");
        reader->domain = slice_is(domain, "<unnamed>") ? 0 : profile_add_text(profile, domain);
    } else if (slice_is(message, "API calls:") || slice_find(message, " result")) {
        end_table(reader);
        reader->group = slice_is(message, "API calls:") ? API_ROWS : GPU_ROWS;
        reader->in_nvtx = slice_starts_with(message, "NVTX");
        reader->output.device = NO_INDEX;
        reader->has_cpu_result |= slice_starts_with(message, "CPU");
        reader->has_result |= !slice_starts_with(message, "CPU");
        reader->expects_table =
            any_pattern_matches("Profiling result*|System profiling*|API calls:", message);
    }
    return NULL;
}

static void start_table(struct reader *reader, enum table_kind kind)
{
    struct sheet *sheet = &reader->output.sheet;
    end_table(reader);
    reader->output.table = kind;
    reader->has_result |= kind != OTHER_TABLE;
    reader->expects_table = kind == SUMMARY_TABLE || kind == TRACE_TABLE || kind == SIGNAL_TABLE;
    reader->expects_units =
        sheet->separator != BY_GAPS &&
        (kind == SUMMARY_TABLE || kind == TRACE_TABLE || kind == LAUNCH_METRIC_TABLE);
    reader->starts_trace = true;
    reader->type_column = sheet_column(sheet, "type");
    if (kind == TRACE_TABLE)
        reader->trace = find_trace_columns(sheet);
    else if (kind == SUMMARY_TABLE)
        reader->totals = find_total_columns(sheet);
    else
        sheet->name_column = sheet_column(sheet, "kernel");
}

/* Text shows five digits of a start, and CSV in seconds nothing below a microsecond. */
static void note_rounding(struct reader *reader, size_t column)
{
    const struct sheet *sheet = &reader->output.sheet;
    bool is_coarse = sheet->separator == BY_GAPS
                         ? reader->output.table == TRACE_TABLE
                         : slice_is_any_case(sheet->headings.items[column].unit, "s");
    if (is_coarse && !reader->output.profile->notes.counts[NOTE_ROUNDED])
        notes_add(&reader->output.profile->notes, NOTE_ROUNDED, 1,
                  "nvprof --csv -u ns keeps every digit");
}

static gtl_error *read_trace(struct reader *reader, enum row_outcome *outcome)
{
    struct profile *profile = reader->output.profile;
    struct gpu_op op;
    if (slice_find(reader->output.sheet.line, "[Unified Memory")) {
        notes_count(&profile->notes, NOTE_UNIFIED_MEMORY, 1);
        *outcome = ROW_READ;
        return NULL;
    }
    TRY(read_trace_row(&reader->output.sheet, &reader->trace, dialect, profile, &op, outcome));
    if (*outcome != ROW_READ)
        return NULL;
    if (reader->starts_trace && profile->ops.count &&
        op.start + reader->shift < vec_last(&profile->ops)->start) {
        reader->shift = reader->last_end - op.start;
        notes_count(&profile->notes, NOTE_JOINED_RUNS, 1);
    }
    reader->starts_trace = false;
    note_rounding(reader, reader->trace.start);
    if (!is_valid_span(op.start + reader->shift, op.end + reader->shift))
        return error_failed("line %zu: the runs in this file last longer than 2^62 ns",
                            reader->output.sheet.lines.number);
    op.start += reader->shift;
    op.end += reader->shift;
    reader->last_end = max_i64(reader->last_end, op.end);
    CHECK_ALLOC(vec_push(&profile->ops, op));
    return NULL;
}

/* In text the type stands only on the first row of its group, and the other rows have no such cell.
 */
static bool read_type(struct reader *reader)
{
    struct sheet *sheet = &reader->output.sheet;
    struct slice type = sheet_cell(sheet, reader->type_column);
    if (reader->type_column == NO_INDEX)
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
        if (group != reader->group)
            finish_share_check(&reader->shares, &reader->output.profile->notes);
        reader->in_nvtx |= group == RANGE_ROWS;
        reader->group = group;
        return true;
    }
    /* OpenACC and OpenMP rows describe the same work again. */
    if (any_pattern_matches("Open*", type))
        end_table(reader);
    return !type.length;
}

static gtl_error *add_gpu_total(struct reader *reader, struct summary_row total)
{
    struct profile *profile = reader->output.profile;
    struct gpu_op op = op_named(profile, total.name);
    op.device = reader->output.device == NO_INDEX ? profile_device(profile, UNKNOWN)
                                                  : reader->output.device;
    if (reader->shares.slack == 0 && reader->gpu_tables++ && reader->output.device == NO_INDEX)
        notes_count(&profile->notes, NOTE_JOINED_RUNS, 1);
    return profile_add_op_summary(profile, op, total);
}

static gtl_error *read_summary(struct reader *reader, enum row_outcome *outcome)
{
    struct profile *profile = reader->output.profile;
    const struct sheet *sheet = &reader->output.sheet;
    struct summary_row total;
    *outcome = NOT_A_ROW;
    if (!read_type(reader))
        return NULL;
    TRY(read_total_row(sheet, &reader->totals, dialect, profile, &total, outcome));
    if (*outcome != ROW_READ || (reader->in_nvtx && reader->group != RANGE_ROWS))
        return NULL;
    note_rounding(reader, reader->totals.time);
    if (reader->group == RANGE_ROWS) {
        total.domain = reader->domain;
        CHECK_ALLOC(vec_push(&profile->range_summaries, total));
        return NULL;
    }
    reader->api_tables += reader->group == API_ROWS && reader->shares.slack == 0;
    if (reader->group == GPU_ROWS)
        TRY(add_gpu_total(reader, total));
    else
        CHECK_ALLOC(vec_push(&profile->call_summaries, total));
    add_share(&reader->shares, sheet, reader->totals.percent, total.percent);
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

static gtl_error *read_row(struct reader *reader, enum row_outcome *outcome)
{
    switch (reader->output.table) {
    case SUMMARY_TABLE:
        return read_summary(reader, outcome);
    case TRACE_TABLE:
        return read_trace(reader, outcome);
    case SIGNAL_TABLE:
        return read_signal_row(&reader->output, outcome);
    case METRIC_TABLE:
        return read_metric_row(&reader->output, outcome);
    case LAUNCH_METRIC_TABLE:
        return read_launch_metric_row(&reader->output, outcome);
    default:
        *outcome = NOT_A_ROW;
        return NULL;
    }
}

static gtl_error *take_other_line(struct reader *reader)
{
    struct output *output = &reader->output;
    struct slice line = slice_trim(output->sheet.line);
    if (slice_starts_with(line, "Device \""))
        return take_device_line(output, line);
    if (slice_starts_with(line, "Kernel: ")) {
        output->kernel = profile_add_text(
            output->profile, slice_between(line.start + strlen("Kernel: "), slice_end(line)));
        return NULL;
    }
    reader->expects_table &= !slice_find(line, " were profiled");
    enum table_kind kind = (enum table_kind)sheet_try_header(&output->sheet, SEPARATORS, recognise);
    if (kind)
        start_table(reader, kind);
    else if (output->sheet.lines.may_be_cut && output->sheet.is_quote_open)
        note_damaged_row(&output->sheet, &output->profile->notes);
    return NULL;
}

static gtl_error *take_line(struct reader *reader)
{
    struct sheet *sheet = &reader->output.sheet;
    struct slice message;
    enum row_outcome outcome;
    if (find_message(sheet->line, &message))
        return take_message(reader, message);
    if (reader->expects_units && is_units_row(sheet)) {
        reader->expects_units = false;
        sheet_take_units(sheet);
        return NULL;
    }
    TRY(read_row(reader, &outcome));
    if (outcome == NOT_A_ROW)
        return take_other_line(reader);
    reader->expects_units = reader->expects_table = false;
    if (outcome == ROW_DAMAGED)
        note_damaged_row(sheet, &reader->output.profile->notes);
    return NULL;
}

static gtl_error *finish_output(struct reader *reader)
{
    struct profile *profile = reader->output.profile;
    struct notes *notes = &profile->notes;
    end_table(reader);
    notes->counts[NOTE_CUT] |=
        reader->expects_table || source_was_cut(reader->output.sheet.lines.source);
    if (!reader->has_result && notes->counts[NOTE_FAILED_RUN])
        return error_failed("the run failed, and nvprof printed no results: %s",
                            notes->details[NOTE_FAILED_RUN]);
    if (!reader->has_result)
        return error_failed(reader->has_cpu_result
                                ? "this nvprof output holds only CPU profiling, and no GPU table"
                                : "this nvprof output stops before any results");
    /* Each table has its own 100%. */
    for (size_t i = 0; reader->gpu_tables > 1 && i < profile->op_summaries.count; i++)
        profile->op_summaries.items[i].percent = NAN;
    for (size_t i = 0; reader->api_tables > 1 && i < profile->call_summaries.count; i++)
        profile->call_summaries.items[i].percent = NAN;
    note_missing_signals(profile);
    profile_prefer_timeline(profile);
    return place_metrics(&reader->output);
}

static gtl_error *read_output(const struct read_request *request, struct profile *profile)
{
    struct reader reader = {.output = {.profile = profile, .device = NO_INDEX}};
    struct sheet *sheet = &reader.output.sheet;
    gtl_error *error = lines_open(&sheet->lines, request->path, request);
    while (!error && sheet_next(sheet))
        error = take_line(&reader);
    if (!error)
        error = finish_output(&reader);
    vec_free(&reader.output.metrics);
    pool_free(&reader.output.metric_keys);
    return sheet_close(sheet, error);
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

/* Text that nvprof printed from a database beside it. */
static gtl_error *pair_output_with_databases(struct file_set *files)
{
    bool has_databases = find_any(files, &nvprof_database_format);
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
