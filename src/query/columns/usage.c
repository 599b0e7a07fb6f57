/* This file adds the columns for what ranges used: energy, power, memory and CPU time. */
#include "query/columns/columns.h"

void set_usage_folds(struct usage *shape)
{
    for (size_t i = 0; i < LOGGED_METRIC_COUNT; i++)
        shape->of[i] = (struct metric_usage){FOLD_REAL_SUM, FOLD_SUM, FOLD_MAX};
    shape->disk_change = FOLD_SUM_OF_KNOWN;
    shape->inexact = FOLD_SUM;
}

void add_energy_columns(gtl_query *query)
{
    static const struct column columns[] = {
        {"energy_j", GTL_REAL, GTL_UNIT_JOULES, SHOW_ALWAYS, .is_sampled = true},
        {"power_mean_w", GTL_REAL, GTL_UNIT_WATTS, SHOW_ALWAYS, .is_sampled = true},
        {"util_mean_pct", GTL_REAL, GTL_UNIT_PERCENT, SHOW_ALWAYS, .is_sampled = true},
    };
    table_add_columns(query_rows(query), columns, COUNT_OF(columns));
    query->needs |= NEED_LOGS;
}

static double peak_of(const struct usage *usage, enum logged_metric metric)
{
    int64_t peak = usage->of[metric].peak;
    return peak == UNKNOWN ? NAN : (double)peak / (metric == LOGGED_AVAILABLE ? -1000 : 1000);
}

static double mean_of(const struct usage *usage, enum logged_metric metric)
{
    const struct metric_usage *of = usage ? &usage->of[metric] : NULL;
    if (!of || !of->time)
        return NAN;
    double mean = cell_to_real(of->sum) / (double)of->time;
    /* A constant value's mean must equal its peak, despite rounding errors. */
    return fabs(mean - peak_of(usage, metric)) < 1e-12 * fabs(mean) ? peak_of(usage, metric) : mean;
}

int64_t add_energy_cells(gtl_table *table, const struct usage *usage)
{
    double power = mean_of(usage, LOGGED_POWER);
    table_add_real(table,
                   usage && !isnan(power) ? cell_to_real(usage->of[LOGGED_POWER].sum) / 1e9 : NAN);
    table_add_real(table, power);
    table_add_real(table, mean_of(usage, LOGGED_UTIL));
    for (size_t i = 0; usage && i < LOGGED_METRIC_COUNT; i++)
        if (usage->of[i].time)
            return usage->inexact > 0;
    return UNKNOWN;
}

#define FIGURE(name, unit, prominence, metric, is_peak)                                            \
    {                                                                                              \
        {name, GTL_REAL, GTL_UNIT_##unit, SHOW_##prominence, .is_sampled = true}, LOGGED_##metric, \
            is_peak                                                                                \
    }

static const struct figure {
    struct column column;
    enum logged_metric metric;
    bool is_peak;
} figures[] = {
    FIGURE("power_max_w", WATTS, ON_REQUEST, POWER, true),
    FIGURE("util_max_pct", PERCENT, ON_REQUEST, UTIL, true),
    FIGURE("mem_used_mean_bytes", BYTES, ON_REQUEST, MEMORY_USED, false),
    FIGURE("mem_used_max_bytes", BYTES, ON_REQUEST, MEMORY_USED, true),
    FIGURE("temperature_mean_c", CELSIUS, ON_REQUEST, TEMPERATURE, false),
    FIGURE("temperature_max_c", CELSIUS, ON_REQUEST, TEMPERATURE, true),
    FIGURE("sm_clock_mean_mhz", NONE, ON_REQUEST, SM_CLOCK, false),
    FIGURE("sm_clock_max_mhz", NONE, ON_REQUEST, SM_CLOCK, true),
    FIGURE("sm_active_mean_pct", PERCENT, ON_REQUEST, SM_ACTIVE, false),
    FIGURE("sm_active_max_pct", PERCENT, ON_REQUEST, SM_ACTIVE, true),
    FIGURE("cpu_mean_pct", PERCENT, IF_ROOM, CPU, false),
    FIGURE("cpu_max_pct", PERCENT, ON_REQUEST, CPU, true),
    FIGURE("rss_mean_bytes", BYTES, ON_REQUEST, RSS, false),
    FIGURE("rss_max_bytes", BYTES, IF_ROOM, RSS, true),
    FIGURE("uss_mean_bytes", BYTES, ON_REQUEST, USS, false),
    FIGURE("uss_max_bytes", BYTES, ON_REQUEST, USS, true),
    FIGURE("system_cpu_mean_pct", PERCENT, ON_REQUEST, SYSTEM_CPU, false),
    FIGURE("system_cpu_max_pct", PERCENT, ON_REQUEST, SYSTEM_CPU, true),
    FIGURE("system_available_mean_bytes", BYTES, ON_REQUEST, AVAILABLE, false),
    FIGURE("system_available_min_bytes", BYTES, ON_REQUEST, AVAILABLE, true),
};

void add_usage_columns(gtl_query *query)
{
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_add_column(query_rows(query), figures[i].column);
    table_add_column(query_rows(query),
                     (struct column)BYTES_COLUMN("disk_change_bytes", SHOW_ON_REQUEST));
}

void add_usage_cells(gtl_table *table, const struct usage *usage)
{
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        double value = mean_of(usage, figure->metric);
        /* Mean power derived from an energy counter can exceed every power sample. */
        if (usage && figure->is_peak && !isnan(value))
            value =
                fmax(peak_of(usage, figure->metric), figure->metric == LOGGED_POWER ? value : NAN);
        table_add_real(table, value);
    }
    table_add_integer(table, usage ? usage->disk_change : UNKNOWN);
}
