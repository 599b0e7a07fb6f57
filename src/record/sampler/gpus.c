#include "record/sampler/gpus.h"

#ifdef HAVE_NVML
#include <dlfcn.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* older drivers lack the successors */
#include <nvml.h>

#include "base/system.h"

#define SHORTEST_GPM_STEP (101 * NS_PER_MS)
#define MOST_GPU_PROCESSES 256
#define ENERGY_SHARE NS_PER_MS /* of CPU time in each tick, for each GPU */

#define NEEDED_FUNCTIONS(X)                \
    X(nvmlInit_v2)                         \
    X(nvmlShutdown)                        \
    X(nvmlDeviceGetCount_v2)               \
    X(nvmlDeviceGetHandleByIndex_v2)       \
    X(nvmlDeviceGetName)                   \
    X(nvmlDeviceGetUUID)                   \
    X(nvmlDeviceGetPciInfo_v3)             \
    X(nvmlDeviceGetMemoryInfo)             \
    X(nvmlSystemGetDriverVersion)          \
    X(nvmlDeviceGetUtilizationRates)       \
    X(nvmlDeviceGetPowerUsage)             \
    X(nvmlDeviceGetTotalEnergyConsumption) \
    X(nvmlDeviceGetTemperature) X(nvmlDeviceGetClockInfo) X(nvmlDeviceGetFieldValues)

#define NEWER_FUNCTIONS(X)                     \
    X(nvmlDeviceGetMemoryInfo_v2)              \
    X(nvmlDeviceGetMigMode)                    \
    X(nvmlDeviceGetComputeRunningProcesses_v3) \
    X(nvmlGpmQueryDeviceSupport)               \
    X(nvmlGpmSampleAlloc) X(nvmlGpmSampleFree) X(nvmlGpmSampleGet) X(nvmlGpmMetricsGet)

struct gpu {
    nvmlDevice_t handle;
    struct device_record device;
    struct gpu_sample sample; /* a slow reading that is put off keeps its last value */
    bool is_own;
    bool is_marked; /* as the job's own, in the stream */
    bool keeps_interval;
    struct budget energy_budget;
    nvmlGpmSample_t counters[2]; /* the earlier first */
    int64_t counted_at;
};

struct gpus {
    NEEDED_FUNCTIONS(FUNCTION_MEMBER)
    NEWER_FUNCTIONS(FUNCTION_MEMBER)
    struct stream *stream;
    struct budget climate_budget;
    struct budget sm_budget;
    struct budget others_budget;
    struct budget owner_budget;
    uint64_t ticks;
    bool knows_own;
    size_t count;
    struct gpu list[MOST_RECORDED_GPUS];
};

static int64_t if_read(nvmlReturn_t result, const unsigned *value)
{
    return result == NVML_SUCCESS ? *value : UNKNOWN;
}

static void read_utilisation(const struct gpus *nvml, struct gpu *gpu)
{
    nvmlUtilization_t rates;
    nvmlReturn_t result = nvml->nvmlDeviceGetUtilizationRates(gpu->handle, &rates);
    gpu->sample.values[GPU_UTIL_PCT] = if_read(result, &rates.gpu);
    gpu->sample.values[GPU_MEMORY_UTIL_PCT] = if_read(result, &rates.memory);
}

/* The second version leaves out what the driver reserves, as nvidia-smi does. */
static void read_memory(const struct gpus *nvml, struct gpu *gpu)
{
    nvmlMemory_v2_t newer = {.version = nvmlMemory_v2};
    nvmlMemory_t older;
    int64_t *used = &gpu->sample.values[GPU_MEMORY_USED_BYTES];
    if (nvml->nvmlDeviceGetMemoryInfo_v2 &&
        nvml->nvmlDeviceGetMemoryInfo_v2(gpu->handle, &newer) == NVML_SUCCESS)
        *used = (int64_t)newer.used;
    else
        *used = nvml->nvmlDeviceGetMemoryInfo(gpu->handle, &older) == NVML_SUCCESS
                    ? (int64_t)older.used
                    : UNKNOWN;
}

/* The plain call gives the mean of the last second on newer GPUs. */
static void read_power(const struct gpus *nvml, struct gpu *gpu)
{
    nvmlFieldValue_t instant = {.fieldId = NVML_FI_DEV_POWER_INSTANT};
    nvmlReturn_t result = nvml->nvmlDeviceGetFieldValues(gpu->handle, 1, &instant);
    if (result != NVML_SUCCESS || instant.nvmlReturn != NVML_SUCCESS)
        result = nvml->nvmlDeviceGetPowerUsage(gpu->handle, &instant.value.uiVal);
    gpu->sample.values[GPU_POWER_MW] = if_read(result, &instant.value.uiVal);
}

/* On an H100 this call takes 5 ms of CPU time. The samples of power fill in between readings. */
static void read_energy(const struct gpus *nvml, struct gpu *gpu, bool is_forced)
{
    unsigned long long energy;
    if (!budget_begin(&gpu->energy_budget, ENERGY_SHARE, is_forced))
        return;
    if (nvml->nvmlDeviceGetTotalEnergyConsumption(gpu->handle, &energy) == NVML_SUCCESS)
        gpu->sample.values[GPU_ENERGY_MJ] = (int64_t)energy;
    budget_end(&gpu->energy_budget, ENERGY_SHARE);
}

static void read_temperature(const struct gpus *nvml, struct gpu *gpu)
{
    unsigned value;
    gpu->sample.values[GPU_TEMPERATURE_C] =
        if_read(nvml->nvmlDeviceGetTemperature(gpu->handle, NVML_TEMPERATURE_GPU, &value), &value);
}

static void read_clocks(const struct gpus *nvml, struct gpu *gpu)
{
    unsigned value;
    gpu->sample.values[GPU_SM_CLOCK_MHZ] =
        if_read(nvml->nvmlDeviceGetClockInfo(gpu->handle, NVML_CLOCK_SM, &value), &value);
    gpu->sample.values[GPU_MEMORY_CLOCK_MHZ] =
        if_read(nvml->nvmlDeviceGetClockInfo(gpu->handle, NVML_CLOCK_MEM, &value), &value);
}

static void read_sm_activity(const struct gpus *nvml, struct gpu *gpu)
{
    int64_t now = monotonic_now();
    if (!gpu->counters[1] || now - gpu->counted_at < SHORTEST_GPM_STEP ||
        nvml->nvmlGpmSampleGet(gpu->handle, gpu->counters[1]) != NVML_SUCCESS)
        return;
    nvmlGpmMetricsGet_t query = {NVML_GPM_METRICS_GET_VERSION,
                                 1,
                                 gpu->counters[0],
                                 gpu->counters[1],
                                 {{.metricId = NVML_GPM_METRIC_SM_UTIL}}};
    bool is_read = gpu->counted_at && nvml->nvmlGpmMetricsGet(&query) == NVML_SUCCESS &&
                   query.metrics[0].nvmlReturn == NVML_SUCCESS;
    if (is_read && query.metrics[0].value >= 0 && query.metrics[0].value < 101)
        gpu->sample.values[GPU_SM_ACTIVE_PPM] = (int64_t)(query.metrics[0].value * 1e4 + 0.5);
    gpu->counters[0] = query.sample2;
    gpu->counters[1] = query.sample1;
    gpu->counted_at = now;
}

static void read_climate(const struct gpus *nvml, struct gpu *gpu)
{
    read_temperature(nvml, gpu);
    read_clocks(nvml, gpu);
}

/* These are nanoseconds of CPU time in each tick, for all GPUs together. */
#define CLIMATE_SHARE 50000
#define SM_SHARE 100000
#define OTHERS_SHARE 100000
#define OWNER_SHARE 5000

#define OTHERS_TICKS 5 /* other jobs' GPUs are read at most this often */

static void mark_own(struct gpus *gpus, struct gpu *gpu)
{
    gpu->is_own = gpus->knows_own = true;
}

void gpus_mark_own(struct gpus *gpus, const uint8_t uuid[UUID_SIZE])
{
    for (struct gpu *gpu = gpus->list; gpu < gpus->list + gpus->count; gpu++)
        if (memcmp(gpu->device.uuid, uuid, UUID_SIZE) == 0)
            mark_own(gpus, gpu);
}

/* This finds the job's GPUs without CUPTI, except in a container, where NVML gives other pids. */
static void look_for_job(struct gpus *gpus, struct gpu *gpu, const struct process_tree *tree)
{
    nvmlProcessInfo_t processes[MOST_GPU_PROCESSES];
    unsigned count = MOST_GPU_PROCESSES;
    if (gpu->is_own || !gpus->nvmlDeviceGetComputeRunningProcesses_v3 ||
        gpus->nvmlDeviceGetComputeRunningProcesses_v3(gpu->handle, &count, processes) !=
            NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < count && i < MOST_GPU_PROCESSES; i++)
        if (tree_holds(tree, processes[i].pid))
            mark_own(gpus, gpu);
}

static void add_row(struct gpus *gpus, struct gpu *gpu, bool is_forced)
{
    /* The time is taken next to the energy, which is divided by it. */
    gpu->sample.time = monotonic_now();
    read_energy(gpus, gpu, is_forced);
    read_power(gpus, gpu);
    read_utilisation(gpus, gpu);
    read_memory(gpus, gpu);
    STREAM_ADD(gpus->stream, RECORD_GPU_SAMPLE, &gpu->sample, NULL);
    /* These two describe the time since their last reading, so a later row must not repeat them. */
    gpu->sample.values[GPU_ENERGY_MJ] = gpu->sample.values[GPU_SM_ACTIVE_PPM] = UNKNOWN;
}

static void read_if_affordable(struct gpus *gpus, void (*read)(const struct gpus *, struct gpu *),
                               struct budget *budget, int64_t share, bool is_forced)
{
    if (!budget_begin(budget, share, is_forced))
        return;
    for (struct gpu *gpu = gpus->list; gpu < gpus->list + gpus->count; gpu++)
        if (gpu->keeps_interval)
            read(gpus, gpu);
    budget_end(budget, share);
}

/* The job's GPUs get a row in every tick, whatever NVML costs. Only slow values can wait. */
static void sample_own(struct gpus *gpus, bool is_forced)
{
    struct gpu *end = gpus->list + gpus->count;
    for (struct gpu *gpu = gpus->list; gpu < end; gpu++) {
        if (gpu->is_own && !gpu->is_marked)
            STREAM_ADD(gpus->stream, RECORD_OWN_GPU, &gpu->device.number, NULL);
        gpu->is_marked |= gpu->is_own && !gpus->stream->is_interrupted;
        /* Until we know which are the job's, any that is not idle may be. */
        bool may_be_own = gpus->count == 1 || gpu->sample.values[GPU_UTIL_PCT] != 0;
        gpu->keeps_interval = gpus->knows_own ? gpu->is_own : may_be_own;
    }
    read_if_affordable(gpus, read_climate, &gpus->climate_budget, CLIMATE_SHARE, is_forced);
    read_if_affordable(gpus, read_sm_activity, &gpus->sm_budget, SM_SHARE, is_forced);
    for (struct gpu *gpu = gpus->list; gpu < end; gpu++)
        if (gpu->keeps_interval)
            add_row(gpus, gpu, is_forced);
}

static void sample_others(struct gpus *gpus, bool is_forced)
{
    uint64_t ticks = gpus->knows_own ? OTHERS_TICKS : 1;
    int64_t share = OTHERS_SHARE * (int64_t)ticks;
    if ((gpus->ticks++ % ticks && !is_forced) ||
        !budget_begin(&gpus->others_budget, share, is_forced))
        return;
    for (struct gpu *gpu = gpus->list; gpu < gpus->list + gpus->count; gpu++) {
        if (gpu->keeps_interval)
            continue;
        read_climate(gpus, gpu);
        read_sm_activity(gpus, gpu);
        add_row(gpus, gpu, is_forced);
    }
    budget_end(&gpus->others_budget, share);
}

void gpus_sample(struct gpus *gpus, const struct process_tree *tree, bool is_forced)
{
    struct gpu *end = gpus->list + gpus->count;
    sample_own(gpus, is_forced);
    sample_others(gpus, is_forced);
    if (!budget_begin(&gpus->owner_budget, OWNER_SHARE, false))
        return;
    for (struct gpu *gpu = gpus->list; gpu < end; gpu++)
        look_for_job(gpus, gpu, tree);
    budget_end(&gpus->owner_budget, OWNER_SHARE);
}

/* The text is "GPU-" and 32 hexadecimal digits with dashes. */
static void parse_uuid(const char *text, uint8_t uuid[UUID_SIZE])
{
    text += strcspn(text, "-");
    for (size_t i = 0; i < UUID_SIZE && strlen(text += *text == '-') >= 2; i++, text += 2)
        uuid[i] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
}

static void add_gpu(struct gpus *nvml, unsigned index, bool reads_sm_activity)
{
    struct gpu *gpu = &nvml->list[nvml->count];
    char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE] = "";
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
    nvmlPciInfo_t pci = {0};
    nvmlMemory_t memory = {0};
    nvmlGpmSupport_t support = {.version = NVML_GPM_SUPPORT_VERSION};
    if (nvml->nvmlDeviceGetHandleByIndex_v2(index, &gpu->handle) != NVML_SUCCESS)
        return;
    nvml->count++;
    nvml->nvmlDeviceGetName(gpu->handle, name, sizeof name);
    nvml->nvmlDeviceGetUUID(gpu->handle, uuid, sizeof uuid);
    nvml->nvmlDeviceGetPciInfo_v3(gpu->handle, &pci);
    nvml->nvmlDeviceGetMemoryInfo(gpu->handle, &memory);
    gpu->sample.number = gpu->device.number = index;
    gpu->device.memory_bytes = memory.total ? (int64_t)memory.total : UNKNOWN;
    parse_uuid(uuid, gpu->device.uuid);
    memcpy(gpu->device.bus, pci.busId, sizeof gpu->device.bus);
    STREAM_ADD(nvml->stream, RECORD_DEVICE, &gpu->device, name);
    unsigned mode = NVML_DEVICE_MIG_DISABLE;
    if (nvml->nvmlDeviceGetMigMode &&
        nvml->nvmlDeviceGetMigMode(gpu->handle, &mode, &(unsigned){0}) == NVML_SUCCESS &&
        mode == NVML_DEVICE_MIG_ENABLE)
        STREAM_ADD(nvml->stream, RECORD_SPLIT_GPU, &gpu->device.number, NULL);
    for (size_t i = 0; i < GPU_VALUE_COUNT; i++)
        gpu->sample.values[i] = UNKNOWN;
    if (reads_sm_activity && nvml->nvmlGpmQueryDeviceSupport &&
        nvml->nvmlGpmQueryDeviceSupport(gpu->handle, &support) == NVML_SUCCESS &&
        support.isSupportedDevice && nvml->nvmlGpmSampleAlloc(&gpu->counters[0]) == NVML_SUCCESS)
        nvml->nvmlGpmSampleAlloc(&gpu->counters[1]);
}

struct gpus *gpus_open(struct stream *stream, struct machine_record *machine,
                       bool reads_sm_activity)
{
#define FIND_NEEDED(name) &&FIND_FUNCTION(library, nvml->name, #name)
#define FIND_NEWER(name) FIND_FUNCTION(library, nvml->name, #name);
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    struct gpus *nvml = library ? calloc(1, sizeof *nvml) : NULL;
    if (!(nvml NEEDED_FUNCTIONS(FIND_NEEDED)) || nvml->nvmlInit_v2() != NVML_SUCCESS) {
        free(nvml);
        return NULL;
    }
    NEWER_FUNCTIONS(FIND_NEWER)
    unsigned count = 0;
    nvml->stream = stream;
    nvml->climate_budget = nvml->sm_budget = nvml->others_budget = SAVED_UP;
    nvml->nvmlSystemGetDriverVersion(machine->driver, sizeof machine->driver);
    nvml->nvmlDeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count && index < MOST_RECORDED_GPUS; index++)
        add_gpu(nvml, index, reads_sm_activity);
    return nvml;
}

void gpus_close(struct gpus *gpus)
{
    if (!gpus)
        return;
    for (struct gpu *gpu = gpus->list; gpu < gpus->list + gpus->count; gpu++)
        for (size_t i = 0; i < COUNT_OF(gpu->counters); i++)
            if (gpu->counters[i])
                gpus->nvmlGpmSampleFree(gpu->counters[i]);
    gpus->nvmlShutdown();
    free(gpus);
}

#else

struct gpus *gpus_open(struct stream *stream, struct machine_record *machine,
                       bool reads_sm_activity)
{
    (void)stream, (void)machine, (void)reads_sm_activity;
    return NULL;
}

void gpus_sample(struct gpus *gpus, const struct process_tree *tree, bool is_forced)
{
    (void)gpus, (void)tree, (void)is_forced;
}

void gpus_mark_own(struct gpus *gpus, const uint8_t uuid[UUID_SIZE])
{
    (void)gpus, (void)uuid;
}

void gpus_close(struct gpus *gpus)
{
    (void)gpus;
}

#endif
