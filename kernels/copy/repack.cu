/* Copies rows between any two alignments and strides. */
#include "kernels/copy/copy.h"
#include "kernels/copy/vector.cuh"

constexpr int THREADS = 256;

static __global__ void __launch_bounds__(THREADS)
    repack(view in, view out, int64_t row_bytes, int64_t vectors_per_row)
{
    const int64_t index = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    const int64_t y = index / vectors_per_row;
    if (y < out.height)
        copy_vector(view_row(&out, blockIdx.y, y), view_row(&in, blockIdx.y, y), row_bytes,
                    index % vectors_per_row);
}

LAUNCHER void repack_cuda(const void *, const stage_io *io, void *stream)
{
    const int64_t row_bytes = view_row_bytes(&io->out);
    const int64_t vectors = ceil_div(row_bytes + 15, 16);
    const dim3 grid(ceil_div(vectors * io->out.height, THREADS), io->frames);
    repack<<<grid, THREADS, 0, (cudaStream_t)stream>>>(io->in, io->out, row_bytes, vectors);
}

LAUNCHER int repack_probe_cuda(void)
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, repack);
}
