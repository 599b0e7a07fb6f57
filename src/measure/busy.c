#include "measure/busy.h"

#include "base/sort.h"

#define MOST_GPUS_OF_PROCESS 256 /* each of its steps is measured on each of them */

static_assert(CLASS_COMPUTE < CLASS_COMM && CLASS_COMM < CLASS_COPY, "the order of precedence");

static bool add_work(busy_intervals *intervals, const struct gpu_op *op)
{
    int64_t earlier = 0;
    if (intervals->count) {
        struct busy_interval *last = vec_last(intervals);
        if (op->start <= last->end) {
            last->end = max_i64(last->end, op->end);
            return true;
        }
        earlier = last->earlier + last->end - last->start;
    }
    return vec_push(intervals, (struct busy_interval){op->start, op->end, earlier});
}

static bool process_gpu_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct process_gpu *)a)->process < ((const struct process_gpu *)b)->process;
}

gtl_error *find_gpu_use(const struct view *view, enum op_mark mark, const uint32_t *host_of,
                        struct gpu_use *use)
{
    const struct profile *profile = view->profile;
    CHECK_ALLOC(vec_extend_to(&use->of_device, profile->devices.count));
    for (size_t i = 0; i < profile->ops.count; i++) {
        const struct gpu_op *op = &profile->ops.items[i];
        if (op->is_summary)
            continue;
        CHECK_ALLOC(add_work(&use->of_device.items[op->device], op));
        if (!(view->op_marks[i] & mark))
            continue;
        uint32_t key[] = {host_of[op->process], op->device};
        size_t id = pool_add_value(&use->keys, &key);
        CHECK_ALLOC(id &&
                    (id <= use->process_gpus.count ||
                     vec_push(&use->process_gpus,
                              (struct process_gpu){key[0], key[1], op->start, .last = op->end})));
        struct process_gpu *process_gpu = &use->process_gpus.items[id - 1];
        process_gpu->last = max_i64(process_gpu->last, op->end);
        for (size_t k = op_label(view, i)->op_class; k < CLASS_COUNT; k++)
            CHECK_ALLOC(add_work(&process_gpu->up_to_class[k], op));
    }
    CHECK_ALLOC(sort_vec(&use->process_gpus, process_gpu_before, NULL));
    for (size_t i = MOST_GPUS_OF_PROCESS; i < use->process_gpus.count; i++)
        if (use->process_gpus.items[i].process ==
            use->process_gpus.items[i - MOST_GPUS_OF_PROCESS].process)
            return error_failed("a process uses more than the limit of %d GPUs",
                                MOST_GPUS_OF_PROCESS);
    return NULL;
}

void gpu_use_free(struct gpu_use *use)
{
    for (size_t i = 0; i < use->process_gpus.count; i++)
        for (size_t k = 0; k < CLASS_COUNT; k++)
            vec_free(&use->process_gpus.items[i].up_to_class[k]);
    for (size_t i = 0; i < use->of_device.count; i++)
        vec_free(&use->of_device.items[i]);
    vec_free(&use->process_gpus);
    vec_free(&use->of_device);
    pool_free(&use->keys);
}

static int64_t busy_until(const busy_intervals *intervals, int64_t time)
{
    size_t started = items_below(intervals->items, intervals->count, start, time);
    const struct busy_interval *last = started ? &intervals->items[started - 1] : NULL;
    return last ? last->earlier + min_i64(time, last->end) - last->start : 0;
}

static int64_t busy_between(const busy_intervals *intervals, int64_t start, int64_t end)
{
    return busy_until(intervals, end) - busy_until(intervals, start);
}

struct gpu_time gpu_time_between(const struct gpu_use *use, const struct process_gpu *process_gpu,
                                 int64_t start, int64_t end)
{
    int64_t up_to[CLASS_COUNT];
    for (size_t k = 0; k < CLASS_COUNT; k++)
        up_to[k] = busy_between(&process_gpu->up_to_class[k], start, end);
    return (struct gpu_time){
        up_to[CLASS_COMPUTE], up_to[CLASS_COMM] - up_to[CLASS_COMPUTE],
        up_to[CLASS_COPY] - up_to[CLASS_COMM],
        end - start - busy_between(&use->of_device.items[process_gpu->device], start, end)};
}

static size_t first_process_gpu_of(const struct gpu_use *use, uint32_t process)
{
    return items_below(use->process_gpus.items, use->process_gpus.count, process, process);
}

bool process_gpu_time(const struct gpu_use *use, uint32_t process, int64_t start, int64_t end,
                      struct gpu_time *time)
{
    size_t first = first_process_gpu_of(use, process);
    int64_t count = (int64_t)(first_process_gpu_of(use, process + 1) - first);
    int128 sums[4] = {0};
    for (int64_t i = 0; i < count; i++) {
        struct gpu_time one =
            gpu_time_between(use, &use->process_gpus.items[first + (size_t)i], start, end);
        sums[0] += one.compute;
        sums[1] += one.comm;
        sums[2] += one.copy;
        sums[3] += one.idle;
    }
    if (count)
        *time = (struct gpu_time){(int64_t)(sums[0] / count), (int64_t)(sums[1] / count),
                                  (int64_t)(sums[2] / count), (int64_t)(sums[3] / count)};
    return count;
}
