/*
 * The CSV of `nsys stats`: one report, several in one file, or the files of one capture. Reports
 * repeat each other, so of each kind of work only the fullest is kept.
 */
#include "model/links.h"
#include "read/common/emit_nvtx.h"
#include "read/common/text/gpu_tables.h"
#include "read/nsys/pairing.h"

#define SEPARATORS ",;\t|"

static const struct dialect dialect = {"ns", 1000};

/* Of those that cover the same work, the earlier is the fuller. */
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

struct stated {
    enum report report;
    enum work work;
    struct summary_row total;
};

struct reader {
    struct sheet sheet;
    struct profile *profile;
    enum report report;
    struct trace_columns trace;
    struct total_columns totals;
    struct share_check shares;
    const char *path;
    const char *source_of[REPORT_COUNT]; /* a report in a second file is a variant, such as :base */
    VEC(struct stated) stated;
    VEC(struct summary_row) sizes; /* with bytes for times */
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
    return sheet_has(sheet, "name") && sheet_has(sheet, "num calls") ? API_SUM : NO_REPORT;
}

static gtl_error *read_gpu_trace(struct reader *reader, enum row_outcome *outcome)
{
    struct gpu_op op;
    TRY(read_trace_row(&reader->sheet, &reader->trace, dialect, reader->profile, &op, outcome));
    CHECK_ALLOC(*outcome != ROW_READ || vec_push(&reader->profile->ops, op));
    return NULL;
}

/* Since 2024 the default domain is written ":name". Before, a colon may as well be the name's own.
 */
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

static gtl_error *read_host_trace(struct reader *reader, enum row_outcome *outcome)
{
    const struct sheet *sheet = &reader->sheet;
    struct profile *profile = reader->profile;
    struct gpu_op row;
    int64_t pid;
    int64_t tid;
    TRY(read_trace_row(sheet, &reader->trace, dialect, profile, &row, outcome));
    if (*outcome != ROW_READ)
        return NULL;
    TRY(read_count(sheet, sheet_column(sheet, "pid"), &pid));
    TRY(read_count(sheet, sheet_column(sheet, "tid"), &tid));
    uint32_t thread = profile_thread(profile, profile_process(profile, pid, pid), tid, tid);
    CHECK_ALLOC(thread != NO_INDEX);
    if (reader->report == API_TRACE) {
        string_id name = profile_add_call_name(profile, profile_slice(profile, row.name));
        CHECK_ALLOC(vec_push(&profile->calls,
                             (struct api_call){row.start, row.end, row.correlation, name, thread}));
        return NULL;
    }
    struct range range = {row.start, row.end, row.name, .thread = thread};
    split_domain(profile, &range.name, &range.domain);
    CHECK_ALLOC(vec_push(&profile->ranges, range));
    return NULL;
}

static enum work work_of(struct reader *reader, string_id name)
{
    if (reader->report == API_SUM ||
        slice_is(sheet_cell(&reader->sheet, sheet_column(&reader->sheet, "category")), "CUDA_API"))
        return CALLS;
    if (reader->report == RANGE_SUM)
        return RANGES;
    return op_named(reader->profile, name).kind == OP_KERNEL ? KERNELS : COPIES;
}

static gtl_error *read_sum(struct reader *reader, enum row_outcome *outcome)
{
    struct profile *profile = reader->profile;
    struct stated stated = {.report = reader->report};
    struct summary_row *total = &stated.total;
    TRY(read_total_row(&reader->sheet, &reader->totals, dialect, profile, total, outcome));
    if (*outcome != ROW_READ)
        return NULL;
    add_share(&reader->shares, &reader->sheet, reader->totals.percent, total->percent);
    /* Kernels and copies each have their own 100% here, and the mean has only one decimal. */
    total->percent = total->mean = NAN;
    stated.work = work_of(reader, total->name);
    struct slice name = profile_slice(profile, total->name);
    if (stated.work == RANGES)
        split_domain(profile, &total->name, &total->domain);
    if (stated.work == CALLS)
        total->name = profile_add_call_name(profile, name);
    /* The report on calls to the operating system has the same header. */
    if (stated.work == CALLS && !slice_starts_with(name, "cu"))
        notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, 1, "%.60s is not a CUDA call", name.start);
    else
        CHECK_ALLOC(vec_push(&reader->stated, stated));
    return NULL;
}

static gtl_error *read_sizes(struct reader *reader, enum row_outcome *outcome)
{
    const struct sheet *sheet = &reader->sheet;
    size_t column = sheet_column(sheet, "total");
    struct summary_row size = {
        .name =
            profile_add_text(reader->profile, sheet_cell(sheet, sheet_column(sheet, "operation")))};
    TRY(read_size(sheet, column, dialect.kilo, &size.time));
    *outcome = size.time == UNKNOWN ? NOT_A_ROW : ROW_READ;
    /* The oldest releases state no unit here. */
    CHECK_ALLOC(size.time == UNKNOWN || !sheet->headings.items[column].unit.length ||
                vec_push(&reader->sizes, size));
    return NULL;
}

/* Of a report that we do not read. A row of units has no long words. */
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

static void take_other_line(struct reader *reader)
{
    struct sheet *sheet = &reader->sheet;
    enum report report = (enum report)sheet_try_header(sheet, SEPARATORS, recognise);
    if (!report && !looks_like_header(sheet))
        return;
    finish_share_check(&reader->shares, &reader->profile->notes);
    if (!reader->source_of[report])
        reader->source_of[report] = reader->path;
    reader->report = reader->source_of[report] == reader->path ? report : NO_REPORT;
    if (report > RANGE_TRACE)
        reader->totals = find_total_columns(sheet);
    else if (report)
        reader->trace = find_trace_columns(sheet);
    if ((report == GPU_TRACE || report == COPY_SIZES) &&
        !reader->profile->notes.counts[NOTE_ROUNDED])
        notes_add(&reader->profile->notes, NOTE_ROUNDED, 1,
                  "nsys stats gives sizes to the nearest 1000 bytes");
}

static gtl_error *take_line(struct reader *reader)
{
    enum row_outcome outcome = NOT_A_ROW;
    if (reader->report == GPU_TRACE)
        TRY(read_gpu_trace(reader, &outcome));
    else if (reader->report == API_TRACE || reader->report == RANGE_TRACE)
        TRY(read_host_trace(reader, &outcome));
    else if (reader->report == COPY_SIZES)
        TRY(read_sizes(reader, &outcome));
    else if (reader->report)
        TRY(read_sum(reader, &outcome));
    if (outcome == ROW_DAMAGED)
        note_damaged_row(&reader->sheet, &reader->profile->notes);
    if (outcome == NOT_A_ROW)
        take_other_line(reader);
    return NULL;
}

static gtl_error *read_file(struct reader *reader, const char *path,
                            const struct read_request *request)
{
    reader->sheet = (struct sheet){0};
    reader->report = NO_REPORT;
    reader->path = path;
    gtl_error *error = lines_open(&reader->sheet.lines, path, request);
    while (!error && sheet_next(&reader->sheet))
        error = take_line(reader);
    finish_share_check(&reader->shares, &reader->profile->notes);
    if (!error && source_was_cut(reader->sheet.lines.source))
        reader->profile->notes.counts[NOTE_CUT] = 1;
    return sheet_close(&reader->sheet, error);
}

static gtl_error *add_stated(struct reader *reader, const struct stated *stated)
{
    struct profile *profile = reader->profile;
    if (stated->work == CALLS || stated->work == RANGES) {
        CHECK_ALLOC(stated->work == CALLS ? vec_push(&profile->call_summaries, stated->total)
                                          : vec_push(&profile->range_summaries, stated->total));
        return NULL;
    }
    struct gpu_op op = op_named(profile, stated->total.name);
    op.device = profile_device(profile, UNKNOWN);
    for (size_t i = 0; stated->work == COPIES && i < reader->sizes.count; i++)
        if (reader->sizes.items[i].name == op.name)
            op.bytes = reader->sizes.items[i].time;
    return profile_add_op_summary(profile, op, stated->total);
}

static gtl_error *keep_fullest(struct reader *reader)
{
    struct profile *profile = reader->profile;
    enum report fullest[WORK_COUNT] = {REPORT_COUNT, REPORT_COUNT, REPORT_COUNT, REPORT_COUNT};
    for (const struct stated *stated = reader->stated.items;
         stated < reader->stated.items + reader->stated.count; stated++)
        if (stated->report < fullest[stated->work])
            fullest[stated->work] = stated->report;
    for (const struct stated *stated = reader->stated.items;
         stated < reader->stated.items + reader->stated.count; stated++)
        if (stated->report == fullest[stated->work])
            TRY(add_stated(reader, stated));
    profile_prefer_timeline(profile);
    /* The GPU trace names no process. */
    for (size_t i = 0; i < profile->ops.count; i++)
        profile->ops.items[i].process = NO_INDEX;
    TRY(give_ops_a_process(profile));
    return name_nvtx_operators(profile);
}

static gtl_error *read_stats(const struct read_request *request, struct profile *profile)
{
    struct reader reader = {.profile = profile};
    profile->has_own_zero = true;
    gtl_error *error = read_file(&reader, request->path, request);
    for (const struct input_file *file = request->companions; file && !error;
         file = file->next_companion)
        error = error_at(file->name, read_file(&reader, file->path, NULL));
    if (!error)
        error = keep_fullest(&reader);
    vec_free(&reader.stated);
    vec_free(&reader.sizes);
    return error;
}

static bool is_stats(const struct probe *probe)
{
    return has_header(probe->text, "total|duration", SEPARATORS, recognise);
}

const struct format nsys_stats_format = {"nsys_stats",         is_stats,
                                         .read = read_stats,   .title = "Nsight Systems",
                                         .extensions = ".csv", .group = pair_stats};
