// This library does on a real GPU what the stand-in driver pretends to do, so that the test program
// tests/programs/actor.c runs on either. Every kernel is called `k`.
#include "../stand_ins/stand_in.h"

#include <cstdio>

static __device__ int64_t nanoseconds()
{
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void k(int64_t microseconds)
{
    for (int64_t end = nanoseconds() + 1000 * microseconds; nanoseconds() < end;)
        ;
}

static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(error));
    abort();
}

static void launch_graph(int64_t microseconds)
{
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
    for (int node = 0; node < 3; node++)
        k<<<1, 1, 0, cudaStreamPerThread>>>(microseconds);
    check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    check(cudaGraphInstantiate(&replay, graph, 0));
    check(cudaGraphLaunch(replay, cudaStreamPerThread));
}

void stand_in_submit(struct work work)
{
    static char host[4096];
    static void *device;
    if (work.kind == WORK_KERNEL)
        k<<<1, 1, 0, cudaStreamPerThread>>>(work.microseconds);
    else if (work.kind == WORK_GRAPH)
        launch_graph(work.microseconds);
    else if (!device)
        check(cudaMalloc(&device, sizeof host));
    if (work.kind == WORK_COPY)
        cudaMemcpyAsync(device, host, sizeof host, cudaMemcpyHostToDevice, cudaStreamPerThread);
    else if (work.kind == WORK_FILL)
        cudaMemsetAsync(device, 0, 1024, cudaStreamPerThread);
    check(cudaGetLastError());
}

void stand_in_synchronise(void)
{
    check(cudaDeviceSynchronize());
}
