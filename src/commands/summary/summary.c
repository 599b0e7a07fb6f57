/* summary: each GPU's time by class, with the largest categories and kernels. */
#include "measure/device_time.h"
#include "query/analysis.h"

#define TOP_KERNELS 10

/* Tables, and the tallies of the first three. */
enum { GPUS, CATEGORIES, KERNELS, FINDINGS, DEVICES };

/* A category with its class, or a kernel with its category. */
struct share {
    int64_t name, kind, count, total;
};

static const struct share share_shape = {FOLD_TEXT_KEY, FOLD_SAME_TEXT, FOLD_SUM, FOLD_SUM};

struct row {
    int64_t file, rank, device, device_name;
    int64_t gpu_ops, span, busy, idle, compute, comm, copy, overlap, unselected;
};

static const struct row shape = {.file = FOLD_TEXT_KEY, .device_name = FOLD_TEXT_KEY};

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
    PERCENT_COLUMN("busy_pct", SHOW_IF_ROOM),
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

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct device_time *times;
    (void)query;
    TRY(measure_devices(view, &times));
    for (size_t i = 0; i < view->profile->devices.count; i++) {
        const struct device *device = &view->profile->devices.items[i];
        const struct device_time *time = &times[i];
        struct row row = {
            .file = view->file,
            .rank = time->rank,
            .device = device->number,
            .device_name = device->name,
            .gpu_ops = time->ops,
            .span = time->last - time->first,
            .busy = time->selected.total,
            .idle = idle_time(time),
            .compute = time->of_class[CLASS_COMPUTE].total,
            .comm = time->of_class[CLASS_COMM].total,
            .copy = time->of_class[CLASS_COPY].total,
            .overlap = overlap_time(time),
            .unselected = time->any.total - time->selected.total,
        };
        /* Unions need a timeline. */
        for (int64_t *amount = &row.span;
             view->profile->op_summaries.count && amount <= &row.unselected; amount++)
            *amount = UNKNOWN;
        CHECK_ALLOC(!time->ops || tally_find(&tallies[GPUS], &row));
    }
    return reduce_shares(view, tallies);
}

static gtl_error *add_row(gtl_table *table, const struct query_results *results,
                          const struct row *row)
{
    add_tally_cells(table, results, row, sizeof *row / sizeof(int64_t));
    table_add_real(table, percent_of(row->busy, row->span));
    return table_end_row(table);
}

static gtl_error *add_shares(gtl_table *table, const struct query_results *results,
                             const struct tally *shares)
{
    int64_t grand_total = tally_sum(shares, offsetof(struct share, total) / sizeof(int64_t));
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = tally_row(shares, i);
        add_tally_cells(table, results, share, shares->shape->width);
        table_add_real(table, percent_of(share->total, grand_total));
        table_add_real(table, (double)share->total / (double)share->count);
        TRY(table_end_row(table));
    }
    return table_sort_fully(table, "total_ns");
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    for (size_t i = 0; i < results->tallies[GPUS].count; i++)
        TRY(add_row(&query->tables[GPUS], results, tally_row(&results->tallies[GPUS], i)));
    TRY(add_shares(&query->tables[CATEGORIES], results, &results->tallies[CATEGORIES]));
    TRY(add_shares(&query->tables[KERNELS], results, &results->tallies[KERNELS]));
    table_keep_first(&query->tables[KERNELS], TOP_KERNELS);
    TRY(table_copy_rows(&query->tables[FINDINGS], source_table(query, 0)));
    TRY(table_copy_rows(&query->tables[DEVICES], source_table(query, 1)));
    return table_sort_fully(&query->tables[GPUS], NULL);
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
    query->needs = PART_OPS;
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    query_add_tally(query, SHAPE_OF(TALLY_LIST, shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, share_shape));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, share_shape));
    query_add_table(query, "rows", columns, COUNT_OF(columns))->layout = LAYOUT_SUMMARY;
    query_add_table(query, "categories", category_columns, COUNT_OF(category_columns));
    query_add_table(query, "kernels", kernel_columns, COUNT_OF(kernel_columns));
    add_findings_table(query, "findings");
    add_devices_table(query, "devices");
    TRY(query_add_source(query, &findings_analysis));
    return query_add_source(query, &devices_analysis);
}

const struct analysis summary_analysis = {
    {"summary", "where each GPU's time went, on one screen (the default)",
     "One row for each file and GPU: its span from first operation to last, and how much of that "
     "was compute, communication, copies and idle. Text, JSON and Markdown add time by category, "
     "the top kernels and the findings.",
     "gputally trace.json.gz\n"
     "gputally summary run.nsys-rep --from 2s\n"
     "gputally summary traces/ -o ranks.csv\n"},
    NULL,
    ALL_SELECTORS,
    prepare,
};
