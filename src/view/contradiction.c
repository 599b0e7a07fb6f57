/*
 * This file tests a logged GPU against the kernels of a trace. A log that is idle while the trace
 * shows solid work is of another GPU, host or time zone, and its energy would be wrong.
 */
#include "base/system.h"
#include "base/units.h"
#include "view/overlay.h"

/* NVML's utilisation covers up to a second, and is up to a second old. */
#define UTIL_LAG (2 * NS_PER_S)
#define TIME_TO_SHOW (1250 * NS_PER_MS)     /* by then it shows a good part of the work */
#define SHORTEST_SEEN_GAP (100 * NS_PER_MS) /* it covers more, so no sample falls in such a gap */
#define SHORTEST_WINDOW (500 * NS_PER_MS)
#define SHORTEST_JUDGED (400 * NS_PER_MS)
#define LONGEST_MISSED (10 * NS_PER_S)
#define MOST_CHANCE 0.01 /* that a true log has all its samples between the kernels */
#define IDLE_SHARE 0.06  /* of the traced work, which a desktop or another job may account for */
#define QUARTER_HOUR (900 * NS_PER_S)

/* The kernels that start within a tenth of a second, which are taken as evenly spread. */
struct piece {
    int64_t start;
    int64_t end;
    int64_t busy;
    int64_t busy_before; /* the sum over the earlier pieces */
};

typedef VEC(struct piece) pieces;

/* Times are on the log's clock. Copies are left out, because utilisation counts only kernels. */
static gtl_error *find_pieces(const struct profile *trace, uint32_t device, int64_t shift,
                              pieces *found)
{
    struct piece piece = {0};
    for (const struct gpu_op *op = trace->ops.items; op < trace->ops.items + trace->ops.count;
         op++) {
        int64_t start = piece.busy ? max_i64(op->start + shift, piece.end) : op->start + shift;
        if (op->device != device || op->kind > OP_GRAPH || op->end + shift <= start)
            continue;
        if (!piece.busy || start - piece.start >= 100 * NS_PER_MS) {
            CHECK_ALLOC(!piece.busy || vec_push(found, piece));
            piece = (struct piece){start, .busy_before = piece.busy_before + piece.busy};
        }
        piece.end = op->end + shift;
        piece.busy += piece.end - start;
    }
    CHECK_ALLOC(!piece.busy || vec_push(found, piece));
    return NULL;
}

/* The nanoseconds of kernels before a time. */
static double busy_until(const pieces *work, int64_t time)
{
    size_t begun = items_below(work->items, work->count, start, time);
    if (!begun)
        return 0;
    const struct piece *piece = &work->items[begun - 1];
    double part = fmin((double)(time - piece->start) / (double)(piece->end - piece->start), 1);
    return (double)piece->busy_before + part * (double)piece->busy;
}

/* These are sums over the samples that should show the traced work. */
struct evidence {
    double traced; /* nanoseconds of kernels */
    double logged; /* nanoseconds of kernels, going by the log's utilisation */
    double worst;  /* the most nanoseconds of unbroken kernels that the log missed in a row */
    double chance; /* that all those samples fell between kernels */
    struct integral power;
};

/* The curve that is judged: utilisation, or power in a log without it. */
static const struct curve *judged_curve(const struct logged_track *gpu)
{
    return &gpu->curves[gpu->curves[LOGGED_UTIL].series ? LOGGED_UTIL : LOGGED_POWER];
}

/* How far back from a sample the trace is compared with it. */
static int64_t window_of(const struct track *track, size_t row)
{
    return min_i64(max_i64(period_at(track, row), SHORTEST_WINDOW), UTIL_LAG);
}

/* The share of kernel time in a sample's window; 0 if the log need not show it. */
static double share_due(const struct logged_track *gpu, const pieces *work, int64_t shift,
                        size_t row)
{
    int64_t time = gpu->track->times.items[row];
    int64_t window = window_of(gpu->track, row);
    double share =
        (busy_until(work, time - shift) - busy_until(work, time - shift - window)) / (double)window;
    /* Light work is rounded away in utilisation, and hardly raises power. */
    if (share < (gpu->curves[LOGGED_UTIL].series ? 0.1 : 0.5))
        return 0;
    bool goes_on =
        curve_integral(judged_curve(gpu), time, time + TIME_TO_SHOW).covered == TIME_TO_SHOW;
    return goes_on ? share : 0;
}

/* Utilisation can stick at 0%, but the GPU does not draw this many watts when it is idle. */
static double working_power(const struct logged_track *gpu)
{
    const struct track *track = gpu->track;
    if (track->limits.watts > 0)
        return 0.6 * track->limits.watts;
    struct track_window all = find_window(track, track->times.items[0], *vec_last(&track->times));
    int64_t milliwatts = peak_over(&gpu->peaks[LOGGED_POWER], track, &all);
    return fmax(250, 0.4 * (double)milliwatts / 1000);
}

/* Compares the log's samples with the work, which is first moved by `shift`. */
static struct evidence weigh(const struct logged_track *gpu, const pieces *work, int64_t shift)
{
    enum { FEWEST_MISSES = 3 };
    const struct track *track = gpu->track;
    const struct series *power = gpu->curves[LOGGED_POWER].series;
    struct track_window rows = find_window(track, work->items[0].start + shift,
                                           vec_last(work)->end + shift + 2 * UTIL_LAG);
    struct evidence evidence = {.chance = 1};
    double working = working_power(gpu);
    int64_t shows_until = INT64_MIN;
    double missed = 0;
    size_t misses = 0;
    for (size_t row = rows.rows_before_start; row < rows.rows_before_end; row++) {
        double share = share_due(gpu, work, shift, row);
        double watts = power ? series_value(power, row) : NAN;
        double shown = watts >= working ? 1 : series_value(judged_curve(gpu)->series, row) / 100;
        int64_t period = period_at(track, row);
        shows_until = share > 0 ? track->times.items[row] + UTIL_LAG : shows_until;
        if (track->times.items[row] > shows_until || isnan(shown))
            continue;
        evidence.traced += share * (double)period;
        evidence.logged += shown * (double)period;
        if (share > 0)
            evidence.chance *=
                fmax(1 - share - SHORTEST_SEEN_GAP / (double)window_of(track, row), 0);
        if (share > 0 && !isnan(watts)) {
            evidence.power.sum += watts * (double)period;
            evidence.power.covered += period;
        }
        bool is_miss = share >= 0.9 && shown <= IDLE_SHARE * share;
        missed = is_miss ? missed + share * (double)period : 0;
        misses = is_miss ? misses + 1 : 0;
        if (misses >= FEWEST_MISSES && missed >= LONGEST_MISSED)
            evidence.worst = fmax(evidence.worst, missed);
    }
    return evidence;
}

static double mean_power(const struct evidence *evidence)
{
    return evidence->power.covered ? evidence->power.sum / (double)evidence->power.covered : NAN;
}

static double lowest_power(const struct logged_track *gpu)
{
    const struct series *watts = gpu->curves[LOGGED_POWER].series;
    double lowest = NAN;
    for (size_t row = 0; watts && row < gpu->track->rows; row++)
        lowest = fmin(lowest, series_value(watts, row));
    return lowest;
}

/* Some virtual GPUs always report 0%. Their power still shows the work. */
static bool has_dead_utilisation(const struct logged_track *gpu, const struct evidence *now)
{
    const struct curve *util = &gpu->curves[LOGGED_UTIL];
    return util->before[gpu->track->rows - 1].sum == 0 &&
           mean_power(now) >= 1.5 * lowest_power(gpu);
}

/* How many other time zones would put the log's work under the trace's, and the shift of one. */
static size_t count_fitting_zones(const struct logged_track *gpu, const pieces *work,
                                  const struct evidence *now, int64_t *shift)
{
    enum { MOST_QUARTERS = 26 * 4 };
    size_t count = 0;
    for (int64_t quarters = -MOST_QUARTERS; quarters <= MOST_QUARTERS; quarters++) {
        struct evidence then = weigh(gpu, work, quarters * QUARTER_HOUR);
        double due = fmax(then.traced, now->traced);
        /* The sample just after the work may show none of it. */
        due -= fmin((double)gpu->track->period, due / 2);
        bool fits = gpu->curves[LOGGED_UTIL].series ? then.logged >= 0.75 * due && then.worst == 0
                                                    : then.traced >= now->traced / 2 &&
                                                          mean_power(&then) >= 2 * mean_power(now);
        count += fits;
        *shift = fits ? quarters * QUARTER_HOUR : *shift;
    }
    return count;
}

/* The origin is a midnight in the zone that the log was read in. Zones span -12:00 to +14:00. */
static struct readable zone_after(const struct log *log, int64_t shift)
{
    enum { DAY = 24 * 60, WESTMOST = -12 * 60 };
    struct readable zone;
    int64_t minutes = (shift - log->profile.origin) / (60 * NS_PER_S);
    int offset = (int)(((minutes - WESTMOST) % DAY + DAY) % DAY + WESTMOST);
    int size = offset < 0 ? -offset : offset;
    snprintf(zone.text, sizeof zone.text, "%c%02d:%02d", offset < 0 ? '-' : '+', size / 60,
             size % 60);
    return zone;
}

static gtl_error *judge(const struct log *log, const struct logged_track *gpu, const pieces *work,
                        long long number)
{
    bool has_util = gpu->curves[LOGGED_UTIL].series;
    struct evidence now = weigh(gpu, work, 0);
    if (now.traced < SHORTEST_JUDGED || now.chance > MOST_CHANCE)
        return NULL;
    bool is_all_idle = now.logged <= IDLE_SHARE * now.traced;
    /* The power of an idle GPU wavers by a few watts above its lowest. */
    bool is_idle = has_util ? (is_all_idle || now.worst > 0) && !has_dead_utilisation(gpu, &now)
                            : mean_power(&now) <= 1.1 * lowest_power(gpu) + 5;
    if (!is_idle)
        return NULL;
    int64_t shift = 0;
    size_t zones = count_fitting_zones(gpu, work, &now, &shift);
    /* Power alone does not tell idling from light work, unless the work shows at another time. */
    if (!has_util && !zones)
        return NULL;
    struct readable missed = readable_ns(fmin(has_util && !is_all_idle ? now.worst : now.traced,
                                              busy_until(work, vec_last(work)->end)));
    long long in_log = device_number(&log->profile, gpu->track->device);
    char advice[160];
    if (zones == 1)
        snprintf(
            advice, sizeof advice,
            "The log would fit in another time zone; if that is its own, give --log-timezone=%s",
            zone_after(log, shift).text);
    else
        snprintf(
            advice, sizeof advice,
            "The log is of another host, GPU (--log-device %lld=N) or time zone (--log-timezone)",
            number);
    return error_failed("its GPU %lld ran kernels for %s, during which %s shows GPU %lld idle. %s",
                        number, missed.text, log->name, in_log, advice);
}

gtl_error *check_log_shows_work(const struct log *log, const struct logged_track *gpu,
                                const struct profile *trace, uint32_t device)
{
    pieces work = {0};
    int64_t number = device_number(trace, device);
    gtl_error *error = find_pieces(trace, device, trace->origin - gpu->origin, &work);
    if (!error && work.count && judged_curve(gpu)->series)
        error = judge(log, gpu, &work, number == UNKNOWN ? 0 : number);
    vec_free(&work);
    return error;
}
