#include "measure/device_time.h"

static void add_selected(struct device_time *time, const struct gpu_op *op, enum op_class op_class,
                         int64_t rank)
{
    if (!time->ops) {
        *time = (struct device_time){
            .rank = rank,
            .first = op->start,
            .last = op->end,
            .selected = NO_COVERAGE,
            .any = NO_COVERAGE,
            .of_class = {NO_COVERAGE, NO_COVERAGE, NO_COVERAGE},
            .compute_or_comm = NO_COVERAGE,
        };
    }
    if (time->rank != rank)
        time->rank = UNKNOWN;
    time->last = max_i64(time->last, op->end);
    cover(&time->selected, op->start, op->end);
    cover(&time->of_class[op_class], op->start, op->end);
    if (op_class != CLASS_COPY)
        cover(&time->compute_or_comm, op->start, op->end);
}

gtl_error *measure_devices(struct view *view, struct device_time **times)
{
    const struct profile *profile = view->profile;
    if ((*times = view->device_times))
        return NULL;
    *times = view->device_times =
        arena_array(&view->arena, struct device_time, profile->devices.count);
    CHECK_ALLOC(*times);
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!op_is_selected(view, i))
            continue;
        add_selected(&(*times)[op->device], op, op_label(view, i)->op_class, op_rank(profile, op));
        (*times)[op->device].ops += op_count(profile, i);
    }
    /* Work that the selection left out still keeps the device from being idle. */
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct device_time *time = &(*times)[op->device];
        cover(&time->any, max_i64(op->start, time->first), min_i64(op->end, time->last));
    }
    return NULL;
}
