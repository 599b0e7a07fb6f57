#include "analysis/range_energy.h"

#include "base/range_max.h"
#include "base/sort.h"

/* From a range's start until it and its work on one GPU have ended. */
struct window {
    int64_t start;
    int64_t end;
    uint32_t group;
};

static bool window_before(const void *a, const void *b, const void *context)
{
    const struct window *left = a;
    const struct window *right = b;
    (void)context;
    return left->group != right->group ? left->group < right->group : left->start < right->start;
}

static void add_window(const struct logged_gpu *gpu, int64_t shift, struct window window,
                       struct energy *energy)
{
    int64_t length = max_i64(window.end - window.start, 1);
    struct integral power =
        curve_integral(&gpu->power, window.start + shift, window.start + shift + length);
    struct integral util =
        curve_integral(&gpu->util, window.start + shift, window.start + shift + length);
    fold_cell(FOLD_REAL_SUM, &energy->power_sum, real_to_cell(power.sum));
    fold_cell(FOLD_REAL_SUM, &energy->util_sum, real_to_cell(util.sum));
    energy->power_time += power.covered;
    energy->util_time += util.covered;
    energy->inexact += is_poorly_sampled(&gpu->power, power, length) ||
                       is_poorly_sampled(&gpu->util, util, length);
}

struct pass {
    struct view *view;
    uint32_t device;
    struct arena arena;
    struct range_max ends; /* by launch: of its work, if that is on the device */
    bool *process_uses_device;
};

static gtl_error *index_device(struct pass *pass)
{
    const struct view *view = pass->view;
    const struct profile *profile = view->profile;
    int64_t *ends = range_max_init(&pass->ends, &pass->arena, view->ownership.launch_count);
    pass->process_uses_device = arena_array(&pass->arena, bool, profile->processes.count);
    NEED(ends && pass->process_uses_device);
    for (size_t i = 0; i < view->ownership.launch_count; i++) {
        const struct gpu_op *op = &profile->ops.items[view->ownership.launches[i].op];
        ends[i] = op->device == pass->device ? op->end : UNKNOWN;
    }
    range_max_build(&pass->ends);
    for (size_t i = 0; i < profile->ops.count; i++)
        pass->process_uses_device[profile->ops.items[i].process] |=
            profile->ops.items[i].device == pass->device;
    /* Without launches, nothing ties the work to a process, and it is that of all. */
    if (!view->ownership.launch_count)
        memset(pass->process_uses_device, true, profile->processes.count);
    return NULL;
}

static gtl_error *measure_device(struct pass *pass, const struct member *members, size_t count,
                                 struct energy *energies)
{
    const struct profile *profile = pass->view->profile;
    const struct logged_gpu *gpu = pass->view->logged_gpus[pass->device];
    struct window *windows = arena_array(&pass->arena, struct window, count);
    size_t window_count = 0;
    NEED(windows);
    TRY(index_device(pass));
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &profile->ranges.items[members[i].range];
        struct stretch stretch = pass->view->ownership.of_range[members[i].range];
        int64_t work_end = range_max_of(&pass->ends, stretch.first, stretch.end);
        /* A range that launches nothing still keeps its process's GPUs waiting, and drawing power.
         */
        if (stretch.first < stretch.end
                ? work_end != UNKNOWN
                : pass->process_uses_device[profile->threads.items[range->thread].process])
            windows[window_count++] =
                (struct window){range->start, max_i64(range->end, work_end), members[i].group};
    }
    NEED(sort_items(windows, window_count, sizeof *windows, window_before, NULL));
    for (size_t i = 0; i < window_count;) {
        struct window joined = windows[i++];
        for (;
             i < window_count && windows[i].group == joined.group && windows[i].start < joined.end;
             i++)
            joined.end = max_i64(joined.end, windows[i].end);
        add_window(gpu, profile->origin - gpu->origin, joined, &energies[joined.group]);
    }
    return NULL;
}

gtl_error *measure_energy(struct view *view, const struct member *members, size_t count,
                          size_t group_count, struct energy **energies)
{
    *energies = NULL;
    if (!view->logged_gpus)
        return NULL;
    NEED(*energies = arena_array(&view->arena, struct energy, group_count));
    size_t devices = view->profile->devices.count;
    for (uint32_t device = 0; device <= devices; device++) {
        if (!view->logged_gpus[device] ||
            (device < devices && !selection_allows_number(view->selection, SELECT_DEVICE,
                                                          device_number(view->profile, device))))
            continue;
        struct pass pass = {.view = view, .device = device};
        gtl_error *error = measure_device(&pass, members, count, *energies);
        arena_free(&pass.arena);
        TRY(error);
    }
    return NULL;
}

void add_energy_columns(gtl_query *query)
{
    static const struct column columns[] = {
        {"energy_j", GTL_REAL, GTL_UNIT_JOULES, SHOW_ALWAYS, .is_sampled = true},
        {"power_mean_w", GTL_REAL, GTL_UNIT_WATTS, SHOW_ALWAYS, .is_sampled = true},
        {"util_mean_pct", GTL_REAL, GTL_UNIT_PERCENT, SHOW_ALWAYS, .is_sampled = true},
    };
    table_add_columns(&query->tables[0], columns, COUNT_OF(columns));
    query->needs |= NEED_LOGS;
}

int64_t add_energy_cells(gtl_table *table, const struct energy *energy)
{
    bool has_power = energy && energy->power_time;
    bool has_util = energy && energy->util_time;
    table_add_real(table, has_power ? cell_to_real(energy->power_sum) / 1e9 : NAN);
    table_add_real(table,
                   has_power ? cell_to_real(energy->power_sum) / (double)energy->power_time : NAN);
    table_add_real(table,
                   has_util ? cell_to_real(energy->util_sum) / (double)energy->util_time : NAN);
    return has_power || has_util ? energy->inexact > 0 : UNKNOWN;
}
