/* This file compares the hardware counters of the kernels that have some on both sides. */
#include "base/pattern.h"
#include "base/sort.h"
#include "commands/diff/diff.h"
#include "view/name_key.h"

/* These say what limits a kernel, so they come first whether or not they changed. */
#define MAIN_COUNTERS \
    "gpu__time_duration.sum|" COUNTER_COMPUTE "|" COUNTER_MEMORY "|" COUNTER_ACHIEVED_OCCUPANCY
/* These describe the machine and the profiler, or repeat a sum, so they come last. */
#define MINOR_COUNTERS \
    "device__*|profiler__*|nvlink__*|numa__*|*_id|*_pcs|*.min|*.max|*.min.*|*.max.*"

struct counter_row {
    int64_t kernel, metric;
    int64_t name, short_name, unit;
    int64_t weight, time;
    int64_t sum; /* a double's bits */
};

struct tally_shape counters_shape(void)
{
    static const struct counter_row shape = {FOLD_TEXT_KEY,  FOLD_TEXT_KEY,  FOLD_SAME_TEXT,
                                             FOLD_SAME_TEXT, FOLD_SAME_TEXT, FOLD_SUM,
                                             FOLD_SUM,       FOLD_REAL_SUM};
    return SHAPE_OF(TALLY_GROUPS, shape);
}

/* The selected launches that share one list of metrics. */
struct sharers {
    int64_t launches, time;
    size_t op;
};

static gtl_error *add_list(struct view *view, enum grouping grouping, struct sharers sharers,
                           struct tally *tally)
{
    struct profile *profile = view->profile;
    const struct label *label = op_label(view, sharers.op);
    string_id name = grouping == BY_KERNEL ? label->name : label->short_name;
    struct text key = {0};
    if (grouping == BY_KERNEL)
        add_kernel_key(&key, profile_slice(profile, name));
    string_id kernel = key.length ? pool_add(&profile->strings, text_slice(&key)) : name;
    text_free(&key);
    for (const struct kernel_metric *metric = NULL;
         (metric = next_kernel_metric(profile, &profile->ops.items[sharers.op], metric));) {
        /* A share of the time or of a peak is weighted by duration, as in `kernels`. */
        bool is_share = slice_is(profile_slice(profile, metric->unit), "%") && sharers.time > 0;
        int64_t weight = is_share ? sharers.time : sharers.launches;
        if (isfinite(metric->mean))
            CHECK_ALLOC(tally_fold(
                tally, &(struct counter_row){kernel, metric->name, name, label->short_name,
                                             metric->unit, weight, sharers.time,
                                             real_to_cell(metric->mean * (double)weight)}));
    }
    return NULL;
}

gtl_error *reduce_counters(struct view *view, enum grouping grouping, struct tally *tally)
{
    const struct profile *profile = view->profile;
    if (!profile->kernel_metrics.count || grouping > BY_SHORT_NAME)
        return NULL;
    struct sharers *lists =
        arena_array(&view->arena, struct sharers, profile->kernel_metrics.count);
    CHECK_ALLOC(lists);
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct kernel_metric *first =
            next_kernel_metric(profile, &profile->ops.items[i], NULL);
        if (!first || !op_is_selected(view, i))
            continue;
        struct sharers *list = &lists[first - profile->kernel_metrics.items];
        *list = (struct sharers){list->launches + op_count(profile, i),
                                 list->time + op_time(profile, i), i};
    }
    for (size_t i = 0; i < profile->kernel_metrics.count; i++)
        if (lists[i].launches)
            TRY(add_list(view, grouping, lists[i], tally));
    return NULL;
}

static bool counter_before(const void *a, const void *b, const void *context)
{
    const struct counter_mean *left = a;
    const struct counter_mean *right = b;
    int order = strcmp(left->kernel, right->kernel);
    (void)context;
    return (order ? order : strcmp(left->metric, right->metric)) < 0;
}

gtl_error *estimate_counters(const struct query_results *results, struct arena *arena,
                             struct side *side)
{
    const struct tally *tally = &results->tallies[COUNTERS];
    const struct pool *strings = &results->reduction->strings;
    struct counter_mean *means = arena_array(arena, struct counter_mean, tally->count);
    CHECK_ALLOC(means && (side->counted = arena_array(arena, struct counted, tally->count)));
    for (size_t i = 0; i < tally->count; i++) {
        const struct counter_row *row = tally_row(tally, i);
        means[i] = (struct counter_mean){pool_slice(strings, (string_id)row->kernel).start,
                                         pool_slice(strings, (string_id)row->metric).start,
                                         reduction_text(results->reduction, row->name),
                                         reduction_text(results->reduction, row->short_name),
                                         reduction_text(results->reduction, row->unit),
                                         row->time,
                                         cell_to_real(row->sum) / (double)row->weight};
    }
    CHECK_ALLOC(sort_items(means, tally->count, sizeof *means, counter_before, NULL));
    for (size_t i = 0; i < tally->count; i++) {
        if (!i || means[i].kernel != means[i - 1].kernel)
            side->counted[side->counted_count++].means = &means[i];
        struct counted *kernel = &side->counted[side->counted_count - 1];
        kernel->count++;
        kernel->time = max_i64(kernel->time, means[i].time);
    }
    return NULL;
}

/* Kernels are paired in this order of trust. A new version often has a new name. */
enum likeness { SAME_NAME, SAME_SHORT_NAME, ONLY_ONES_LEFT, LIKENESS_COUNT };

/* The kernels of both sides that have one key and no partner yet. */
struct candidates {
    struct counted *kernel[2];
    size_t count[2];
};

static gtl_error *pair_alike(const struct side *sides[2], enum likeness likeness,
                             struct arena *arena)
{
    size_t most = sides[0]->counted_count + sides[1]->counted_count;
    struct candidates *by_key = arena_array(arena, struct candidates, most + 1);
    struct pool keys = {0};
    CHECK_ALLOC(by_key);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < sides[side]->counted_count; i++) {
            struct counted *kernel = &sides[side]->counted[i];
            const char *key[] = {kernel->means->kernel, kernel->means->short_name, ""};
            string_id id = kernel->partner ? 0 : pool_add_string(&keys, key[likeness]);
            by_key[id].kernel[side] = kernel;
            by_key[id].count[side]++;
        }
    for (const struct candidates *pair = by_key + 1; pair <= by_key + most; pair++)
        for (size_t side = 0; side < 2 && pair->count[0] == 1 && pair->count[1] == 1; side++)
            pair->kernel[side]->partner = pair->kernel[!side];
    bool has_failed = keys.failed;
    pool_free(&keys);
    CHECK_ALLOC(!has_failed);
    return NULL;
}

struct change {
    const struct counter_mean *base, *next;
    double kernel_weight; /* by how much the kernel's time changed */
    double weight;
};

/*
 * A percentage changes by points, and any other value by its share of the larger one. A count of
 * a few events is noise, however much it grows.
 */
static double weight_of(const struct counter_mean *base, const struct counter_mean *next)
{
    bool is_percent = next->unit && same_string(next->unit, "%");
    bool is_count = any_pattern_matches("*.sum|*_pcsamp_*", slice_of(next->metric));
    double whole = fmax(fmax(fabs(base->mean), fabs(next->mean)), is_percent ? 100
                                                                  : is_count ? 1000
                                                                             : 1);
    if (any_pattern_matches(MAIN_COUNTERS, slice_of(next->metric)))
        return INFINITY;
    return fmin(fabs(next->mean - base->mean) / whole, 1) -
           2 * any_pattern_matches(MINOR_COUNTERS, slice_of(next->metric));
}

static bool change_before(const void *a, const void *b, const void *context)
{
    const struct change *left = a;
    const struct change *right = b;
    (void)context;
    if (left->kernel_weight != right->kernel_weight)
        return left->kernel_weight > right->kernel_weight;
    int order = strcmp(left->next->kernel, right->next->kernel);
    return order ? order < 0 : left->weight > right->weight;
}

static gtl_error *add_change_row(gtl_table *table, const struct change *change)
{
    const struct counter_mean *base = change->base;
    const struct counter_mean *next = change->next;
    table_add_text(table, next->name);
    table_add_text(table, next->short_name);
    table_add_text(table, base->name);
    table_add_text(table, base->short_name);
    table_add_text(table, next->metric);
    table_add_real(table, base->mean);
    table_add_real(table, next->mean);
    table_add_real(table, next->mean - base->mean);
    table_add_real(table, base->mean > 0 ? 100 * (next->mean - base->mean) / base->mean : NAN);
    table_add_text(table, next->unit ? next->unit : base->unit);
    return table_end_row(table);
}

gtl_error *add_counters(gtl_query *query, const struct side *base, const struct side *next)
{
    size_t most = 0;
    size_t count = 0;
    for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++)
        TRY(pair_alike((const struct side *[]){base, next}, likeness, &query->arena));
    for (size_t i = 0; i < next->counted_count; i++)
        most += next->counted[i].count;
    struct change *changes = arena_array(&query->arena, struct change, most);
    CHECK_ALLOC(changes);
    for (size_t i = 0; i < next->counted_count; i++) {
        const struct counted *ours = &next->counted[i];
        const struct counted *theirs = ours->partner;
        for (size_t b = 0, n = 0; theirs && b < theirs->count && n < ours->count;) {
            int order = strcmp(theirs->means[b].metric, ours->means[n].metric);
            if (!order)
                changes[count++] = (struct change){&theirs->means[b], &ours->means[n],
                                                   fabs((double)ours->time - (double)theirs->time),
                                                   weight_of(&theirs->means[b], &ours->means[n])};
            b += order <= 0;
            n += order >= 0;
        }
    }
    CHECK_ALLOC(sort_items(changes, count, sizeof *changes, change_before, NULL));
    for (size_t i = 0; i < count; i++)
        TRY(add_change_row(&query->tables.items[COMPARISON_COUNTERS], &changes[i]));
    return NULL;
}

void add_counters_table(gtl_query *query)
{
    static const struct column columns[] = {
        TEXT_COLUMN("name", SHOW_ON_REQUEST),
        TEXT_COLUMN("short_name", SHOW_ON_REQUEST),
        TEXT_COLUMN("base_name", SHOW_ON_REQUEST),
        TEXT_COLUMN("base_short_name", SHOW_ON_REQUEST),
        TEXT_COLUMN("metric", SHOW_ALWAYS),
        COLUMN("base", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS),
        COLUMN("new", GTL_REAL, GTL_UNIT_NONE, SHOW_ALWAYS),
        COLUMN("delta", GTL_REAL, GTL_UNIT_NONE, SHOW_ON_REQUEST),
        {"delta_pct", GTL_REAL, GTL_UNIT_PERCENT, SHOW_ALWAYS, .is_change = true},
        TEXT_COLUMN("unit", SHOW_IF_ROOM)};
    query_add_table(query, "counters", columns, COUNT_OF(columns));
}
