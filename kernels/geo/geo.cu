/* Transforms points on the GPU: one thread takes one point through all of its moves. */
#include <cuda_runtime.h>

#include "kernels/geo/transform.h"

constexpr int THREADS = 128;
constexpr int BLOCKS_PER_SM = 5; /* caps the registers that the rare, long formulas would take */

/* Points are numbered across frames, so that frames of a few rows still fill the warps. */
static __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    transform_kernel(const struct geo geo, const struct view in, const struct view out,
                     const int64_t frames)
{
    const int64_t index = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (index >= frames * out.height)
        return;
    const int64_t frame = frames > 1 ? index / out.height : 0;
    transform_row(&geo, &in, &out, frame, index - frame * out.height);
}

LAUNCHER void geo_cuda(const void *params, const struct stage_io *io, void *stream)
{
    const unsigned blocks = ceil_div(io->frames * io->out.height, THREADS);
    transform_kernel<<<blocks, THREADS, 0, (cudaStream_t)stream>>>(*(const struct geo *)params,
                                                                   io->in, io->out, io->frames);
}
