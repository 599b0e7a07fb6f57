#include "measure/sampled.h"

#include "base/number.h"
#include "base/pattern.h"
#include "base/sort.h"

bool is_metric(const char *name, const char *wanted)
{
    return starts_with(name, wanted) &&
           any_pattern_matches("|_pct|_mhz", slice_of(name + strlen(wanted)));
}

static gtl_error *index_ops(struct view *view, struct sampler *sampler)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < profile->ops.count; i++)
        if (sampler->devices[profile->ops.items[i].device])
            sampler->devices[profile->ops.items[i].device]->op_count++;
    for (size_t i = 0; i < profile->devices.count; i++) {
        struct sampled_device *device = sampler->devices[i];
        if (!device)
            continue;
        device->starts = arena_array(&view->arena, int64_t, device->op_count);
        device->ends = arena_array(&view->arena, int64_t, device->op_count);
        CHECK_ALLOC(device->starts && device->ends);
        device->op_count = 0;
    }
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct sampled_device *device = sampler->devices[op->device];
        if (!device)
            continue;
        device->starts[device->op_count] = op->start;
        device->ends[device->op_count++] = op->end;
    }
    for (size_t i = 0; i < profile->devices.count; i++)
        if (sampler->devices[i])
            CHECK_ALLOC(sort_int64s(sampler->devices[i]->ends, sampler->devices[i]->op_count));
    return NULL;
}

static gtl_error *add_curves(struct view *view, struct sampler *sampler, const struct track *track,
                             const struct series *series)
{
    for (size_t i = 0; track->device != NO_INDEX && i < sampler->metrics->count; i++) {
        if (!is_metric(profile_string(view->profile, series->metric), sampler->metrics->names[i]))
            continue;
        struct sampled_device **device = &sampler->devices[track->device];
        if (!*device)
            CHECK_ALLOC(*device =
                            arena_alloc(&view->arena, sizeof **device + sampler->metrics->count *
                                                                            sizeof(struct curve)));
        TRY(curve_init(&(*device)->curves[i], track, series, &view->arena));
        sampler->has_samples = true;
    }
    return NULL;
}

gtl_error *open_sampler(struct view *view, const struct metrics *metrics, struct sampler *sampler)
{
    const struct profile *profile = view->profile;
    *sampler = (struct sampler){
        metrics, arena_array(&view->arena, struct sampled_device *, profile->devices.count), false};
    CHECK_ALLOC(sampler->devices);
    for (size_t i = 0; i < profile->tracks.count; i++)
        for (size_t k = 0; k < profile->tracks.items[i].series.count; k++)
            TRY(add_curves(view, sampler, &profile->tracks.items[i],
                           &profile->tracks.items[i].series.items[k]));
    return sampler->has_samples ? index_ops(view, sampler) : NULL;
}

void sample_window(const struct sampler *sampler, uint32_t index, int64_t start, int64_t end,
                   int64_t own_ops, int64_t *cells)
{
    const struct sampled_device *device = sampler->devices[index];
    if (!device)
        return;
    end = max_i64(end, start + 1);
    /* Samples cover the whole device, so other work in the window is mixed into them. */
    int64_t running =
        (int64_t)count_below(device->starts, sizeof(int64_t), device->op_count, end) -
        (int64_t)count_below(device->ends, sizeof(int64_t), device->op_count, start + 1);
    for (size_t i = 0; i < sampler->metrics->count; i++) {
        const struct curve *curve = &device->curves[i];
        if (!curve->series)
            continue;
        struct track_window window = find_window(curve->track, start, end);
        struct integral integral = curve_over(curve, &window);
        add_to_real_cell(&cells[2 * i], integral.sum);
        cells[2 * i + 1] += integral.covered;
        cells[inexact_cell(sampler->metrics)] +=
            running > own_ops || is_poorly_sampled(curve, integral, &window);
    }
}

void add_kernel_metric(const struct profile *profile, const struct metrics *metrics,
                       const struct kernel_metric *metric, int64_t *cells)
{
    for (size_t i = 0; i < metrics->count && !isnan(metric->mean); i++) {
        if (!is_metric(profile_string(profile, metric->name), metrics->names[i]))
            continue;
        add_to_real_cell(&cells[2 * i], metric->mean * (double)metric->count);
        cells[2 * i + 1] += metric->count;
    }
}
