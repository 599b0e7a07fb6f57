/* This file stores sampled metrics. A day's log has millions of rows, so values are packed. */
#pragma once

#include <math.h>

#include "base/pool.h"
#include "base/sort.h"
#include "base/text.h"

/* Polls that are further apart than this are a loop only if this many intervals in a row agree. */
#define LONGEST_BRIEF_PERIOD (150 * NS_PER_S)
#define STEADY_STEPS 8

/* The values of one metric, one for each row of its track. */
struct series {
    string_id metric;         /* in lower case, ending in its unit: sm_active_pct */
    double scale;             /* from the stored values to that unit */
    VEC(int32_t) thousandths; /* used until a value does not fit; then all move to `reals` */
    VEC(double) reals;
};

/* From `row` on, a track's rows come at another period, as when its logger was restarted. */
struct period_change {
    int64_t row;
    int64_t period;
};

/* A log's clock was set back by `size` just before `time`. Earlier rows were moved back as far. */
struct clock_step {
    int64_t time;
    int64_t size;
};

/* These are what a log states of its GPU, at their highest; 0 where it does not. */
struct gpu_limits {
    double watts;
    double memory_bytes;
};

/* A track holds the rows of samples that one sampler took of one device. */
struct track {
    uint32_t device; /* NO_INDEX for the host */
    size_t rows;
    VEC(int64_t) times; /* sorted; empty if the rows have no times, and so count equally */
    int64_t period;     /* the median interval, or the sampler's own if longer; 0 if unknown */
    bool is_unbroken;   /* the sampler never paused, so a row holds even over a long interval */
    bool has_pauses;    /* some interval is long enough that it may be one */
    bool is_closed;     /* the last row was taken as the run ended, and holds for no time */
    VEC(struct series) series;
    VEC(struct period_change) period_changes;

    /* Only the tracks of monitor logs have these. */
    bool is_monitored;
    bool is_in_other_zone; /* than the one it was read in, going by daylight saving */
    uint64_t host;         /* the same for GPUs that were polled together */
    enum power_field {
        POWER_INSTANT,
        POWER_BY_MODEL, /* the mean of the last second on some GPUs */
        POWER_AVERAGE,
    } power_field;
    struct gpu_limits limits;
    VEC(struct clock_step) clock_steps;
};

#define NO_THOUSANDTHS INT32_MIN

/* NaN where the row has no value. */
static inline double stored_value(const struct series *series, size_t row)
{
    if (row < series->reals.count)
        return series->reals.items[row];
    bool is_there =
        row < series->thousandths.count && series->thousandths.items[row] != NO_THOUSANDTHS;
    return is_there ? series->thousandths.items[row] / 1000.0 : NAN;
}

static inline double series_value(const struct series *series, size_t row)
{
    return stored_value(series, row) * series->scale;
}

/* Rows come in order, and those that are skipped have no value. False when out of memory. */
bool series_store(struct series *series, size_t row, double value);

/* Changes a value that is there, or removes it with NaN. False when out of memory. */
bool series_replace(struct series *series, size_t row, double value);

/* The fast path of series_store, for a packed series with room. False if it stored nothing. */
static inline bool series_append(struct series *series, size_t row, int64_t thousandths)
{
    if (series->thousandths.count != row || row == series->thousandths.capacity ||
        thousandths > INT32_MAX)
        return false;
    series->thousandths.items[series->thousandths.count++] = (int32_t)thousandths;
    return true;
}

/* Values in thousandths that are `stride` apart. None is negative, unless it is UNKNOWN. */
struct thousandths {
    const int64_t *first;
    size_t count;
    size_t stride;
};

/*
 * Stores them from `row` on, and counts the UNKNOWN ones in `missing`. If the series must grow, it
 * grows to `expected_rows`. False when out of memory.
 */
bool series_store_run(struct series *series, size_t row, struct thousandths run,
                      size_t expected_rows, size_t *missing);

/* Finds or adds a series; NULL when out of memory. Adding a series may move the others. */
struct series *track_series(struct track *track, string_id metric, double scale);
/* NULL if the track lacks the metric. */
const struct series *find_series(const struct track *track, const struct pool *strings,
                                 const char *metric);

/* Moves the rows of `from` to `count` empty tracks, to each in turn. False when out of memory. */
bool deal_rows(struct track *from, struct track *tracks, size_t count);
/* Sorts the rows, and finds the period and its changes. */
gtl_error *track_finish(struct track *track);
void track_free(struct track *track);

/* The period at which the sampler ran when it took a row. */
static inline int64_t period_at(const struct track *track, size_t index)
{
    size_t begun = items_below(track->period_changes.items, track->period_changes.count, row,
                               (int64_t)index + 1);
    return begun ? track->period_changes.items[begun - 1].period : track->period;
}

static inline bool is_pause(int64_t step, int64_t period)
{
    return step > (int128)10 * period;
}

/*
 * How long a row's values hold, which is normally until the next row. The last row, and a row
 * before a pause, hold for one period.
 */
static inline int64_t track_hold(const struct track *track, size_t row)
{
    if (row + 1 >= track->rows)
        return track->is_closed ? 0 : period_at(track, row);
    int64_t step = track->times.items[row + 1] - track->times.items[row];
    if (!track->has_pauses || track->is_unbroken)
        return step;
    return is_pause(step, period_at(track, row)) ? period_at(track, row) : step;
}

/* When the last row stops holding. The track must have times. */
static inline int64_t track_end(const struct track *track)
{
    return track->times.items[track->rows - 1] + track_hold(track, track->rows - 1);
}

/*
 * Adds our name for a metric, which a capture or a user may spell in several ways: "SM Active",
 * "SMs Active [Throughput %]" and "sm" all give sm_active_pct.
 */
void add_metric_name(struct text *name, struct slice spelling);
/* Normalises a name without looking up other spellings: "fan.speed [%]" gives fan_speed_pct. */
void add_plain_metric_name(struct text *name, struct slice spelling);

/* These are our names for the GPU metrics that monitors report. */
#define METRIC_UTIL "util_pct"
#define METRIC_MEMORY_UTIL "mem_util_pct"
#define METRIC_MEMORY_USED "mem_used_bytes"
#define METRIC_POWER "power_w"
#define METRIC_ENERGY "energy_counter_j"
#define METRIC_TEMPERATURE "temperature_c"
#define METRIC_SM_CLOCK "sm_clock_mhz"
#define METRIC_MEMORY_CLOCK "mem_clock_mhz"
#define METRIC_FAN "fan_pct"
#define METRIC_SM_ACTIVE "sm_active_pct"

/* These are host metrics. The first three cover the job's processes, and one busy core is 100%. */
#define METRIC_CPU "cpu_pct"
#define METRIC_RSS "rss_bytes"
#define METRIC_USS "uss_bytes"
#define METRIC_SYSTEM_CPU "system_cpu_pct"
#define METRIC_AVAILABLE "system_available_bytes"
#define METRIC_DISK_USED "disk_used_bytes"
