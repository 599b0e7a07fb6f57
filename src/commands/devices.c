/* The command `devices` gives utilisation, memory, power and energy for each sampled GPU. */
#include "commands/commands.h"
#include "measure/readings.h"

#define REAL_COLUMN(name, unit, prominence) COLUMN(name, GTL_REAL, GTL_UNIT_##unit, prominence)

enum { FILE_NAME, DEVICE, DEVICE_NAME, SAMPLES, DURATION, FIRST_FIGURE };

enum statistic { MEAN, MAX, ENERGY };

static const struct column device_columns[FIRST_FIGURE] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),      ID_COLUMN("device", SHOW_ALWAYS),
    TEXT_COLUMN("device_name", SHOW_IF_WIDE), COUNT_COLUMN("samples", SHOW_IF_ROOM),
    NS_COLUMN("duration_ns", SHOW_ALWAYS),
};

static const struct figure {
    struct column column;
    const char *metric;
    enum statistic statistic;
} figures[] = {
    {REAL_COLUMN("util_mean_pct", PERCENT, SHOW_ALWAYS), METRIC_UTIL, MEAN},
    {REAL_COLUMN("util_max_pct", PERCENT, SHOW_IF_WIDE), METRIC_UTIL, MAX},
    {REAL_COLUMN("mem_util_mean_pct", PERCENT, SHOW_ON_REQUEST), METRIC_MEMORY_UTIL, MEAN},
    {REAL_COLUMN("mem_used_mean_bytes", BYTES, SHOW_ON_REQUEST), METRIC_MEMORY_USED, MEAN},
    {REAL_COLUMN("mem_used_max_bytes", BYTES, SHOW_ALWAYS), METRIC_MEMORY_USED, MAX},
    {REAL_COLUMN("power_mean_w", WATTS, SHOW_ALWAYS), METRIC_POWER, MEAN},
    {REAL_COLUMN("power_max_w", WATTS, SHOW_IF_WIDE), METRIC_POWER, MAX},
    {REAL_COLUMN("energy_j", JOULES, SHOW_ALWAYS), METRIC_POWER, ENERGY},
    {REAL_COLUMN("temperature_mean_c", CELSIUS, SHOW_ON_REQUEST), METRIC_TEMPERATURE, MEAN},
    {REAL_COLUMN("temperature_max_c", CELSIUS, SHOW_IF_ROOM), METRIC_TEMPERATURE, MAX},
    {REAL_COLUMN("sm_active_mean_pct", PERCENT, SHOW_IF_ROOM), METRIC_SM_ACTIVE, MEAN},
};

/* A GPU's row in the tally ends in a cell that says whether the recorded job used it. */
#define OWN (FIRST_FIGURE + COUNT_OF(figures))
#define DEVICE_WIDTH (OWN + 1)

static const struct column host_columns[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),       TEXT_COLUMN("cpu_name", SHOW_ALWAYS),
    TEXT_COLUMN("architecture", SHOW_IF_WIDE), COUNT_COLUMN("cpu_count", SHOW_ALWAYS),
    BYTES_COLUMN("memory_bytes", SHOW_ALWAYS), TEXT_COLUMN("driver", SHOW_IF_ROOM),
    NS_COLUMN("duration_ns", SHOW_IF_ROOM),
};

static const struct column metric_columns[] = {
    TEXT_COLUMN("file", SHOW_IF_VARIED),
    {"device", GTL_INTEGER, GTL_UNIT_NONE, SHOW_ALWAYS, .null_text = "host"},
    TEXT_COLUMN("metric", SHOW_ALWAYS),
    COUNT_COLUMN("samples", SHOW_IF_WIDE),
    REAL_COLUMN("mean", OF_METRIC, SHOW_IF_ROOM),
    REAL_COLUMN("min", OF_METRIC, SHOW_ALWAYS),
    REAL_COLUMN("max", OF_METRIC, SHOW_ALWAYS),
    COLUMN("trend", GTL_TEXT, GTL_UNIT_TREND, SHOW_ALWAYS),
};

static gtl_error *add_metric_row(struct view *view, const struct reading *reading,
                                 struct tally *tally)
{
    int64_t row[] = {
        view->file,
        device_number(view->profile, reading->device),
        reading->metric,
        reading->samples,
        real_to_cell(reading->mean),
        real_to_cell(reading->min),
        real_to_cell(reading->max),
        pool_add_string(&view->profile->strings, reading->trend[0] ? reading->trend : NULL)};
    CHECK_ALLOC(!reading->samples || tally_find(tally, row));
    return NULL;
}

/* Fills the figures that come from the reading's metric. Returns whether there are any. */
static bool add_figures(const struct profile *profile, const struct reading *reading, int64_t *row)
{
    struct slice metric = profile_slice(profile, reading->metric);
    bool is_used = false;
    row[SAMPLES] = max_i64(row[SAMPLES], reading->rows);
    row[DURATION] = max_i64(row[DURATION], reading->duration);
    for (size_t i = 0; reading->samples && i < COUNT_OF(figures); i++) {
        int64_t *cell = &row[FIRST_FIGURE + i];
        enum statistic statistic = figures[i].statistic;
        if (!slice_is(metric, figures[i].metric))
            continue;
        is_used = true;
        if (isnan(cell_to_real(*cell)))
            *cell = real_to_cell(statistic == MEAN  ? reading->mean
                                 : statistic == MAX ? reading->max
                                                    : reading->integral);
    }
    return is_used;
}

/* An energy counter, if there is one, overrides the integral of power from add_figures. */
static gtl_error *follow_counter(struct view *view, const struct track *track, int64_t *row)
{
    double joules = NAN;
    if (find_series(track, &view->profile->strings, METRIC_ENERGY))
        TRY(measure_energy(view, track, &joules));
    for (size_t i = 0; !isnan(joules) && i < COUNT_OF(figures); i++)
        if (figures[i].statistic == ENERGY)
            row[FIRST_FIGURE + i] = real_to_cell(joules);
    return NULL;
}

static gtl_error *reduce_devices(struct view *view, const struct reading *readings, size_t count,
                                 struct tally *tallies)
{
    const struct profile *profile = view->profile;
    int64_t(*rows)[DEVICE_WIDTH] = arena_alloc(&view->arena, profile->devices.count * sizeof *rows);
    CHECK_ALLOC(rows);
    bool knows_own = false;
    for (size_t i = 0; i < profile->devices.count; i++)
        knows_own |= profile->devices.items[i].is_own;
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct device *device = &profile->devices.items[i];
        const int64_t head[] = {view->file, device->number, device->name, UNKNOWN, UNKNOWN};
        memcpy(rows[i], head, sizeof head);
        for (size_t k = FIRST_FIGURE; k < OWN; k++)
            rows[i][k] = real_to_cell(NAN);
        rows[i][OWN] = knows_own ? device->is_own : UNKNOWN;
    }
    for (size_t i = 0; i < count; i++)
        if ((readings[i].device == NO_INDEX ||
             add_figures(profile, &readings[i], rows[readings[i].device])) &&
            readings[i].trend[0])
            TRY(add_metric_row(view, &readings[i], &tallies[DEVICES_TRENDS]));
    for (const struct track *track = profile->tracks.items;
         track < profile->tracks.items + profile->tracks.count; track++)
        if (track->device != NO_INDEX && rows[track->device][SAMPLES] != UNKNOWN)
            TRY(follow_counter(view, track, rows[track->device]));
    for (size_t i = 0; i < profile->devices.count; i++)
        CHECK_ALLOC(rows[i][SAMPLES] == UNKNOWN || tally_find(&tallies[DEVICES_GPUS], rows[i]));
    int64_t host_duration = UNKNOWN;
    for (size_t i = 0; i < count; i++)
        host_duration = readings[i].device == NO_INDEX ? readings[i].duration : host_duration;
    const struct machine *host = &profile->host;
    CHECK_ALLOC(
        !host->cpu_count ||
        tally_find(&tallies[DEVICES_HOSTS],
                   (int64_t[]){view->file, host->cpu_name, host->architecture, host->cpu_count,
                               host->memory_bytes, host->driver, host_duration}));
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    struct reading *readings;
    size_t count;
    if (query_option(query, LOGS_ONLY) && !view->profile->is_log)
        return NULL;
    TRY(take_readings(view, &readings, &count));
    if (!view->profile->tracks.count && !view->profile->metric_summaries.count &&
        !is_recorded(&view->profile->host))
        notes_count(&view->profile->notes, NOTE_NO_SAMPLES, 1);
    if (query->tables.count > 1)
        return reduce_devices(view, readings, count, tallies);
    for (size_t i = 0; i < count; i++)
        TRY(add_metric_row(view, &readings[i], tallies));
    return NULL;
}

static double figure_of(const int64_t *gpu, size_t figure)
{
    return cell_to_real(gpu[FIRST_FIGURE + figure]);
}

/*
 * A job's GPUs are those that a recording marks as its own, or else all. A GPU counts only if it
 * has utilisation, memory or power figures; Nsight's SM activity alone is not enough.
 */
static bool is_in_job(const int64_t *gpu, bool knows_own)
{
    bool is_sampled = false;
    for (size_t i = 0; i < COUNT_OF(figures) && !is_sampled; i++)
        is_sampled = !isnan(figure_of(gpu, i)) &&
                     !same_string(figures[i].metric, METRIC_SM_ACTIVE) &&
                     !same_string(figures[i].metric, METRIC_TEMPERATURE);
    return is_sampled && (!knows_own || gpu[OWN] == true);
}

/* Means are weighted by time, or by samples if a log has no times. Energy is added up. */
static double pool_figure(const struct tally *gpus, bool knows_own, size_t figure, size_t weighing)
{
    enum statistic statistic = figures[figure].statistic;
    double sum = 0;
    double weights = 0;
    double largest = NAN;
    for (size_t i = 0; i < gpus->count; i++) {
        const int64_t *gpu = tally_row(gpus, i);
        if (!is_in_job(gpu, knows_own) || isnan(figure_of(gpu, figure)))
            continue;
        double weight = statistic == MEAN ? (double)gpu[weighing] : 1;
        sum += figure_of(gpu, figure) * weight;
        weights += weight;
        largest = fmax(largest, figure_of(gpu, figure));
    }
    if (statistic == MAX || isnan(largest))
        return largest;
    return statistic == MEAN ? fmin(sum / weights, largest) : sum;
}

static gtl_error *add_gpus_and_job(gtl_table *tables, const struct query_results *results)
{
    const struct tally *gpus = &results->tallies[DEVICES_GPUS];
    gtl_table *job = &tables[DEVICES_JOB];
    bool knows_own = false;
    int64_t count = 0, samples = UNKNOWN, duration = UNKNOWN;
    size_t weighing = DURATION;
    for (size_t i = 0; i < gpus->count; i++)
        knows_own |= ((const int64_t *)tally_row(gpus, i))[OWN] == true;
    for (size_t i = 0; i < gpus->count; i++) {
        const int64_t *gpu = tally_row(gpus, i);
        add_tally_cells(&tables[DEVICES_GPUS], results, gpu, DEVICE_WIDTH);
        table_add_integer(&tables[DEVICES_GPUS], is_in_job(gpu, knows_own));
        TRY(table_end_row(&tables[DEVICES_GPUS]));
        if (!is_in_job(gpu, knows_own))
            continue;
        count++;
        samples = max_i64(samples, gpu[SAMPLES]);
        duration = max_i64(duration, gpu[DURATION]);
        weighing = gpu[DURATION] > 0 ? weighing : SAMPLES;
    }
    /* A recording without GPUs still has a length. */
    for (size_t row = 0; !count && row < gtl_table_row_count(&tables[DEVICES_HOSTS]); row++)
        duration =
            max_i64(duration, table_cell(&tables[DEVICES_HOSTS], row, "duration_ns").integer);
    table_add_integer(job, count);
    table_add_integer(job, samples);
    table_add_integer(job, duration);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_add_real(job, pool_figure(gpus, knows_own, i, weighing));
    return table_end_row(job);
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    bool shows_all = query_option(query, "all");
    for (size_t i = shows_all ? 0 : DEVICES_TRENDS; i < query->shapes.count; i++)
        TRY(add_tally_rows(&query->tables.items[i], results, &results->tallies[i]));
    if (!shows_all)
        TRY(add_gpus_and_job(query->tables.items, results));
    for (size_t i = 0; i < query->tables.count; i++)
        TRY(table_sort_fully(&query->tables.items[i], NULL));
    return NULL;
}

static void add_figure_columns(gtl_table *table)
{
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_add_column(table, figures[i].column);
}

static gtl_error *prepare(gtl_query *query)
{
    query->subject = SUBJECT_SAMPLES;
    query->takes_summaries = true;
    query->needs = NEED_LOG_UNITS | (query_option(query, LOGS_ONLY) ? 0 : PART_SAMPLES);
    query->reduce = reduce;
    query->finish = finish;
    if (query_option(query, "all")) {
        query->needs |= PART_ALL_METRICS;
        query_add_list(query, "rows", metric_columns, COUNT_OF(metric_columns));
        return NULL;
    }
    gtl_table *table = query_add_table(query, "rows", device_columns, COUNT_OF(device_columns));
    add_figure_columns(table);
    table_add_column(table, (struct column)FLAG_COLUMN("own", SHOW_IF_VARIED));
    table_add_column(table, (struct column)FLAG_COLUMN("in_job", SHOW_ON_REQUEST));
    query_add_keyed_tally(query, TALLY_LIST, table, DEVICE_WIDTH);
    query_add_list(query, "trends", metric_columns, COUNT_OF(metric_columns));
    query_add_list(query, "hosts", host_columns, COUNT_OF(host_columns));
    table = query_add_table(query, "job", &(struct column)COUNT_COLUMN("gpus", SHOW_ALWAYS), 1);
    table_add_columns(table, &device_columns[SAMPLES], FIRST_FIGURE - SAMPLES);
    add_figure_columns(table);
    query->text_tables = DEVICES_JOB;
    return NULL;
}

const struct analysis devices_analysis = {
    {"devices", "utilisation, memory, power and energy of each GPU, from logs",
     "One row for each file and sampled GPU, from recordings, the logs of monitors, "
     "nvprof's system profiling, or Nsight's GPU metrics. Means are weighted by time. Energy "
     "comes from the GPU's counter if the log has it, and otherwise from power over time.",
     "gputally devices nvidia_smi.csv\n"
     "gputally devices dmon.log --all --device 0\n"
     "gputally devices bare.csv --columns timestamp,utilization.gpu --gpus 4\n"},
    (const gtl_option[]){FLAG_OPTION("all", "one row for every metric in the input"), {0}},
    SELECTOR(DEVICE) | SELECTOR(FROM) | SELECTOR(TO),
    .prepare = prepare,
};
