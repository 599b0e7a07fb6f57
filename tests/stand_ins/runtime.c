/*
 * Preloaded, this stand-in for a part of the CUDA runtime makes the profiler of a real PyTorch
 * believe that there is a GPU, so that it uses CUPTI. No tensor can be put on that GPU.
 */
#include "stand_in.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    cuInit(0);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void)
{
    stand_in_synchronise();
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    (void)device;
    *prop = (struct cudaDeviceProp){"Stand-in 1", .major = 9, .multiProcessorCount = 132};
    return cudaSuccess;
}
