// Ranges in a CUDA program: gputally record -o run -- ./smooth
// No range waits for the GPU. `gputally ranges run` still gives each the work that it launched.
#include <gputally/record.h>

#include <cstdio>
#include <vector>

constexpr int cells = 1 << 24;
constexpr int steps = 20;

__global__ void smooth(const float *from, float *to, int width)
{
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int i = 0; i < width; i++)
        sum += from[(cell + i) % cells];
    to[cell] = sum / width;
}

static void step(float *a, float *b, int width, cudaStream_t stream)
{
    smooth<<<cells / 256, 256, 0, stream>>>(a, b, width);
    smooth<<<cells / 256, 256, 0, stream>>>(b, a, width);
}

int main()
{
    std::vector<float> host(cells, 1);
    float *a, *b;
    cudaStream_t stream;
    cudaEvent_t start, end;
    cudaMalloc(&a, cells * sizeof *a);
    cudaMalloc(&b, cells * sizeof *b);
    cudaStreamCreate(&stream);
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    {
        GTL_SCOPE(GTL_BASIC, "set up");
        cudaMemcpyAsync(a, host.data(), cells * sizeof *a, cudaMemcpyHostToDevice, stream);
        cudaMemsetAsync(b, 0, cells * sizeof *b, stream);
        step(a, b, 512, stream);
    }

    cudaEventRecord(start, stream);
    for (int i = 0; i < steps; i++) {
        GTL_SCOPE(GTL_BASIC, "step");
        step(a, b, 512, stream);
    }
    cudaEventRecord(end, stream);

    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step(a, b, 8, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph, 0);
    for (int i = 0; i < steps; i++) {
        GTL_SCOPE(GTL_BASIC, "graph step");
        cudaGraphLaunch(replay, stream);
    }

    float milliseconds = 0;
    cudaStreamSynchronize(stream);
    cudaEventElapsedTime(&milliseconds, start, end);
    cudaError_t error = cudaGetLastError();
    std::printf("%d steps took %.4f ms by CUDA events: %s\n", steps, milliseconds,
                cudaGetErrorString(error));
    return error != cudaSuccess;
}
