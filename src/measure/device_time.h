/* How the time of each GPU in a profile divides up. */
#pragma once

#include "base/intervals.h"
#include "view/view.h"

struct device_time {
    int64_t ops; /* selected; without any, the rest means nothing */
    int64_t rank;
    int64_t first; /* the window: from the first selected operation to the last */
    int64_t last;
    struct coverage selected;
    struct coverage any; /* within the window, selected or not */
    struct coverage of_class[CLASS_COUNT];
    struct coverage compute_or_comm;
};

/* One for each of the profile's devices, kept with the view. */
gtl_error *measure_devices(struct view *view, struct device_time **times);

static inline int64_t idle_time(const struct device_time *time)
{
    return time->last - time->first - time->any.total;
}

static inline int64_t overlap_time(const struct device_time *time)
{
    return time->of_class[CLASS_COMPUTE].total + time->of_class[CLASS_COMM].total -
           time->compute_or_comm.total;
}
