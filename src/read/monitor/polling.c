/* This file infers the number of GPUs from row times: each poll prints one row for each GPU. */
#include "read/monitor/monitor.h"

/* The rows of one poll are a few milliseconds apart; the first poll is the slowest. */
#define LONGEST_STEP_IN_POLL 250000000
#define SHORTEST_STEP_BETWEEN_POLLS 20000000
#define CLEAR_RATIO 4

static int64_t longest_step(const int64_t *times, size_t count)
{
    int64_t longest = 0;
    for (size_t row = 1; row < count; row++)
        longest = max_i64(longest, times[row] - times[row - 1]);
    return longest;
}

/* Each pause between polls must exceed the steps within the poll, and nearly all by far. */
static bool has_polls_of(const struct track *rows, size_t gpus)
{
    const int64_t *times = rows->times.items;
    size_t polls = 0;
    size_t clear = 0;
    for (size_t first = 0; first + gpus < rows->rows; first += gpus, polls++) {
        int64_t longest = longest_step(times + first, gpus);
        int64_t pause = times[first + gpus] - times[first + gpus - 1];
        if (pause <= longest)
            return false;
        clear += pause / CLEAR_RATIO >= longest && longest <= LONGEST_STEP_IN_POLL &&
                 pause >= SHORTEST_STEP_BETWEEN_POLLS;
    }
    return polls && 10 * clear >= 9 * polls;
}

/* Whether the rows come evenly, as those of a single GPU do, rather than in bursts. */
static bool is_steady(const struct track *rows)
{
    const int64_t *times = rows->times.items;
    size_t bursts = 0;
    for (size_t row = 1; row < rows->rows; row++) {
        int64_t step = times[row] - times[row - 1];
        bursts += step < SHORTEST_STEP_BETWEEN_POLLS ||
                  (step <= LONGEST_STEP_IN_POLL && row + 1 < rows->rows &&
                   step < (times[row + 1] - times[row]) / CLEAR_RATIO);
    }
    return bursts <= rows->rows / 50;
}

size_t gpus_by_timing(const struct track *rows, bool has_fractions)
{
    if (rows->rows == 1)
        return 1;
    if (!rows->times.count)
        return 0;
    /* In whole seconds, one GPU that is polled quickly looks like several. */
    for (size_t gpus = 2; has_fractions && gpus <= MOST_POLLED_GPUS; gpus++)
        if (has_polls_of(rows, gpus))
            return gpus;
    return is_steady(rows);
}

size_t first_slipped_row(const struct track *rows, size_t gpus)
{
    enum { POLLS_IN_A_ROW = 3 };
    const int64_t *times = rows->times.items;
    size_t slipped = 0;
    for (size_t first = 0; first + gpus < rows->times.count; first += gpus) {
        int64_t longest = longest_step(times + first, gpus);
        int64_t pause = times[first + gpus] - times[first + gpus - 1];
        bool has_slipped = longest >= SHORTEST_STEP_BETWEEN_POLLS && longest / CLEAR_RATIO >= pause;
        slipped = has_slipped ? slipped + 1 : 0;
        if (slipped == POLLS_IN_A_ROW)
            return first + 1 - (POLLS_IN_A_ROW - 1) * gpus;
    }
    return 0;
}

/* Joined logs form a few runs of rising times. Many runs mean shuffled rows, which are allowed. */
bool covers_time_twice(const struct track *track, bool has_fractions)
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
