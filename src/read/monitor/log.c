/* This file recognises monitor logs, and reads their headers and rows. */
#include "read/monitor/monitor.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/pattern.h"
#include "base/system.h"
#include "read/log_options.h"

#define SEPARATORS ",;\t| "
#define HINTS "utilization.|memory.|power.|temperature.|clocks.|fan.|gpu|entity|energy"

static void drop_first_cell(struct log *log)
{
    struct sheet *sheet = &log->sheet;
    log->dropped_cells++;
    memmove(sheet->cells.items, sheet->cells.items + 1, --sheet->cells.count * sizeof sheet->line);
}

/* Makes one cell of dcgmi's "GPU 0". Returns false for a row that is not of a whole GPU. */
static bool join_entity(struct log *log)
{
    struct sheet *sheet = &log->sheet;
    struct slice kind = sheet_cell(sheet, 0);
    if (sheet->separator != BY_WORDS && slice_starts_with(kind, "GPU ")) {
        sheet->cells.items[0] = slice_between(kind.start + strlen("GPU "), slice_end(kind));
        return true;
    }
    if (any_pattern_matches("GPU-I*|GPU-CI*|Switch*|CPU*", kind))
        notes_add(&log->profile->notes, NOTE_UNKNOWN_EVENT, 1,
                  "rows of %.*s, which is not a whole GPU", (int)min_size(kind.length, 12),
                  kind.start);
    if (!slice_is(kind, "GPU"))
        return false;
    drop_first_cell(log);
    return true;
}

static bool has_values(const struct log *log)
{
    for (size_t i = 0; i < log->sheet.cells.count; i++) {
        struct slice cell = log->sheet.cells.items[i];
        if (starts_as_number(cell) || slice_is(cell, "N/A") ||
            (slice_starts_with(cell, "[") && slice_ends_with(cell, "]")))
            return true;
    }
    return false;
}

/* Whether the line is a row of samples, judged by its time, its GPU index and its values. */
static bool starts_row(struct log *log, int64_t *time, int64_t *index)
{
    const struct sheet *sheet = &log->sheet;
    const struct fields *fields = &log->fields;
    *time = UNKNOWN;
    *index = parse_integer(sheet_cell(sheet, fields->index));
    if (sheet->cells.count > 2 * sheet->headings.count ||
        (*index < 0 && fields->index < sheet->cells.count))
        return false;
    if (fields->time >= sheet->cells.count)
        return has_values(log) &&
               (2 * sheet->cells.count > sheet->headings.count || sheet->lines.may_be_cut);
    int64_t day = log->clock.day;
    *time = log_clock_read(&log->clock, sheet_cell(sheet, fields->date),
                           sheet_cell(sheet, fields->time));
    /* Models stand for rows of the clock's date. */
    if (log->clock.day != day)
        forget_models(log);
    return *time != UNKNOWN || (has_values(log) && (sheet->cells.count == sheet->headings.count ||
                                                    sheet->lines.may_be_cut));
}

/* A last cell without a line end may have lost digits, if it is shorter than the previous row's. */
static bool is_whole(struct log *log, const struct track *track)
{
    const struct sheet *sheet = &log->sheet;
    size_t *previous =
        &log->last_cell_length[track == &log->unassigned ? 0 : track - log->profile->tracks.items];
    struct slice last = sheet_cell(sheet, sheet->headings.count - 1);
    bool is_doubtful = sheet->lines.may_be_cut && last.length < *previous &&
                       !any_pattern_matches("*%|*B|*W|*Hz|*]", last);
    *previous = last.length;
    return !is_doubtful;
}

/* A spreadsheet may have emptied the last cells, which leaves their separators. */
static bool has_all_cells(const struct sheet *sheet)
{
    size_t separators = 0;
    if (sheet->cells.count >= sheet->headings.count || sheet->separator == BY_WORDS)
        return sheet->cells.count == sheet->headings.count;
    for (size_t i = 0; i < sheet->line.length; i++)
        separators += sheet->line.start[i] == sheet->separator;
    return separators + 1 >= sheet->headings.count;
}

gtl_error *end_row(struct log *log, struct track *track, int64_t time)
{
    if (track->rows && (time == UNKNOWN) != !track->times.count)
        return error_failed("line %zu: some rows have times and some do not",
                            log->sheet.lines.number);
    CHECK_ALLOC(time == UNKNOWN || vec_push(&track->times, time));
    track->rows++;
    return NULL;
}

gtl_error *take_row(struct log *log, int64_t time, int64_t index)
{
    const struct sheet *sheet = &log->sheet;
    bool lacks_time = log->fields.time != NO_INDEX && time == UNKNOWN;
    struct track *track = NULL;
    if (sheet->cells.count > sheet->headings.count && sheet->separator == ',' &&
        !log->identities.entries.count && !log->unassigned.rows)
        return error_failed("line %zu has more cells than the header; commas as both separator and "
                            "decimal mark are ambiguous",
                            sheet->lines.number);
    if (lacks_time && !log->clock.has_stamps && has_all_cells(sheet))
        return error_failed(
            "line %zu: '%.*s' is not a whole time of day; a spreadsheet may have shortened it",
            sheet->lines.number, (int)min_size(sheet_cell(sheet, log->fields.time).length, 40),
            sheet_cell(sheet, log->fields.time).start);
    if (!lacks_time && has_all_cells(sheet) && !sheet->lines.may_be_torn) {
        TRY(find_track(log, index, &track));
        if (!track)
            return NULL;
    }
    if (track && is_whole(log, track)) {
        TRY(store_values(log, track));
        TRY(end_row(log, track, time));
        return log->rows.sheet ? learn_log_row(log, track) : NULL;
    }
    note_damaged_row(sheet, &log->profile->notes);
    /* Where only the order of rows identifies their GPUs, a lost row must keep its place. */
    track = &log->unassigned;
    store_waiting_rows(log, track);
    if (track->rows && !is_last_line(&sheet->lines)) {
        CHECK_ALLOC(!track->times.count ||
                    vec_push(&track->times, time == UNKNOWN ? *vec_last(&track->times) : time));
        track->rows++;
    }
    return NULL;
}

static gtl_error *count_header(struct log *log)
{
    size_t told = log->request->options->gpus;
    if (told && log->unassigned.rows % told && !log->uneven_rows)
        log->uneven_rows = log->unassigned.rows;
    if (log->monitor == SMI_QUERY && log->clock.has_stamps && log->restarts.count < MOST_RESTARTS)
        CHECK_ALLOC(vec_push(&log->restarts, log->clock.previous));
    size_t rows = log->unassigned.rows - log->rows_at_header;
    if (rows)
        log->rows_per_header =
            !log->rows_per_header || log->rows_per_header == rows ? rows : SIZE_MAX;
    log->rows_at_header = log->unassigned.rows;
    return NULL;
}

/* Rows above the first header may have had other columns, so they are noted and not read. */
static void note_rows_above(struct log *log)
{
    int64_t time;
    int64_t index;
    log->sheet.line = text_slice(&log->line_above);
    sheet_split(&log->sheet);
    if (log->sheet.headings.count > 1 && (log->monitor != DCGMI_DMON || join_entity(log)) &&
        starts_row(log, &time, &index) && has_all_cells(&log->sheet))
        notes_add(&log->profile->notes, NOTE_DAMAGED_EVENT, 1,
                  "the rows above the first header, on line %zu", log->sheet.lines.number);
    text_free(&log->line_above);
}

static gtl_error *take_header(struct log *log, enum monitor monitor)
{
    log->monitor = log->monitor ? log->monitor : monitor;
    log->in_table = monitor == log->monitor;
    text_truncate(&log->header, 0);
    text_truncate(&log->line_below, 0);
    forget_models(log);
    log->follows_header = true;
    if (!log->in_table) {
        log->profile->notes.counts[NOTE_SECOND_LOG] = 1;
        return NULL;
    }
    text_add_slice(&log->header, log->sheet.line);
    TRY(count_header(log));
    /* dmon's header has a cell for its #, where the rows have a blank cell or none. */
    struct sheet *sheet = &log->sheet;
    log->may_start_blank = monitor == SMI_DMON && slice_is(sheet->headings.items[0].text, "#");
    if (log->may_start_blank)
        memmove(sheet->headings.items, sheet->headings.items + 1,
                --sheet->headings.count * sizeof *sheet->headings.items);
    return find_fields(&log->sheet, monitor, log->request->parts, log->profile, &log->fields);
}

static gtl_error *take_cells(struct log *log)
{
    struct sheet *sheet = &log->sheet;
    int64_t time;
    int64_t index;
    bool follows_header = log->follows_header;
    log->follows_header = false;
    log->dropped_cells = 0;
    if (log->may_start_blank && sheet->cells.count && !sheet->cells.items[0].length)
        drop_first_cell(log);
    if (log->in_table && (log->monitor != DCGMI_DMON || join_entity(log)) &&
        starts_row(log, &time, &index))
        return take_row(log, time, index);
    /* dmon's second line has the units. */
    if (log->in_table && log->monitor == SMI_DMON && slice_find(sheet->line, "Idx")) {
        if (slice_is(sheet_cell(sheet, 0), "#"))
            drop_first_cell(log);
        sheet_take_units(sheet);
        forget_models(log);
        text_truncate(&log->line_below, 0);
        text_add_slice(&log->line_below, sheet->line);
        return find_fields(sheet, log->monitor, log->request->parts, log->profile, &log->fields);
    }
    take_driver_message(log);
    enum monitor monitor = (enum monitor)sheet_try_header(sheet, SEPARATORS, recognise_monitor);
    log->profile->has_other_text |=
        !monitor && slice_trim(sheet->line).length && !slice_is(slice_trim(sheet->line), "ID");
    if (monitor) {
        TRY(take_header(log, monitor));
        if (log->line_above.length)
            note_rows_above(log);
    } else if (!log->monitor) {
        text_truncate(&log->line_above, 0);
        text_add_slice(&log->line_above, sheet->line);
    } else if (follows_header && log->monitor == DCGMI_DMON &&
               any_pattern_matches("ID*|Id*", slice_trim(sheet->line))) {
        text_add_slice(&log->line_below, sheet->line);
    }
    return NULL;
}

/* Whether the line stops within the GPU's name, at a line break or a few NULs. */
static bool stops_in_name(const struct log *log)
{
    enum { LONGEST_NAME = 96, LONGEST_ROW = 8 * KIB }; /* a crash leaves whole pages of NULs */
    const struct sheet *sheet = &log->sheet;
    if (sheet->cells.count != log->fields.name + 1 || !log->in_table ||
        sheet->line.length > LONGEST_ROW || sheet->lines.error || is_last_line(&sheet->lines))
        return false;
    if (!sheet->lines.may_be_cut)
        return sheet->is_quote_open || (log->fields.name && !has_all_cells(sheet));
    size_t nuls = 0;
    while (nuls < min_size(sheet->lines.rest.length, LONGEST_NAME) &&
           !sheet->lines.rest.start[nuls])
        nuls++;
    return nuls < LONGEST_NAME;
}

/* Takes the first `length` bytes of the joined row, which no further line has completed. */
static gtl_error *take_broken_row(struct log *log, size_t length)
{
    struct sheet *sheet = &log->sheet;
    struct lines lines = sheet->lines;
    sheet->line = (struct slice){log->joined_row.bytes, length};
    sheet_split(sheet);
    sheet->lines.number = log->at_break.number;
    sheet->lines.may_be_cut = log->at_break.may_be_cut;
    sheet->lines.may_be_torn = log->at_break.may_be_torn;
    gtl_error *error = take_cells(log);
    sheet->lines = lines;
    return error;
}

/*
 * Joins the current line to one that stopped in a name. If they do not make one row, it takes the
 * first by itself and comes back to the second.
 */
static gtl_error *join_line(struct log *log)
{
    struct sheet *sheet = &log->sheet;
    struct text *row = &log->joined_row;
    struct slice next = sheet->line;
    size_t first_length = row->length;
    log->rows.candidate = NULL;
    text_add_char(row, ' ');
    text_add_slice(row, next);
    CHECK_ALLOC(!row->failed);
    sheet->line = text_slice(row);
    sheet_split(sheet);
    bool is_row = sheet->cells.count == sheet->headings.count && !sheet->is_quote_open;
    bool name_goes_on = (sheet->is_quote_open || sheet->lines.may_be_cut) &&
                        !memchr(next.start, sheet->separator, next.length);
    if (is_row || name_goes_on) {
        sheet->lines.may_be_torn = log->at_break.may_be_torn;
        return NULL;
    }
    TRY(take_broken_row(log, first_length));
    sheet->line = next;
    return NULL;
}

static gtl_error *take_line(void *context)
{
    struct log *log = context;
    struct sheet *sheet = &log->sheet;
    if (log->is_broken)
        TRY(join_line(log));
    log->is_broken = false;
    /* dmon and dcgmi repeat these two lines all the time. */
    if (slices_equal(sheet->line, text_slice(&log->header)))
        return count_header(log);
    if (slices_equal(sheet->line, text_slice(&log->line_below)))
        return NULL;
    sheet_split(sheet);
    log->is_broken = stops_in_name(log);
    if (!log->is_broken)
        return take_cells(log);
    log->at_break = sheet->lines;
    if (sheet->line.start != log->joined_row.bytes) {
        text_truncate(&log->joined_row, 0);
        text_add_slice(&log->joined_row, sheet->line);
    }
    CHECK_ALLOC(!log->joined_row.failed);
    return NULL;
}

static gtl_error *take_lines(struct log *log, bool stops_at_first_row)
{
    if (stops_at_first_row) {
        while (!log->unassigned.rows && !log->profile->tracks.count && sheet_next_line(&log->sheet))
            TRY(take_line(log));
    } else {
        log->rows =
            (struct row_reader){&log->sheet, log, take_line, .take_like = take_like_log_row};
        gtl_error *error = read_rows(&log->rows);
        forget_models(log);
        TRY(error);
    }
    return log->is_broken ? take_broken_row(log, log->joined_row.length) : NULL;
}

/* Rows with the same time in whole seconds are spread over that second, so each counts in means. */
static gtl_error *spread_equal_times(struct log *log, struct track *track)
{
    int64_t *times = track->times.items;
    for (size_t first = 0, end; first < track->times.count; first = end) {
        for (end = first + 1; end < track->times.count && times[end] == times[first];)
            end++;
        if (end - first > 1 && !log->clock.has_seconds)
            return error_failed(
                "its timestamps repeat and have no seconds; a spreadsheet may have shortened them");
        if (end - first > 1 && !log->profile->notes.counts[NOTE_ROUNDED])
            notes_add(&log->profile->notes, NOTE_ROUNDED, 1,
                      "samples within one second are taken as evenly spaced");
        for (size_t row = first; row < end; row++)
            times[row] += (int64_t)(row - first) * NS_PER_S / (int64_t)(end - first);
    }
    return NULL;
}

/* Whether a loop took the polls, so that each stands for the time until the next. */
static bool is_loop(const struct log *log, const struct track *track)
{
    if (log->is_of_tables && !are_tables_from_loop(log, track))
        return false;
    size_t steps = 0;
    size_t brief = 0;
    size_t agreeing = 0; /* with `period`, in a row */
    int64_t period = 0;
    for (; steps + 1 < track->times.count && agreeing < STEADY_STEPS; steps++) {
        int64_t step = track->times.items[steps + 1] - track->times.items[steps];
        bool agrees = steps && llabs(step - period) <= max_i64(period / 4, NS_PER_S);
        period = agrees ? period : step;
        agreeing = agrees ? agreeing + 1 : 1;
        brief += step <= LONGEST_BRIEF_PERIOD;
    }
    return agreeing == STEADY_STEPS || 2 * brief > steps;
}

/* Single polls say nothing of the time between them, so they give no duration or energy. */
static void drop_times_of_single_polls(struct log *log)
{
    struct profile *profile = log->profile;
    size_t polls = 0;
    for (size_t i = 0; i < profile->tracks.count; i++) {
        if (is_loop(log, &profile->tracks.items[i]))
            return;
        polls = max_size(polls, profile->tracks.items[i].times.count);
    }
    if (polls > 1)
        notes_add(&profile->notes, NOTE_LOG_GAP, 1, "%zu single polls give no duration or energy",
                  polls);
    for (size_t i = 0; (polls > 1 || log->is_of_tables) && i < profile->tracks.count; i++)
        profile->tracks.items[i].times.count = 0;
}

static gtl_error *finish_log(struct log *log)
{
    struct profile *profile = log->profile;
    if (log->unassigned.rows)
        TRY(assign_rows(log));
    if (!profile->tracks.count)
        return error_failed("this log has a header but no samples");
    drop_times_of_single_polls(log);
    if (log->clock.zone_mismatch)
        notes_add(&profile->notes, NOTE_LOG_CLOCK, 1, "%s", log->clock.zone_mismatch);
    for (struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++) {
        if (!log->clock.has_fractions)
            TRY(spread_equal_times(log, track));
        TRY(mend_clock_steps(log, track));
        track->is_in_other_zone = log->clock.zone_mismatch && log->clock.has_dates;
        track->power_field = log->fields.power_field;
    }
    profile->origin = log_clock_origin(&log->clock);
    profile->notes.counts[NOTE_CUT] |= source_was_cut(log->sheet.lines.source);
    return NULL;
}

/* The separator of a log whose first row fits the columns that the user named; else 0. */
static char separator_for_columns(struct slice head, const char *columns)
{
    size_t count = 1;
    for (const char *at = columns; (at = strchr(at, ',')); at++)
        count++;
    char found = 0;
    for (const char *separator = ",;\t|"; *separator && !found; separator++) {
        struct sheet sheet = {
            .lines = lines_of(head), .separator = *separator, .name_column = NO_INDEX};
        for (int tries = 0; tries < 5 && !found && sheet_next(&sheet); tries++)
            for (size_t i = 0; i < sheet.cells.count && sheet.cells.count == count; i++)
                found = (char)(starts_as_number(sheet.cells.items[i]) ? *separator : found);
        gtl_error_destroy(sheet_close(&sheet, NULL));
    }
    return found;
}

static int accept_any(const struct sheet *sheet)
{
    (void)sheet;
    return true;
}

gtl_error *take_query_fields(struct log *log, const char *fields)
{
    struct sheet *sheet = &log->sheet;
    sheet->line = slice_of(fields);
    sheet_try_header(sheet, ",", accept_any);
    TRY(check_field_names(sheet));
    if (recognise_monitor(sheet) != SMI_QUERY)
        return error_usage("--columns takes the fields given to --query-gpu, as in "
                           "timestamp,index,utilization.gpu");
    return take_header(log, SMI_QUERY);
}

static gtl_error *take_columns(struct log *log, const char *columns, struct slice head)
{
    struct sheet *sheet = &log->sheet;
    TRY(take_query_fields(log, columns));
    struct lines own = sheet->lines;
    sheet->separator = separator_for_columns(head, columns);
    sheet->lines = lines_of(head);
    find_decimal_marks(sheet);
    sheet->lines = own;
    return NULL;
}

typedef gtl_error *take_lines_fn(struct log *log, bool stops_at_first_row);

/* The caller closes the log even on failure. */
static gtl_error *open_log(struct log *log, const struct read_request *request, take_lines_fn *take,
                           struct profile *profile)
{
    *log =
        (struct log){.request = request, .profile = profile, .clock.zone = &request->options->zone};
    profile->is_log = true;
    TRY(lines_open(&log->sheet.lines, request->path, request));
    if (take != take_lines)
        return find_fields(&log->sheet, SMI_QUERY, request->parts, profile, &log->fields);
    if (!request->options->columns)
        return NULL;
    struct text head = {0};
    gtl_error *error = read_file_start(request->path, PROBE_SIZE, &head);
    log->has_given_columns = !has_header(text_slice(&head), HINTS, SEPARATORS, recognise_monitor);
    if (!error && log->has_given_columns)
        error = take_columns(log, request->options->columns, text_slice(&head));
    text_free(&head);
    return error;
}

static gtl_error *close_log(struct log *log, gtl_error *error)
{
    forget_models(log);
    text_free(&log->header);
    text_free(&log->line_above);
    text_free(&log->line_below);
    text_free(&log->joined_row);
    vec_free(&log->fields.metrics);
    vec_free(&log->names);
    vec_free(&log->restarts);
    pool_free(&log->identities);
    track_free(&log->unassigned);
    return sheet_close(&log->sheet, error);
}

static gtl_error *read_with(take_lines_fn *take, const struct read_request *request,
                            struct profile *profile)
{
    struct log log;
    gtl_error *error = open_log(&log, request, take, profile);
    if (!error)
        error = take(&log, false);
    if (!error && !log.sheet.failed)
        error = finish_log(&log);
    return close_log(&log, error);
}

static gtl_error *read_log(const struct read_request *request, struct profile *profile)
{
    return read_with(take_lines, request, profile);
}

gtl_error *read_smi_tables(const struct read_request *request, struct profile *profile)
{
    return read_with(take_smi_tables, request, profile);
}

gtl_error *read_tegrastats(const struct read_request *request, struct profile *profile)
{
    return read_with(take_tegrastats_lines, request, profile);
}

unsigned options_of_log(const struct input_file *file, const struct read_options *options)
{
    take_lines_fn *take = file->format->read == read_log          ? take_lines
                          : file->format->read == read_smi_tables ? take_smi_tables
                          : file->format->read == read_tegrastats ? take_tegrastats_lines
                                                                  : NULL;
    if (!take)
        return 0;
    struct read_request request = {file->path, .options = options};
    struct profile profile;
    struct log log;
    profile_init(&profile);
    gtl_error *error = open_log(&log, &request, take, &profile);
    if (!error)
        error = take(&log, true);
    unsigned taken = (log.has_given_columns ? LOG_COLUMNS : 0) |
                     (log.unassigned.rows ? LOG_GPUS : 0) |
                     (log.clock.has_dates && !log.clock.has_offsets ? LOG_TIMEZONE : 0);
    bool has_row = log.unassigned.rows || profile.tracks.count;
    error = close_log(&log, error);
    taken = error || !has_row ? LOG_COLUMNS | LOG_GPUS | LOG_TIMEZONE : taken;
    gtl_error_destroy(error);
    profile_free(&profile);
    return taken;
}

static int recognise_pmon(const struct sheet *sheet)
{
    return recognise_monitor(sheet) == SMI_PMON;
}

static bool is_pmon(const struct probe *probe)
{
    return has_header(probe->text, "pid", SEPARATORS, recognise_pmon);
}

static bool is_log(const struct probe *probe)
{
    return has_header(probe->text, HINTS, SEPARATORS, recognise_monitor) ||
           (probe->options->columns && separator_for_columns(probe->text, probe->options->columns));
}

static bool is_headerless(const struct probe *probe)
{
    struct lines lines = lines_of(probe->text);
    struct slice line;
    return !probe->options->columns && lines_next(&lines, &line) &&
           any_pattern_matches("20*/*/* *:*:*.*,*|* %,*|*, * %|* MiB,*|*, * MiB|*, * W|* W,*",
                               line);
}

const struct format monitor_log_format = {
    "monitor_log",       is_log, .read = read_log, .is_log = true, .title = "nvidia-smi, dcgmi",
    .extensions = ".csv"};
const struct format pmon_format = {"pmon", is_pmon,
                                   .refusal =
                                       "this is nvidia-smi pmon output, which is by process and "
                                       "lacks each GPU's totals; record with dmon or --query-gpu"};
const struct format headerless_log_format = {
    "monitor_log", is_headerless,
    .refusal = "this looks like an nvidia-smi log without a header; name all its fields, in order, "
               "with --columns"};
