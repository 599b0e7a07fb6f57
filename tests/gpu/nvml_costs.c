/* This program prints what each of the sampler's NVML calls costs, and how the energy moves. */
#include <stdio.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <nvml.h>

#include "base/system.h"

#define REPEATS 15

/* The calls are spaced out as the sampler's are, so that caches are as cold. */
#define MEASURE(call, ...)                                                                         \
    do {                                                                                           \
        int64_t wall = 0;                                                                          \
        int64_t cpu = 0;                                                                           \
        nvmlReturn_t result = NVML_SUCCESS;                                                        \
        for (int i = 0; i < REPEATS; i++) {                                                        \
            usleep(20000);                                                                         \
            wall -= monotonic_now();                                                               \
            cpu -= read_clock(CLOCK_THREAD_CPUTIME_ID);                                            \
            result = call(__VA_ARGS__);                                                            \
            cpu += read_clock(CLOCK_THREAD_CPUTIME_ID);                                            \
            wall += monotonic_now();                                                               \
        }                                                                                          \
        printf("%-40s %8.0f us %8.0f us of CPU  result %d\n", #call, (double)wall / 1e3 / REPEATS, \
               (double)cpu / 1e3 / REPEATS, result);                                               \
    } while (0)

static void measure_calls(nvmlDevice_t gpu)
{
    nvmlProcessInfo_t processes[64];
    nvmlGpmSample_t counters;
    MEASURE(nvmlDeviceGetUtilizationRates, gpu, &(nvmlUtilization_t){0});
    MEASURE(nvmlDeviceGetMemoryInfo_v2, gpu, &(nvmlMemory_v2_t){.version = nvmlMemory_v2});
    MEASURE(nvmlDeviceGetFieldValues, gpu, 1,
            &(nvmlFieldValue_t){.fieldId = NVML_FI_DEV_POWER_INSTANT});
    MEASURE(nvmlDeviceGetTotalEnergyConsumption, gpu, &(unsigned long long){0});
    MEASURE(nvmlDeviceGetFieldValues, gpu, 1,
            &(nvmlFieldValue_t){.fieldId = NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION});
    MEASURE(nvmlDeviceGetTemperature, gpu, NVML_TEMPERATURE_GPU, &(unsigned){0});
    MEASURE(nvmlDeviceGetClockInfo, gpu, NVML_CLOCK_SM, &(unsigned){0});
    MEASURE(nvmlDeviceGetComputeRunningProcesses_v3, gpu, &(unsigned){COUNT_OF(processes)},
            processes);
    if (nvmlGpmSampleAlloc(&counters) != NVML_SUCCESS)
        return;
    MEASURE(nvmlGpmSampleGet, gpu, counters);
    nvmlGpmSampleFree(counters);
}

static void follow_energy(nvmlDevice_t gpu)
{
    unsigned long long last = 0;
    int steps = 0;
    printf("The energy counter moved at (ms, mJ):");
    for (int64_t start = monotonic_now(); steps < 16 && monotonic_now() < start + 3 * NS_PER_S;) {
        unsigned long long energy = 0;
        nvmlDeviceGetTotalEnergyConsumption(gpu, &energy);
        if (last && energy != last && ++steps)
            printf(" %.0f +%llu,", (double)(monotonic_now() - start) / 1e6, energy - last);
        last = energy;
        usleep(1000);
    }
    printf("\n");
}

int main(void)
{
    nvmlDevice_t gpu;
    if (nvmlInit_v2() != NVML_SUCCESS || nvmlDeviceGetHandleByIndex_v2(0, &gpu) != NVML_SUCCESS)
        return 1;
    measure_calls(gpu);
    follow_energy(gpu);
    return nvmlShutdown() != NVML_SUCCESS;
}
