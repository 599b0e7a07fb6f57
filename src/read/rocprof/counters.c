/*
 * This file adds up hardware counters for each kernel. To collect them, rocprof runs one kernel at
 * a time with long pauses between, so the timeline of such a run says nothing about the program.
 * Its GPU work is therefore given as summary rows, like that of nvprof's metrics.
 */
#include "base/pattern.h"
#include "read/rocprof/rocprof.h"

#define LARGEST_VALUE 1e100 /* sums of these cannot overflow */

/* The tables of counters state only the products of the sizes, so those tell groups apart. */
gtl_error *find_group(struct rocprof *rocprof, const struct gpu_op *op, uint32_t *group)
{
    const struct launch_config *config = op_config(rocprof->profile, op);
    double key[] = {op->name, op->device, op->process, product_of(config->grid),
                    product_of(config->block)};
    size_t id = pool_add_value(&rocprof->group_keys, &key);
    CHECK_ALLOC(id && op->device != NO_INDEX && op->process != NO_INDEX);
    *group = (uint32_t)id - 1;
    if (id <= rocprof->groups.count)
        return NULL;
    struct kernel_group added = {*op, UNKNOWN_SUMMARY_ROW, .last_metric = NO_INDEX};
    added.op.start = added.op.end = 0;
    added.op.stream = added.op.correlation = UNKNOWN;
    CHECK_ALLOC(vec_push(&rocprof->groups, added));
    return NULL;
}

static int64_t capped_sum(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN
                                        : (int64_t)min_size((size_t)a + (size_t)b, INT64_MAX);
}

/* One launch without times makes the group's time unknown. */
static void add_to_group(struct profile *profile, struct kernel_group *group,
                         const struct gpu_op *op)
{
    struct summary_row *row = &group->row;
    bool is_timed = op->start > 0 && is_valid_span(op->start, op->end);
    int64_t time = is_timed ? op->end - op->start : UNKNOWN;
    if (is_timed) {
        profile->summed_from =
            profile->summed_to ? min_i64(profile->summed_from, op->start) : op->start;
        profile->summed_to = max_i64(profile->summed_to, op->end);
    }
    if (!row->count++) {
        row->time = row->min = row->max = time;
        group->op.bytes = op->bytes;
        return;
    }
    row->time = capped_sum(row->time, time);
    row->min = min_i64(row->min, time);
    row->max = row->time == UNKNOWN ? UNKNOWN : max_i64(row->max, time);
    group->op.bytes = capped_sum(group->op.bytes, op->bytes);
    if (group->op.config != op->config)
        group->op.config = 0;
}

gtl_error *count_dispatch(struct rocprof *rocprof, const struct gpu_op *op, uint32_t *group)
{
    if (rocprof->survey && op->start > 0 && is_valid_span(op->start, op->end))
        TRY(add_work(rocprof, *op, UNKNOWN));
    TRY(find_group(rocprof, op, group));
    add_to_group(rocprof->profile, &rocprof->groups.items[*group], op);
    return NULL;
}

/* Until the end, `mean` holds the sum. */
static void end_dispatch(struct kernel_metric *metric, const struct counter_sum *sum)
{
    metric->mean += sum->pending;
    metric->min = metric->count && metric->min < sum->pending ? metric->min : sum->pending;
    metric->max = metric->count && metric->max > sum->pending ? metric->max : sum->pending;
    metric->count++;
}

static gtl_error *add_metric(struct rocprof *rocprof, struct kernel_group *group, string_id name,
                             struct counter_sum sum)
{
    struct profile *profile = rocprof->profile;
    uint32_t index = (uint32_t)profile->kernel_metrics.count;
    struct kernel_metric metric = {.next = UNKNOWN, .name = name};
    /* No form states units. These two are the counters that most people collect. */
    if (any_pattern_matches("FETCH_SIZE|WRITE_SIZE|FetchSize|WriteSize",
                            profile_slice(profile, name)))
        metric.unit = pool_add_string(&profile->strings, "KiB");
    CHECK_ALLOC(vec_push(&profile->kernel_metrics, metric) && vec_push(&rocprof->sums, sum));
    if (group->last_metric == NO_INDEX)
        set_attribute(profile, &group->op.attributes, ATTRIBUTE_FIRST_METRIC, index);
    else
        profile->kernel_metrics.items[group->last_metric].next = index;
    group->last_metric = index;
    return NULL;
}

gtl_error *add_counter(struct rocprof *rocprof, uint32_t group, int64_t dispatch, string_id name,
                       double value)
{
    if (!(fabs(value) < LARGEST_VALUE))
        return NULL;
    int64_t key = (int64_t)((uint64_t)group << 32 | name);
    uint32_t index = intmap_get(&rocprof->metric_keys, key);
    if (index == NO_INDEX) {
        CHECK_ALLOC(intmap_set(&rocprof->metric_keys, key, (uint32_t)rocprof->sums.count));
        return add_metric(rocprof, &rocprof->groups.items[group], name,
                          (struct counter_sum){dispatch, value});
    }
    struct counter_sum *sum = &rocprof->sums.items[index];
    if (sum->dispatch != dispatch) {
        end_dispatch(&rocprof->profile->kernel_metrics.items[index], sum);
        *sum = (struct counter_sum){dispatch, 0};
    }
    sum->pending += value;
    return NULL;
}

/*
 * A counter's name starts with a capital. The list rules out rocprof's other columns, and those
 * that people often add.
 */
bool is_counter_column(struct slice heading)
{
    char name[128];
    if (!heading.length || heading.length > sizeof name ||
        to_lower(heading.start[0]) == heading.start[0])
        return false;
    for (size_t i = 0; i < heading.length; i++)
        name[i] = to_lower(heading.start[i]);
    return !any_pattern_matches(
        "index|kernelname|kernel_*|*_id|*_id_*|queue*|pid|tid|grd|wgr|lds|scr|grid_size*|"
        "workgroup_size*|lds_per_*|lds_block_size|scratch_*|*_segment_size|arch_vgpr*|accum_vgpr*|"
        "vgpr*|sgpr*|wave_size*|sig|obj|*-id|dispatchns|beginns|endns|completens|*timestamp*|kind|"
        "guid|"
        "*duration*|elapsed*|time*|*_ns|*_us|*_ms|* *",
        (struct slice){name, heading.length});
}

/*
 * A trace may give a dispatch other sizes than its counters do, or none. If the counters of a
 * kernel have sizes that the trace lacks, its traced groups without counters are therefore left
 * out.
 */
static gtl_error *add_summaries(struct rocprof *rocprof)
{
    struct kernel_group *end = rocprof->groups.items + rocprof->groups.count;
    struct pool untraced = {0};
    for (const struct kernel_group *group = rocprof->groups.items; group < end; group++) {
        uint32_t key[] = {group->op.name, group->op.device, group->op.process};
        if (!group->is_traced)
            pool_add_value(&untraced, &key);
    }
    gtl_error *error = untraced.failed ? out_of_memory() : NULL;
    for (struct kernel_group *group = rocprof->groups.items; !error && group < end; group++) {
        uint32_t key[] = {group->op.name, group->op.device, group->op.process};
        group->row.name = group->op.name;
        if (!group->is_traced || group->last_metric != NO_INDEX ||
            !pool_find_value(&untraced, &key))
            error = profile_add_op_summary(rocprof->profile, group->op, group->row);
    }
    pool_free(&untraced);
    return error;
}

gtl_error *summarise_groups(struct rocprof *rocprof)
{
    struct profile *profile = rocprof->profile;
    for (const struct gpu_op *op = profile->ops.items; op < profile->ops.items + profile->ops.count;
         op++) {
        uint32_t index;
        TRY(find_group(rocprof, op, &index));
        struct kernel_group *group = &rocprof->groups.items[index];
        if (!group->is_traced) {
            group->row.count = 0;
            group->op.config = op->config;
        }
        group->is_traced = true;
        add_to_group(profile, group, op);
    }
    profile->ops.count = 0;
    if (rocprof->groups.count)
        TRY(add_summaries(rocprof));
    for (size_t i = 0; i < rocprof->sums.count; i++) {
        struct kernel_metric *metric = &profile->kernel_metrics.items[i];
        end_dispatch(metric, &rocprof->sums.items[i]);
        metric->mean /= (double)metric->count;
    }
    notes_count(&profile->notes, NOTE_TIMED_ALONE, rocprof->sums.count > 0);
    return NULL;
}
