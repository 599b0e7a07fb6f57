/* This file defines the command `summary`, and makes its tables. */
#include "commands/summary/summary.h"

#include "commands/summary/rule_hint.h"
#include "measure/busy.h"
#include "model/faults/faults.h"
#include "query/columns/columns.h"

#define TOP_ROWS 10 /* of kernels, and of ranges */

enum { GPUS, CATEGORIES, KERNELS, RANGES }; /* tallies */
enum { FINDINGS, DEVICES, STEPS };          /* subqueries */

/* A category with its class, a kernel with its category, or a range with its domain. */
struct share {
    int64_t name, kind, count, total;
};

static const struct share share_shape = {FOLD_TEXT_KEY, FOLD_SAME_TEXT, FOLD_SUM, FOLD_SUM};

struct row {
    int64_t file, rank, device, device_name;
    int64_t gpu_ops, span, busy, idle, compute, comm, copy, overlap, unselected;
    int64_t process; /* one that uses the GPU; it has no column */
};

static const struct column columns[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),
    ID_COLUMN("rank", SHOW_ALWAYS),
    ID_COLUMN("device", SHOW_ALWAYS),
    TEXT_COLUMN("device_name", SHOW_IF_WIDE),
    COUNT_COLUMN("gpu_ops", SHOW_IF_ROOM),
    NS_COLUMN("span_ns", SHOW_ALWAYS),
    NS_COLUMN("busy_ns", SHOW_ALWAYS),
    NS_COLUMN("idle_ns", SHOW_ALWAYS),
    NS_COLUMN("compute_ns", SHOW_IF_ROOM),
    NS_COLUMN("comm_ns", SHOW_IF_ROOM),
    NS_COLUMN("copy_ns", SHOW_IF_ROOM),
    NS_COLUMN("overlap_ns", SHOW_IF_ROOM),
    NS_COLUMN("unselected_ns", SHOW_ON_REQUEST),
};

static gtl_error *reduce_shares(struct view *view, struct tally *tallies)
{
    struct share *of_label = arena_array(&view->arena, struct share, view->labels.distinct.count);
    CHECK_ALLOC(of_label);
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        if (!op_is_selected(view, i) || (view->profile->op_summaries.count &&
                                         view->profile->op_summaries.items[i].time == UNKNOWN))
            continue;
        of_label[view->labels.of_op[i]].count += op_count(view->profile, i);
        of_label[view->labels.of_op[i]].total += op_time(view->profile, i);
    }
    for (size_t i = 0; i < view->labels.distinct.count; i++) {
        const struct label *label = &view->labels.distinct.items[i];
        struct share category = {label->category, label->class_name, of_label[i].count,
                                 of_label[i].total};
        struct share kernel = {label->short_name, label->category, category.count, category.total};
        CHECK_ALLOC(!category.count || (tally_fold(&tallies[CATEGORIES], &category) &&
                                        tally_fold(&tallies[KERNELS], &kernel)));
    }
    return NULL;
}

/* A subquery of `ranges` would be too slow for an overview when there are a million names. */
static gtl_error *reduce_ranges(struct view *view, struct tally *ranges)
{
    const struct profile *profile = view->profile;
    const struct range **outer =
        arena_array(&view->arena, const struct range *, pool_id_limit(&profile->strings));
    CHECK_ALLOC(outer);
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range_role(&view->roles, range) != ROLE_USER_RANGE || !range_is_selected(view, i))
            continue;
        string_id name = range_name(&view->roles, range);
        struct share *share = tally_find(ranges, (int64_t[]){name, range->domain});
        CHECK_ALLOC(share);
        share->count++;
        if (!is_nested_in(profile, range, outer[name]) || range->domain != outer[name]->domain) {
            share->total += range->end - range->start;
            outer[name] = range;
        }
    }
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct device_time *times;
    TRY(measure_devices(view, &times));
    for (size_t i = 0; i < view->profile->devices.count; i++) {
        const struct device *device = &view->profile->devices.items[i];
        const struct device_time *time = &times[i];
        struct row row = {
            .file = view->file,
            .rank = time->rank,
            .device = device->number,
            .device_name = view->gpus[i].name,
            .gpu_ops = time->ops,
            .span = time->last - time->first,
            .busy = time->selected.total,
            .idle = idle_time(time),
            .compute = time->of_class[CLASS_COMPUTE].total,
            .comm = time->of_class[CLASS_COMM].total,
            .copy = time->of_class[CLASS_COPY].total,
            .overlap = overlap_time(time),
            .unselected = time->any.total - time->selected.total,
            .process = time->process,
        };
        /* Summary rows have no start times, so span, busy time and the rest are unknown. */
        for (int64_t *amount = &row.span;
             view->profile->op_summaries.count && amount <= &row.unselected; amount++)
            *amount = UNKNOWN;
        CHECK_ALLOC(!time->ops || tally_find(&tallies[GPUS], &row));
    }
    if ((is_recorded(&view->profile->host) || !view->profile->ops.count) &&
        !query_option(query, FOR_PAGE))
        TRY(reduce_ranges(view, &tallies[RANGES]));
    return reduce_shares(view, tallies);
}

/* Returns the smallest total among the top rows, so that smaller rows need not be made. */
static int64_t lowest_top_total(const struct tally *shares)
{
    int64_t top[TOP_ROWS] = {0}; /* in rising order */
    for (size_t i = 0; i < shares->count; i++) {
        int64_t total = ((const struct share *)tally_row(shares, i))->total;
        for (size_t k = 0; k < TOP_ROWS && total > top[k]; k++) {
            if (k)
                top[k - 1] = top[k];
            top[k] = total;
        }
    }
    return top[0];
}

static gtl_error *add_shares(gtl_table *table, const struct query_results *results,
                             const struct tally *shares, bool keeps_all)
{
    int64_t grand_total = tally_sum(shares, offsetof(struct share, total) / sizeof(int64_t));
    int64_t lowest = keeps_all ? 0 : lowest_top_total(shares);
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = tally_row(shares, i);
        table->omitted += share->total < lowest;
        if (share->total < lowest)
            continue;
        add_tally_cells(table, results, share, shares->shape->width);
        table_add_real(table, percent_of(share->total, grand_total));
        table_add_real(table, (double)share->total / (double)share->count);
        TRY(table_end_row(table));
    }
    TRY(table_sort_fully(table, "total_ns"));
    table_keep_first(table, keeps_all ? SIZE_MAX : TOP_ROWS);
    return NULL;
}

/* The job's shares are of all spans together. Its number of GPUs is that of the largest window. */
static gtl_error *add_job(gtl_query *query, const struct runs *runs, const struct tally *gpus)
{
    gtl_table *job = &query->tables.items[SUMMARY_JOB];
    int64_t *gpus_of_window = arena_array(&query->arena, int64_t, runs->window_count);
    CHECK_ALLOC(gpus_of_window);
    int64_t most_gpus = 0;
    int64_t longest = UNKNOWN;
    double span = 0, busy = 0, idle = 0, comm = 0;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct row *gpu = tally_row(gpus, i);
        most_gpus =
            max_i64(most_gpus, ++gpus_of_window[window_index(runs, gpu->file, gpu->process)]);
        if (gpu->span == UNKNOWN)
            continue;
        longest = max_i64(longest, gpu->span);
        span += (double)gpu->span;
        busy += (double)gpu->busy;
        idle += (double)gpu->idle;
        comm += (double)gpu->comm;
    }
    table_add_integer(job, most_gpus);
    table_add_integer(job, longest);
    table_add_real(job, 100 * busy / span);
    table_add_real(job, 100 * idle / span);
    table_add_real(job, 100 * comm / span);
    table_add_real(job,
                   table_cell(subquery_table(query, DEVICES, DEVICES_JOB), 0, "energy_j").real);
    table_add_integer(job, (int64_t)runs->run_count);
    table_add_integer(job, (int64_t)runs->window_count);
    return table_end_row(job);
}

/* Takes the rows of `memory` that come from allocator snapshots. */
static gtl_error *add_snapshots(gtl_table *snapshots, const gtl_table *memory)
{
    for (size_t row = 0; row < gtl_table_row_count(memory); row++) {
        if (table_cell(memory, row, "reserved_bytes").integer == UNKNOWN)
            continue;
        table_copy_cells(snapshots, 0, memory, row);
        TRY(table_end_row(snapshots));
    }
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    gtl_table *tables = query->tables.items;
    const struct tally *tallies = results->tallies;
    for (size_t i = 0; i < tallies[GPUS].count; i++) {
        const struct row *row = tally_row(&tallies[GPUS], i);
        add_tally_cells(&tables[SUMMARY_GPUS], results, row, COUNT_OF(columns));
        table_add_real(&tables[SUMMARY_GPUS], percent_of(row->busy, row->span));
        add_window_cells(&tables[SUMMARY_GPUS], results->runs,
                         window_index(results->runs, row->file, row->process));
        TRY(table_end_row(&tables[SUMMARY_GPUS]));
    }
    TRY(add_shares(&tables[SUMMARY_CATEGORIES], results, &tallies[CATEGORIES], true));
    TRY(add_shares(&tables[SUMMARY_KERNELS], results, &tallies[KERNELS], false));
    TRY(add_shares(&tables[SUMMARY_RANGES], results, &tallies[RANGES], false));
    TRY(find_rule_hint(&tables[SUMMARY_RULE_HINT], results, &tallies[KERNELS],
                       &tables[SUMMARY_CATEGORIES]));
    TRY(table_copy_rows(&tables[SUMMARY_FINDINGS], subquery_table(query, FINDINGS, FINDINGS_ROWS)));
    TRY(table_copy_rows(&tables[SUMMARY_DEVICES], subquery_table(query, DEVICES, DEVICES_GPUS)));
    TRY(table_copy_rows(&tables[SUMMARY_STEPS], subquery_table(query, STEPS, 0)));
    TRY(table_copy_rows(&tables[SUMMARY_CHECKED],
                        subquery_table(query, FINDINGS, FINDINGS_CHECKED)));
    TRY(table_copy_rows(&tables[SUMMARY_LARGEST],
                        subquery_table(query, FINDINGS, FINDINGS_LARGEST)));
    TRY(add_job(query, results->runs, &tallies[GPUS]));
    TRY(add_snapshots(&tables[SUMMARY_SNAPSHOTS],
                      subquery_table(query->subqueries.items[FINDINGS], MEMORY_OF_FINDINGS, 0)));
    return table_sort_fully(&tables[SUMMARY_GPUS], NULL);
}

static void add_tables_of_findings(gtl_query *query)
{
    static const struct column snapshot_columns[] = {
        TEXT_COLUMN("file", SHOW_IF_VARIED),
        ID_COLUMN("device", SHOW_ALWAYS),
        BYTES_COLUMN("peak_bytes", SHOW_ALWAYS),
        BYTES_COLUMN("peak_reserved_bytes", SHOW_IF_ROOM),
        BYTES_COLUMN("allocated_bytes", SHOW_ALWAYS),
        BYTES_COLUMN("reserved_bytes", SHOW_ALWAYS),
        BYTES_COLUMN("largest_free_bytes", SHOW_IF_ROOM)};
    for (size_t i = FINDINGS_CHECKED; i <= FINDINGS_LARGEST; i++) {
        const gtl_table *table = subquery_table(query, FINDINGS, i);
        query_add_table(query, table->name, table->columns.items, table->columns.count);
    }
    query_add_table(query, "snapshots", snapshot_columns, COUNT_OF(snapshot_columns));
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column category_columns[] = {
        TEXT_COLUMN("category", SHOW_ALWAYS),   TEXT_COLUMN("class", SHOW_ON_REQUEST),
        COUNT_COLUMN("count", SHOW_ALWAYS),     NS_COLUMN("total_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("percent", SHOW_ALWAYS), REAL_NS_COLUMN("mean_ns", SHOW_ON_REQUEST)};
    static const struct column kernel_columns[] = {
        TEXT_COLUMN("short_name", SHOW_ALWAYS), TEXT_COLUMN("category", SHOW_IF_WIDE),
        COUNT_COLUMN("count", SHOW_ALWAYS),     NS_COLUMN("total_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("percent", SHOW_ALWAYS), REAL_NS_COLUMN("mean_ns", SHOW_IF_ROOM)};
    static const struct column job_columns[] = {
        COUNT_COLUMN("gpus", SHOW_ALWAYS),
        NS_COLUMN("span_ns", SHOW_ALWAYS),
        PERCENT_COLUMN("busy_pct", SHOW_ALWAYS),
        PERCENT_COLUMN("idle_pct", SHOW_ALWAYS),
        PERCENT_COLUMN("comm_pct", SHOW_ALWAYS),
        COLUMN("energy_j", GTL_REAL, GTL_UNIT_JOULES, SHOW_ALWAYS),
        COUNT_COLUMN("runs", SHOW_ALWAYS),
        COUNT_COLUMN("windows", SHOW_ALWAYS)};
    static const struct column range_columns[] = {TEXT_COLUMN("name", SHOW_ALWAYS),
                                                  TEXT_COLUMN("domain", SHOW_IF_VARIED)};
    static const struct share range_shape = {FOLD_TEXT_KEY, FOLD_TEXT_KEY, FOLD_SUM, FOLD_SUM};
    static const struct row row_shape = {.file = FOLD_TEXT_KEY, .device_name = FOLD_TEXT_KEY};
    query->needs = PART_OPS | PART_RANGES | NEED_RUNS;
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    /* With --sort, --top or --show, the user wants the plain table instead of the screen. */
    if (!query_option(query, "sort") && !query_option(query, "top") &&
        !query_option(query, "show")) {
        query->render_text = render_summary;
        query->text_rows = SIZE_MAX;
    }
    query_add_table(query, "rows", columns, COUNT_OF(columns));
    query_add_tally(query, SHAPE_OF(TALLY_LIST, row_shape));
    table_add_column(query_rows(query), (struct column)PERCENT_COLUMN("busy_pct", SHOW_IF_ROOM));
    add_window_columns(query_rows(query));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, share_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, share_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, range_shape));
    TRY(query_add_subquery(query, &findings_analysis, NULL, "per"));
    TRY(query_add_subquery(query, &devices_analysis,
                           query_option(query, FOR_PAGE) ? NULL : LOGS_ONLY, ""));
    query_add_table(query, "categories", category_columns, COUNT_OF(category_columns));
    query_add_table(query, "kernels", kernel_columns, COUNT_OF(kernel_columns));
    const gtl_table *findings = subquery_table(query, FINDINGS, FINDINGS_ROWS);
    const gtl_table *devices = subquery_table(query, DEVICES, DEVICES_GPUS);
    query_add_table(query, "findings", findings->columns.items, findings->columns.count);
    query_add_table(query, "devices", devices->columns.items, devices->columns.count);
    query_add_table(query, "job", job_columns, COUNT_OF(job_columns));
    /* After their names, ranges have the same columns as kernels. */
    table_add_columns(query_add_table(query, "ranges", range_columns, COUNT_OF(range_columns)),
                      kernel_columns + COUNT_OF(range_columns),
                      COUNT_OF(kernel_columns) - COUNT_OF(range_columns));
    add_rule_hint_table(query);
    TRY(query_add_subquery(query, &steps_analysis, IF_ANY, "per"));
    const gtl_table *steps = subquery_table(query, STEPS, 0);
    query_add_table(query, "steps", steps->columns.items, steps->columns.count);
    add_tables_of_findings(query);
    return NULL;
}

const struct analysis summary_analysis = {
    {"summary", "where each GPU's time went, on one screen (the default)",
     "One row for each file and GPU: its span from first operation to last, and how much of that "
     "was compute, communication, copies and idle. Text, JSON and Markdown add step time, time by "
     "category, the top kernels and the findings.",
     "gputally trace.json.gz\n"
     "gputally summary run.nsys-rep --from 2s\n"
     "gputally summary traces/ -o ranks.csv\n"},
    (const gtl_option[]){PER_OPTION, {0}},
    ALL_SELECTORS,
    .prepare = prepare,
};
