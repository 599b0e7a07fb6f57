/* The command `metrics` lists the hardware counters that were collected for each kernel. */
#include "commands/commands.h"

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
};

static gtl_error *list(gtl_query *query, struct view *view)
{
    const struct profile *profile = view->profile;
    gtl_table *table = query_rows(query);
    notes_count(&view->profile->notes, NOTE_NO_KERNEL_METRICS, !profile->kernel_metrics.count);
    for (size_t op = 0; op < profile->ops.count; op++)
        for (const struct kernel_metric *metric = NULL;
             op_is_selected(view, op) &&
             (metric = next_kernel_metric(profile, &profile->ops.items[op], metric));) {
            table_add_text(table, profile_string(profile, view->file));
            table_add_integer(table, device_number(profile, profile->ops.items[op].device));
            table_add_text(table, profile_string(profile, op_label(view, op)->name));
            table_add_text(table, profile_string(profile, op_label(view, op)->short_name));
            table_add_text(table, profile_string(profile, metric->name));
            table_add_integer(table, metric->count);
            table_add_real(table, metric->mean);
            table_add_real(table, metric->min);
            table_add_real(table, metric->max);
            table_add_text(table, profile_string(profile, metric->unit));
            table_add_text(table, profile_string(profile, metric->description));
            TRY(table_end_row(table));
        }
    return NULL;
}

static gtl_error *prepare(gtl_query *query)
{
    query->subject = SUBJECT_KERNELS;
    query->takes_summaries = true;
    query->needs = PART_OPS;
    query->list = list;
    query_add_table(query, "rows", columns, COUNT_OF(columns));
    return NULL;
}

const struct analysis metrics_analysis = {
    {"metrics", "the counters that nvprof --metrics or --events collected for each kernel",
     "One row for each kernel and metric. `gputally kernels --metric NAME` puts chosen ones side "
     "by side.",
     "gputally metrics nvprof_metrics.csv --match '*gemm*'\n"},
    NULL,
    SELECTOR(DEVICE) | SELECTOR(MATCH) | SELECTOR(EXCLUDE) | SELECTOR(CATEGORY) |
        SELECTOR(EXCLUDE_CATEGORY),
    .prepare = prepare,
};
