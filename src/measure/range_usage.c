#include "measure/range_usage.h"

#include "base/number.h"
#include "base/sort.h"
#include "base/system.h"
#include "base/units.h"

/* A mean over the last second lags by half of one, which is a tenth of a window this long. */
#define LONGEST_SMEARED (5 * NS_PER_S)

/* A window runs from a range's start until both the range and its work on one GPU have ended. */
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

/* The change in disk use from the last sample before the window to the first after it. */
static int64_t disk_change(const struct logged_track *logged, const struct track_window *window)
{
    size_t first = max_size(window->rows_before_start, 1) - 1;
    size_t last = min_size(window->rows_before_end, logged->track->rows - 1);
    double change = series_value(logged->disk_used, last) - series_value(logged->disk_used, first);
    return fabs(change) < 1e15 ? (int64_t)change : UNKNOWN;
}

static void add_window(const struct logged_track *logged, int64_t start, int64_t length,
                       struct usage *usage)
{
    struct track_window window = find_window(logged->track, start, start + length);
    for (size_t i = 0; i < LOGGED_METRIC_COUNT; i++) {
        const struct curve *curve = &logged->curves[i];
        if (!curve->series)
            continue;
        struct integral integral = curve_over(curve, &window);
        struct metric_usage *of = &usage->of[i];
        add_to_real_cell(&of->sum, integral.sum);
        of->time += integral.covered;
        of->peak = max_i64(of->peak, peak_over(&logged->peaks[i], logged->track, &window));
        usage->inexact +=
            (i <= LOGGED_UTIL || i == LOGGED_CPU) && is_poorly_sampled(curve, integral, &window);
    }
    usage->inexact += is_within_slow_sample(logged->track, &window);
    int64_t change = logged->disk_used ? disk_change(logged, &window) : UNKNOWN;
    if (change != UNKNOWN)
        usage->disk_change =
            (int64_t)((uint64_t)change +
                      (usage->disk_change == UNKNOWN ? 0 : (uint64_t)usage->disk_change));
}

/* Windows of one group that overlap count once. */
static gtl_error *add_windows(const struct profile *profile, const struct logged_track *logged,
                              struct window *windows, size_t count, struct usage *usages)
{
    CHECK_ALLOC(sort_items(windows, count, sizeof *windows, window_before, NULL));
    for (size_t i = 0; i < count;) {
        struct window joined = windows[i++];
        for (; i < count && windows[i].group == joined.group && windows[i].start < joined.end; i++)
            joined.end = max_i64(joined.end, windows[i].end);
        add_window(logged, joined.start + (profile->origin - logged->origin),
                   max_i64(joined.end - joined.start, 1), &usages[joined.group]);
    }
    return NULL;
}

static gtl_error *measure_host(struct view *view, const struct member *members, size_t count,
                               struct usage *usages)
{
    struct window *windows = arena_array(&view->arena, struct window, count);
    CHECK_ALLOC(windows);
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &view->profile->ranges.items[members[i].range];
        windows[i] = (struct window){range->start, range->end, members[i].group};
    }
    return add_windows(view->profile, view->overlay.host, windows, count, usages);
}

struct pass {
    struct view *view;
    uint32_t device; /* one past the last, for processes without GPU work */
    const struct logged_track *gpu;
    struct arena arena;
    struct range_max ends; /* by launch: the end of its work, if that ran on the device */
    bool *process_uses_device;
};

static gtl_error *index_device(struct pass *pass)
{
    const struct view *view = pass->view;
    const struct profile *profile = view->profile;
    int64_t *ends = range_max_init(&pass->ends, &pass->arena, view->ownership.launch_count);
    pass->process_uses_device = arena_array(&pass->arena, bool, profile->processes.count);
    CHECK_ALLOC(ends && pass->process_uses_device);
    for (size_t i = 0; i < view->ownership.launch_count; i++) {
        const struct gpu_op *op = &profile->ops.items[view->ownership.launches[i].op];
        ends[i] = op->device == pass->device ? op->end : UNKNOWN;
    }
    range_max_build(&pass->ends);
    for (size_t i = 0; i < profile->ops.count; i++)
        pass->process_uses_device[profile->ops.items[i].process] |=
            profile->ops.items[i].device == pass->device;
    /* Without launches the work has no known process, so every process counts as using the GPU. */
    if (!view->ownership.launch_count)
        memset(pass->process_uses_device, true, profile->processes.count);
    if (pass->device == profile->devices.count && !view->overlay.gpus[pass->device])
        for (size_t i = 0; i < profile->processes.count; i++)
            pass->process_uses_device[i] = view->overlay.of_process[i] == pass->gpu;
    return NULL;
}

/* Several queries measure the same view, so each of these notes counts once. */
static void note_smearing(const struct pass *pass, const struct window *windows, size_t count,
                          struct usage *usages)
{
    struct profile *profile = pass->view->profile;
    const struct logged_track *gpu = pass->gpu;
    string_id model =
        pass->device < profile->devices.count ? profile->devices.items[pass->device].name : 0;
    if (!has_averaged_power(gpu, profile_string(profile, model)))
        return;
    for (size_t i = 0; i < count; i++) {
        if (windows[i].end - windows[i].start >= LONGEST_SMEARED)
            continue;
        usages[windows[i].group].inexact++;
        if (!profile->notes.counts[NOTE_AVERAGED_POWER])
            notes_add(&profile->notes, NOTE_AVERAGED_POWER, 1,
                      "nvidia-smi has power.draw.instant for this");
    }
}

/* Pauses within the log are noted for the log itself. */
static void note_time_outside(const struct pass *pass, const struct window *windows, size_t count)
{
    struct profile *profile = pass->view->profile;
    const struct logged_track *gpu = pass->gpu;
    const struct track *track = gpu->track;
    if (!count || !track->is_monitored || !track->times.count ||
        profile->notes.counts[NOTE_LOG_GAP])
        return;
    int64_t start = INT64_MAX;
    int64_t end = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        start = min_i64(start, windows[i].start + (profile->origin - gpu->origin));
        end = max_i64(end, windows[i].end + (profile->origin - gpu->origin));
    }
    int64_t inside =
        max_i64(min_i64(end, track_end(track)) - max_i64(start, track->times.items[0]), 0);
    if (end - start - inside > min_i64(track->period, (end - start) / 10))
        notes_add(&profile->notes, NOTE_LOG_GAP, 1, "the log covers %s of the ranges' %s",
                  readable_ns((double)inside).text, readable_ns((double)(end - start)).text);
}

static gtl_error *measure_device(struct pass *pass, const struct member *members, size_t count,
                                 struct usage *usages)
{
    const struct profile *profile = pass->view->profile;
    const struct logged_track *gpu = pass->gpu;
    struct window *windows = arena_array(&pass->arena, struct window, count);
    size_t window_count = 0;
    CHECK_ALLOC(windows);
    TRY(index_device(pass));
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &profile->ranges.items[members[i].range];
        struct stretch stretch = pass->view->ownership.of_range[members[i].range];
        int64_t work_end = range_max_of(&pass->ends, stretch.first, stretch.end);
        /* A range that launches nothing still counts: its process's GPUs draw power meanwhile. */
        if (stretch.first < stretch.end
                ? work_end != UNKNOWN
                : pass->process_uses_device[profile->threads.items[range->thread].process])
            windows[window_count++] =
                (struct window){range->start, max_i64(range->end, work_end), members[i].group};
    }
    note_smearing(pass, windows, window_count, usages);
    note_time_outside(pass, windows, window_count);
    return add_windows(profile, gpu, windows, window_count, usages);
}

static gtl_error *measure_gpu(struct pass pass, const struct member *members, size_t count,
                              struct usage *usages)
{
    gtl_error *error = measure_device(&pass, members, count, usages);
    arena_free(&pass.arena);
    return error;
}

static bool is_first_with_gpu(const struct logged_track *const *of_process, size_t process)
{
    size_t first = 0;
    while (of_process[first] != of_process[process])
        first++;
    return first == process;
}

gtl_error *measure_usage(struct view *view, const struct member *members, size_t count,
                         size_t group_count, struct usage **usages)
{
    *usages = NULL;
    if (!view->overlay.gpus)
        return NULL;
    CHECK_ALLOC(*usages = arena_array(&view->arena, struct usage, group_count));
    for (struct usage *usage = *usages; usage < *usages + group_count; usage++) {
        usage->disk_change = UNKNOWN;
        for (size_t i = 0; i < LOGGED_METRIC_COUNT; i++)
            usage->of[i].peak = UNKNOWN;
    }
    if (view->overlay.host)
        TRY(measure_host(view, members, count, *usages));
    const struct overlay *overlay = &view->overlay;
    uint32_t devices = (uint32_t)view->profile->devices.count;
    for (uint32_t device = 0; device <= devices; device++)
        if (overlay->gpus[device] && (device == devices || view_allows_device(view, device)))
            TRY(measure_gpu((struct pass){view, device, .gpu = overlay->gpus[device]}, members,
                            count, *usages));
    for (size_t i = 0; overlay->of_process && i < view->profile->processes.count; i++)
        if (overlay->of_process[i] && is_first_with_gpu(overlay->of_process, i))
            TRY(measure_gpu((struct pass){view, devices, .gpu = overlay->of_process[i]}, members,
                            count, *usages));
    return NULL;
}
