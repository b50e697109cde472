/* Copies many short runs of bytes in one launch, which is how small jobs cross the link. */
#include "kernels/copy/copy.h"
#include "kernels/copy/vector.cuh"

constexpr int THREADS = 128;

/* Enough to fill the link. More would only wait for it, in the place of other kernels' blocks. */
constexpr int MOST_BLOCKS = 256;

/* A launch takes longer the more arguments it has, so short lists have a kernel of their own. */
constexpr int SHORT_LIST = 8;

template <int COUNT> struct run_list {
    byte_run runs[COUNT];
};

template <int COUNT>
static __global__ void __launch_bounds__(THREADS)
    copy_runs(const __grid_constant__ run_list<COUNT> list)
{
    const byte_run &run = list.runs[blockIdx.y];
    for (int64_t vector = blockIdx.x * THREADS + threadIdx.x; 16 * (vector - 1) < run.bytes;
         vector += gridDim.x * THREADS)
        copy_vector(run.to, run.from, run.bytes, vector);
}

template <int COUNT> static void launch(const byte_run *runs, int count, cudaStream_t stream)
{
    run_list<COUNT> list = {};
    int64_t vectors = 0;
    for (int i = 0; i < count; i++) {
        list.runs[i] = runs[i];
        vectors = max64(vectors, ceil_div(runs[i].bytes + (uintptr_t)runs[i].to % 16, 16));
    }
    const dim3 grid(min64(ceil_div(vectors, THREADS), MOST_BLOCKS / count), count);
    copy_runs<<<grid, THREADS, 0, stream>>>(list);
}

LAUNCHER void copy_runs_cuda(const byte_run *runs, int count, void *stream)
{
    if (count <= SHORT_LIST)
        launch<SHORT_LIST>(runs, count, (cudaStream_t)stream);
    else
        launch<MAX_LAUNCH_RUNS>(runs, count, (cudaStream_t)stream);
}
