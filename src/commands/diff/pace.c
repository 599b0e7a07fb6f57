#include "commands/diff/pace.h"

#include <math.h>

/* Their sum is that of the step times: each gains the GPU's lag, and loses that of the last. */
struct intervals {
    int64_t count;
    int64_t first;
    int64_t first_lag;
    double mean; /* this and `squares` are of all but the first */
    double squares;
};

static struct intervals measure_intervals(const struct step *step, const struct step *end)
{
    struct intervals intervals = {0};
    for (int64_t reach = INT64_MIN, earlier_lag = 0; step < end; step++) {
        reach = max_i64(reach, step->work_end);
        if (!step->is_selected)
            continue;
        int64_t lag = reach - step->end;
        int64_t interval = reach - step->start - earlier_lag;
        earlier_lag = lag;
        if (!intervals.count++) {
            intervals.first = interval;
            intervals.first_lag = lag;
            continue;
        }
        double deviation = (double)interval - intervals.mean;
        intervals.mean += deviation / (double)(intervals.count - 1);
        intervals.squares += deviation * ((double)interval - intervals.mean);
    }
    return intervals;
}

struct pace find_pace(const struct steps *steps, uint32_t process, int64_t count)
{
    struct pace pace = {NAN, 0};
    uint32_t thread = steps->leader[process];
    if (count < 2 || thread == NO_INDEX)
        return pace;
    const struct step *end = steps->items + steps->first[thread + 1];
    while (!end[-1].runs_on)
        end--;
    struct intervals all = measure_intervals(steps->items + steps->first[thread], end);
    /* Only one thread's steps in a row, up to the one that runs on, add up in that way. */
    if (all.count != count || !end[-1].is_selected ||
        steps->profile->ranges.items[end[-1].range].is_task || all.mean <= 0)
        return pace;
    double samples = (double)count;
    double excess = (double)all.first - all.mean;
    double backlog = fmin(fmax(excess, 0), (double)all.first_lag);
    /* The host need not have waited for more of it than the last step does. */
    pace.backlog =
        min_i64((int64_t)backlog, end[-1].end - steps->profile->ranges.items[end[-1].range].end);
    if (backlog > 0 && count < 3)
        return pace;
    pace.squares = all.squares + pow(excess - backlog, 2) * (samples - 1) / samples;
    /* The backlog uses up one sample, and is itself work that varies as the steps do. */
    if (backlog > 0)
        pace.squares *= (samples - 1) / (samples - 2) * (1 + backlog / (samples * all.mean));
    return pace;
}
