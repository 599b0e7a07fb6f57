#include "measure/costs/mfu.h"

#include <math.h>

#include "base/intmap.h"

static bool adds_to_mfu(const struct operator_cost *cost)
{
    return cost->kind != COST_OTHER && !isnan(cost->compute_floor);
}

/* Counts, by process, the GPUs on which it ran matrix operators. */
static gtl_error *count_gpus(struct view *view, const struct costs *costs, uint32_t **gpus)
{
    const struct profile *profile = view->profile;
    struct intmap seen = {0};
    bool has_memory = (*gpus = arena_array(&view->arena, uint32_t, profile->processes.count));
    for (size_t i = 0; has_memory && i < costs->count; i++) {
        const struct operator_cost *cost = &costs->items[i];
        uint32_t process = profile->ops.items[cost->longest_op].process;
        int64_t key =
            (int64_t)((uint64_t)process << 32 | profile->ops.items[cost->longest_op].device);
        if (!adds_to_mfu(cost) || intmap_get(&seen, key) != NO_INDEX)
            continue;
        (*gpus)[process]++;
        has_memory = intmap_set(&seen, key, 0);
    }
    intmap_free(&seen);
    return has_memory ? NULL : out_of_memory();
}

gtl_error *find_step_mfu(struct view *view, const struct steps *steps,
                         const struct peak_rates *given, const double **percents)
{
    const struct costs *costs;
    *percents = NULL;
    TRY(find_costs(view, true, given, &costs));
    if (!costs->count)
        return NULL;
    uint32_t *gpus;
    double *shares = arena_array(&view->arena, double, steps->count);
    CHECK_ALLOC(shares);
    TRY(count_gpus(view, costs, &gpus));
    for (const struct operator_cost *cost = costs->items; cost < costs->items + costs->count;
         cost++)
        if (adds_to_mfu(cost) && step_of_cost(steps, cost) != NO_INDEX)
            shares[step_of_cost(steps, cost)] += cost->compute_floor;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        double available = (double)(step->end - step->start) * fmax(gpus[step->process], 1);
        shares[i] = shares[i] > 0 && available > 0 ? 100 * shares[i] / available : NAN;
    }
    *percents = shares;
    return NULL;
}

static int64_t window_length(const struct view *view)
{
    const struct profile *profile = view->profile;
    int64_t start = TIME_LIMIT;
    int64_t end = -TIME_LIMIT;
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        if (range->kind != RANGE_FRAME && !range_is_copy(profile, i))
            start = min_i64(start, range->start), end = max_i64(end, range->end);
    }
    for (size_t i = 0; i < profile->calls.count; i++) {
        start = min_i64(start, profile->calls.items[i].start);
        end = max_i64(end, profile->calls.items[i].end);
    }
    for (size_t i = 0; i < profile->ops.count; i++)
        end = max_i64(end, profile->ops.items[i].end);
    start = max_i64(start, view->from);
    end = min_i64(end, view->to);
    return end > start ? end - start : 0;
}

gtl_error *find_window_use(struct view *view, const struct costs *costs, struct window_use *use)
{
    uint32_t *gpus;
    TRY(count_gpus(view, costs, &gpus));
    *use = (struct window_use){0};
    for (size_t i = 0; i < view->profile->processes.count; i++)
        use->available += gpus[i];
    for (size_t i = 0; i < costs->count; i++)
        use->at_peak += adds_to_mfu(&costs->items[i]) ? costs->items[i].compute_floor : 0;
    use->available *= (double)window_length(view);
    return NULL;
}
