/*
 * This file reads the CSV and the aligned text of `nsys stats`: one report, several in one file, or
 * the files of one capture. Reports repeat each other, so for each kind of work only the most
 * detailed is kept.
 */
#include "base/pattern.h"
#include "model/links.h"
#include "read/common/emit_nvtx.h"
#include "read/common/text/gpu_tables.h"
#include "read/nsys/nsys.h"
#include "read/nsys/ruler.h"

#define SEPARATORS ",;\t|\1" /* the last is BY_GAPS */
#define ELLIPSIS "\xe2\x80\xa6"

/* Among reports that cover the same work, the earlier one here is the more detailed. */
enum report {
    NO_REPORT,
    GPU_TRACE,
    API_TRACE,
    RANGE_TRACE,
    KERNEL_SUM,
    KERNEL_SUM_BY_GRID,
    COPY_SUM,
    API_SUM,
    RANGE_SUM,
    MIXED_SUM,
    COPY_SIZES,
    REPORT_COUNT
};

enum work { KERNELS, COPIES, CALLS, RANGES, WORK_COUNT };

struct report_row {
    enum report report;
    enum work work;
    struct summary_row summary;
};

struct reader {
    struct gpu_tables tables;
    enum report report;
    bool ends_on_header;  /* nsys prints none for a report without rows */
    bool is_aligned;      /* the ruler splits the lines, and the sheet has no separator */
    bool has_other_title; /* the next table is not about CUDA or NVTX, whatever its header */
    struct ruler ruler;
    const char *path;
    const char *source_of[REPORT_COUNT]; /* its first file; others hold variants such as :base */
    VEC(struct report_row) rows;
    enum report fullest[WORK_COUNT]; /* of the reports in `rows` */
    VEC(struct summary_row) sizes;   /* `time` holds bytes */
};

static int recognise(const struct sheet *sheet)
{
    if (sheet_has(sheet, "start") && sheet_has(sheet, "duration") && sheet_has(sheet, "name")) {
        if (sheet_has(sheet, "grdx"))
            return GPU_TRACE;
        return sheet_has(sheet, "corrid")     ? API_TRACE
               : sheet_has(sheet, "durchild") ? RANGE_TRACE
                                              : NO_REPORT;
    }
    if (!sheet_has(sheet, "avg|average") || !sheet_has(sheet, "min|minimum"))
        return NO_REPORT;
    if (!sheet_has(sheet, "total time"))
        return sheet_has(sheet, "total") && sheet_has(sheet, "operation") ? COPY_SIZES : NO_REPORT;
    if (sheet_has(sheet, "operation"))
        return sheet_has(sheet, "category") ? MIXED_SUM : COPY_SUM;
    if (sheet_has(sheet, "range") && sheet_has(sheet, "instances"))
        return RANGE_SUM;
    if (sheet_has(sheet, "name") && sheet_has(sheet, "instances"))
        return sheet_has(sheet, "gridxyz") ? KERNEL_SUM_BY_GRID : KERNEL_SUM;
    if (sheet_has(sheet, "name") && sheet_has(sheet, "operations"))
        return COPY_SUM;
    return sheet_has(sheet, "name") && sheet_has(sheet, "num calls|calls") ? API_SUM : NO_REPORT;
}

/* Splits "domain:name". Since 2024 the default domain is ":name"; "a::b" and "a: b" are names. */
static void split_domain(struct profile *profile, string_id *name, string_id *domain)
{
    struct slice text = profile_slice(profile, *name);
    const char *colon = memchr(text.start, ':', text.length);
    bool has_domain = colon && colon + 1 < slice_end(text) &&
                      (colon == text.start || (colon[1] != ':' && colon[1] != ' '));
    if (!has_domain)
        return;
    *domain = colon > text.start ? profile_add_text(profile, slice_between(text.start, colon)) : 0;
    *name = profile_add_text(profile, slice_between(colon + 1, slice_end(text)));
}

static gtl_error *read_trace(struct reader *reader)
{
    const struct sheet *sheet = &reader->tables.sheet;
    struct profile *profile = reader->tables.profile;
    struct gpu_op row;
    int64_t pid;
    int64_t tid;
    TRY(read_trace_row(&reader->tables, &row));
    if (reader->tables.outcome != ROW_READ)
        return NULL;
    if (reader->report == GPU_TRACE) {
        learn_trace_row(&reader->tables, profile->ops.count);
        return vec_push(&profile->ops, row) ? NULL : out_of_memory();
    }
    TRY(read_count(sheet, sheet_column(sheet, "pid"), &pid));
    TRY(read_count(sheet, sheet_column(sheet, "tid"), &tid));
    uint32_t thread = profile_thread(profile, profile_process(profile, pid, pid), tid, tid);
    CHECK_ALLOC(thread != NO_INDEX);
    if (reader->report == API_TRACE) {
        string_id name = profile_add_call_name(profile, profile_slice(profile, row.name));
        learn_trace_row(&reader->tables, profile->calls.count);
        CHECK_ALLOC(vec_push(&profile->calls,
                             (struct api_call){row.start, row.end, row.correlation, name, thread}));
        return NULL;
    }
    struct range range = {row.start, row.end, row.name, .thread = thread};
    split_domain(profile, &range.name, &range.domain);
    learn_trace_row(&reader->tables, profile->ranges.count);
    CHECK_ALLOC(vec_push(&profile->ranges, range));
    return NULL;
}

static bool take_like(void *context, uint32_t model, const struct scanned_row *row)
{
    struct reader *reader = context;
    struct profile *profile = reader->tables.profile;
    if (reader->report == GPU_TRACE) {
        struct gpu_op op = profile->ops.items[model];
        return take_trace_numbers(row, 0, &op.start, &op.end, &op.correlation) &&
               vec_push(&profile->ops, op);
    }
    if (reader->report == API_TRACE) {
        struct api_call call = profile->calls.items[model];
        return take_trace_numbers(row, 0, &call.start, &call.end, &call.correlation) &&
               vec_push(&profile->calls, call);
    }
    struct range range = profile->ranges.items[model];
    int64_t unused;
    return take_trace_numbers(row, 0, &range.start, &range.end, &unused) &&
           vec_push(&profile->ranges, range);
}

static enum work work_of(struct reader *reader, string_id name)
{
    if (reader->report == API_SUM ||
        slice_is(named_cell(&reader->tables.sheet, "category"), "CUDA_API"))
        return CALLS;
    if (reader->report == RANGE_SUM)
        return RANGES;
    return op_named(reader->tables.profile, name).kind == OP_KERNEL ? KERNELS : COPIES;
}

static gtl_error *read_sum(struct reader *reader)
{
    struct profile *profile = reader->tables.profile;
    struct report_row row = {.report = reader->report};
    struct summary_row *summary = &row.summary;
    TRY(read_summary_row(&reader->tables, summary));
    if (reader->tables.outcome != ROW_READ)
        return NULL;
    add_share(&reader->tables, summary);
    /* Kernels and copies each have their own 100% here, and the mean has only one decimal. */
    summary->percent = summary->mean = NAN;
    row.work = work_of(reader, summary->name);
    struct slice name = profile_slice(profile, summary->name);
    if (row.work == RANGES)
        split_domain(profile, &summary->name, &summary->domain);
    if (row.work == CALLS)
        summary->name = profile_add_call_name(profile, name);
    /* The report on calls to the operating system has the same header. */
    if (row.work == CALLS && !slice_starts_with(name, "cu")) {
        notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, 1, "%.60s is not a CUDA call", name.start);
        return NULL;
    }
    if (!reader->fullest[row.work] || row.report < reader->fullest[row.work])
        reader->fullest[row.work] = row.report;
    CHECK_ALLOC(vec_push(&reader->rows, row));
    return NULL;
}

static gtl_error *read_sizes(struct reader *reader)
{
    const struct sheet *sheet = &reader->tables.sheet;
    size_t column = sheet_column(sheet, "total");
    struct summary_row size = {
        .name = profile_add_text(reader->tables.profile, named_cell(sheet, "operation"))};
    TRY(read_size(sheet, column, reader->tables.kilo, &size.time));
    reader->tables.outcome = size.time == UNKNOWN ? NOT_A_ROW : ROW_READ;
    /* The oldest releases state no unit here. */
    CHECK_ALLOC(size.time == UNKNOWN || !sheet->headings.items[column].unit.length ||
                vec_push(&reader->sizes, size));
    return NULL;
}

/* Recognises the header of a report that is not read. A row of units has no long words. */
static bool looks_like_header(const struct sheet *sheet)
{
    size_t words = 0;
    for (size_t i = 0; i < sheet->cells.count; i++) {
        if (starts_as_number(sheet->cells.items[i]))
            return false;
        words += sheet->cells.items[i].length > strlen("MB/s");
    }
    return sheet->cells.count > 3 && words > 1;
}

/* The console has a title above each table, in one of three styles. */
static bool take_title(struct reader *reader, struct slice line)
{
    if (!(slice_starts_with(line, "** ") && slice_ends_with(line, ":")) &&
        !any_pattern_matches("[*/*] Executing '*|* Statistics:|* Statistics (*)", line))
        return false;
    reader->has_other_title = !any_pattern_matches(
        "*CUDA *|*NVTX *|*'cuda*|*'nvtx*|*'gpukern*|*'gpumem*|*'gputrace*|*gpusum*", line);
    return true;
}

/* Finding a table's decimal mark takes a look ahead, which an unchanged separator saves. */
static enum report try_header(struct reader *reader)
{
    struct sheet *sheet = &reader->tables.sheet;
    if (reader->is_aligned)
        sheet->separator = BY_GAPS;
    enum report report = (enum report)sheet_try_header(sheet, SEPARATORS, recognise);
    reader->is_aligned = sheet->separator == BY_GAPS;
    if (reader->is_aligned)
        sheet->separator = 0;
    return report;
}

static void take_other_line(struct reader *reader)
{
    struct sheet *sheet = &reader->tables.sheet;
    if (reader->is_aligned && reader->ends_on_header && take_ruler(&reader->ruler, sheet))
        return;
    note_second_profiler(&reader->tables.profile->notes, sheet->line, NSYS_STATS);
    enum report report = try_header(reader);
    bool is_title = !report && take_title(reader, slice_trim(sheet->line));
    if (!report && !is_title && !looks_like_header(sheet))
        return;
    finish_share_check(&reader->tables);
    drop_pattern(&reader->tables.rows);
    reader->ruler.columns.count = 0;
    reader->ruler.header_length = sheet->line.length;
    report = reader->has_other_title && sheet->separator != ',' ? NO_REPORT : report;
    reader->has_other_title &= is_title;
    if (!reader->source_of[report])
        reader->source_of[report] = reader->path;
    reader->report = reader->source_of[report] == reader->path ? report : NO_REPORT;
    reader->ends_on_header = reader->report;
    if (report > RANGE_TRACE)
        find_summary_columns(&reader->tables);
    else if (report)
        find_trace_columns(&reader->tables);
    struct notes *notes = &reader->tables.profile->notes;
    if ((report == GPU_TRACE || report == COPY_SIZES) && !notes->counts[NOTE_ROUNDED])
        notes_add(notes, NOTE_ROUNDED, 1, "nsys stats gives sizes to the nearest 1000 bytes");
}

static gtl_error *take_line(void *context)
{
    struct reader *reader = context;
    struct sheet *sheet = &reader->tables.sheet;
    if (reader->is_aligned)
        split_by_ruler(&reader->ruler, sheet);
    if (reader->report && is_cut_row(&reader->ruler, sheet))
        reader->tables.outcome = ROW_DAMAGED;
    else if (reader->report == COPY_SIZES)
        TRY(read_sizes(reader));
    else if (reader->report > RANGE_TRACE)
        TRY(read_sum(reader));
    else if (reader->report)
        TRY(read_trace(reader));
    if (reader->tables.outcome == NOT_A_ROW)
        take_other_line(reader);
    else
        reader->ends_on_header = false;
    if (reader->tables.outcome == ROW_READ &&
        slice_ends_with(sheet_cell(sheet, sheet->name_column), ELLIPSIS))
        reader->tables.profile->notes.counts[NOTE_CUT_NAMES] = 1;
    return NULL;
}

static gtl_error *read_file(struct reader *reader, const char *path,
                            const struct read_request *request)
{
    reader->report = NO_REPORT;
    reader->path = path;
    reader->ends_on_header = reader->is_aligned = reader->has_other_title = false;
    reader->ruler.columns.count = 0;
    TRY(read_gpu_tables(&reader->tables, path, request, take_line, take_like));
    reader->tables.profile->notes.counts[NOTE_CUT] |= reader->ends_on_header;
    return NULL;
}

static gtl_error *add_summary_row(struct reader *reader, const struct report_row *row)
{
    struct profile *profile = reader->tables.profile;
    if (row->work == CALLS || row->work == RANGES) {
        CHECK_ALLOC(row->work == CALLS ? vec_push(&profile->call_summaries, row->summary)
                                       : vec_push(&profile->range_summaries, row->summary));
        return NULL;
    }
    struct gpu_op op = op_named(profile, row->summary.name);
    op.device = profile_device(profile, UNKNOWN);
    for (size_t i = 0; row->work == COPIES && i < reader->sizes.count; i++)
        if (reader->sizes.items[i].name == op.name)
            op.bytes = reader->sizes.items[i].time;
    return profile_add_op_summary(profile, op, row->summary);
}

/* A trace that lost whole rows looks complete, but then has fewer kernels than its summary. */
static void check_trace_against_sum(const struct reader *reader)
{
    struct profile *profile = reader->tables.profile;
    double traced = 0;
    double summed = 0;
    for (size_t i = 0; i < profile->ops.count; i++)
        traced += profile->ops.items[i].kind == OP_KERNEL;
    for (size_t i = 0; i < reader->rows.count; i++) {
        const struct report_row *row = &reader->rows.items[i];
        if (row->work == KERNELS && row->report == reader->fullest[KERNELS])
            summed += (double)row->summary.count;
    }
    if (profile->ops.count && traced < summed && !profile->notes.counts[NOTE_CUT])
        notes_add(&profile->notes, NOTE_CUT, 1, "the trace has %.0f of the summary's %.0f kernels",
                  traced, summed);
}

static gtl_error *keep_fullest(struct reader *reader)
{
    struct profile *profile = reader->tables.profile;
    check_trace_against_sum(reader);
    for (size_t i = 0; i < reader->rows.count; i++)
        if (reader->rows.items[i].report == reader->fullest[reader->rows.items[i].work])
            TRY(add_summary_row(reader, &reader->rows.items[i]));
    profile_prefer_timeline(profile);
    /* The GPU trace names no process. */
    for (size_t i = 0; i < profile->ops.count; i++)
        profile->ops.items[i].process = NO_INDEX;
    TRY(give_ops_a_process(profile));
    return name_nvtx_operators(profile);
}

static gtl_error *read_stats(const struct read_request *request, struct profile *profile)
{
    struct reader reader = {.tables = {.profile = profile, .time_unit = "ns", .kilo = 1000}};
    profile->has_own_zero = true;
    gtl_error *error = read_file(&reader, request->path, request);
    /* Progress is counted in the first file. */
    struct read_request companion = {.threads = request->threads};
    for (const struct input_file *file = request->companions; file && !error;
         file = file->next_companion)
        error = error_at(file->name, read_file(&reader, file->path, &companion));
    if (!error)
        error = keep_fullest(&reader);
    vec_free(&reader.rows);
    vec_free(&reader.sizes);
    vec_free(&reader.ruler.columns);
    return error;
}

static bool is_stats(const struct probe *probe)
{
    return has_header(probe->text, "total|duration", SEPARATORS, recognise);
}

const struct format nsys_stats_format = {"nsys_stats",         is_stats,
                                         .read = read_stats,   .title = "Nsight Systems",
                                         .extensions = ".csv", .group = pair_stats};
