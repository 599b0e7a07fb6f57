/*
 * This file deals with times that go back. Either the clock was set back, as NTP does, and the
 * file's order is the true one; or rows were shuffled or logs joined, and sorting will do; or the
 * rows are of several GPUs.
 */
#include "read/monitor/monitor.h"

#include "base/units.h"

/* Joined logs form a few runs of rising times. Many runs mean shuffled rows, which are allowed. */
static bool covers_time_twice(const struct track *track, bool has_fractions)
{
    enum { MOST_RUNS = 1024, FEWEST_IN_RUN = 3 };
    const int64_t *times = track->times.items;
    int64_t spans[MOST_RUNS][2];
    size_t runs = 0;
    size_t repeats = 0;
    for (size_t row = 1, first = 0; row <= track->times.count; row++) {
        if (row < track->times.count && times[row] >= times[row - 1]) {
            repeats += times[row] == times[row - 1];
            continue;
        }
        if (runs == MOST_RUNS || (row - first < FEWEST_IN_RUN && row < track->times.count))
            return false;
        spans[runs][0] = times[first];
        spans[runs++][1] = times[row - 1];
        first = row;
    }
    for (size_t a = 0; a < runs; a++) {
        for (size_t b = 0; b < a; b++) {
            int64_t shared = min_i64(spans[a][1], spans[b][1]) - max_i64(spans[a][0], spans[b][0]);
            if (shared > min_i64(spans[a][1] - spans[a][0], spans[b][1] - spans[b][0]) / 10)
                return true;
        }
    }
    return has_fractions && repeats > 1 && repeats > track->times.count / 4;
}

/* A log that repeats its header all the time, as dmon does, shows no restart by that. */
static bool was_restarted(const struct log *log, const struct track *track, int64_t time,
                          int64_t period)
{
    if (log->restarts.count == MOST_RESTARTS || log->restarts.count > track->rows / 3)
        return false;
    for (size_t i = 0; i < log->restarts.count; i++)
        if (log->restarts.items[i] >= time && log->restarts.items[i] < time + period)
            return true;
    return false;
}

/*
 * By how much the clock was set back before `row`, whose time is below the previous one; else 0.
 * The rows have been rising since `first`, and do so again until `end`.
 */
static int64_t size_of_step(const struct log *log, const struct track *track, size_t first,
                            size_t row, size_t end)
{
    const int64_t *times = track->times.items;
    if (row - first < 3 || end - row < 3)
        return 0;
    /* A row that is merely out of place leaves a double interval beside it. */
    int64_t shortest = INT64_MAX;
    int64_t longest = 0;
    for (size_t i = row - 2; i <= row + 2; i++) {
        shortest = i == row ? shortest : min_i64(shortest, times[i] - times[i - 1]);
        longest = i == row ? longest : max_i64(longest, times[i] - times[i - 1]);
    }
    /* The log of a second host would go back to about where the first began. */
    int64_t back = times[row - 1] - times[row];
    int64_t period = times[row - 1] - times[row - 2];
    if (longest - shortest >= shortest / 2 || back > (times[row - 1] - times[first]) / 2 ||
        was_restarted(log, track, times[row - 1], period))
        return 0;
    return back + period;
}

static size_t end_of_rise(const struct track *track, size_t row)
{
    for (row++; row < track->times.count && track->times.items[row] >= track->times.items[row - 1];)
        row++;
    return row;
}

/* The later clock is the corrected one, so it is the earlier rows that move. */
static void move_earlier_rows(struct track *track)
{
    int64_t shift = 0;
    size_t row = track->times.count;
    for (size_t i = track->clock_steps.count; i--;) {
        struct clock_step *step = &track->clock_steps.items[i];
        for (; row > (size_t)step->time; row--)
            track->times.items[row - 1] -= shift;
        step->time = track->times.items[row];
        shift += step->size;
    }
    for (; shift && row; row--)
        track->times.items[row - 1] -= shift;
}

gtl_error *mend_clock_steps(struct log *log, struct track *track)
{
    int64_t total = 0;
    for (size_t first = 0, row = end_of_rise(track, 0), end; row < track->times.count;
         first = row, row = end) {
        end = end_of_rise(track, row);
        int64_t size = size_of_step(log, track, first, row, end);
        /* Until the rows are moved, a step has its row in place of its time. */
        if (size && size < TIME_LIMIT / 4 - total) {
            CHECK_ALLOC(vec_push(&track->clock_steps, (struct clock_step){(int64_t)row, size}));
            total += size;
        }
    }
    move_earlier_rows(track);
    if (!log->profile->notes.counts[NOTE_LOG_CLOCK])
        notes_add(&log->profile->notes, NOTE_LOG_CLOCK, (int64_t)track->clock_steps.count,
                  "its clock was set back by %s%s", readable_ns((double)total).text,
                  track->clock_steps.count > 1 ? " in all" : "");
    if (covers_time_twice(track, log->clock.has_fractions))
        return error_failed("the rows of one GPU cover the same time twice. If they are of several "
                            "hosts, add a hostname or uuid column; if the clocks went back, give "
                            "--log-timezone, or split the log there");
    return NULL;
}
