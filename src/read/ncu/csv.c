/*
 * This file reads `ncu --csv`. The raw page has a row of units and then a row for each launch. The
 * details page, and the summary of either page, have a row for each metric of each launch.
 */
#include "base/number.h"
#include "read/common/text/quantity.h"
#include "read/ncu/ncu.h"

#define SEPARATORS ",;\t|"

static bool has_metric_columns(const struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->headings.count; i++)
        if (slice_find(sheet->headings.items[i].name, "__"))
            return true;
    return false;
}

/* A header that has lost a column is recognised too, so that the error can name that column. */
static int recognise(const struct sheet *sheet)
{
    int of_process = sheet_has(sheet, "process id") + sheet_has(sheet, "process name");
    int of_metric = sheet_has(sheet, "metric name") + sheet_has(sheet, "metric value|average");
    bool has_name = sheet_has(sheet, "kernel name");
    if (of_metric < 2 && (has_name || of_process) && has_metric_columns(sheet))
        return RAW_CSV;
    if (of_metric + has_name == 3 ||
        (of_metric + has_name == 2 && (of_process || sheet_has(sheet, "section name|metric unit"))))
        return DETAILS_CSV;
    return has_name && of_process == 2 ? RAW_CSV : NO_PAGE;
}

bool has_csv_header(struct slice head)
{
    return has_header(head, "kernel name|metric name|process id", SEPARATORS, recognise);
}

/* The name of a column that the table needs and lacks; or NULL. */
static const char *missing_column(const struct output *output)
{
    const struct csv_table *csv = &output->csv;
    if (csv->name == NO_INDEX)
        return "Kernel Name";
    if (output->page == RAW_CSV)
        return has_metric_columns(&output->sheet)
                   ? NULL
                   : "of any metric, under a name such as gpu__time_duration.sum";
    if (csv->label == NO_INDEX || csv->value == NO_INDEX)
        return csv->label == NO_INDEX ? "Metric Name" : "Metric Value";
    return csv->id == NO_INDEX && csv->invocations == NO_INDEX ? "ID, which tells launches apart"
                                                               : NULL;
}

static gtl_error *take_header(struct output *output, enum page page)
{
    const struct sheet *sheet = &output->sheet;
    output->csv.follows_header = true;
    output->page = page;
    output->csv.id = sheet_column(sheet, "id");
    output->csv.pid = sheet_column(sheet, "process id");
    output->csv.name = sheet_column(sheet, "kernel name");
    output->csv.stream = sheet_column(sheet, "stream");
    output->csv.grid = sheet_column(sheet, "grid size");
    output->csv.block = sheet_column(sheet, "block size");
    output->csv.device = sheet_column(sheet, "device");
    output->csv.capability = sheet_column(sheet, "cc");
    output->csv.invocations = sheet_column(sheet, "invocations");
    output->csv.section = sheet_column(sheet, "section name");
    output->csv.label = sheet_column(sheet, "metric name");
    output->csv.unit = sheet_column(sheet, "metric unit");
    output->csv.value = sheet_column(sheet, "metric value|average");
    output->csv.min = sheet_column(sheet, "minimum");
    output->csv.max = sheet_column(sheet, "maximum");
    output->csv.gpu_name = sheet_column(sheet, "device__attribute_display_name");
    output->csv.metrics.count = 0;
    output->sheet.name_column = output->csv.name;
    const char *missing = missing_column(output);
    return missing ? error_failed("line %zu: this table of Nsight Compute lacks the column %s",
                                  sheet->lines.number, missing)
                   : NULL;
}

static gtl_error *take_units(struct output *output, bool has_units)
{
    const struct sheet *sheet = &output->sheet;
    for (size_t i = 0; i < sheet->headings.count; i++) {
        /* Some names have capitals of their own. Those that we rely on match in any case. */
        const struct heading *heading = &sheet->headings.items[i];
        struct slice name =
            pool_find(&output->launches.names, heading->name) ? heading->name : heading->text;
        struct printed_metric metric = {NO_INDEX, 0};
        if (is_metric_name(name))
            TRY(find_printed_metric(output, slice_of(""), name,
                                    has_units ? sheet_cell(sheet, i) : slice_of(""), &metric));
        CHECK_ALLOC(vec_push(&output->csv.metrics, metric));
    }
    return NULL;
}

static int64_t count_in(const struct sheet *sheet, size_t column)
{
    int64_t count;
    gtl_error *ambiguity = read_count(sheet, column, &count);
    gtl_error_destroy(ambiguity);
    return ambiguity ? UNKNOWN : count;
}

static gtl_error *start_launch_of_row(struct output *output)
{
    const struct sheet *sheet = &output->sheet;
    struct launch *launch = &output->launches.current;
    TRY(start_printed_launch(output, sheet_cell(sheet, output->csv.name)));
    launch->pid = count_in(sheet, output->csv.pid);
    launch->stream = count_in(sheet, output->csv.stream);
    launch->device = count_in(sheet, output->csv.device);
    if (output->csv.invocations != NO_INDEX)
        launch->count = count_in(sheet, output->csv.invocations);
    read_dimensions(sheet_cell(sheet, output->csv.grid), launch->grid);
    read_dimensions(sheet_cell(sheet, output->csv.block), launch->block);
    read_capability(sheet_cell(sheet, output->csv.capability), &launch->major, &launch->minor);
    if (sheet_cell(sheet, output->csv.gpu_name).length)
        launch->gpu_name =
            profile_add_text(output->launches.profile, sheet_cell(sheet, output->csv.gpu_name));
    return NULL;
}

/* A fast path: whether the row has the pid and ID of the current launch. */
static bool continues_launch(const struct output *output)
{
    const struct pool *seen = &output->csv.seen;
    struct slice key = pool_slice(seen, (string_id)seen->entries.count);
    struct slice pid = sheet_cell(&output->sheet, output->csv.pid);
    struct slice id = sheet_cell(&output->sheet, output->csv.id);
    return id.length && key.length == pid.length + id.length + 2 && key.start[pid.length] == '\n' &&
           !memcmp(key.start + pid.length + 1, id.start, id.length) &&
           !memcmp(key.start, pid.start, pid.length);
}

/* Starts a launch unless the row belongs to the current one. */
static gtl_error *find_launch_of_row(struct output *output)
{
    const struct sheet *sheet = &output->sheet;
    struct text *key = &output->key;
    size_t columns[] = {output->csv.pid,  output->csv.id,    output->csv.name,
                        output->csv.grid, output->csv.block, output->csv.device};
    bool follows_header = output->csv.follows_header;
    output->csv.follows_header = false;
    if (!follows_header && continues_launch(output))
        return NULL;
    text_truncate(key, 0);
    for (size_t i = 0; i < (output->csv.id == NO_INDEX ? COUNT_OF(columns) : 2); i++) {
        text_add_slice(key, sheet_cell(sheet, columns[i]));
        text_add_char(key, '\n');
    }
    /* After a repeated header, only an ID that starts again shows another run. */
    struct pool *seen = &output->csv.seen;
    if (follows_header && output->launches.serial && count_in(sheet, output->csv.id) <= 0 &&
        output->rows > 0) {
        notes_count(&output->launches.profile->notes, NOTE_JOINED_RUNS, 1);
        pool_free(seen);
    }
    size_t known = seen->entries.count;
    if (known && slices_equal(pool_slice(seen, (string_id)known), text_slice(key)))
        return NULL;
    size_t id = pool_add(seen, text_slice(key));
    CHECK_ALLOC(id && !key->failed);
    if (id <= known)
        return error_failed("line %zu: the rows of one launch are apart; sort the table by ID",
                            sheet->lines.number);
    return start_launch_of_row(output);
}

static gtl_error *take_details_row(struct output *output)
{
    const struct sheet *sheet = &output->sheet;
    struct slice label = sheet_cell(sheet, output->csv.label);
    struct slice cells[] = {sheet_cell(sheet, output->csv.value),
                            sheet_cell(sheet, output->csv.min), sheet_cell(sheet, output->csv.max)};
    struct printed_metric metric;
    /* The rows of advice name no metric. */
    if (!label.length)
        return NULL;
    TRY(find_launch_of_row(output));
    output->rows++;
    if (slice_is(label, "device__attribute_display_name"))
        output->launches.current.gpu_name = profile_add_text(output->launches.profile, cells[0]);
    TRY(find_printed_metric(output, sheet_cell(sheet, output->csv.section), label,
                            sheet_cell(sheet, output->csv.unit), &metric));
    return take_values(output, metric, cells, output->csv.min == NO_INDEX ? 1 : 3);
}

static gtl_error *take_raw_row(struct output *output)
{
    const struct sheet *sheet = &output->sheet;
    const struct counter *counters = output->launches.counters.items;
    TRY(output->csv.id == NO_INDEX ? start_launch_of_row(output) : find_launch_of_row(output));
    output->rows = 1;
    for (size_t i = 0; i < min_size(sheet->cells.count, output->csv.metrics.count); i++) {
        struct printed_metric metric = output->csv.metrics.items[i];
        if (metric.counter != NO_INDEX &&
            (counters[metric.counter].is_wanted || output->launches.serial == 1))
            TRY(take_values(output, metric, &sheet->cells.items[i], 1));
    }
    return NULL;
}

static bool is_row(const struct output *output)
{
    const struct sheet *sheet = &output->sheet;
    if (output->csv.invocations != NO_INDEX) {
        int64_t count = count_in(sheet, output->csv.invocations);
        return count > 0 && count <= UINT32_MAX;
    }
    return sheet_cell(sheet, output->csv.name).length &&
           (output->csv.id == NO_INDEX
                ? sheet->cells.count == sheet->headings.count &&
                      !slice_is_any_case(sheet_cell(sheet, output->csv.name), "kernel name")
                : count_in(sheet, output->csv.id) >= 0);
}

/* Whether the row reaches the column of its value, or on the raw page the last one. */
static bool is_whole_row(const struct output *output)
{
    const struct sheet *sheet = &output->sheet;
    size_t last = output->page == RAW_CSV ? sheet->headings.count - 1 : output->csv.value;
    char final = slice_end(sheet->line)[-1];
    if (sheet->cells.count > sheet->headings.count)
        return false;
    /* Advice may span lines. */
    if (sheet->is_quote_open)
        return !sheet->lines.may_be_cut && sheet->cells.count > last + 1;
    if (sheet->cells.count > last)
        return true;
    /* Empty cells at the end are not counted, but their separators are there. */
    size_t separators = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < sheet->line.length; i++) {
        is_quoted ^= sheet->line.start[i] == '"';
        separators += !is_quoted && sheet->line.start[i] == sheet->separator;
    }
    return separators >= last && !(sheet->lines.may_be_cut && final == sheet->separator);
}

gtl_error *take_csv_line(struct output *output)
{
    struct sheet *sheet = &output->sheet;
    bool lacks_units = output->page == RAW_CSV && !output->csv.metrics.count;
    if (output->page && is_row(output)) {
        if (lacks_units)
            TRY(take_units(output, false));
        if (is_whole_row(output))
            return output->page == RAW_CSV ? take_raw_row(output) : take_details_row(output);
        output->is_cut |= sheet->lines.may_be_cut;
        notes_count(&output->launches.profile->notes, NOTE_DAMAGED_EVENT, !sheet->lines.may_be_cut);
        return NULL;
    }
    if (lacks_units && !sheet_cell(sheet, output->csv.name).length &&
        memchr(sheet->line.start, sheet->separator, sheet->line.length))
        return take_units(output, true);
    output->is_cut |= output->page && sheet->lines.may_be_cut &&
                      (sheet->line.start[0] == '"' || is_digit(sheet->line.start[0]));
    enum page page = sheet_try_header(sheet, SEPARATORS, recognise);
    if (page || !output->page)
        return page ? take_header(output, page) : NULL;
    struct notes *notes = &output->launches.profile->notes;
    if (starts_as_number(sheet_cell(sheet, output->csv.pid)) &&
        sheet_cell(sheet, output->csv.name).length && is_whole_row(output))
        notes_add(notes, NOTE_DAMAGED_EVENT, 1, "line %zu has no valid ID or count",
                  sheet->lines.number);
    note_second_profiler(notes, sheet->line, NSIGHT_COMPUTE);
    return NULL;
}
