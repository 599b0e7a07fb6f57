/* This file reads nvprof's tables of system signals, and of metrics and events for each kernel. */
#include "base/number.h"
#include "read/nvprof/nvprof.h"

#define MOST_SIGNALS 4096

static uint32_t device_of_row(struct output *output)
{
    size_t column = sheet_column(&output->tables.sheet, "device");
    if (column == NO_INDEX && output->device != NO_INDEX)
        return output->device;
    return device_named(output->tables.profile, sheet_cell(&output->tables.sheet, column));
}

static void name_signal(struct profile *profile, struct slice label, struct metric_summary *signal)
{
    static const struct {
        const char *label;
        const char *metric;
        double scale;
    } known[] = {
        {"SM Clock (MHz)", METRIC_SM_CLOCK, 1},
        {"Memory Clock (MHz)", METRIC_MEMORY_CLOCK, 1},
        {"Temperature (C)", METRIC_TEMPERATURE, 1},
        {"Power (mW)", METRIC_POWER, 0.001},
        {"Fan (%)", METRIC_FAN, 1},
    };
    signal->label = profile_add_text(profile, label);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!slice_is_any_case(label, known[i].label))
            continue;
        signal->metric = pool_add_string(&profile->strings, known[i].metric);
        signal->scale = known[i].scale;
        return;
    }
    struct text name = {0};
    add_plain_metric_name(&name, label);
    signal->metric = pool_add(&profile->strings, text_slice(&name));
    signal->scale = 1;
    text_free(&name);
}

/* A file with several runs repeats the signals, so those of one device and label are combined. */
static gtl_error *add_signal(struct profile *profile, struct metric_summary signal)
{
    for (size_t i = 0; i < profile->metric_summaries.count; i++) {
        struct metric_summary *known = &profile->metric_summaries.items[i];
        if (known->device != signal.device || known->label != signal.label)
            continue;
        known->count =
            min_i64(known->count, TIME_LIMIT / 2) + min_i64(signal.count, TIME_LIMIT / 2);
        known->mean +=
            (signal.mean - known->mean) * (double)signal.count / (double)max_i64(known->count, 1);
        known->min = fmin(known->min, signal.min);
        known->max = fmax(known->max, signal.max);
        return NULL;
    }
    if (profile->metric_summaries.count == MOST_SIGNALS)
        return error_failed("it has more than the limit of %d system signals", MOST_SIGNALS);
    CHECK_ALLOC(vec_push(&profile->metric_summaries, signal));
    return NULL;
}

/* nvprof lists every GPU's signals in one order, clocks first. Some GPUs lack the later ones. */
void note_missing_signals(struct profile *profile)
{
    const struct metric_summary *signals = profile->metric_summaries.items;
    size_t count = profile->metric_summaries.count;
    if (!count)
        return;
    const struct metric_summary *last = &signals[count - 1];
    const struct device *devices = profile->devices.items;
    bool has_power = false;
    bool is_cut = slice_find(profile_slice(profile, last->label), "Clock");
    for (size_t i = 0; i < count; i++) {
        has_power |= signals[i].device == last->device &&
                     slice_is(profile_slice(profile, signals[i].metric), METRIC_POWER);
        /* Another GPU of the same model has a further signal after the one that ends the file. */
        is_cut |= i + 1 < count && signals[i].label == last->label &&
                  signals[i + 1].device == signals[i].device && devices[last->device].name &&
                  devices[signals[i].device].name == devices[last->device].name;
    }
    if (is_cut && !profile->notes.counts[NOTE_CUT])
        notes_add(&profile->notes, NOTE_CUT, 1, "the system signals of its last GPU stop short");
    else if (!has_power)
        notes_add(&profile->notes, NOTE_MISSING_VALUES, 1, "the system signals end without power");
}

static void count_metric_row(struct metric_rows *rows, const struct pending_metric *row)
{
    if (row->device != rows->device || !rows->count)
        *rows = (struct metric_rows){.kernel = row->kernel, .device = row->device};
    else if (row->kernel != rows->kernel)
        *rows =
            (struct metric_rows){row->kernel, row->device, 0,
                                 rows->fewest ? min_size(rows->fewest, rows->count) : rows->count};
    rows->count++;
}

void note_missing_metrics(struct output *output)
{
    struct notes *notes = &output->tables.profile->notes;
    struct metric_rows rows = output->metric_rows;
    if (rows.count < rows.fewest && !notes->counts[NOTE_CUT] && !notes->counts[NOTE_DAMAGED_EVENT])
        notes_add(notes, NOTE_CUT, 1, "its last kernel has %zu of %zu metrics", rows.count,
                  rows.fewest);
}

gtl_error *read_signal_row(struct output *output)
{
    const struct sheet *sheet = &output->tables.sheet;
    /* The column of the signal's name has no heading, so aligned text has one heading too few. */
    bool is_text = sheet->separator == BY_GAPS;
    size_t count = sheet_column(sheet, "count") + is_text;
    struct slice label = sheet_cell(sheet, is_text ? 0 : count - 2);
    struct metric_summary signal = {0};
    if (!slice_ends_with(label, ")") || starts_as_number(label) ||
        (sheet->cells.count < 2 && !sheet->lines.may_be_cut))
        return NULL;
    TRY(read_count(sheet, count, &signal.count));
    TRY(read_real(sheet, count + 1, &signal.mean));
    TRY(read_real(sheet, count + 2, &signal.min));
    TRY(read_real(sheet, count + 3, &signal.max));
    /* A maximum that lost digits to a cut falls below the mean. */
    bool is_whole = signal.count >= 0 && signal.min <= signal.mean && signal.mean <= signal.max &&
                    sheet->cells.count == count + 4;
    output->tables.outcome = is_whole ? ROW_READ : ROW_DAMAGED;
    if (!is_whole)
        return NULL;
    signal.device = device_of_row(output);
    name_signal(output->tables.profile, label, &signal);
    CHECK_ALLOC(signal.device != NO_INDEX);
    return add_signal(output->tables.profile, signal);
}

/* Throughputs become bytes per second, and a level such as "Low (1)" its number. */
static gtl_error *read_metric_value(struct output *output, size_t column, double *value,
                                    string_id *unit)
{
    struct slice cell = sheet_cell(&output->tables.sheet, column);
    const char *level = slice_ends_with(cell, ")") ? memrchr(cell.start, '(', cell.length) : NULL;
    struct quantity quantity = {.digits =
                                    level ? slice_between(level + 1, slice_end(cell) - 1) : cell,
                                .unit = slice_of("level")};
    if (!level)
        TRY(read_quantity(&output->tables.sheet, column, &quantity));
    double bytes = slice_ends_with(quantity.unit, "/s") ? bytes_per_unit(quantity.unit, 1024) : 0;
    *value = parse_real(quantity.digits) * (bytes > 0 ? bytes : 1);
    *unit = quantity.unit.length ? profile_add_text(output->tables.profile,
                                                    bytes > 0 ? slice_of("B/s") : quantity.unit)
                                 : 0;
    return NULL;
}

static gtl_error *add_metric(struct output *output, struct pending_metric pending)
{
    uint32_t key[] = {pending.kernel, pending.device, pending.metric.name};
    size_t id = pool_add_value(&output->metric_keys, &key);
    CHECK_ALLOC(id && pending.device != NO_INDEX);
    if (id > output->metrics.count) {
        CHECK_ALLOC(vec_push(&output->metrics, pending));
        return NULL;
    }
    struct kernel_metric *metric = &output->metrics.items[id - 1].metric;
    metric->count += pending.metric.count;
    metric->mean +=
        (pending.metric.mean - metric->mean) * (double)pending.metric.count / (double)metric->count;
    metric->min = fmin(metric->min, pending.metric.min);
    metric->max = fmax(metric->max, pending.metric.max);
    return NULL;
}

static string_id text_of(struct output *output, const char *column)
{
    struct slice cell = named_cell(&output->tables.sheet, column);
    return cell.length ? profile_add_text(output->tables.profile, cell) : 0;
}

gtl_error *read_metric_row(struct output *output)
{
    const struct sheet *sheet = &output->tables.sheet;
    struct pending_metric pending = {
        .kernel = sheet_has(sheet, "kernel") ? text_of(output, "kernel") : output->kernel};
    struct kernel_metric *metric = &pending.metric;
    TRY(read_count(sheet, sheet_column(sheet, "invocations"), &metric->count));
    output->tables.outcome =
        metric->count == UNKNOWN || sheet->cells.count < 3 ? NOT_A_ROW : ROW_DAMAGED;
    if (metric->count < 1 || metric->count > (int64_t)1 << 40 || !pending.kernel ||
        sheet->cells.count != sheet->headings.count)
        return NULL;
    output->tables.outcome = ROW_READ;
    pending.device = device_of_row(output);
    count_metric_row(&output->metric_rows, &pending);
    metric->name = text_of(output, "metric name|event name");
    metric->description = text_of(output, "metric description");
    TRY(read_metric_value(output, sheet_column(sheet, "min"), &metric->min, &metric->unit));
    TRY(read_metric_value(output, sheet_column(sheet, "max"), &metric->max, &metric->unit));
    TRY(read_metric_value(output, sheet_column(sheet, "avg"), &metric->mean, &metric->unit));
    return metric->name ? add_metric(output, pending) : NULL;
}

gtl_error *read_launch_metric_row(struct output *output)
{
    const struct sheet *sheet = &output->tables.sheet;
    if (!starts_as_number(named_cell(sheet, "stream")))
        return NULL;
    struct pending_metric pending = {text_of(output, "kernel"), device_of_row(output),
                                     .metric.count = 1};
    output->tables.outcome =
        pending.kernel && sheet->cells.count == sheet->headings.count ? ROW_READ : ROW_DAMAGED;
    for (size_t i = sheet_column(sheet, "correlation_id|kernel") + 1;
         output->tables.outcome == ROW_READ && i < sheet->cells.count; i++) {
        struct kernel_metric *metric = &pending.metric;
        metric->name = profile_add_text(output->tables.profile, sheet->headings.items[i].text);
        TRY(read_metric_value(output, i, &metric->mean, &metric->unit));
        metric->min = metric->max = metric->mean;
        TRY(add_metric(output, pending));
    }
    return NULL;
}

static gtl_error *place_metric(struct profile *profile, struct intmap *ops,
                               struct pending_metric *pending)
{
    int64_t key = (int64_t)pending->kernel << 32 | pending->device;
    pending->op = intmap_get(ops, key);
    if (pending->op == NO_INDEX)
        pending->op = intmap_get(ops, key | NO_INDEX);
    if (pending->op != NO_INDEX)
        return NULL;
    struct gpu_op op = op_named(profile, pending->kernel);
    struct summary_row row = UNKNOWN_SUMMARY_ROW;
    op.device = pending->device;
    row.count = pending->metric.count;
    pending->op = (uint32_t)profile->ops.count;
    CHECK_ALLOC(intmap_set(ops, key, pending->op));
    return profile_add_op_summary(profile, op, row);
}

gtl_error *place_metrics(struct output *output)
{
    struct profile *profile = output->tables.profile;
    if (!output->metrics.count)
        return NULL;
    if (profile->ops.count > profile->op_summaries.count) {
        notes_add(&profile->notes, NOTE_UNKNOWN_EVENT, (int64_t)output->metrics.count,
                  "metrics beside a trace");
        return NULL;
    }
    /* A summary in the same file names the kernels without their devices. */
    struct intmap *ops = &output->metric_ops;
    for (uint32_t i = 0; i < profile->ops.count; i++)
        CHECK_ALLOC(intmap_set(ops, (int64_t)profile->ops.items[i].name << 32 | NO_INDEX, i));
    for (size_t i = 0; i < output->metrics.count; i++)
        TRY(place_metric(profile, ops, &output->metrics.items[i]));
    /* Prepending in reverse leaves each kernel's list in the file's order. */
    for (size_t i = output->metrics.count; i--;) {
        struct pending_metric *pending = &output->metrics.items[i];
        uint32_t *attributes = &profile->ops.items[pending->op].attributes;
        pending->metric.next = get_attribute(profile, *attributes, ATTRIBUTE_FIRST_METRIC);
        set_attribute(profile, attributes, ATTRIBUTE_FIRST_METRIC,
                      (int64_t)profile->kernel_metrics.count);
        CHECK_ALLOC(vec_push(&profile->kernel_metrics, pending->metric));
    }
    return NULL;
}
