/* The command `metrics` lists the hardware counters that were collected for each kernel. */
#include "commands/commands.h"
#include "query/fields.h"

static const struct column columns[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),
    ID_COLUMN("device", SHOW_IF_VARIED),
    TEXT_COLUMN("name", SHOW_ON_REQUEST),
    TEXT_COLUMN("short_name", SHOW_ALWAYS),
    TEXT_COLUMN("metric", SHOW_ALWAYS),
    COUNT_COLUMN("count", SHOW_IF_WIDE),
    COLUMN("mean", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS),
    COLUMN("min", GTL_REAL, GTL_UNIT_NONE, SHOW_IF_WIDE),
    COLUMN("max", GTL_REAL, GTL_UNIT_NONE, SHOW_IF_WIDE),
    TEXT_COLUMN("unit", SHOW_ALWAYS),
    TEXT_COLUMN("description", SHOW_ON_REQUEST),
    TEXT_COLUMN("grid", SHOW_IF_VARIED),
    TEXT_COLUMN("block", SHOW_IF_VARIED),
};

static gtl_error *list_kernel(gtl_table *table, struct view *view, size_t index)
{
    const struct profile *profile = view->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    string_id grid = dimensions_text(view, op_config(profile, op)->grid);
    string_id block = dimensions_text(view, op_config(profile, op)->block);
    for (const struct kernel_metric *metric = NULL;
         (metric = next_kernel_metric(profile, op, metric));) {
        table_add_text(table, profile_string(profile, view->file));
        table_add_integer(table, device_number(profile, op->device));
        table_add_text(table, profile_string(profile, op_label(view, index)->name));
        table_add_text(table, profile_string(profile, op_label(view, index)->short_name));
        table_add_text(table, profile_string(profile, metric->name));
        table_add_integer(table, metric->count);
        table_add_real(table, metric->mean);
        table_add_real(table, metric->min);
        table_add_real(table, metric->max);
        table_add_text(table, profile_string(profile, metric->unit));
        table_add_text(table, profile_string(profile, metric->description));
        table_add_text(table, profile_string(profile, grid));
        table_add_text(table, profile_string(profile, block));
        TRY(table_end_row(table));
    }
    return NULL;
}

static gtl_error *list(gtl_query *query, struct view *view)
{
    const struct profile *profile = view->profile;
    notes_count(&view->profile->notes, NOTE_NO_KERNEL_METRICS, !profile->kernel_metrics.count);
    /* The launches of one kernel and configuration share a list. */
    bool *is_listed = arena_array(&view->arena, bool, profile->kernel_metrics.count);
    CHECK_ALLOC(is_listed);
    for (size_t op = 0; op < profile->ops.count; op++) {
        int64_t first =
            get_attribute(profile, profile->ops.items[op].attributes, ATTRIBUTE_FIRST_METRIC);
        if (first == UNKNOWN || is_listed[first] || !op_is_selected(view, op))
            continue;
        is_listed[first] = true;
        TRY(list_kernel(query_rows(query), view, op));
    }
    return NULL;
}

static gtl_error *prepare(gtl_query *query)
{
    query->subject = SUBJECT_KERNELS;
    query->takes_summaries = true;
    query->needs = PART_OPS | PART_ALL_METRICS;
    query->list = list;
    query_add_table(query, "rows", columns, COUNT_OF(columns));
    return NULL;
}

const struct analysis metrics_analysis = {
    {"metrics", "each kernel's counters, from Nsight Compute, rocprof or nvprof",
     "One row for each kernel, launch configuration and metric. `gputally kernels --metric NAME` "
     "puts chosen ones side by side.",
     "gputally metrics kernels.ncu-rep\n"
     "gputally metrics nvprof_metrics.csv --match '*gemm*'\n"},
    NULL,
    SELECTOR(DEVICE) | SELECTOR(MATCH) | SELECTOR(EXCLUDE) | SELECTOR(CATEGORY) |
        SELECTOR(EXCLUDE_CATEGORY),
    .prepare = prepare,
};
