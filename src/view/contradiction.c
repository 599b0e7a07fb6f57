/*
 * This file tests a logged GPU against the kernels of a trace. A log that is idle while the trace
 * shows solid work is of another GPU, host or time zone, and its energy would be wrong.
 */
#include "base/system.h"
#include "base/units.h"
#include "view/overlay.h"

/* NVML's utilisation covers up to a second, and is up to a second old. */
#define UTIL_LAG (2 * NS_PER_S)
#define SHORTEST_JUDGED (500 * NS_PER_MS)
#define LONGEST_PIECE (10 * NS_PER_S)
#define IDLE_SHARE 0.06 /* of the traced work, which a desktop or another job may account for */
#define QUARTER_HOUR (900 * NS_PER_S)

/* A stretch of kernels with only short gaps. */
struct piece {
    int64_t start;
    int64_t end;
    int64_t busy;
};

typedef VEC(struct piece) pieces;

static struct piece shifted(struct piece piece, int64_t shift)
{
    return (struct piece){piece.start + shift, piece.end + shift, piece.busy};
}

static gtl_error *keep_if_solid(struct piece piece, int64_t shift, pieces *found)
{
    if (piece.end - piece.start >= SHORTEST_JUDGED && piece.busy >= (piece.end - piece.start) / 4)
        CHECK_ALLOC(vec_push(found, shifted(piece, shift)));
    return NULL;
}

/* Copies are left out, because utilisation counts only kernels. */
static gtl_error *find_pieces(const struct profile *trace, uint32_t device, int64_t shift,
                              pieces *found)
{
    struct piece piece = {0};
    for (const struct gpu_op *op = trace->ops.items; op < trace->ops.items + trace->ops.count;
         op++) {
        int64_t start = piece.busy ? max_i64(op->start, piece.end) : op->start;
        if (op->device != device || op->kind > OP_GRAPH || op->end <= start)
            continue;
        if (!piece.busy || piece.end - piece.start >= LONGEST_PIECE ||
            start - piece.end > max_i64(100 * NS_PER_MS, piece.busy / 2)) {
            TRY(keep_if_solid(piece, shift, found));
            piece = (struct piece){.start = start};
        }
        piece.busy += op->end - start;
        piece.end = op->end;
    }
    return keep_if_solid(piece, shift, found);
}

/* These are sums over the pieces that the log sampled well enough to have seen. */
struct evidence {
    double traced; /* nanoseconds of kernels */
    double logged; /* nanoseconds of kernels, going by the log's utilisation */
    double worst;  /* nanoseconds of kernels in long and unbroken pieces that the log missed */
    struct integral power;
};

static void weigh_piece(const struct logged_track *gpu, const struct curve *curve,
                        struct piece piece, struct evidence *evidence)
{
    const struct track *track = gpu->track;
    double share = (double)piece.busy / (double)(piece.end - piece.start);
    struct track_window late = find_window(track, piece.start + UTIL_LAG, piece.end);
    struct integral during = curve_integral(curve, piece.start, piece.end);
    struct integral lagged = curve_integral(curve, piece.start, piece.end + UTIL_LAG);
    int64_t period = period_at(track, max_size(late.rows_before_end, 1) - 1);
    bool is_unbroken = share >= 0.9;
    bool was_sampled = during.covered / 2 >= period ||
                       (is_unbroken && late.rows_before_start < late.rows_before_end);
    if (!was_sampled || lagged.covered < SHORTEST_JUDGED + UTIL_LAG)
        return;
    double traced = share * (double)during.covered;
    struct integral power = curve_integral(&gpu->curves[LOGGED_POWER], piece.start, piece.end);
    evidence->traced += traced;
    evidence->logged += lagged.sum / 100;
    evidence->power.sum += power.sum;
    evidence->power.covered += power.covered;
    if (is_unbroken && during.covered >= LONGEST_PIECE && lagged.sum / 100 <= IDLE_SHARE * traced)
        evidence->worst += traced;
}

static struct evidence weigh(const struct logged_track *gpu, const struct curve *curve,
                             const pieces *work, int64_t shift)
{
    struct evidence evidence = {0};
    for (size_t i = 0; i < work->count; i++)
        weigh_piece(gpu, curve, shifted(work->items[i], shift), &evidence);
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
static size_t count_fitting_zones(const struct logged_track *gpu, const struct curve *curve,
                                  const pieces *work, const struct evidence *now, int64_t *shift)
{
    enum { MOST_QUARTERS = 26 * 4 };
    double all = 0;
    size_t count = 0;
    for (size_t i = 0; i < work->count; i++)
        all += (double)work->items[i].busy;
    for (int64_t quarters = -MOST_QUARTERS; quarters <= MOST_QUARTERS; quarters++) {
        struct evidence then = weigh(gpu, curve, work, quarters * QUARTER_HOUR);
        bool fits = curve == &gpu->curves[LOGGED_POWER]
                        ? then.traced >= now->traced / 2 && mean_power(&then) >= 2 * mean_power(now)
                        : then.logged >= 0.75 * fmin(all, fmax(then.traced, now->traced)) &&
                              then.worst == 0;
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
    const struct curve *curve = &gpu->curves[LOGGED_UTIL];
    bool has_util = curve->series;
    curve = has_util ? curve : &gpu->curves[LOGGED_POWER];
    struct evidence now = weigh(gpu, curve, work, 0);
    if (now.traced == 0)
        return NULL;
    bool is_all_idle = now.logged <= IDLE_SHARE * now.traced;
    bool is_idle = has_util ? (is_all_idle || now.worst > 0) && !has_dead_utilisation(gpu, &now)
                            : mean_power(&now) <= 1.05 * lowest_power(gpu);
    if (!is_idle)
        return NULL;
    int64_t shift = 0;
    size_t zones = count_fitting_zones(gpu, curve, work, &now, &shift);
    /* Power alone does not tell idling from light work, unless the work shows at another time. */
    if (!has_util && !zones)
        return NULL;
    struct readable missed = readable_ns(has_util && !is_all_idle ? now.worst : now.traced);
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
    if (!error && work.count)
        error = judge(log, gpu, &work, number == UNKNOWN ? 0 : number);
    vec_free(&work);
    return error;
}
