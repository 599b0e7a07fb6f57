/*
 * In this stand-in for NVML, GPU 0 is idle at 50 W. GPU 1 reads 300 W, while its energy counter
 * rises by 400 W. With "slow", each reading costs a millisecond of CPU time. With
 * "costly-energy", that of the counter costs five, as on an H100.
 */
#include "stand_in.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

static char gpus[2];
static int64_t initialised_at;

static unsigned number_of(nvmlDevice_t device)
{
    return (unsigned)((char *)device - gpus);
}

static void spin_if(const char *fault, int milliseconds)
{
    for (clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000;
         shows_fault(fault) && clock() < end;)
        ;
}

static nvmlReturn_t give(nvmlDevice_t device, unsigned *value, unsigned idle, unsigned busy)
{
    spin_if("slow", 1);
    *value = number_of(device) ? busy : idle;
    if (shows_fault("lost") && wall_time() > initialised_at + 200000000)
        return NVML_ERROR_GPU_IS_LOST;
    return initialised_at ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlInit_v2(void)
{
    /* With "racing", this file tells the stand-in for CUPTI that NVML is starting. */
    if (shows_fault("racing")) {
        close(creat("nvml-is-starting", 0600));
        usleep(200000);
        unlink("nvml-is-starting");
    }
    if (shows_fault("crash"))
        abort();
    initialised_at = wall_time();
    return shows_fault("no-driver") ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    initialised_at = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    snprintf(version, length, "999.1");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    *deviceCount = 3;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)(gpus + index);
    return index < 2 ? NVML_SUCCESS : NVML_ERROR_NO_PERMISSION;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    snprintf(name, length, "Stand-in %u", number_of(device));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    unsigned pair = 0xa0a0 + 0x0101 * number_of(device);
    snprintf(uuid, length, "GPU-%x%x-%x-%x-%x-%x%x%x", pair, pair, pair, pair, pair, pair, pair,
             pair);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *currentMode, unsigned *pendingMode)
{
    *currentMode = *pendingMode = shows_fault("mig") && number_of(device);
    return shows_fault("old-gpu") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    snprintf(pci->busId, sizeof pci->busId, "00000000:0%u:00.0", number_of(device));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    *memory =
        (nvmlMemory_t){.total = 80000000000, .used = 500000000 + number_of(device) * 6000000000};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    memory->used = number_of(device) * 6000000000;
    return memory->version != nvmlMemory_v2 ? NVML_ERROR_ARGUMENT_VERSION_MISMATCH
           : shows_fault("old-gpu")         ? NVML_ERROR_NOT_SUPPORTED
                                            : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    give(device, &utilization->memory, 0, 40);
    return shows_fault("mig") ? NVML_ERROR_NOT_SUPPORTED : give(device, &utilization->gpu, 0, 90);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    return give(device, power, 50000, 250000);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++)
        field->nvmlReturn = field->fieldId != NVML_FI_DEV_POWER_INSTANT || shows_fault("old-gpu")
                                ? NVML_ERROR_NOT_SUPPORTED
                                : give(device, &field->value.uiVal, 50000, 300000);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    unsigned watts;
    spin_if("costly-energy", 5);
    nvmlReturn_t result = give(device, &watts, 50, 400);
    *energy = (unsigned long long)(wall_time() / 1000000 % 1000000000) * watts;
    return shows_fault("old-gpu") ? NVML_ERROR_NOT_SUPPORTED : result;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    return sensorType == NVML_TEMPERATURE_GPU ? give(device, temp, 30, 70)
                                              : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    return give(device, clock, 300, type == NVML_CLOCK_SM ? 1900 : 2600);
}

/* With "listed", GPU 1 is used by the sampler's own process. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    infos[0].pid = (unsigned)getpid();
    *infoCount = number_of(device) && shows_fault("listed");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *gpmSupport)
{
    gpmSupport->isSupportedDevice = number_of(device) && !shows_fault("old-gpu");
    return gpmSupport->version == NVML_GPM_SUPPORT_VERSION ? NVML_SUCCESS
                                                           : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *gpmSample)
{
    int64_t *time = calloc(1, sizeof *time);
    *gpmSample = (nvmlGpmSample_t)time;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t gpmSample)
{
    free(gpmSample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t gpmSample)
{
    *(int64_t *)gpmSample = wall_time();
    return number_of(device) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *metricsGet)
{
    int64_t step = *(int64_t *)metricsGet->sample2 - *(int64_t *)metricsGet->sample1;
    bool is_valid = step > 100000000 && metricsGet->metrics[0].metricId == NVML_GPM_METRIC_SM_UTIL;
    metricsGet->metrics[0].value = is_valid ? 62.5 : 1;
    metricsGet->metrics[0].nvmlReturn = NVML_SUCCESS;
    return NVML_SUCCESS;
}
