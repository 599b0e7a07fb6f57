/* This file reads rocprof's CSV. Each file is one table, and a run writes several files. */
#include "base/number.h"
#include "base/pattern.h"
#include "read/common/text/gpu_tables.h"
#include "read/rocprof/rocprof.h"

#define SEPARATORS ",;\t|"
#define SURVEYED_ROWS 256
#define SURVEYED_TAIL (64 * KIB)

/* Each row is a column and its headings in the versions of rocprof. */
/* clang-format off */
#define COLUMNS(X) \
    X(NAME, "kernel_name|kernelname|function|direction|name") \
    X(OPERATION, "operation") \
    X(DOMAIN, "domain|kind") \
    X(GUID, "guid") \
    X(PID, "process_id|pid") \
    X(TID, "thread_id|tid") \
    X(START, "start_timestamp|beginns") \
    X(END, "end_timestamp|endns|stop_timestamp") \
    X(CORRELATION, "correlation_id") \
    X(DISPATCH, "dispatch_id") \
    X(AGENT, "agent_id|gpu_id|gpu-id|source_agent_id|logical_node_id|node_id") \
    X(DESTINATION, "destination_agent_id") \
    X(QUEUE, "queue_id|queue-id") \
    X(STREAM, "stream_id") \
    X(GRID, "grid_size_x|grid_size|grd") \
    X(GRID_Y, "grid_size_y") \
    X(GRID_Z, "grid_size_z") \
    X(WORKGROUP, "workgroup_size_x|workgroup_size|wgr") \
    X(WORKGROUP_Y, "workgroup_size_y") \
    X(WORKGROUP_Z, "workgroup_size_z") \
    X(LDS, "lds_block_size|group_segment_size|lds_per_workgroup|lds") \
    X(VGPRS, "vgpr_count|arch_vgpr|vgpr") \
    X(ACCUM_VGPRS, "accum_vgpr_count|accum_vgpr") \
    X(BYTES, "bytes|size") \
    X(COUNTER, "counter_name") \
    X(VALUE, "counter_value") \
    X(CALLS, "calls") \
    X(TOTAL, "totaldurationns") \
    X(PERCENT, "percentage") \
    X(LEAST, "minns") \
    X(MOST, "maxns") \
    X(DEVIATION, "stddev")
/* clang-format on */

#define ENUMERATOR(column, headings) COLUMN_##column,
#define HEADINGS(column, headings) headings,
enum csv_column { COLUMNS(ENUMERATOR) COLUMN_COUNT };
static const char *const headings_of[] = {COLUMNS(HEADINGS)};

struct counter_column {
    size_t column;
    string_id name;
};

struct csv {
    struct rocprof *rocprof;
    struct profile *profile;
    struct sheet sheet;
    struct row_reader reader;
    gtl_error *error; /* of the first cell that could not be read */
    bool is_damaged;  /* a cell of the current row should hold a number, and holds other text */
    enum content content;
    size_t columns[COLUMN_COUNT];
    size_t rows;
    bool skips_kernels; /* another file of the run gave them */
    int64_t gpus;       /* in the table of agents so far */
    VEC(struct counter_column) counters;
    struct intmap counted; /* from a dispatch to its group */
    size_t last_cell_length;
    string_id domain; /* of the last row */
    enum region_kind kind;
    struct cell_memo configs;
    /* What the general way made of the rows that are models (see row_reader.h). */
    VEC(struct model {
        struct gpu_op op;
        int64_t queue;
        struct region region;
    })
    models;
    double total;       /* these two are the sum of the statistics, and the least that */
    double least_total; /* their percentages allow */
};

static int recognise(const struct sheet *sheet)
{
    bool is_timed =
        sheet_has(sheet, headings_of[COLUMN_START]) && sheet_has(sheet, headings_of[COLUMN_END]);
    if (sheet_has(sheet, "kernel_name|kernelname")) {
        if (sheet_has(sheet, "counter_name") && sheet_has(sheet, "counter_value"))
            return CONTENT_COUNTERS;
        if (is_timed && sheet_has(sheet, "operation"))
            return CONTENT_ACTIVITY;
        return is_timed || sheet_has(sheet, "agent_id|gpu_id|gpu-id") ? CONTENT_DISPATCHES : 0;
    }
    if (sheet_has(sheet, "name") && sheet_has(sheet, "calls") &&
        sheet_has(sheet, "totaldurationns"))
        return CONTENT_STATISTICS;
    if (sheet_has(sheet, "agent_type") && sheet_has(sheet, "simd_count"))
        return CONTENT_AGENTS;
    if (is_timed && sheet_has(sheet, "domain") && sheet_has(sheet, "function"))
        return CONTENT_REGIONS;
    if (is_timed && sheet_has(sheet, "direction") && sheet_has(sheet, "source_agent_id"))
        return CONTENT_COPIES;
    bool is_other = (is_timed && sheet_has(sheet, "kind|domain|correlation_id|dispatch_id")) ||
                    sheet_has(sheet, "roctx_id|totaldurationns") ||
                    (sheet_has(sheet, "gpu-id") && sheet_has(sheet, "grd")) ||
                    (sheet_has(sheet, "dispatch_id") &&
                     sheet_has(sheet, "sample_timestamp|pc_sample|counter_value"));
    return is_other ? CONTENT_UNREAD : 0;
}

bool is_rocprof_csv(const struct probe *probe)
{
    /* No other output comes before the header, except perhaps a title. */
    struct slice start = {probe->text.start, min_size(probe->text.length, PROBE_SIZE)};
    return !probe->database &&
           has_header(
               start,
               "kernel_name|kernelname|timestamp|totaldurationns|agent_type|gpu-id|counter_value",
               SEPARATORS, recognise);
}

static ALWAYS_INLINE struct slice cell(const struct csv *csv, enum csv_column column)
{
    return sheet_cell(&csv->sheet, csv->columns[column]);
}

static void keep_error(struct csv *csv, gtl_error *error)
{
    if (csv->error)
        gtl_error_destroy(error);
    else
        csv->error = error;
}

/* Whether a cell says that there is no value, as a derived counter does after dividing by zero. */
static bool states_no_value(struct slice text)
{
    return !text.length || any_pattern_matches("nan|-nan|NaN|inf|-inf|N/A|n/a|NA|-", text);
}

static void note_non_number(struct csv *csv, enum note_kind kind, size_t column)
{
    notes_add(&csv->profile->notes, kind, 1, "%.*s on line %zu is not a number",
              SLICE_ARGS(csv->sheet.headings.items[column].text), csv->sheet.lines.number);
}

/* The row is then left out, because its other cells could be misread without this one. */
static void reject_row(struct csv *csv, enum csv_column column)
{
    if (!csv->is_damaged)
        note_non_number(csv, NOTE_DAMAGED_EVENT, csv->columns[column]);
    csv->is_damaged = true;
}

static int64_t respelled_number(struct csv *csv, enum csv_column column)
{
    int64_t value = UNKNOWN;
    struct slice text = cell(csv, column);
    keep_error(csv, read_count(&csv->sheet, csv->columns[column], &value));
    /* A spreadsheet shows a time of 16 digits as 8.81933E+15, and saves it so. */
    if ((column == COLUMN_START || column == COLUMN_END) && value != UNKNOWN && text.length < 18 &&
        (slice_find(text, "E+") || slice_find(text, "e+")))
        keep_error(csv,
                   error_failed("line %zu: the time %.*s has lost digits, as in a spreadsheet; "
                                "use the file that rocprof wrote",
                                csv->sheet.lines.number, SLICE_ARGS(text)));
    /* An id may be a number that is too large to keep. */
    if (value == UNKNOWN && isnan(parse_real(text)) && !states_no_value(text))
        reject_row(csv, column);
    return value;
}

static ALWAYS_INLINE int64_t number(struct csv *csv, enum csv_column column)
{
    struct slice text = cell(csv, column);
    int64_t value = text.length ? parse_integer(text) : UNKNOWN;
    return value == UNKNOWN && text.length ? respelled_number(csv, column) : value;
}

static double real(struct csv *csv, size_t column)
{
    double value = NAN;
    struct slice text = sheet_cell(&csv->sheet, column);
    if (csv->sheet.has_decimal_points && !csv->sheet.has_decimal_commas)
        value = parse_real(text);
    if (!isnan(value) || states_no_value(text))
        return value;
    keep_error(csv, read_real(&csv->sheet, column, &value));
    /* Beside the counters of v1 and v2, words are somebody's remarks. */
    if (isnan(value) && (csv->content != CONTENT_DISPATCHES || !is_letter(text.start[0])))
        note_non_number(csv, NOTE_MISSING_VALUES, column);
    return value;
}

/* An agent is "2" or "Agent 2". With `--agent-index type-relative` it is "GPU 0". */
static uint32_t device_in(struct csv *csv, enum csv_column column)
{
    struct slice text = cell(csv, column);
    const char *space =
        text.length && !is_digit(text.start[0]) ? memchr(text.start, ' ', text.length) : NULL;
    int64_t id =
        space ? parse_integer(slice_between(space + 1, slice_end(text))) : number(csv, column);
    if (space && id == UNKNOWN)
        reject_row(csv, column);
    return slice_starts_with(text, "GPU") ? profile_device(csv->profile, id)
                                          : device_of_agent(csv->rocprof, id);
}

/* CSV that was made from rocpd may hold several processes, and names each by a GUID. */
static uint32_t process_of_row(struct csv *csv)
{
    int64_t pid = number(csv, COLUMN_PID);
    if (!cell(csv, COLUMN_GUID).length)
        return process_of_pid(csv->rocprof, pid);
    int64_t key = (int64_t)hash_bytes(cell(csv, COLUMN_GUID), 0);
    uint32_t process = profile_process(csv->profile, key, pid);
    survey_id(csv->rocprof, key & INT64_MAX);
    if (process != NO_INDEX && pid != UNKNOWN)
        csv->profile->processes.items[process].pid = pid;
    return process;
}

static gtl_error *read_config(struct csv *csv, uint32_t *config)
{
    uint32_t *known = recall_cells(&csv->configs, &csv->sheet, &csv->columns[COLUMN_GRID],
                                   COLUMN_ACCUM_VGPRS + 1 - COLUMN_GRID);
    CHECK_ALLOC(known);
    *config = *known;
    if (*config)
        return NULL;
    int64_t grid[3];
    int64_t workgroup[3];
    for (unsigned i = 0; i < 3; i++) {
        grid[i] = number(csv, COLUMN_GRID + i);
        workgroup[i] = number(csv, COLUMN_WORKGROUP + i);
        /* A dimension is 1 only if the table has no column for it. */
        if (i && csv->columns[COLUMN_GRID + i] != NO_INDEX &&
            (grid[i] == UNKNOWN || workgroup[i] == UNKNOWN))
            workgroup[0] = UNKNOWN;
    }
    *config = add_dispatch_config(csv->profile, grid, workgroup, number(csv, COLUMN_LDS),
                                  number(csv, COLUMN_VGPRS), number(csv, COLUMN_ACCUM_VGPRS));
    *known = csv->is_damaged ? 0 : *config;
    return NULL;
}

/* Fills what every row of GPU work has. */
static gtl_error *complete_op(struct csv *csv, struct gpu_op *op)
{
    op->start = number(csv, COLUMN_START);
    op->end = number(csv, COLUMN_END);
    op->correlation = number(csv, COLUMN_CORRELATION);
    op->stream = number(csv, COLUMN_STREAM);
    op->process = process_of_row(csv);
    bool is_to_gpu = op->direction == COPY_HTOD && csv->columns[COLUMN_DESTINATION] != NO_INDEX;
    op->device = device_in(csv, is_to_gpu ? COLUMN_DESTINATION : COLUMN_AGENT);
    if (csv->rocprof->survey)
        survey_id(csv->rocprof, number(csv, COLUMN_TID));
    if (op->kind == OP_KERNEL)
        return read_config(csv, &op->config);
    op->bytes = number(csv, COLUMN_BYTES);
    return NULL;
}

enum { START_NUMBER, END_NUMBER, CORRELATION_NUMBER };

static void state_pattern(struct csv *csv)
{
    struct row_pattern *pattern = start_pattern(&csv->reader, csv->sheet.headings.count);
    csv->models.count = 0;
    pattern->has_quotes = true;
    for (enum csv_column column = 0; column < COLUMN_COUNT; column++) {
        if (column >= COLUMN_START && column <= COLUMN_CORRELATION)
            pattern_add_number(pattern, csv->columns[column], (struct pattern_number){0});
        else if (column != COLUMN_DISPATCH)
            pattern_add_key(pattern, csv->columns[column]);
    }
}

/* Call this for a row that was read. A survey reads too few rows to gain by it. */
static gtl_error *learn_row(struct csv *csv, struct model model)
{
    if (csv->rocprof->survey || csv->reader.is_done)
        return NULL;
    if (!csv->reader.has_pattern)
        state_pattern(csv);
    if (!csv->reader.candidate)
        return NULL;
    make_model(&csv->reader, csv->models.count);
    CHECK_ALLOC(vec_push(&csv->models, model));
    return NULL;
}

static bool take_like(void *context, uint32_t index, const struct scanned_row *row)
{
    struct csv *csv = context;
    int64_t start = row->numbers[START_NUMBER];
    int64_t end = row->numbers[END_NUMBER];
    bool has_id = csv->columns[COLUMN_CORRELATION] != NO_INDEX;
    int64_t correlation = has_id ? row->numbers[CORRELATION_NUMBER] : UNKNOWN;
    if (start == UNKNOWN || end == UNKNOWN || (has_id && correlation == UNKNOWN))
        return false;
    gtl_error *error;
    if (csv->content == CONTENT_REGIONS) {
        struct region region = csv->models.items[index].region;
        region.start = start;
        region.end = end;
        region.correlation = correlation;
        error = add_region(csv->rocprof, region);
    } else {
        struct gpu_op op = csv->models.items[index].op;
        op.start = start;
        op.end = end;
        op.correlation = correlation;
        error = add_work(csv->rocprof, op, csv->models.items[index].queue);
    }
    csv->rows++;
    csv->sheet.failed |= error != NULL; /* those can only run out of memory */
    return true;
}

static gtl_error *add_work_of_row(struct csv *csv, struct gpu_op op, int64_t queue)
{
    if (csv->is_damaged)
        return NULL;
    TRY(learn_row(csv, (struct model){.op = op, .queue = queue}));
    return add_work(csv->rocprof, op, queue);
}

/* Without a line end, a value that is shorter than the one above it may have lost digits. */
static void check_last_value(struct csv *csv, size_t column)
{
    size_t length = sheet_cell(&csv->sheet, column).length;
    if (column + 1 != csv->sheet.headings.count)
        return;
    if (csv->sheet.lines.may_be_cut && !slice_ends_with(csv->sheet.line, "\"") &&
        (length < csv->last_cell_length || !csv->last_cell_length))
        notes_add(&csv->profile->notes, NOTE_CUT, 1, "its last value may have lost digits");
    csv->last_cell_length = length;
}

static bool has_counter_value(const struct csv *csv, const struct sheet *sheet)
{
    for (size_t i = 0; i < csv->counters.count; i++)
        if (starts_as_number(sheet_cell(sheet, csv->counters.items[i].column)))
            return true;
    return false;
}

/* Further columns without a number in the first few rows are somebody's remarks, not counters. */
static bool starts_with_counters(const struct csv *csv)
{
    enum { ROWS_AHEAD = 8 };
    struct sheet ahead = {.lines = lines_of(csv->sheet.lines.rest),
                          .separator = csv->sheet.separator,
                          .name_column = csv->sheet.name_column};
    bool has_value = has_counter_value(csv, &csv->sheet);
    while (!has_value && ahead.lines.number < ROWS_AHEAD && sheet_next(&ahead))
        has_value = ahead.cells.count == csv->sheet.headings.count &&
                    sheet_cell(&ahead, ahead.name_column).length && has_counter_value(csv, &ahead);
    gtl_error_destroy(sheet_close(&ahead, NULL));
    return has_value;
}

static gtl_error *take_dispatch(struct csv *csv)
{
    struct gpu_op op = new_gpu_op(OP_KERNEL, add_kernel_name(csv->profile, cell(csv, COLUMN_NAME)));
    uint32_t group;
    TRY(complete_op(csv, &op));
    if (csv->rows == 1 && csv->counters.count && !starts_with_counters(csv))
        csv->counters.count = 0;
    if (!csv->counters.count && csv->columns[COLUMN_START] != NO_INDEX)
        return csv->skips_kernels ? NULL : add_work_of_row(csv, op, number(csv, COLUMN_QUEUE));
    if (csv->is_damaged)
        return NULL;
    TRY(count_dispatch(csv->rocprof, &op, &group));
    for (size_t i = 0; i < csv->counters.count; i++)
        TRY(add_counter(csv->rocprof, group, (int64_t)csv->rows, csv->counters.items[i].name,
                        real(csv, csv->counters.items[i].column)));
    if (csv->counters.count)
        check_last_value(csv, vec_last(&csv->counters)->column);
    return NULL;
}

static gtl_error *take_counter(struct csv *csv)
{
    int64_t dispatch = number(csv, COLUMN_DISPATCH);
    if (dispatch == UNKNOWN)
        dispatch = number(csv, COLUMN_CORRELATION);
    /* Each process numbers its own dispatches. */
    dispatch ^= (int64_t)((uint64_t)process_of_row(csv) << 40);
    uint32_t group = intmap_get(&csv->counted, dispatch);
    if (group == NO_INDEX || csv->is_damaged) {
        struct gpu_op op =
            new_gpu_op(OP_KERNEL, add_kernel_name(csv->profile, cell(csv, COLUMN_NAME)));
        TRY(complete_op(csv, &op));
        if (csv->is_damaged)
            return NULL;
        TRY(count_dispatch(csv->rocprof, &op, &group));
        CHECK_ALLOC(intmap_set(&csv->counted, dispatch, group));
    }
    check_last_value(csv, csv->columns[COLUMN_VALUE]);
    return add_counter(csv->rocprof, group, dispatch,
                       profile_add_text(csv->profile, cell(csv, COLUMN_COUNTER)),
                       real(csv, csv->columns[COLUMN_VALUE]));
}

/* In v2's table of activity, only a kernel has a name besides its operation. */
static gtl_error *take_activity(struct csv *csv)
{
    struct slice name = cell(csv, cell(csv, COLUMN_NAME).length ? COLUMN_NAME : COLUMN_OPERATION);
    struct gpu_op op;
    if (!op_of_name(csv->profile, add_kernel_name(csv->profile, name), 1, &op))
        return NULL;
    if (csv->content == CONTENT_COPIES && op.kind == OP_KERNEL)
        op.kind = OP_COPY;
    if (op.kind == OP_KERNEL && csv->skips_kernels)
        return NULL;
    TRY(complete_op(csv, &op));
    return add_work_of_row(csv, op, UNKNOWN);
}

static gtl_error *take_region(struct csv *csv)
{
    struct rocprof *rocprof = csv->rocprof;
    if (!slices_equal(cell(csv, COLUMN_DOMAIN), profile_slice(csv->profile, csv->domain))) {
        csv->domain = profile_add_text(csv->profile, cell(csv, COLUMN_DOMAIN));
        csv->kind = kind_of_domain(cell(csv, COLUMN_DOMAIN));
    }
    if (rocprof->survey)
        rocprof->survey->spans_run |= csv->kind == REGION_CALL;
    /* If nobody wants these events, only this first row is read, because it names the process. */
    csv->reader.is_done = !rocprof->survey && csv->columns[COLUMN_GUID] == NO_INDEX &&
                          !(rocprof->parts & (PART_CALLS | PART_RANGES | PART_FIRST_EVENT));
    struct region region = {number(csv, COLUMN_START),
                            number(csv, COLUMN_END),
                            number(csv, COLUMN_CORRELATION),
                            number(csv, COLUMN_TID),
                            process_of_row(csv),
                            profile_add_text(csv->profile, cell(csv, COLUMN_NAME)),
                            csv->kind};
    if (csv->is_damaged)
        return NULL;
    TRY(learn_row(csv, (struct model){.region = region}));
    return add_region(rocprof, region);
}

/* The most by which a printed percentage can differ from the true one. */
static double rounding_of(struct slice text)
{
    struct numeral numeral = find_numeral(text);
    if (!numeral.last_mark || numeral.digits_end < slice_end(numeral.text))
        return 1;
    return fmax(pow(10, (double)(numeral.last_mark + 1 - numeral.digits_end)), 1e-9);
}

static gtl_error *take_statistic(struct csv *csv)
{
    struct statistic statistic = {.row = UNKNOWN_SUMMARY_ROW};
    struct summary_row *row = &statistic.row;
    row->name = add_kernel_name(csv->profile, cell(csv, COLUMN_NAME));
    row->count = number(csv, COLUMN_CALLS);
    row->time = number(csv, COLUMN_TOTAL);
    row->min = number(csv, COLUMN_LEAST);
    row->max = number(csv, COLUMN_MOST);
    row->stddev = real(csv, csv->columns[COLUMN_DEVIATION]);
    statistic.names_descriptor =
        without_descriptor_suffix(cell(csv, COLUMN_NAME)).length < cell(csv, COLUMN_NAME).length;
    if (csv->is_damaged)
        return NULL;
    if (row->count < 1 || row->time < 0) {
        note_damaged_row(&csv->sheet, &csv->profile->notes);
        return NULL;
    }
    if (row->min < 0 || row->min > row->max || row->max > row->time)
        row->min = row->max = UNKNOWN;
    double percent = real(csv, csv->columns[COLUMN_PERCENT]);
    csv->total += (double)row->time;
    if (percent > 0 && !csv->sheet.lines.may_be_cut)
        csv->least_total =
            fmax(csv->least_total,
                 100 * (double)row->time / (percent + rounding_of(cell(csv, COLUMN_PERCENT))));
    CHECK_ALLOC(vec_push(&csv->rocprof->statistics, statistic));
    return NULL;
}

static gtl_error *take_agent(struct csv *csv)
{
    const struct sheet *sheet = &csv->sheet;
    if (!slice_is(named_cell(sheet, "agent_type"), "GPU"))
        return NULL;
    struct slice name = named_cell(sheet, "product_name");
    return add_gpu_agent(csv->rocprof,
                         &(struct gpu_agent){number(csv, COLUMN_AGENT), csv->gpus++,
                                             name.length ? name : named_cell(sheet, "name"),
                                             parse_integer(named_cell(sheet, "cu_count")),
                                             parse_integer(named_cell(sheet, "gfx_target_version")),
                                             UNKNOWN});
}

static gtl_error *take_header(struct csv *csv, enum content content)
{
    struct sheet *sheet = &csv->sheet;
    drop_pattern(&csv->reader);
    csv->content = content;
    csv->counters.count = 0;
    intmap_free(&csv->counted);
    for (enum csv_column column = 0; column < COLUMN_COUNT; column++)
        csv->columns[column] = sheet_column(sheet, headings_of[column]);
    if (content != CONTENT_AGENTS)
        sheet->name_column = csv->columns[COLUMN_NAME];
    bool may_count = content == CONTENT_DISPATCHES && !sheet_has(sheet, "kind");
    /* In a trace, a column before the name is a numbering that somebody added, not a counter. */
    size_t first = csv->columns[COLUMN_START] == NO_INDEX ? 0 : sheet->name_column + 1;
    for (size_t i = first; may_count && i < sheet->headings.count; i++) {
        struct slice heading = sheet->headings.items[i].text;
        if (is_counter_column(heading))
            CHECK_ALLOC(vec_push(&csv->counters, (struct counter_column){
                                                     i, profile_add_text(csv->profile, heading)}));
    }
    return NULL;
}

static bool is_row(const struct csv *csv)
{
    static const enum csv_column always_numbers[] = {COLUMN_START, COLUMN_CALLS, COLUMN_DISPATCH,
                                                     COLUMN_GRID, COLUMN_AGENT};
    for (size_t i = 0; csv->content && i < COUNT_OF(always_numbers); i++)
        if (starts_as_number(cell(csv, always_numbers[i])))
            return true;
    return false;
}

/* Empty cells at the end of a line are not counted, and counters and names may be empty. */
static bool is_whole_row(const struct csv *csv)
{
    const struct sheet *sheet = &csv->sheet;
    bool may_end_empty = csv->counters.count || csv->content == CONTENT_AGENTS;
    if (sheet->is_quote_open || sheet->lines.may_be_torn ||
        sheet->cells.count > sheet->headings.count)
        return false;
    return sheet->cells.count == sheet->headings.count ||
           (!sheet->lines.may_be_cut &&
            (may_end_empty || slice_end(sheet->line)[-1] == sheet->separator));
}

/* A title, a remark or a row of units is no loss. */
static bool may_be_lost_row(const struct sheet *sheet)
{
    bool has_all_cells = sheet->cells.count == sheet->headings.count;
    for (size_t i = 0; i < sheet->cells.count; i++)
        if (starts_as_number(sheet->cells.items[i]) ||
            (has_all_cells && starts_in_other_script(sheet->cells.items[i])))
            return true;
    return sheet->is_quote_open ||
           (sheet->lines.may_be_cut && !slice_starts_with(sheet->line, "`"));
}

/* People add a row of totals. Among statistics, that could also be the name of a kernel. */
static bool is_row_of_totals(const struct csv *csv)
{
    struct slice first = sheet_cell(&csv->sheet, 0);
    if (!slice_is_any_case(first, "total") && !slice_is_any_case(first, "sum"))
        return false;
    return csv->columns[COLUMN_NAME] > 0 || (csv->content == CONTENT_STATISTICS &&
                                             parse_real(cell(csv, COLUMN_TOTAL)) == csv->total);
}

static gtl_error *take_line(void *context)
{
    struct csv *csv = context;
    static gtl_error *(*const takers[CONTENT_UNREAD + 1])(struct csv *) = {
        [CONTENT_DISPATCHES] = take_dispatch, [CONTENT_ACTIVITY] = take_activity,
        [CONTENT_COUNTERS] = take_counter,    [CONTENT_REGIONS] = take_region,
        [CONTENT_COPIES] = take_activity,     [CONTENT_STATISTICS] = take_statistic,
        [CONTENT_AGENTS] = take_agent};
    struct sheet *sheet = &csv->sheet;
    sheet_split(sheet);
    if (!is_row(csv) || csv->content == CONTENT_UNREAD) {
        enum content content = (enum content)sheet_try_header(sheet, SEPARATORS, recognise);
        csv->reader.is_done = content == CONTENT_UNREAD;
        if (content)
            return take_header(csv, content);
        if (csv->content && may_be_lost_row(sheet))
            note_damaged_row(sheet, &csv->profile->notes);
        return NULL;
    }
    if (is_row_of_totals(csv))
        return NULL;
    if (!is_whole_row(csv)) {
        note_damaged_row(sheet, &csv->profile->notes);
        return NULL;
    }
    if (!csv->rows++ && csv->rocprof->survey)
        csv->rocprof->survey->domain = hash_bytes(cell(csv, COLUMN_DOMAIN), 0);
    csv->is_damaged = false;
    keep_error(csv, takers[csv->content](csv));
    gtl_error *error = csv->error;
    csv->error = NULL;
    return error;
}

/* A survey goes on from the first rows to the last ones. */
static gtl_error *survey_tail(struct csv *csv)
{
    struct lines all = csv->sheet.lines;
    struct text tail = {0};
    gtl_error *error =
        source_read_at(all.source, &tail, SURVEYED_TAIL, source_size(all.source) - SURVEYED_TAIL);
    csv->sheet.lines = lines_of(text_slice(&tail));
    for (sheet_next_line(&csv->sheet); !error && sheet_next_line(&csv->sheet);)
        error = take_line(csv);
    csv->sheet.lines = all;
    text_free(&tail);
    return error;
}

static gtl_error *read_table(struct csv *csv)
{
    struct survey *survey = csv->rocprof->survey;
    const struct source *source = csv->sheet.lines.source;
    bool may_skip = survey && !survey->is_whole && source_is_plain(source) &&
                    source_size(source) > 16 * SURVEYED_TAIL;
    while (may_skip && !csv->reader.is_done && sheet_next_line(&csv->sheet)) {
        TRY(take_line(csv));
        if (csv->rows == SURVEYED_ROWS && csv->content != CONTENT_STATISTICS)
            return survey_tail(csv);
    }
    TRY(read_rows(&csv->reader));
    if (survey)
        survey->is_whole = true;
    struct notes *notes = &csv->profile->notes;
    if (csv->total * (1 + 1e-12) < csv->least_total && !notes->counts[NOTE_CUT] &&
        !notes->counts[NOTE_DAMAGED_EVENT])
        notes_add(notes, NOTE_CUT, 1, "its percentages show that it had more rows");
    notes->counts[NOTE_CUT] |=
        !csv->reader.is_done && !notes->counts[NOTE_CUT] && (source_was_cut(source) || !csv->rows);
    return NULL;
}

/* Adds the file's content to `contents`, which has a bit for each. */
static gtl_error *read_file(struct rocprof *rocprof, const char *path,
                            const struct read_request *request, unsigned *contents)
{
    struct csv csv = {rocprof, rocprof->profile, .skips_kernels = rocprof->kernel_count};
    size_t first_statistic = rocprof->statistics.count;
    csv.reader = (struct row_reader){&csv.sheet, &csv, take_line, .take_like = take_like};
    gtl_error *error = lines_open(&csv.sheet.lines, path, request);
    if (!error)
        error = read_table(&csv);
    classify_statistics(rocprof, first_statistic, path);
    *contents |= 1U << csv.content;
    if (rocprof->survey)
        rocprof->survey->content = csv.content;
    vec_free(&csv.counters);
    intmap_free(&csv.counted);
    cell_memo_free(&csv.configs);
    vec_free(&csv.models);
    return sheet_close(&csv.sheet, error);
}

static gtl_error *check_contents(const struct rocprof *rocprof, unsigned contents)
{
    bool has_work = contents & ((1U << CONTENT_STATISTICS) - 1);
    for (size_t i = 0; i < rocprof->statistics.count; i++)
        has_work |= rocprof->statistics.items[i].work != WORK_NONE;
    if (!has_work && !rocprof->survey && rocprof->unclear_statistics)
        return error_failed("this file of rocprof has " UNCLEAR_STATISTICS);
    if (has_work || rocprof->survey || rocprof->profile->notes.counts[NOTE_CUT])
        return NULL;
    return error_new(
        GTL_ERROR_FORMAT, "this file of rocprof %s; name the folder of its run",
        contents >> CONTENT_UNREAD & 1   ? "lacks a column, or is a kind of trace that is not read"
        : contents >> CONTENT_AGENTS & 1 ? "only describes the machine"
                                         : "has no totals of kernels, copies, calls or markers");
}

/* The table of agents is among the companions, and is needed first. */
gtl_error *read_csv(struct rocprof *rocprof, const struct read_request *request)
{
    unsigned contents = 0;
    struct read_request companion = {
        .threads = request->threads, .advance = request->advance, .context = request->context};
    for (const struct input_file *file = request->companions; file; file = file->next_companion)
        TRY(error_at(file->name, read_file(rocprof, file->path, &companion, &contents)));
    TRY(read_file(rocprof, request->path, request, &contents));
    return check_contents(rocprof, contents);
}
