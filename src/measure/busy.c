#include "measure/busy.h"

#include "base/sort.h"

#define MOST_GPUS_OF_PROCESS 256 /* a limit, since every step is measured on every GPU */

static_assert(CLASS_COMPUTE < CLASS_COMM && CLASS_COMM < CLASS_COPY, "the order of precedence");

static void add_selected(struct device_time *time, const struct gpu_op *op, enum op_class op_class,
                         int64_t rank)
{
    if (!time->ops) {
        *time = (struct device_time){
            .rank = rank,
            .process = op->process,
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

static gtl_error *measure_spans(struct view *view, const void *unused, void *result)
{
    const struct profile *profile = view->profile;
    struct device_time *times = *(struct device_time **)result =
        arena_array(&view->arena, struct device_time, profile->devices.count);
    (void)unused;
    CHECK_ALLOC(times);
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (!op_is_selected(view, i))
            continue;
        add_selected(&times[op->device], op, op_label(view, i)->op_class, op_rank(profile, op));
        times[op->device].ops += op_count(profile, i);
    }
    /* Work that the selection left out still keeps the device from being idle. */
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        struct device_time *time = &times[op->device];
        cover(&time->any, max_i64(op->start, time->first), min_i64(op->end, time->last));
    }
    return NULL;
}

gtl_error *measure_devices(struct view *view, const struct device_time **times)
{
    static const struct memoised how = {sizeof *times, .measure = measure_spans};
    const void *result;
    TRY(view_measure(view, &how, NULL, 0, &result));
    *times = *(struct device_time *const *)result;
    return NULL;
}

struct use_request {
    uint64_t mark;
    const uint32_t *host_of;
};

static gtl_error *index_gpu_use(struct view *view, const void *argument, void *result)
{
    const struct use_request *request = argument;
    struct gpu_use *use = result;
    const struct profile *profile = view->profile;
    CHECK_ALLOC(vec_extend_to(&use->of_device, profile->devices.count));
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op->is_summary)
            continue;
        CHECK_ALLOC(union_add(&use->of_device.items[op->device], op->start, op->end));
        if (!(view->op_marks[i] & request->mark))
            continue;
        uint32_t key[] = {request->host_of[op->process], op->device};
        size_t id = pool_add_value(&use->keys, &key);
        CHECK_ALLOC(id &&
                    (id <= use->process_gpus.count ||
                     vec_push(&use->process_gpus,
                              (struct process_gpu){key[0], key[1], op->start, .last = op->end})));
        struct process_gpu *process_gpu = &use->process_gpus.items[id - 1];
        process_gpu->last = max_i64(process_gpu->last, op->end);
        for (size_t k = op_label(view, i)->op_class; k < CLASS_COUNT; k++)
            CHECK_ALLOC(union_add(&process_gpu->up_to_class[k], op->start, op->end));
    }
    CHECK_ALLOC(sort_by_member(use->process_gpus.items, use->process_gpus.count, process));
    for (size_t i = MOST_GPUS_OF_PROCESS; i < use->process_gpus.count; i++)
        if (use->process_gpus.items[i].process ==
            use->process_gpus.items[i - MOST_GPUS_OF_PROCESS].process)
            return error_failed("a process uses more than the limit of %d GPUs",
                                MOST_GPUS_OF_PROCESS);
    return NULL;
}

static void free_unions(void *result)
{
    device_unions *unions = result;
    for (size_t i = 0; i < unions->count; i++)
        vec_free(&unions->items[i]);
    vec_free(unions);
}

static void free_gpu_use(void *result)
{
    struct gpu_use *use = result;
    for (size_t i = 0; i < use->process_gpus.count; i++)
        for (size_t k = 0; k < CLASS_COUNT; k++)
            vec_free(&use->process_gpus.items[i].up_to_class[k]);
    vec_free(&use->process_gpus);
    free_unions(&use->of_device);
    pool_free(&use->keys);
}

gtl_error *find_gpu_use(struct view *view, enum op_mark mark, const uint32_t *host_of,
                        const struct gpu_use **use)
{
    static const struct memoised how = {sizeof **use, index_gpu_use, .free = free_gpu_use};
    struct use_request request = {mark, host_of};
    return view_measure(view, &how, &request, sizeof request, (const void **)use);
}

struct gpu_time gpu_time_between(const struct gpu_use *use, const struct process_gpu *process_gpu,
                                 int64_t start, int64_t end)
{
    int64_t up_to[CLASS_COUNT];
    for (size_t k = 0; k < CLASS_COUNT; k++)
        up_to[k] = union_between(&process_gpu->up_to_class[k], start, end);
    int64_t any = union_between(&use->of_device.items[process_gpu->device], start, end);
    return (struct gpu_time){up_to[CLASS_COMPUTE], up_to[CLASS_COMM] - up_to[CLASS_COMPUTE],
                             up_to[CLASS_COPY] - up_to[CLASS_COMM], any - up_to[CLASS_COPY],
                             end - start - any};
}

static size_t first_process_gpu_of(const struct gpu_use *use, uint32_t process)
{
    return items_below(use->process_gpus.items, use->process_gpus.count, process, process);
}

bool process_gpu_time(const struct gpu_use *use, uint32_t process, int64_t start, int64_t end,
                      struct gpu_time *time)
{
    size_t first = first_process_gpu_of(use, process);
    size_t end_of_gpus = first_process_gpu_of(use, process + 1);
    if (first == end_of_gpus)
        return false;
    int128 compute = 0, comm = 0, copy = 0, other = 0, count = 0;
    for (size_t i = first; i != end_of_gpus; i++, count++) {
        struct gpu_time one = gpu_time_between(use, &use->process_gpus.items[i], start, end);
        compute += one.compute;
        comm += one.comm;
        copy += one.copy;
        other += one.other;
    }
    *time = (struct gpu_time){(int64_t)(compute / count), (int64_t)(comm / count),
                              (int64_t)(copy / count), (int64_t)(other / count), 0};
    time->idle = end - start - busy_part(*time) - time->other;
    return true;
}

static gtl_error *index_compute(struct view *view, const void *unused, void *result)
{
    device_unions *compute = result;
    (void)unused;
    CHECK_ALLOC(vec_extend_to(compute, view->profile->devices.count));
    for (size_t i = 0; i < view->profile->ops.count; i++) {
        const struct gpu_op *op = &view->profile->ops.items[i];
        if (op_label(view, i)->op_class == CLASS_COMPUTE)
            CHECK_ALLOC(union_add(&compute->items[op->device], op->start, op->end));
    }
    return NULL;
}

gtl_error *compute_beside(struct view *view, const struct gpu_op *op, int64_t *time)
{
    static const struct memoised how = {sizeof(device_unions), index_compute, .free = free_unions};
    const void *compute;
    TRY(view_measure(view, &how, NULL, 0, &compute));
    *time = union_between(&((const device_unions *)compute)->items[op->device], op->start, op->end);
    return NULL;
}
