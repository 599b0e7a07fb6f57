/* This file turns Nsight Compute's launches into summary rows, and sums up their metrics. */
#include "read/ncu/ncu.h"

/* These metrics describe a launch or its GPU. They are the first counters, in this order. */
enum fact {
    DURATION,
    MEAN_DURATION,
    GRID_X,
    BLOCK_X = GRID_X + 3,
    BLOCKS = BLOCK_X + 3,
    THREADS,
    REGISTERS,
    STATIC_SHARED,
    DYNAMIC_SHARED,
    DEVICE,
    SM_COUNT,
    MAJOR,
    MINOR,
    MEMORY,
    FACT_COUNT
};

static const char *const fact_names[FACT_COUNT] = {
    "gpu__time_duration.sum",
    "gpu__time_duration.avg",
    "launch__grid_dim_x",
    "launch__grid_dim_y",
    "launch__grid_dim_z",
    "launch__block_dim_x",
    "launch__block_dim_y",
    "launch__block_dim_z",
    COUNTER_BLOCKS,
    COUNTER_THREADS,
    "launch__registers_per_thread",
    "launch__shared_mem_per_block_static",
    "launch__shared_mem_per_block_dynamic",
    "device__attribute_device_index",
    "device__attribute_multiprocessor_count",
    "device__attribute_compute_capability_major",
    "device__attribute_compute_capability_minor",
    "device__attribute_total_memory",
};

const struct launch unknown_launch = {.count = 1,
                                      .pid = UNKNOWN,
                                      .device = UNKNOWN,
                                      .stream = UNKNOWN,
                                      .grid = {UNKNOWN, UNKNOWN, UNKNOWN},
                                      .block = {UNKNOWN, UNKNOWN, UNKNOWN},
                                      .major = UNKNOWN,
                                      .minor = UNKNOWN};

gtl_error *find_counter(struct launches *launches, struct slice name, uint32_t *index)
{
    name = current_name(name);
    string_id id = pool_add(&launches->names, name);
    CHECK_ALLOC(id);
    *index = id - 1;
    if (id <= launches->counters.count)
        return NULL;
    if (id > MOST_COUNTERS)
        return error_failed("it names more than the limit of %d metrics", MOST_COUNTERS);
    struct counter counter = {profile_add_text(launches->profile, name),
                              .is_wanted = launches->wants_all};
    CHECK_ALLOC(vec_push(&launches->counters, counter));
    return NULL;
}

bool is_duration(uint32_t counter)
{
    return counter == DURATION || counter == MEAN_DURATION;
}

gtl_error *launches_open(struct launches *launches, const struct read_request *request,
                         struct profile *profile)
{
    *launches = (struct launches){profile, .wants_all = true};
    uint32_t index;
    for (enum fact i = 0; i < FACT_COUNT; i++)
        TRY(find_counter(launches, slice_of(fact_names[i]), &index));
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        launches->of_attribute[i] = NO_INDEX;
        if (attribute_types[i].counter)
            TRY(find_counter(launches, slice_of(attribute_types[i].counter),
                             &launches->of_attribute[i]));
    }
    launches->wants_all = request->parts & PART_ALL_METRICS;
    return NULL;
}

void launches_close(struct launches *launches)
{
    vec_free(&launches->given);
    vec_free(&launches->counters);
    vec_free(&launches->first_metrics);
    vec_free(&launches->counter_of_metric);
    pool_free(&launches->names);
    pool_free(&launches->kernels);
}

gtl_error *start_launch(struct launches *launches, struct slice name)
{
    TRY(finish_launch(launches));
    launches->serial++;
    launches->given.count = 0;
    launches->current = unknown_launch;
    launches->current.name = profile_add_text(launches->profile, name);
    CHECK_ALLOC(launches->current.name);
    return NULL;
}

/* NULL unless the current launch has a value for it. */
static const struct counter *given(const struct launches *launches, uint32_t index)
{
    return index != NO_INDEX && launches->counters.items[index].launch == launches->serial
               ? &launches->counters.items[index]
               : NULL;
}

static int64_t whole(double value)
{
    return value >= 0 && value < 1e18 ? llround(value) : UNKNOWN;
}

/* A value that was rounded, or that varies within a summary, is not that of any launch. */
static int64_t fact_or(const struct launches *launches, enum fact fact, int64_t otherwise)
{
    const struct counter *counter = given(launches, fact);
    return counter && !counter->is_rounded && counter->min == counter->max ? whole(counter->mean)
                                                                           : otherwise;
}

static const struct counter *duration_of(const struct launches *launches)
{
    return given(launches, given(launches, DURATION) ? DURATION : MEAN_DURATION);
}

void drop_launch_if_untimed(struct launches *launches)
{
    const struct profile *profile = launches->profile;
    if (!duration_of(launches) &&
        (!launches->given.count ||
         (profile->op_summaries.count && profile->op_summaries.items[0].time != UNKNOWN)))
        launches->current.name = 0;
}

static uint32_t config_of(const struct launches *launches)
{
    struct launch_config config = {.registers = fact_or(launches, REGISTERS, UNKNOWN),
                                   .static_shared_bytes = fact_or(launches, STATIC_SHARED, UNKNOWN),
                                   .dynamic_shared_bytes =
                                       fact_or(launches, DYNAMIC_SHARED, UNKNOWN)};
    add_up_shared_memory(&config);
    double blocks = 1;
    double threads = 1;
    for (int i = 0; i < 3; i++) {
        config.grid[i] = fact_or(launches, GRID_X + i, launches->current.grid[i]);
        config.block[i] = fact_or(launches, BLOCK_X + i, launches->current.block[i]);
        blocks *= config.grid[i] > 0 ? (double)config.grid[i] : NAN;
        threads *= config.block[i] > 0 ? (double)config.block[i] : NAN;
    }
    /* Reports from 2020 state the grid in threads, and ncu prints it so even today. */
    if (blocks == threads * (double)fact_or(launches, BLOCKS, 0))
        for (int i = 0; i < 3; i++)
            config.grid[i] /= config.block[i];
    return pool_add_value(&launches->profile->configs, &config);
}

static uint32_t device_of(const struct launches *launches)
{
    const struct launch *launch = &launches->current;
    int64_t number = launch->device >= 0 ? launch->device : fact_or(launches, DEVICE, UNKNOWN);
    uint32_t index = profile_device(launches->profile, number);
    if (index == NO_INDEX || launches->profile->devices.items[index].capability)
        return index;
    struct device *device = &launches->profile->devices.items[index];
    device->name = launch->gpu_name;
    device->memory_bytes = fact_or(launches, MEMORY, UNKNOWN);
    set_device_limits(device, fact_or(launches, SM_COUNT, 0),
                      fact_or(launches, MAJOR, launch->major),
                      fact_or(launches, MINOR, launch->minor), 0);
    return index;
}

static struct summary_row row_of(const struct launches *launches)
{
    const struct counter *duration = duration_of(launches);
    struct summary_row row = UNKNOWN_SUMMARY_ROW;
    row.name = launches->current.name;
    row.count = launches->current.count;
    row.time = duration ? whole(duration->mean * (double)row.count) : UNKNOWN;
    if (row.time == UNKNOWN)
        return row;
    row.mean = duration->mean;
    row.min = whole(duration->min);
    row.max = whole(duration->max);
    struct notes *notes = &launches->profile->notes;
    notes->counts[NOTE_TIMED_ALONE] = 1;
    if (duration->is_rounded && !notes->counts[NOTE_ROUNDED])
        notes_add(notes, NOTE_ROUNDED, 1, "ncu --print-units base keeps whole nanoseconds");
    return row;
}

/* Folds the launch's values into the list that starts at `*first`, and appends those it lacks. */
static gtl_error *add_to_list(struct launches *launches, int64_t *first)
{
    struct profile *profile = launches->profile;
    int64_t count = launches->current.count;
    size_t left = launches->given.count;
    CHECK_ALLOC(vec_reserve(&profile->kernel_metrics, left) &&
                vec_reserve(&launches->counter_of_metric, left));
    int64_t *link = first;
    for (; left && *link != UNKNOWN; link = &profile->kernel_metrics.items[*link].next) {
        struct kernel_metric *metric = &profile->kernel_metrics.items[*link];
        struct counter *counter =
            &launches->counters.items[launches->counter_of_metric.items[*link]];
        if (counter->launch != launches->serial)
            continue;
        metric->count += count;
        if (counter->mean != metric->mean)
            metric->mean += (counter->mean - metric->mean) * (double)count / (double)metric->count;
        metric->min = counter->min < metric->min ? counter->min : metric->min;
        metric->max = counter->max > metric->max ? counter->max : metric->max;
        counter->launch = 0;
        left--;
    }
    for (size_t i = 0; left && i < launches->given.count; i++) {
        const struct counter *counter = given(launches, launches->given.items[i]);
        if (!counter)
            continue;
        *link = (int64_t)profile->kernel_metrics.count++;
        launches->counter_of_metric.items[launches->counter_of_metric.count++] =
            launches->given.items[i];
        profile->kernel_metrics.items[*link] =
            (struct kernel_metric){UNKNOWN, counter->name, counter->unit, counter->description,
                                   count,   counter->mean, counter->min,  counter->max};
        link = &profile->kernel_metrics.items[*link].next;
    }
    return NULL;
}

gtl_error *finish_launch(struct launches *launches)
{
    struct profile *profile = launches->profile;
    struct launch *launch = &launches->current;
    if (!launch->name)
        return NULL;
    struct gpu_op op = new_gpu_op(OP_KERNEL, launch->name);
    struct summary_row row = row_of(launches);
    op.process = profile_process(profile, launch->pid, launch->pid);
    op.device = device_of(launches);
    op.stream = launch->stream;
    op.config = config_of(launches);
    struct attributes attributes = get_attributes(profile, 0);
    for (enum attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        const struct counter *counter = given(launches, launches->of_attribute[i]);
        if (counter)
            attributes.values[i] = real_attribute(counter->mean);
    }

    /* Older CSV gives only the products of the dimensions. */
    int64_t key[] = {op.name, op.config, op.device, fact_or(launches, BLOCKS, 0),
                     fact_or(launches, THREADS, 0)};
    size_t id = pool_add_value(&launches->kernels, &key);
    CHECK_ALLOC(
        id && (id <= launches->first_metrics.count || vec_push(&launches->first_metrics, UNKNOWN)));
    TRY(add_to_list(launches, &launches->first_metrics.items[id - 1]));
    attributes.values[ATTRIBUTE_FIRST_METRIC] = launches->first_metrics.items[id - 1];
    op.attributes = pool_add_value(&profile->attributes, &attributes);
    launches->count += launch->count;
    launch->name = 0;
    return profile_add_op_summary(profile, op, row);
}
